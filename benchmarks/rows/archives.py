"""What an export and an import cost, beside a rebuild of the same history."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from benchmarks.deployment import Deployment, Playbook, require_folded
from benchmarks.events import page_views
from benchmarks.findings import Figure, Finding, Target
from benchmarks.footprint import peak_memory
from benchmarks.plan import Failed, Plan, document, note
from benchmarks.rows.rebuilds import PAGES
from playfold.platform.children import Child

_REMARKS = {
    "Export": (
        "The command, from its start to its exit, on a history that is sealed. It includes reading "
        "the file back. The rebuild is from segments, from its save until the view is live."
    ),
    "Import": (
        "The command with `--no-wait`, from its start to its exit, when all of its data is stored. "
        "The views are rebuilt after that, which is not timed."
    ),
}


def archives(plan: Plan) -> Iterator[Finding]:
    size, source = plan.scaled(5_000_000), document("count-by-key")
    rebuild, file = Figure("Rebuilding a count by key", "s"), str(plan.scratch / "archive.playfold")
    seconds = {doing: Figure(doing, "s") for doing in _REMARKS}
    memory = {doing: Figure(doing, "MB") for doing in _REMARKS}
    expected = Counter(event.attributes["subject"] for event in islice(page_views(PAGES), size))

    def measure(deployment: Deployment, doing: str, *arguments: str) -> None:
        deployment.settle()
        took, megabytes = _command(deployment, doing.lower(), *arguments)
        seconds[doing].samples.append(took)
        memory[doing].samples.append(megabytes)
        note(f"  {doing}: {took:.2f} s, {megabytes:.0f} MB")

    def check(playbook: Playbook, name: str) -> None:
        if playbook.answer(name) != expected:
            raise Failed(f"The view in {playbook.id} does not have the count of each page.")

    with Deployment(plan) as deployment:
        note(f"Export and import: publishing {size:,} events")
        playbook = deployment.playbook("exported")
        playbook.publish(islice(page_views(PAGES), size))
        name, _ = playbook.rebuild(source, size)  # The first read, which seals the history.
        for repeat in range(plan.repeats):
            playbook.retire(name)
            deployment.settle()
            name, took = playbook.rebuild(source, size)
            rebuild.samples.append(took)
            check(playbook, name)
            copy = Playbook(deployment, f"imported-{repeat}", "")
            measure(deployment, "Export", playbook.id, file)
            measure(deployment, "Import", file, "--as", copy.id, "--no-wait")
            require_folded(copy.wait_until(name, "live"), size)
            check(copy, name)
            copy.retire(name)
    for doing, remark in _REMARKS.items():
        title = f"{doing} of {size:,} events"
        yield Finding(
            f"{title}: time", seconds[doing], rebuild, Target("at most", 2), remark=remark
        )
        yield Finding(f"{title}: peak memory", memory[doing], None, Target("under", 500, "figure"))


def _command(deployment: Deployment, *arguments: str) -> tuple[float, float]:
    """The seconds that it took, and its peak memory in megabytes."""
    where = "--bootstrap", deployment.plan.bootstrap, "--topic-prefix", deployment.prefix
    command, began = [sys.executable, "-m", "playfold", *arguments, *where], time.perf_counter()
    child = Child(f"`playfold {arguments[0]}`", command, deployment.plan.scratch / "archives.log")
    with peak_memory(child, 0.1) as peak:
        failed, took = child.process.wait(), time.perf_counter() - began
    if failed:
        child.check()
    return took, peak.megabytes
