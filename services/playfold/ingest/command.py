"""`playfold ingest` as a process: its log, its probes and its signals."""

import asyncio
import logging
import signal
import socket

import uvloop

from playfold.engine.sources.route import Route
from playfold.ingest.single import SingleIngest
from playfold.platform.interpreter import run_then_exit, tune_interpreter
from playfold.platform.kafka import Cluster
from playfold.platform.logs import start_logging
from playfold.platform.settings import Settings
from playfold.platform.signals import alongside

log = logging.getLogger(__name__)


def run_ingest(
    route: Route, settings: Settings, listener: socket.socket | None, metrics: socket.socket | None
) -> None:
    """Runs until SIGINT or SIGTERM, and finishes any commit that is under way."""
    start_logging("ingest", settings)
    tune_interpreter()
    run_then_exit(_run(route, settings, listener, metrics))


def run_from_earliest(route: Route, settings: Settings) -> str:
    """`playfold ingest --from-earliest`: moves the cursor past a loss. Returns what to print."""

    async def accept() -> str:
        return await (await _connected(route, settings)).accept_loss()

    start_logging("ingest", settings)
    return uvloop.run(accept())


async def _connected(route: Route, settings: Settings) -> SingleIngest:
    cluster = Cluster(settings)
    route.check(cluster.names)
    await cluster.connect()
    return SingleIngest(cluster, route)


async def _run(
    route: Route, settings: Settings, listener: socket.socket | None, metrics: socket.socket | None
) -> None:
    ingest = await _connected(route, settings)
    if listener:
        # Slow to import, and only probes need them.
        from playfold.platform.http.app import create_app
        from playfold.platform.http.serving import serve

        log.info("The ingest is listening on %s:%d", *listener.getsockname()[:2])
        app = create_app("ingest", ingest.not_ready, [ingest.metrics.registry.collect], ())
        return await serve(app, listener, ingest.run(), metrics=metrics)
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    async with alongside(ingest.run()):
        await stopped.wait()
