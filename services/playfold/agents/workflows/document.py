"""The workflow document: Serverless Workflow 1.0 in YAML, as far as it is supported."""

import re
from dataclasses import replace

from playfold.agents.workflows.limits import MAX_NESTING
from playfold.agents.workflows.model import Workflow
from playfold.agents.workflows.reader import EVERYWHERE, WorkflowReader
from playfold.agents.workflows.schedule import read_schedule
from playfold.agents.workflows.tasks import read_tasks
from playfold.engine.documents.false_spaces import read_naming_false_spaces
from playfold.engine.documents.flaws import Flawed
from playfold.engine.documents.front_matter import read_yaml
from playfold.engine.documents.nodes import Node
from playfold.engine.documents.recall import MAX_DESCRIPTION_CHARACTERS
from playfold.engine.documents.schema import Schema
from playfold.engine.documents.schema_rules import schema_flaws
from playfold.engine.documents.sections import Section, whole

_DSL = re.compile(r"1\.0\.[0-9]+([-+][0-9A-Za-z.+-]+)?")
_UNSUPPORTED = {
    "use": "Write errors, retries and time-outs where they apply; a YAML anchor can repeat one.",
    "evaluate": "Expressions are always TypeScript.",
}


def read_workflow(source: str, *, stored: bool = False) -> Workflow:
    """Reads a workflow, or raises `Flawed` with every problem outside its expressions.

    Pass `stored` for a source that was accepted once, which skips the checks of its schemas.
    All other rules are part of the stored format, and may only ever be relaxed.
    """
    section = replace(whole(source), noun="workflow")
    return read_naming_false_spaces(
        section, lambda yaml: _read(source, yaml, stored), stored=stored
    )


def _read(source: str, section: Section, stored: bool) -> Workflow:
    reader = WorkflowReader(stored=stored)
    root = read_yaml(section, reader.flaws)
    root.line = max(root.line, section.first_line)
    if root.height > MAX_NESTING:
        raise Flawed([_deepest(root).flaw(f"The workflow nests more than {MAX_NESTING} deep.")])

    optional = ["input", "output", "timeout", "schedule"]
    top = reader.fields(root, "the workflow", ["document", "do"], optional, _UNSUPPORTED)
    input = reader.fields(top.get("input"), "`input`", (), ["schema", "from"])
    output = reader.fields(top.get("output"), "`output`", (), ["schema", "as"])
    workflow = Workflow(
        source=source,
        section=section,
        description=_description(reader, top.get("document")),
        input_schema=_schema(reader, input.get("schema")),
        output_schema=_schema(reader, output.get("schema")),
        input=reader.computed(input.get("from"), EVERYWHERE),
        output=reader.computed(output.get("as"), EVERYWHERE),
        timeout=reader.timeout(top.get("timeout"), EVERYWHERE),
        tasks=read_tasks(reader, top.get("do"), ("do",), EVERYWHERE),
        codes=reader.codes,
        schedule=read_schedule(reader, top.get("schedule")),
    )
    if reader.flaws:
        raise Flawed(reader.flaws)
    return workflow


def _deepest(node: Node) -> Node:
    for _ in range(MAX_NESTING):
        node = max(node.children.values(), key=lambda child: child.height)
    return node


def _description(reader: WorkflowReader, node: Node | None) -> str | None:
    required = ["dsl", "namespace", "name", "version"]
    given = reader.fields(node, "`document`", required, ["title", "summary", "tags", "metadata"])
    if (dsl := given.get("dsl")) and not _DSL.fullmatch(str(dsl.value)):
        reader.refuse(dsl, f"`dsl: {dsl.written}` is not supported. Write `dsl: '1.0.3'`.")
    texts = {
        key: reader.text(given.get(key), f"`document.{key}`")
        for key in ("namespace", "name", "version", "title", "summary")
    }
    for key, text in texts.items():
        if text and len(text) > MAX_DESCRIPTION_CHARACTERS:
            limit = f"the limit is {MAX_DESCRIPTION_CHARACTERS:,}"
            reader.refuse(given[key], f"`{key}` is {len(text):,} characters; {limit}.")
    return texts["summary"] or texts["title"]


def _schema(reader: WorkflowReader, node: Node | None) -> Schema | None:
    advice = {"resource": "Write the schema out under `document`."}
    given = reader.fields(node, "`schema`", ["document"], ["format"], advice)
    if (format := given.get("format")) and format.value not in ("json", "json:2020-12"):
        reader.refuse(format, f"`format: {format.written}` is not supported. Only `json` is.")
    if "document" not in given:
        return None
    if not reader.stored:
        reader.flaws += schema_flaws(given["document"])
    return Schema(given["document"].value)
