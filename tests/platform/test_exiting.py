"""A call that librdkafka never returns from holds up neither a task nor the process's exit."""

import asyncio
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from playfold.platform.kafka import KafkaDown, Transactions

STUCK = """
import threading
from playfold.platform.interpreter import run_then_exit
from playfold.platform.kafka.clients import ClientThread
async def main():
    ClientThread("stuck").finish(threading.Event().wait)
run_then_exit(main())
"""


def test_a_process_exits_though_a_client_is_stuck():
    assert subprocess.run([sys.executable, "-c", STUCK], timeout=120).returncode == 0


def test_a_commit_that_never_returns_fails():
    released = threading.Event()
    producer = SimpleNamespace(begin_transaction=list, commit_transaction=lambda _: released.wait())
    clients = SimpleNamespace(producer=lambda *_: producer)
    try:
        with pytest.raises(KafkaDown, match="no answer in time"):
            asyncio.run(Transactions(clients, "stuck", seconds=1).commit([]))
    finally:
        released.set()
