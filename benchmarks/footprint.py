"""The memory and processor time of a service together with its sandboxes, and its disk."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from playfold.platform.children import Child


@dataclass
class Peak:
    megabytes: float = 0.0


def megabytes(service: Child) -> float:
    """PSS, which shares a page among the processes that map it. Only Linux has it; else USS."""
    total = 0
    for process in _family(service):
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.uss)
    return total / 1e6


def cpu_seconds(service: Child) -> float:
    """Processor time of the service and its children, including those that have ended."""
    total = 0.0
    for process in _family(service):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def key_cache_megabytes(cache: Path) -> float:
    """The size of the services' RocksDB files in a cache directory, logs included."""
    total = 0
    for kind in ("folder", "query"):  # A gateway's store is named as a query service's is.
        for file in cache.glob(f"playfold/keys/*/{kind}-*/*"):
            with suppress(FileNotFoundError):
                total += file.stat().st_size
    return total / 1e6


@contextmanager
def peak_memory(service: Child, every_seconds: float) -> Iterator[Peak]:
    peak, done = Peak(), threading.Event()

    def sample() -> None:
        while True:
            last = done.wait(every_seconds)
            peak.megabytes = max(peak.megabytes, megabytes(service))
            if last:
                return

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        done.set()
        sampler.join()


def _family(service: Child) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):  # A command ends while it is measured.
        parent = psutil.Process(service.process.pid)
        return [parent, *parent.children(recursive=True)]
    return []
