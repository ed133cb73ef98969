"""The recall document: front matter, then one TypeScript module."""

from collections.abc import Iterator
from dataclasses import dataclass

from playfold.engine.documents.emit_rules import EmitRule, read_emit_rules
from playfold.engine.documents.flaws import Flaw, Flawed
from playfold.engine.documents.headings import read_document, read_heading, read_schemas
from playfold.engine.documents.keying import Keying, read_keying
from playfold.engine.documents.lookups import Lookup, read_lookups
from playfold.engine.documents.metrics import ViewMetric, read_metrics
from playfold.engine.documents.nodes import Node, inexact_integers
from playfold.engine.documents.schema import MAX_DEPTH, Schema
from playfold.engine.documents.sections import Section
from playfold.engine.documents.source_events import DataFilter, DataSchema, read_filters
from playfold.engine.events.event import Filter

MAX_DESCRIPTION_CHARACTERS = 1_000
MAX_VIEW_BYTES = 524_288

SECTIONS = {
    "source": ("events",),
    "view": ("initial", "schema", "key", "keys", "expires", "rank"),
    "input": ("schema", "key"),
    "output": ("schema",),
}
KEYS = ("language", "description", "lookups", "emit", "changes", "metrics", *SECTIONS)


@dataclass(frozen=True, slots=True)
class RecallDocument:
    source: str
    description: str | None
    filters: tuple[Filter, ...]
    data_filters: tuple[DataFilter, ...]
    data_schemas: tuple[DataSchema | None, ...]
    """`data_filters` and `data_schemas` each have one entry for each of `filters`."""
    initial: bytes
    view_schema: Schema | None
    input_schema: Schema | None
    output_schema: Schema | None
    module: str
    """The TypeScript, with its line ends normalised to line feeds."""
    module_line: int
    keying: Keying | None = None
    """Set for a keyed view. The initial view and its schema then apply to each key."""
    lookups: tuple[Lookup, ...] = ()
    emit: tuple[EmitRule, ...] = ()
    changes: bool = False
    """Whether the view is mirrored to a compacted topic of its own."""
    metrics: tuple[ViewMetric, ...] = ()


def parse_recall(source: str, *, stored: bool = False) -> RecallDocument:
    """Reads a document, or raises `Flawed` with every problem outside its module.

    Pass `stored` for a source that was accepted before. That skips the checks of its schemas and
    its initial view, which depend on libraries and may grow stricter. All other rules are part of
    the stored format, and may only ever be relaxed.
    """
    return read_document(
        source, lambda front, body: _read(source, front, body, stored), stored=stored
    )


def _read(source: str, front_matter: Section, body: Section, stored: bool) -> RecallDocument:
    flaws: list[Flaw] = []
    root, found = read_heading(front_matter, KEYS, SECTIONS, flaws)
    flaws += _heading_flaws(root)

    filters = []
    if "source.events" in found:
        filters = read_filters(found["source.events"], flaws, stored=stored)
    else:
        message = "`source.events` is required: the list of filters that choose the events to fold."
        flaws.append(root.keys.get("source", root).flaw(message))

    keying = read_keying(found, flaws)
    top = root.children
    lookups = read_lookups(top["lookups"], flaws) if "lookups" in top else ()
    emit = read_emit_rules(top["emit"], flaws) if "emit" in top else ()
    metrics = read_metrics(top["metrics"], flaws) if "metrics" in top else ()
    schemas = read_schemas(found, SECTIONS, flaws, stored=stored)

    place = root.keys.get("view", root)
    initial = found.get("view.initial", Node(None, place.line, place.column))
    if not stored:
        flaws += _initial_flaws(initial, schemas.get("view"), given="view.initial" in found)

    if flaws:
        raise Flawed(flaws)
    return RecallDocument(
        source=source,
        description=root.value.get("description"),
        filters=tuple(attributes for attributes, _, _ in filters),
        data_filters=tuple(data for _, data, _ in filters),
        data_schemas=tuple(schema for _, _, schema in filters),
        initial=initial.json(),
        view_schema=schemas.get("view"),
        input_schema=schemas.get("input"),
        output_schema=schemas.get("output"),
        module=body.text,
        module_line=body.first_line,
        keying=keying,
        lookups=lookups,
        emit=emit,
        changes=root.value.get("changes", False),
        metrics=metrics,
    )


def _heading_flaws(root: Node) -> Iterator[Flaw]:
    if root.value.get("language") != "typescript":
        yield root.at(["language"]).flaw("A recall document needs `language: typescript`.")
    if not isinstance(root.value.get("changes", False), bool):
        yield root.at(["changes"]).flaw("`changes` is `true` or `false`.")
    if description := root.children.get("description"):
        if not isinstance(description.value, str):
            yield description.flaw("`description` must be text.")
        elif len(description.value) > MAX_DESCRIPTION_CHARACTERS:
            yield description.flaw(
                f"`description` is {len(description.value):,} characters; "
                f"the limit is {MAX_DESCRIPTION_CHARACTERS:,}."
            )


def _initial_flaws(initial: Node, schema: Schema | None, *, given: bool) -> Iterator[Flaw]:
    yield from inexact_integers(initial)
    view = initial.json()
    if initial.height > MAX_DEPTH:
        yield initial.flaw(f"`view.initial` nests more than {MAX_DEPTH} deep.")
    elif len(view) > MAX_VIEW_BYTES:
        yield initial.flaw(
            f"`view.initial` is {len(view):,} bytes; the limit is {MAX_VIEW_BYTES:,}."
        )
    elif schema:
        subject = "`view.initial`" if given else "`view.initial` is null when absent, and that"
        for mismatch in schema.mismatches(view):
            place = initial.at(mismatch.steps)
            yield place.flaw(f"{subject} doesn't match `view.schema`: {mismatch}.")
