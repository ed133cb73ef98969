"""Python's own settings and its exit, for a process that moves many records."""

import ctypes
import gc
import os
import resource
import sys
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import uvloop

_CLOSE_SECONDS = 5
_M_ARENA_MAX = -8
"""From glibc's malloc.h."""
_OPEN_FILES = (10_240, 65_536)
"""The limits to ask for in turn. macOS may refuse any but the first."""


def tune_interpreter() -> None:
    # A batch of records is tens of thousands of short-lived objects and no cycles, which the
    # collector would otherwise walk many times over.
    gc.freeze()
    gc.set_threshold(100_000, 10, 10)
    # A Kafka client's thread waits this long for its turn while the event loop is busy.
    sys.setswitchinterval(0.001)
    # glibc spreads threads over eight heaps per core, and each keeps what was freed in it. With a
    # thread for every Kafka connection, that comes to hundreds of megabytes.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 4)
    _allow_more_open_files()


def _allow_more_open_files() -> None:
    """Each connection is an open file, and a process usually starts with room for only 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _OPEN_FILES:
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if soft != resource.RLIM_INFINITY and allowed > soft:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def run_then_exit(main: Coroutine[Any, Any, None]) -> None:
    """Runs a process's work. If Kafka's clients then take long to close, it exits without them."""
    status = 1
    try:
        uvloop.run(main)
        status = 0
    finally:
        # Python would wait for ever for a client's thread that is stuck in librdkafka.
        timer = threading.Timer(_CLOSE_SECONDS, os._exit, [status])
        timer.daemon = True
        timer.start()
