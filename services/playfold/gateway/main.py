"""`playfold serve gateway`."""

from contextlib import AsyncExitStack

from playfold.agents.runs.store.run_store import RunStore
from playfold.engine.sandbox.checker import Checker
from playfold.engine.sandbox.engine import Engine
from playfold.engine.sources.standing import ReportsReader
from playfold.engine.views.serving.answers import Answers
from playfold.engine.views.serving.metrics import metrics_routes
from playfold.engine.views.serving.routes import query_routes
from playfold.engine.views.serving.state import ServedState
from playfold.gateway.bots.run_tokens import RunTokenTracker
from playfold.gateway.bots.store import BotStore
from playfold.gateway.console import console_routes
from playfold.gateway.context import GatewayContext
from playfold.gateway.erasures.eraser import Eraser
from playfold.gateway.routes import gateway_routes
from playfold.gateway.routes.mcp import Mcp
from playfold.gateway.sampler import Sampler
from playfold.platform.http.service import ServiceContext
from playfold.platform.kafka import Writer, topics
from playfold.platform.kafka.changelog import stop_cause


async def main(service: ServiceContext) -> None:
    cluster, settings = service.cluster, service.cluster.settings
    await cluster.create_or_exit(topics.for_gateway(settings))
    async with AsyncExitStack() as stack:
        engine = await stack.enter_async_context(Engine.of(settings.max_sandboxes))
        checker = await stack.enter_async_context(Checker())
        writer = stack.enter_context(Writer(cluster.clients))
        state = ServedState(cluster)
        answers = Answers(state, engine)
        bots, run_store, sampler = BotStore(state, writer), RunStore(cluster), Sampler(state)
        sources = ReportsReader(cluster)
        context = GatewayContext(
            state, answers, engine, checker, writer, bots, run_store, sampler, sources
        )
        eraser = Eraser(context)
        app = service.app(
            lambda: (
                state.not_ready() or bots.not_ready() or stop_cause(run_store.jobs, run_store.runs)
            ),
            [
                state.collect_ages,
                bots.collect_pending,
                context.collect_job_waits,
                context.collect_sources,
            ],
        )
        app.include_router(query_routes(state, answers))
        app.include_router(metrics_routes(state, engine))
        app.include_router(gateway_routes(context, eraser))
        app.include_router(console_routes(app))
        work = (
            state.run(),
            bots.run(),
            run_store.run(),
            sampler.run(),
            sources.run(),
            eraser.run(),
            Mcp(app).run(),
        )
        await service.serve(app, *work, run_tokens=RunTokenTracker(context))
