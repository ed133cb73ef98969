"""Whether the services' memory and disk stay level under a stream of new keys that expire."""

import time
from collections.abc import Iterator
from itertools import islice

from benchmarks.deployment import Deployment, require_folded
from benchmarks.events import Publisher, failed_payments
from benchmarks.findings import PLAYFOLD, Figure, Finding, Target
from benchmarks.footprint import key_cache_megabytes, megabytes
from benchmarks.plan import Plan, document, note

RATE = 15_000
_CACHE = "expiry-cache"


def expiry(plan: Plan) -> Iterator[Finding]:
    """Runs once, whatever `--repeats` says, since it takes minutes."""
    seconds = plan.scaled(30)
    size, memory, disk, keys = 10 * seconds * RATE, [], [], []
    events = failed_payments(size, size)
    with Deployment(plan) as deployment:
        note(f"Keys that expire: streaming {size:,} events")
        deployment.start("gateway", "folder", cache=_CACHE)
        playbook, publisher = deployment.playbook("expiry"), Publisher(plan.bootstrap)
        name, _ = playbook.rebuild(document("recent-failures"), 0)
        began = time.monotonic()
        for second in range(1, 10 * seconds + 1):
            publisher.send_all(playbook.topic, islice(events, RATE))
            memory.append(sum(map(megabytes, deployment.services.values())))
            disk.append(key_cache_megabytes(plan.scratch / _CACHE))
            keys.append(playbook.wait_until(name, "live")["keys"])
            if second % seconds == 0:
                peaks = (max(samples[-seconds:]) for samples in (memory, disk, keys))
                note("  {:.0f} MB of memory, {:.1f} MB of disk, {:,} keys".format(*peaks))
            time.sleep(max(0, began + second - time.monotonic()))
        rate = size / (time.monotonic() - began)
        deployment.settle()
        require_folded(playbook.wait_until(name, "live"), size)
    stream = (
        f"One run of {size:,} events at {rate:,.0f} a second, each of a new key that expires "
        f"after 3 s. The view had at most {max(keys):,} keys. Memory is the gateway's and the "
        "folder's together. "
    )
    caches = "Their two key caches, without Kafka's disk or the segments. "
    for what, samples, remark in (("memory", memory, stream), ("disk", disk, caches)):
        peaks = [max(samples[at : at + seconds]) for at in range(0, len(samples), seconds)]
        whole, tenth = (
            Figure(PLAYFOLD, "MB", [max(peaks)]),
            Figure("The first tenth", "MB", peaks[:1]),
        )
        remark += f"The peak of each tenth: {', '.join(f'{peak:.0f}' for peak in peaks)} MB."
        title = f"Keys that expire: peak {what}"
        yield Finding(title, whole, tenth, Target("at most", 1.25), remark=remark)
