"""`playfold apply`: making a playbook match a folder of documents."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from playfold.cli.documents import FUNCTION_SUFFIXES, TEST_SUFFIXES, Document, files_in
from playfold.cli.files import read_document
from playfold.cli.output import Refusal, console, print_json, say, table
from playfold.cli.remote import DEFAULT_URL, AsJson, DefinitionType, PlaybookId, Url, connect
from playfold.cli.saving import (
    Continue,
    DryRun,
    FromEarliest,
    Saving,
    Start,
    refuse_together,
    report_live,
    wait_until_live,
)

# Long enough to go on through a gateway's restart.
_RETRY_SECONDS = 10
_SUFFIXES = (*FUNCTION_SUFFIXES, ".yaml", ".yml")


@dataclass(frozen=True, slots=True)
class _Step:
    action: Literal["create", "update", "unchanged", "refused", "retire", "leave"]
    type: str
    name: str
    note: str = ""


def apply(
    playbook: PlaybookId,
    directory: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="Has the documents, at any depth.")
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the plan.")] = False,
    prune: Annotated[bool, typer.Option("--prune", help="Retire what has no document.")] = False,
    from_earliest: FromEarliest = False,
    continue_: Continue = False,
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Check a folder's documents, save those that changed as rolling, and wait for their views.

    Exits 1 if a view stalls. Its earlier version then goes on answering. If the plan has a
    save that would be refused, nothing is changed.
    """
    start, client = Start(from_earliest, continue_), connect(url, retry_for=_RETRY_SECONDS)
    saving = Saving(client, playbook, get_args(DefinitionType), start)
    documents = list(_documents(directory, saving))
    if not documents:
        raise Refusal(f"{directory} has no documents, so nothing was changed.")
    kept = {(document.type, document.name) for document in documents}
    gone = [one for key, one in saving.active.items() if key not in kept]
    retiring = [one.name for one in gone if prune and one.type == "recall"]
    documents = saving.checked(
        documents, hint=" Rename the file, or move it away.", retiring=retiring
    )

    foreseen = saving.dry_run(documents)
    plan = _plan(saving, documents, foreseen)
    for one in gone:
        note = "" if prune else "has no document: --prune retires it"
        plan.append(_Step("retire" if prune else "leave", one.type, one.name, note))
    if not as_json:
        rows = ([step.action, step.type, step.name, step.note] for step in plan)
        console().print(table(("plan", "type", "name", ""), rows))
    refuse_together(foreseen.refusals.values())
    live = {}
    if not dry_run:
        saved = saving.save_all(documents, rolling=True, quiet=as_json, only_changed=True)
        live = wait_until_live(saving.client, playbook, saved, documents)
        # Last, since a version that was live until now may have needed one of them.
        for one in gone if prune else ():
            saving.client.retire_definition(playbook, one.name, type=one.type)
            if not as_json:
                say(f"Retired {one.name}.")
    if as_json:
        standings = [standing.raw for standing in live.values()]
        print_json({"plan": list(map(asdict, plan)), "standings": standings})
    report_live(live.values(), quiet=as_json)


def _documents(directory: Path, saving: Saving) -> Iterator[Document]:
    """A file that is meant as a document must never be passed over, or --prune would retire it."""
    for file in files_in(directory):
        suffix = file.suffix.lower()
        if file.stem.lower() == "readme" or file.name.endswith(TEST_SUFFIXES):
            continue
        if suffix in _SUFFIXES or (suffix == ".json" and _is_workflow(file, saving)):
            yield Document.read(file)


def _is_workflow(file: Path, saving: Saving) -> bool:
    """Most JSON files are something else, such as settings or events."""
    if ("workflow", file.stem) in saving.active:
        return True
    try:
        text = read_document(file)
    except Refusal:
        return False
    return '"dsl"' in text and '"do"' in text


def _plan(saving: Saving, documents: list[Document], dry_run: DryRun) -> list[_Step]:
    plan, start = [], saving.start
    replaced = "rolling" + ", continues its state" * start.continue_
    replaced += ", from the earliest event" * start.from_earliest
    for document in documents:
        type, name = document.type, document.name
        if (earlier := saving.active.get((type, name))) is None:
            plan.append(_Step("create", type, name))
        elif earlier.source == document.source:
            latest = earlier.standing and (earlier.standing.rolling or earlier.standing)
            plan.append(
                _Step("unchanged", type, name, "stalled" if latest and latest.stalled else "")
            )
        elif type != "recall":
            plan.append(_Step("update", type, name))
        elif name in dry_run.refusals:
            plan.append(_Step("refused", type, name))
        else:
            note = "keeps its view" if name in dry_run.keeping_view else replaced
            plan.append(_Step("update", type, name, note))
    return plan
