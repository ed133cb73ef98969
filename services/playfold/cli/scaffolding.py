"""`playfold new` and `types`, which write files for an author to work in."""

import io
import json
import re
from pathlib import Path
from textwrap import indent
from typing import Annotated, Any

import typer

from playfold.cli.documents import Document, refuse_errors
from playfold.cli.output import Refusal, print_result
from playfold.cli.remote import DEFAULT_URL, AsJson, Name, PlaybookId, Url, connect
from playfold.client import EventType
from playfold.engine.documents.flaws import Flawed, suggestion
from playfold.platform.names import check_name
from playfold.platform.problems import quoted

_NEW = """\
---
description: How many events there have been, and when the latest was
language: typescript
source:
  events:
{filter}\
view:
  initial: {{ count: 0, latest: null }}
  schema:
    type: object
    required: [count, latest]
    properties:
      count: {{ type: integer }}
      latest: {{ type: [string, 'null'] }}
---
export function fold(view: View, event: Event): View {{
  // {remark}
  return {{ count: view.count + 1, latest: event.time ?? null }};
}}
"""


def new(
    playbook: PlaybookId,
    name: Name,
    type: Annotated[str, typer.Option(help="The type of event that it folds.")],
    url: Url = DEFAULT_URL,
    as_json: AsJson = False,
) -> None:
    """Write NAME.md: a recall function that works, typed by the playbook's recent events."""
    check_name(name, "/name")
    types = {one.type: one for one in connect(url).list_event_types(playbook)}
    if type not in types:
        hint = suggestion(type, types) or f" `playfold events {playbook} --types` lists the types."
        raise Refusal(f"{playbook} has no recent event of the type {quoted(type)}.{hint}")
    file = Path(f"{name}.md")
    _write(file, _document_for(types[type]), "x")
    done = f"Wrote {file}. To see it work: playfold try {file} --playbook {playbook}"
    print_result(as_json, {"file": str(file)}, done)


def _document_for(seen: EventType) -> str:
    from ruamel.yaml import YAML  # Slow to import.

    # A schema would leave out the events that have no data.
    filter: dict[str, Any] = {"type": seen.type}
    remark = "Not all of these events have data, so the filter has no schema."
    if seen.always_has_data:
        filter["schema"] = seen.schema
        remark = "`event.data` has the type of the filter's schema."
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump([filter], text)
    return _NEW.format(filter=indent(text.getvalue(), "    "), remark=remark)


def types(
    file: Annotated[Path, typer.Argument(help="The document.")], as_json: AsJson = False
) -> None:
    """Write NAME.types.d.ts, so that an editor knows View, Event, Input and Output."""
    from playfold.engine.documents.recall import parse_recall  # Slow to import.
    from playfold.engine.documents.schema_types import declare_types
    from playfold.engine.sandbox.checker import ambient_types

    document = Document.read(file, type="recall")
    try:
        declarations = f"{ambient_types()}\n{declare_types(parse_recall(document.source))}"
    except Flawed as refusal:
        return refuse_errors(document.located(flaw.as_json() for flaw in refusal.flaws))
    if document.code_file:
        # Declared inside the code's module, they need no import and clash with no other document's.
        module = json.dumps(f"./{document.code_file.name}")
        inside = indent(re.sub("^declare ", "", declarations, flags=re.MULTILINE), "  ")
        declarations = f"export {{}};\n\ndeclare module {module} {{\n{inside}}}\n"
    written = file.with_suffix(".types.d.ts")
    _write(
        written,
        f"// Written by `playfold types`. Run it again when a schema changes.\n\n{declarations}",
        "w",
    )
    print_result(as_json, {"file": str(written)}, f"Wrote {written}.")


def _write(file: Path, text: str, mode: str) -> None:
    try:
        with file.open(mode, encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise Refusal(f"{file}: {error.strerror}.") from None
