"""Checking and saving documents together, and waiting for their views."""

import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Annotated

import typer

from playfold.cli.documents import Document, refuse_errors
from playfold.cli.output import Refusal, complain, print_json, progress, say
from playfold.cli.views import describe_filter_failures, stall_sentence
from playfold.client import Client, Definition, Refused, Standing
from playfold.platform.names import check_name
from playfold.platform.problems import InvalidInput, counted

FromEarliest = Annotated[
    bool,
    typer.Option(
        "--from-earliest", help="Fold only the events that are kept, if earlier ones are gone."
    ),
]
Continue = Annotated[
    bool,
    typer.Option("--continue", help="Start from the present view's state, through any `migrate`."),
]


@dataclass(frozen=True, slots=True)
class Start:
    """Where new views start, if not at the history's first event."""

    from_earliest: bool
    continue_: bool

    def __post_init__(self) -> None:
        if self.from_earliest and self.continue_:
            raise typer.BadParameter(
                "Give it or --from-earliest, not both.", param_hint="--continue"
            )


@dataclass(frozen=True, slots=True)
class DryRun:
    """What the gateway says of the recall functions that have changed, by name."""

    refusals: dict[str, Refusal] = field(default_factory=dict)
    keeping_view: set[str] = field(default_factory=set)


class Saving:
    """Saves documents to one playbook, knowing which definitions it had at the start."""

    def __init__(self, client: Client, playbook: str, types: Iterable[str], start: Start) -> None:
        self.client = client
        self.playbook = playbook
        self.start = start
        listed = (one for type in types for one in client.list_definitions(playbook, type=type))
        self.active = {(one.type, one.name): one for one in listed if one.status == "active"}

    def checked(
        self, documents: Sequence[Document], *, hint: str, retiring: Collection[str] = ()
    ) -> list[Document]:
        """The documents in an order to save them in. Refuses them all if any has a problem.

        `hint` is appended to the message about an invalid name. `retiring` names the recall
        functions that are about to be retired, and so cannot be looked up.
        """
        _check_names(documents, hint)
        errors = []
        for document in documents:
            checked = self.client.check_definition(document.source, type=document.type)
            errors += document.located(cause.raw for cause in checked.errors)
        refuse_errors(errors)
        if not any("lookups" in document.source for document in documents):
            return list(documents)
        from playfold.cli.save_order import in_order_of_lookups  # Slow to import.

        recalls = (one for one in self.active.values() if one.type == "recall")
        keyed = {one.name: one.keyed for one in recalls if one.name not in retiring}
        return in_order_of_lookups(documents, keyed)

    def dry_run(self, documents: Sequence[Document]) -> DryRun:
        """Asks the gateway what saving each new version would do to its view. Saves nothing."""
        found = DryRun()
        for document in documents:
            name, earlier = document.name, self.active.get((document.type, document.name))
            if not (earlier and earlier.type == "recall" and earlier.source != document.source):
                continue
            try:
                reply = self.client.update_definition(
                    self.playbook, name, document.source, dry_run=True, **asdict(self.start)
                )
            except Refused as refused:
                if refused.status not in (409, 422):
                    raise
                found.refusals[name] = Refusal(f"{document.file}: {refused}", refused.raw)
            else:
                if reply.raw.get("keeps_view"):
                    found.keeping_view.add(name)
        return found

    def save_all(
        self,
        documents: Sequence[Document],
        *,
        rolling: bool,
        quiet: bool,
        only_changed: bool = False,
    ) -> list[Definition]:
        """Saves the documents, which must be in the order that `checked` returned."""
        saved: list[Definition] = []
        for document in documents:
            earlier = self.active.get((document.type, document.name))
            if only_changed and earlier and earlier.source == document.source:
                saved.append(earlier)
                continue
            if rolling and "lookups" in document.source:
                from playfold.cli.save_order import looked_up_by  # Slow to import.

                # Wait, or it would answer from the old versions of the views that it looks up.
                needed = looked_up_by(document)
                first = [one for one in saved if one.type == "recall" and one.name in needed]
                wait_until_live(self.client, self.playbook, first, documents)
            saved.append(self._save(document, rolling=rolling, quiet=quiet))
        return saved

    def _save(self, document: Document, *, rolling: bool, quiet: bool) -> Definition:
        name, source, type = document.name, document.source, document.type
        if earlier := self.active.get((type, name)):
            saved = self.client.update_definition(
                self.playbook, name, source, type=type, rolling=rolling, **asdict(self.start)
            )
        else:
            saved = self.client.create_definition(
                self.playbook, name, source, type=type, from_earliest=self.start.from_earliest
            )
        if not quiet and earlier and earlier.version == saved.version:
            say(f"{name} is unchanged at version {saved.version}.")
        elif not quiet:
            say(f"Saved {name}, version {saved.version}.")
        return saved


