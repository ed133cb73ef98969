"""Gets a reasoning function's output from its model: text, or JSON that matches the schema."""

from typing import Any, cast

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart, ThinkingPart
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ModelSettings

from playfold.agents.reasoning.document import ReasoningFunction
from playfold.agents.reasoning.models.providers import Providers
from playfold.agents.reasoning.models.results import MAX_OUTPUT_BYTES, Completion, Tally
from playfold.agents.reasoning.rendering import Prompt
from playfold.engine.documents.schema import Schema
from playfold.platform.problems import Conflict, Unavailable
from playfold.platform.strict_json import BadJson, dump_json, load_json

MAX_CORRECTIONS = 2

DEFAULT_MAX_TOKENS = 4_096
"""Older models, and servers with a small context window, refuse a request for more."""
THINKING_MAX_TOKENS = 25_000
"""Thinking counts against the limit, and can use up a small one before any text is written."""


async def complete(
    providers: Providers, function: ReasoningFunction, prompt: Prompt, tally: Tally
) -> Completion:
    instructions = "\n\n".join(filter(None, (prompt.instructions, _asking_for_json(function))))
    messages: list[ModelMessage] = []
    message = prompt.message
    for _ in range(1 + MAX_CORRECTIONS):
        messages.append(ModelRequest.user_text_prompt(message, instructions=instructions or None))
        response = await providers.request(function.model, messages, _settings(function), tally)
        text = text_of(response)
        if function.output_format == "text":
            if not text.strip():
                raise _no_text(function, response)
            return _completion(function, dump_json(text), response)
        output, faults = _read_json(text, function.output_schema)
        if not faults:
            return _completion(function, output, response)
        messages.append(ModelResponse([TextPart(text.strip() or "(nothing)")]))
        message = f"That reply can't be used: {'; '.join(faults)}. Reply with corrected JSON only."
    raise Unavailable(
        "model",
        f"{function.model} gave no usable JSON in {1 + MAX_CORRECTIONS} tries. "
        f"In the last, {faults[0]}.",
    )


def text_of(response: ModelResponse) -> str:
    """The reply's text, without the model's thinking, and with lone surrogates replaced."""
    text = "".join(part.content for part in response.parts if isinstance(part, TextPart))
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _no_text(function: ReasoningFunction, response: ModelResponse) -> Conflict:
    thought = any(isinstance(part, ThinkingPart) for part in response.parts)
    what = "only thought, and wrote no text" if thought else "wrote no text"
    stops = ", and check `config.stop_sequences`" if function.config.stop_sequences else ""
    return Conflict(
        "unworkable", f"{function.model} {what}. Make the prompt ask for some in every case{stops}."
    )


def _asking_for_json(function: ReasoningFunction) -> str | None:
    if function.output_format == "text":
        return None
    wanted = "Reply with one JSON value and nothing else."
    if schema := function.output_schema:
        return f"{wanted} It must match this JSON Schema: {dump_json(schema.raw).decode()}"
    return wanted


def _settings(function: ReasoningFunction) -> ModelSettings:
    config, schema = function.config, function.output_schema
    given: dict[str, Any] = {
        "max_tokens": config.max_output_tokens or default_max_tokens(function.model),
        "temperature": config.temperature,
        "top_p": config.top_p,
        "seed": config.seed,
        "stop_sequences": list(config.stop_sequences) or None,
    }
    raw = schema.raw if schema and isinstance(schema.raw, dict) else {}
    if function.model.startswith("openai/") and raw.get("type") == "object":
        # Servers such as llama.cpp then generate only JSON that matches. Strict mode would rewrite
        # the schema, so it is off, and `_read_json` validates the reply.
        format = {"name": "output", "schema": raw, "strict": False}
        given["extra_body"] = {"response_format": {"type": "json_schema", "json_schema": format}}
    samples = config.temperature is not None or config.top_p is not None
    if function.model.startswith("anthropic/") and samples:
        # Later versions of the API take neither, and they would be dropped.
        given["extra_headers"] = {"anthropic-version": "2023-06-01"}
    return cast(ModelSettings, {key: value for key, value in given.items() if value is not None})


def _read_json(text: str, schema: Schema | None) -> tuple[bytes, list[str]]:
    text = text.strip()
    if text.startswith("```") and text.endswith("```"):
        text = text.strip("`").removeprefix("json")
    try:
        output = dump_json(load_json(text.encode()))
    except BadJson as error:
        return b"", [f"the text is not JSON: {error}"]
    return output, [str(mismatch) for mismatch in schema.mismatches(output)] if schema else []


def _completion(function: ReasoningFunction, output: bytes, response: ModelResponse) -> Completion:
    if len(output) > MAX_OUTPUT_BYTES:
        raise Conflict(
            "unworkable",
            f"The output is {len(output):,} bytes; the limit is {MAX_OUTPUT_BYTES:,}. "
            "Lower `config.max_output_tokens`, or ask for less.",
        )
    provider, _, asked = function.model.partition("/")
    named = response.model_name or asked
    name = named if named.isprintable() and len(named) <= 200 else asked
    return Completion(output, f"{provider}/{name}")


def default_max_tokens(model: str) -> int:
    provider, _, name = model.partition("/")
    profiles = AnthropicProvider if provider == "anthropic" else OpenAIProvider
    thinks = (profiles.model_profile(name) or {}).get("thinking_enabled_by_default")
    return THINKING_MAX_TOKENS if thinks else DEFAULT_MAX_TOKENS
