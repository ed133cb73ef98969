"""How long a playbook goes unfolded when its folder is killed, and when it is stopped."""

import signal
import time
from collections.abc import Iterator
from itertools import islice

from benchmarks.deployment import PATIENCE_SECONDS, Deployment, Playbook
from benchmarks.events import Publisher, failed_payments
from benchmarks.findings import PLAYFOLD, Figure, Finding, Target
from benchmarks.plan import Failed, Plan, document, note
from playfold.cli.local.dev_stack import Service

KEYS = 5000

_BOUNDS = {"killed": (signal.SIGKILL, 15), "stopped": (signal.SIGTERM, 3)}


def takeover(plan: Plan) -> Iterator[Finding]:
    note("Takeovers")
    size, publisher = plan.scaled(100_000), Publisher(plan.bootstrap)
    stream, seconds = failed_payments(KEYS, size), {how: [] for how in _BOUNDS}
    with Deployment(plan) as deployment:
        playbook = deployment.playbook("taken-over")
        playbook.publish(islice(stream, size))
        playbook.rebuild(document("last-20-per-key"), size)
        for _ in range(plan.repeats):
            for how, (number, _) in _BOUNDS.items():
                owner = _with_a_second_folder(deployment)
                folded, began = _folded(playbook), time.perf_counter()
                owner.process.send_signal(number)
                owner.process.wait(PATIENCE_SECONDS)
                publisher.send_all(playbook.topic, islice(stream, 1))
                while _folded(playbook) == folded:
                    if time.perf_counter() > began + PATIENCE_SECONDS:
                        raise Failed(f"No folder took over from the one that was {how}.")
                    time.sleep(0.05)
                seconds[how].append(time.perf_counter() - began)
                note(f"  {how}: {seconds[how][-1]:.1f} s")
                owner.stop()
    remark = (
        f"Until a new event is folded into a view of {KEYS:,} keys, by a folder that shares no "
        f"disk with the last. The history has {size:,} events."
    )
    for how, (_, bound) in _BOUNDS.items():
        slowest = Figure(PLAYFOLD, "s", [max(seconds[how])])
        title, target = f"Slowest takeover from a {how} folder", Target("under", bound, "figure")
        yield Finding(title, slowest, None, target, remark=remark if how == "killed" else None)


def _with_a_second_folder(deployment: Deployment) -> Service:
    """Starts a second folder. Returns the playbook's owner, and keeps the other as `folder`."""
    folders = [deployment.services.pop("folder")]
    deployment.start("folder", cache=f"cache-{time.monotonic_ns()}")
    folders.append(deployment.services["folder"])
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(3)  # Moving a partition takes two rebalances.
        shown = [deployment.metrics(folder) for folder in folders]
        owners = ["playfold_view_position" in metrics for metrics in shown]
        if all(metrics["playfold_folder_partitions"] for metrics in shown) and sum(owners) == 1:
            deployment.services["folder"] = folders[owners.index(False)]
            return folders[owners.index(True)]
    raise Failed("The two folders did not share the partitions.")


def _folded(playbook: Playbook) -> int:
    return playbook.standings()[0]["folded"]
