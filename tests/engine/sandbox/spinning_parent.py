"""A process whose sandbox is stuck in a fold, for tests that signal it."""

import asyncio
import signal

import psutil

from playfold.engine.documents.recall import parse_recall
from playfold.engine.sandbox.compilation import Compiler
from playfold.engine.sandbox.pool import Sandboxes
from tests.engine.sandbox.engine import ENDLESS_MATCH, events_of, recall
from tests.harness.waiting import until


async def main():
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGINT, lambda: print("interrupted", flush=True))
    compiler, sandboxes = Compiler(), Sandboxes(time_limit=600)
    program = await compiler.compile(parse_recall(recall(f"if (d) {ENDLESS_MATCH};")))
    await compiler.close()
    await sandboxes.fold("k", program, b"0", events_of([False]), b"\1")
    (deno,) = (child for child in psutil.Process().children() if child.name() == "deno")
    spent = deno.cpu_times().user
    call = asyncio.create_task(sandboxes.fold("k", program, b"0", events_of([True]), b"\1"))
    await until(lambda: deno.cpu_times().user > spent + 0.05)
    print("spinning", flush=True)
    await call


if __name__ == "__main__":
    asyncio.run(main())
