"""`python -m benchmarks quick` and `python -m benchmarks all`."""

import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import table
from benchmarks.events import Mode
from benchmarks.peers.streaming import QUIX_PYTHON
from benchmarks.plan import DOCUMENTS, Failed, Plan, note
from benchmarks.report import MANUAL, Report
from benchmarks.rows import crowds, keyed, rankings, rebuilds
from benchmarks.rows.answers import answers
from benchmarks.rows.archives import archives
from benchmarks.rows.expiry import expiry
from benchmarks.rows.growth import growth
from benchmarks.rows.idle import idle
from benchmarks.rows.large_view import large_view
from benchmarks.rows.latency import latency
from benchmarks.rows.quick import quick
from benchmarks.rows.slow_answer import slow_answer
from benchmarks.rows.takeover import takeover
from benchmarks.rows.watchers import watchers
from playfold.cli.local.broker import LocalKafka
from playfold.platform.interpreter import tune_interpreter
from playfold.platform.problems import CannotStart

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)

_OWN_FOLD = DOCUMENTS / "campaign-verdicts.md"
_ROWS = {
    "campaigns-100": rebuilds.campaigns_100,
    "campaigns-50": rebuilds.campaigns_50,
    "count": rebuilds.count_by_key,
    "keys-100k": keyed.hundred_thousand,
    "keys-1m": keyed.million,
    "sparse": rebuilds.sparse,
    "latency": latency,
    "answers": answers,
    "growth": growth,
    "idle": idle,
    "busy-views": crowds.busy_views,
    "busy-playbooks": crowds.busy_playbooks,
    "slow-answer": slow_answer,
    "large-view": large_view,
    "takeover": takeover,
    "top-ten": rankings.top_ten,
    "batches": rankings.batches,
    "rank-cost": rankings.rank_cost,
    "expiry": expiry,
    "watchers": watchers,
    "archives": archives,
}
_STREAMING = ("campaigns-50", "count", "keys-100k", "keys-1m")
_NEEDS = {
    "javac": (_STREAMING, "Install a JDK, 17 or later"),
    str(QUIX_PYTHON): (_STREAMING, "Run `make bench-all`, which installs it"),
    "wrk": (("answers",), "Install it with your system's package manager"),
}

Row = StrEnum("Row", {name: name for name in _ROWS})
Document = Annotated[Path, typer.Option(exists=True, dir_okay=False, help="The campaign fold.")]
Bootstrap = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Use this Kafka, not a local one.")
]
Repeats = Annotated[int, typer.Option(min=1, help="Each figure is the median of this many.")]
Scale = Annotated[float, typer.Option(min=0.01, help="Multiplies sizes and durations.")]


@app.callback()
def benchmarks() -> None:
    """Measure Playfold end to end, beside its peers."""
    # So that the services are stopped in order, and their topics deleted.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@app.command("quick")
def run_quick(
    document: Document = _OWN_FOLD,
    bootstrap: Bootstrap = None,
    repeats: Repeats = 1,
    scale: Scale = 1.0,
) -> None:
    """Rebuild 300,000 events, beside QuickJS."""
    with _planned(document, bootstrap, [Mode.STRUCTURED], repeats, scale) as plan:
        table.show(list(quick(plan)))
    print("Both reached the same view.")


@app.command("all")
def run_all(
    row: Annotated[list[Row] | None, typer.Option(help="Only this row. May be repeated.")] = None,
    mode: Annotated[Mode | None, typer.Option(help="Rebuild in only this mode.")] = None,
    document: Document = _OWN_FOLD,
    bootstrap: Bootstrap = None,
    repeats: Repeats = 3,
    scale: Scale = 1.0,
    out: Annotated[Path, typer.Option(help="For the JSON and the chart.")] = Path(
        ".playfold/bench"
    ),
    write_docs: Annotated[bool, typer.Option("--write-docs", help="Update the manual.")] = False,
) -> None:
    """Measure every row. A missed target is reported, and only a failed measurement is an error."""
    if write_docs and (row or mode):
        raise typer.BadParameter("The manual shows one whole run, so leave out --row and --mode.")
    if write_docs and not document.samefile(_OWN_FOLD):
        raise typer.BadParameter("The manual uses our own documents, so leave out --document.")
    rows = [name for name in _ROWS if not row or name in row]
    for program, (users, remedy) in _NEEDS.items():
        if set(users) & set(rows) and not shutil.which(program):
            raise Failed(f"{program} is missing. {remedy}, or choose other rows with --row.")
    began, findings, failures = time.monotonic(), [], []
    with _planned(document, bootstrap, [mode] if mode else list(Mode), repeats, scale) as plan:
        for name in rows:
            try:
                findings += _ROWS[name](plan)
            except Exception as failure:  # One row must not cost the figures of the others.
                cause = failure if isinstance(failure, Failed) else traceback.format_exc()
                failures.append(f"{name}: {cause}")
                note(failures[-1])
    table.show(findings)
    report = Report(findings, document.name, repeats, scale, (time.monotonic() - began) / 60)
    report.write(out)
    print(f"It took {report.minutes:.1f} minutes. The results are in {out}.")
    if failures:
        raise Failed("\n".join(failures))
    if write_docs:
        report.write_manual(MANUAL)


@contextmanager
def _planned(
    document: Path, bootstrap: str | None, modes: Sequence[Mode], repeats: int, scale: float
) -> Iterator[Plan]:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="playfold-bench-")))
        if bootstrap is None:
            note("Starting Kafka")
            bootstrap = stack.enter_context(LocalKafka(scratch / "kafka")).bootstrap
        source = document.read_text(encoding="utf-8")
        yield Plan(bootstrap, scratch, source, tuple(modes), repeats, scale)


if __name__ == "__main__":
    tune_interpreter()  # The peers that run in this process get what the services have.
    try:
        app(prog_name="python -m benchmarks")
    except (Failed, CannotStart) as problem:
        sys.exit(str(problem))
