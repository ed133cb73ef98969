"""The reasoning document: front matter, then a Liquid template of the prompt."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from playfold.agents.reasoning.config import Config, model_problem, read_config
from playfold.agents.reasoning.rendering import Prompt, Template
from playfold.agents.reasoning.template import read_template
from playfold.engine.documents.flaws import Flaw, Flawed
from playfold.engine.documents.headings import read_document, read_heading, read_schemas
from playfold.engine.documents.nodes import Node
from playfold.engine.documents.recall import MAX_DESCRIPTION_CHARACTERS
from playfold.engine.documents.schema import Schema, wrong_input
from playfold.engine.documents.sections import Section
from playfold.platform.problems import InvalidInput
from playfold.platform.strict_json import BadJson, load_json

SECTIONS = {"input": ("schema", "default"), "output": ("format", "schema")}
KEYS = ("model", "description", "config", *SECTIONS)


@dataclass(frozen=True, slots=True)
class ReasoningFunction:
    source: str
    description: str | None
    model: str
    """As `provider/model`."""
    config: Config
    input_schema: Schema | None
    input_default: dict[str, Any]
    output_format: Literal["text", "json"]
    output_schema: Schema | None
    template: Template

    def prompt(self, input: bytes, now_ms: int) -> Prompt:
        """Raises `InvalidInput`. It may compute for a second, so keep it off an event loop."""
        try:
            value = load_json(input)
        except BadJson as error:
            raise InvalidInput(f"The input is not JSON: {error}.") from None
        if self.input_default and isinstance(value, dict):
            value = self.input_default | value
        if self.input_schema and (
            wrong := self.input_schema.mismatches(json.dumps(value).encode())
        ):
            raise wrong_input(wrong)
        return self.template.render(value, now_ms)


def read_reasoning(source: str, *, stored: bool = False) -> ReasoningFunction:
    """Reads a document, or raises `Flawed` with its problems.

    Pass `stored` for a source that was accepted once. That skips the checks of its schemas and its
    default, which depend on libraries and may grow stricter.
    """
    return read_document(
        source, lambda front, body: _read(source, front, body, stored), stored=stored
    )


def _read(source: str, front_matter: Section, body: Section, stored: bool) -> ReasoningFunction:
    flaws: list[Flaw] = []
    root, found = read_heading(front_matter, KEYS, SECTIONS, flaws)
    flaws += _heading_flaws(root)
    config = read_config(root.children.get("config"), flaws)
    schemas = read_schemas(found, SECTIONS, flaws, stored=stored)

    default = found.get("input.default")
    if default and not stored:
        flaws += _default_flaws(default, schemas.get("input"))

    format = found["output.format"].value if "output.format" in found else "text"
    if format not in ("text", "json"):
        flaws.append(found["output.format"].flaw("`output.format` is `text` or `json`."))
    elif format == "text" and "output.schema" in found:
        message = "`output.schema` needs `format: json` beside it."
        flaws.append(root.children["output"].keys["schema"].flaw(message))

    try:
        template = read_template(body)
    except Flawed as refusal:
        raise Flawed(flaws + refusal.flaws) from None
    if flaws:
        raise Flawed(flaws)
    return ReasoningFunction(
        source=source,
        description=root.value.get("description"),
        model=root.value["model"],
        config=config,
        input_schema=schemas.get("input"),
        input_default=default.value if default else {},
        output_format="json" if format == "json" else "text",
        output_schema=schemas.get("output"),
        template=template,
    )


def _heading_flaws(root: Node) -> Iterator[Flaw]:
    if "model" not in root.value:
        yield root.flaw("`model` is required, such as `model: anthropic/claude-sonnet-5-5`.")
    elif problem := model_problem(root.value["model"]):
        yield root.children["model"].flaw(problem)
    description = root.children.get("description")
    if description and not (
        isinstance(description.value, str) and len(description.value) <= MAX_DESCRIPTION_CHARACTERS
    ):
        limit = f"{MAX_DESCRIPTION_CHARACTERS:,} characters"
        yield description.flaw(f"`description` must be text, of at most {limit}.")


def _default_flaws(default: Node, schema: Schema | None) -> Iterator[Flaw]:
    if not isinstance(default.value, dict):
        yield default.flaw("`input.default` is a mapping of the fields that a run may leave out.")
    elif schema:
        # Only its fields are checked. A run's input must meet the rest, such as `required`.
        for mismatch in schema.mismatches(default.json()):
            if mismatch.pointer:
                place = default.at(mismatch.steps)
                yield place.flaw(f"`input.default` doesn't match `input.schema`: {mismatch}.")
