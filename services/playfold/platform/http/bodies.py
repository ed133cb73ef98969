"""Request bodies, read up to a limit and checked against a model."""

from typing import Any, Self

from fastapi import Request
from pydantic import BaseModel, ConfigDict, ValidationError

from playfold.platform.json_pointer import to_pointer
from playfold.platform.problems import (
    BadRequest,
    Cause,
    ContentTooLarge,
    InvalidInput,
    UnsupportedMediaType,
    quoted,
)
from playfold.platform.strict_json import BadJson, load_json

MAX_JSON_BYTES = 2 << 20
"""Room for the largest document and the largest input, with every character escaped."""


class Body(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    @classmethod
    def documented(cls) -> dict[str, Any]:
        """For a route's `openapi_extra`."""
        schema = cls.model_json_schema()
        schema = _inlined(schema, schema.pop("$defs", {}))
        content = {"application/json": {"schema": schema}}
        return {"requestBody": {"required": "required" in schema, "content": content}}

    @classmethod
    async def read(cls, request: Request) -> Self:
        raw = await read_bytes(request, MAX_JSON_BYTES)
        media = request.headers.get("content-type", "application/json").partition(";")[0].strip()
        if raw and not media.lower().endswith(("/json", "+json")):
            raise UnsupportedMediaType(f"Send application/json, not {quoted(media)}.")
        try:
            return cls.model_validate(load_json(raw) if raw else {})
        except BadJson as error:
            raise BadRequest(f"The request is not JSON: {error}.") from None
        except ValidationError as error:
            causes = [Cause(e["msg"], _pointer(e["loc"])) for e in error.errors()[:20]]
            first = causes[0]
            raise InvalidInput(
                f"In the request, {first.pointer or 'the body'}: {first.detail}.", causes
            ) from None


async def read_bytes(request: Request, limit: int) -> bytes:
    """Leaves them in the scope too, for whoever records the request."""
    too_large = ContentTooLarge(f"The request is larger than {limit:,} bytes, which is the limit.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise UnsupportedMediaType("Send the request without a Content-Encoding.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    whole = request.scope["body"] = bytes(body)
    return whole


def _pointer(steps: tuple[int | str, ...]) -> str:
    # Past a field, pydantic names the branch of a union, unless the field is a list.
    steps = steps[:3] if steps[1:] and isinstance(steps[1], int) else steps[:1]
    return to_pointer(str(step)[:80] for step in steps)


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    """A reference would be read against the whole OpenAPI document, or an MCP tool's schema."""
    if isinstance(schema, list):
        return [_inlined(one, definitions) for one in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {key: _inlined(value, definitions) for key, value in schema.items()}