def _check_names(documents: Sequence[Document], hint: str) -> None:
    names = [(document.type, document.name) for document in documents]
    for document in documents:
        try:
            check_name(document.name, "/name")
        except InvalidInput as problem:
            raise Refusal(f"{document.file}: {problem}{hint}", problem.as_json()) from None
        if names.count((document.type, document.name)) > 1:
            raise Refusal(
                f"{document.file}: more than one file would be saved as {document.name!r}."
            )


def finish(
    client: Client,
    playbook: str,
    saved: list[Definition],
    documents: Sequence[Document] = (),
    *,
    wait: bool,
    as_json: bool,
) -> None:
    live = wait_until_live(client, playbook, saved, documents) if wait else {}
    if as_json:
        shown = [
            one.raw | ({"standing": live[one.name].raw} if one.type == "recall" and live else {})
            for one in saved
        ]
        print_json(shown[0] if len(shown) == 1 else shown)
    report_live(live.values(), quiet=as_json)


def report_live(standings: Collection[Standing], *, quiet: bool) -> None:
    """Exits 1 if a filter fails on every event."""
    for standing in standings:
        if not quiet:
            say(f"{standing.name} is live, with {counted(standing.folded, 'event')} folded.")
        for failure in describe_filter_failures(standing.raw):
            complain(f"{standing.name} {failure}")
    if any(standing.failing_filters for standing in standings):
        raise typer.Exit(1)


def wait_until_live(
    client: Client,
    playbook: str,
    definitions: Iterable[Definition],
    documents: Sequence[Document] = (),
) -> dict[str, Standing]:
    """Waits until the view of each recall function is live, and returns the standings by name.

    If some cannot become live, it waits for the others and then raises one `Refusal` for them all.
    With `documents`, a stall's message names the file and line.
    """
    waiting = {one.name: one for one in definitions if one.type == "recall"}
    files = {document.name: document for document in documents if document.type == "recall"}
    live: dict[str, Standing] = {}
    failed: dict[str, Refusal] = {}
    with progress() as bars:
        tasks = {name: bars.add_task(name, total=None) for name in waiting}
        while pending := [name for name in waiting if name not in live and name not in failed]:
            time.sleep(0.1)
            standings = {standing.name: standing for standing in client.list_standings(playbook)}
            for name in pending:
                try:
                    one = _require_progress(waiting[name], standings.get(name), files.get(name))
                except Refusal as refusal:
                    failed[name] = refusal
                    continue
                label, end = f"{name}: {one.state}", one.position + one.lag
                bars.update(tasks[name], description=label, completed=one.position, total=end)
                if one.state == "live" and one.version == waiting[name].version:
                    live[name] = one
    refuse_together([failed[name] for name in waiting if name in failed])
    return {name: live[name] for name in waiting}


def refuse_together(refusals: Collection[Refusal]) -> None:
    if refusals:
        message, problem = "\n".join(map(str, refusals)), next(iter(refusals)).problem
        raise Refusal(message, problem and problem | {"detail": message})


def _require_progress(
    definition: Definition, whole: Standing | None, document: Document | None
) -> Standing:
    """Returns the latest build's standing. Raises `Refusal` if that will not become live."""
    name, standing = definition.name, whole and (whole.rolling or whole)
    if whole is None or standing is None or standing.version > definition.version:
        raise Refusal(f"{name} was retired or saved again before it was live.")
    if standing.stalled and standing.version == definition.version:
        problem = {"reason": "conflict", "kind": "stalled", "standing": whole.raw}
        message = stall_sentence(name, standing.stalled.raw, document)
        if whole.rolling:
            message += f"\nVersion {whole.version} of {name} goes on answering."
        raise Refusal(message, {"status": 409, "detail": message, **problem})
    if standing.stale and standing.state != "live":
        raise Refusal(
            f"{name} is saved, but no folder has been heard for {standing.age_ms // 1000} s. "
            "Start one with `playfold serve folder`."
        )
    return standing
