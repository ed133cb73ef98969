"""What ten times the history costs, in time and in memory."""

from collections.abc import Iterator
from itertools import islice

from benchmarks.deployment import Deployment
from benchmarks.events import page_views
from benchmarks.findings import Figure, Finding, Target
from benchmarks.footprint import peak_memory
from benchmarks.plan import Plan, document, note


def growth(plan: Plan) -> Iterator[Finding]:
    short = plan.scaled(200_000)
    sizes, source = (100, short, 10 * short), document("count-by-key")
    seconds = {size: Figure(f"{size:,} events", "s") for size in sizes}
    memory = {size: Figure(f"{size:,} events", "MB") for size in sizes}
    with Deployment(plan) as deployment:
        note(f"Ten times the history: publishing {sum(sizes):,} events")
        playbooks = {size: deployment.playbook(f"events-{size}") for size in sizes}
        for size, playbook in playbooks.items():
            playbook.publish(islice(page_views(5000), size))
        for _ in range(plan.repeats):
            # A new folder holds nothing from the last round. The first history only warms it up,
            # since start-up time in the short rebuild would make the ratio look better.
            deployment.start("folder")
            for size, playbook in playbooks.items():
                with peak_memory(deployment.services["folder"], 0.2) as peak:
                    name, took = playbook.rebuild(source, size)
                playbook.retire(name)
                seconds[size].samples.append(took)
                memory[size].samples.append(peak.megabytes)
                note(f"  {size:,} events: {took:.2f} s, {peak.megabytes:.0f} MB")
    remark = f"Count by key over {10 * short:,} events, beside the first tenth of them."
    title = "Ten times the history"
    yield Finding(
        f"{title}: time", seconds[10 * short], seconds[short], Target("at most", 11), remark=remark
    )
    yield Finding(
        f"{title}: peak memory", memory[10 * short], memory[short], Target("at most", 1.1)
    )
