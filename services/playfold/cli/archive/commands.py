"""`playfold export` and `playfold import`. They import late, so that others start quickly."""

import os
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.progress import TaskID

from playfold.cli.output import Refusal, print_result, progress
from playfold.cli.remote import AsJson, PlaybookId
from playfold.platform.names import check_name
from playfold.platform.problems import counted

if TYPE_CHECKING:
    from playfold.cli.archive.contents import Contents, Report
    from playfold.platform.kafka import Cluster

File = Annotated[Path, typer.Argument(help="The archive.", readable=False)]
Bootstrap = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Kafka. By default, PLAYFOLD_BOOTSTRAP.")
]
TopicPrefix = Annotated[str | None, typer.Option(help="By default, PLAYFOLD_TOPIC_PREFIX.")]
Outcome = tuple[dict[str, Any], str]


def export(
    playbook: PlaybookId,
    file: File,
    bootstrap: Bootstrap = None,
    topic_prefix: TopicPrefix = None,
    as_json: AsJson = False,
) -> None:
    """Write a playbook to one file, while it is in use. Talks to Kafka, not to a gateway."""
    from playfold.cli.archive.exporting import export_playbook

    async def run(cluster: "Cluster", report: "Report") -> Outcome:
        await cluster.connect()
        contents = await export_playbook(cluster, playbook, file, report)
        fields, words = _summary(contents, playbook)
        return fields, f"Exported {playbook} to {file}: {words}."

    with _about(file, "write"):
        if file.exists() and not file.is_file():
            raise Refusal(f"{file} is not a regular file. Give the name of one.")
        _run(run, bootstrap, topic_prefix, as_json)


def import_(
    file: File,
    as_: Annotated[
        str | None, typer.Option("--as", metavar="PLAYBOOK", help="Give it this id.")
    ] = None,
    wait: Annotated[bool, typer.Option(help="Until its views are live, if a folder runs.")] = True,
    bootstrap: Bootstrap = None,
    topic_prefix: TopicPrefix = None,
    as_json: AsJson = False,
) -> None:
    """Restore a playbook from a file. If it is interrupted, run it again. Talks to Kafka."""
    import asyncio

    from playfold.cli.archive.contents import inspect
    from playfold.cli.archive.format import ArchiveReader
    from playfold.cli.archive.importing import await_views, import_playbook

    async def run(cluster: "Cluster", report: "Report") -> Outcome:
        with file.open("rb") as opened:
            contents = await asyncio.to_thread(inspect, reader := ArchiveReader(opened), report)
            id = as_ or contents.begin.playbook
            await cluster.connect()
            playbook, is_new = await import_playbook(cluster, reader, contents, id, report)
        fields, words = _summary(contents, id)
        said = f"Imported {id}" if is_new else f"{id} was already imported"
        states = await await_views(cluster, playbook, report) if wait else None
        return fields | {"views": states}, f"{said}: {words}. {_views_in_words(states, wait)}"

    if as_ is not None:
        check_name(as_, "/as")
    with _about(file, "read"):
        if file.exists() and not file.is_file():
            raise Refusal(f"{file} is not a regular file. An archive is read twice, so give one.")
        _run(run, bootstrap, topic_prefix, as_json)


def _run(
    work: Callable[["Cluster", "Report"], Awaitable[Outcome]],
    bootstrap: str | None,
    topic_prefix: str | None,
    as_json: bool,
) -> None:
    import asyncio

    from playfold.platform.interpreter import run_then_exit, tune_interpreter
    from playfold.platform.kafka import Cluster
    from playfold.platform.settings import load_settings

    given = {"PLAYFOLD_BOOTSTRAP": bootstrap, "PLAYFOLD_TOPIC_PREFIX": topic_prefix}
    os.environ.update({name: value for name, value in given.items() if value is not None})
    settings, bars, tasks = load_settings(), progress(), dict[str, TaskID]()

    def report(doing: str, done: int, total: int) -> None:
        if doing not in tasks:
            tasks[doing] = bars.add_task(doing)
        bars.update(tasks[doing], completed=done, total=total)

    async def main() -> None:
        task = asyncio.current_task()
        assert task
        # As Ctrl-C does, so that no temporary file is left.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        with bars:
            outcome = await work(Cluster(settings), report)
        print_result(as_json, *outcome)

    tune_interpreter()
    try:
        run_then_exit(main())
    except asyncio.CancelledError:
        raise typer.Exit(128 + signal.SIGTERM) from None


@contextmanager
def _about(file: Path, doing: str) -> Iterator[None]:
    from playfold.cli.archive.format import BadArchive

    try:
        yield
    except BadArchive as fault:
        whose = file if doing == "read" else "The archive was not kept, as it"
        raise Refusal(f"{whose} {fault}.") from None
    except OSError as error:
        raise Refusal(f"Cannot {doing} {file}: {error.strerror or error}.") from None


def _summary(contents: "Contents", id: str) -> Outcome:
    position, definitions = contents.begin.end.start, len(contents.playbook.definitions)
    counts = {"record": contents.records, "definition": definitions, "bot": contents.bots}
    fields = {"playbook": id, "position": position} | {f"{noun}s": n for noun, n in counts.items()}
    records, definitions_, bots = (counted(count, noun) for noun, count in counts.items())
    return fields, f"{records} up to position {position}, {definitions_} and {bots}"


def _views_in_words(states: dict[str, str] | None, waited: bool) -> str:
    if states is None:
        why = "No folder is running" if waited else "It did not wait"
        return f"{why}, so its views are yet to be rebuilt."
    if stalled := [name for name, state in states.items() if state == "stalled"]:
        return f"Stalled: {', '.join(stalled)}. `playfold standing` says why. The rest are live."
    return "Its views are live."
