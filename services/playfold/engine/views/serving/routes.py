"""Answers, rows and standing over HTTP."""

import asyncio
from collections.abc import Awaitable
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from xxhash import xxh3_64_hexdigest

from playfold.engine.catalog.model import RECALL
from playfold.engine.documents.keying import MAX_KEY_BYTES
from playfold.engine.views.serving import keys, rows
from playfold.engine.views.serving.answers import AnsweredBatch, Answers
from playfold.engine.views.serving.live.watches import Watches
from playfold.engine.views.serving.parameters import Parameters
from playfold.engine.views.serving.snapshots import Provenance
from playfold.engine.views.serving.state import ServedState
from playfold.engine.views.standing import Standing
from playfold.platform.http.bodies import Body
from playfold.platform.http.event_streams import EVENT_STREAM, wants_event_stream
from playfold.platform.http.in_process import HTTP_ONLY
from playfold.platform.http.operations import Operation
from playfold.platform.http.paging import Cursor, Limit, Listing, page_by_name
from playfold.platform.http.replies import PROBLEMS, json_reply
from playfold.platform.problems import Conflict
from playfold.platform.strict_json import dump_json

MAX_AGE_HELP = "Refuse a view whose age is over these seconds, in place of the operator's limit"
MAX_INPUTS = 1000
MAX_SECONDS = 30
"""The time limit for a batch of answers, or a page of rows."""


def _parameter(name: str, where: str, schema: dict[str, Any], description: str) -> dict[str, Any]:
    required = where == "path"
    return {
        "name": name,
        "in": where,
        "required": required,
        "schema": schema,
        "description": description,
    }


_FRESHNESS_PARAMETERS = [
    _parameter(
        "_after", "query", {"type": "string"}, "A position, or `now`, to wait up to 3 s for"
    ),
    _parameter("_previous", "query", {"type": "boolean"}, "Accept the last view that was live"),
    _parameter("_min_version", "query", {"type": "integer"}, "Refuse an older version"),
    _parameter("_max_age", "query", {"type": "number"}, MAX_AGE_HELP),
]
# The answer route reads its own parameters, because their types come from the function's schema.
_ANSWER_PARAMETERS = [
    _parameter("playbook", "path", {"type": "string"}, "The playbook's id"),
    _parameter("name", "path", {"type": "string"}, "The recall function's name"),
    _parameter(
        "_input",
        "query",
        {"type": "string"},
        "The whole input, as JSON. Or give each field as a parameter",
    ),
    *_FRESHNESS_PARAMETERS,
    _parameter(
        "Last-Event-ID", "header", {"type": "string"}, "The position that a stream resumes from"
    )
    | HTTP_ONLY,
]
_ANSWER_REPLIES: dict[int | str, dict[str, Any]] = {
    200: {
        "description": f"The output. With `Accept: {EVENT_STREAM}`, again whenever it changes",
        "content": {EVENT_STREAM: {"schema": {"type": "string"}}},
    },
    304: {"description": "The output is still the one that `If-None-Match` names"},
}

_From = Annotated[
    str | None, Query(alias="from", max_length=MAX_KEY_BYTES, description="The lowest key to give")
]
_To = Annotated[str | None, Query(max_length=MAX_KEY_BYTES, description="The highest key to give")]
_Order = Annotated[rows.Order, Query(description="With a minus, the highest comes first")]
_Prefix = Annotated[str, Query(max_length=MAX_KEY_BYTES, description="How the keys must begin")]
_Key = Annotated[str, Query(max_length=MAX_KEY_BYTES, description="The key, exactly")]
MaxAge = Annotated[
    float | None, Query(alias="_max_age", ge=0, allow_inf_nan=False, description=MAX_AGE_HELP)
]
_KeyCursor = Annotated[
    str | None,
    Query(max_length=rows.MAX_CURSOR_CHARACTERS, description="The last page's `next_cursor`"),
]


class Inputs(Body):
    inputs: list[Any] = Field(
        max_length=MAX_INPUTS, description="Each as the function's `input.schema` describes it"
    )


def query_routes(state: ServedState, answers: Answers) -> APIRouter:
    router = APIRouter(
        route_class=Operation,
        prefix="/v1/playbooks/{playbook}/views",
        tags=["views"],
        responses=PROBLEMS,
    )
    watches = Watches(state, answers)

    @router.get(
        "/{name}/answer",
        openapi_extra={"parameters": _ANSWER_PARAMETERS},
        responses=_ANSWER_REPLIES,
    )
    async def get_answer(request: Request) -> Response:
        """Asks a recall function, and gives its output. Unlike a run, it records nothing.

        The view is as of its last checkpoint. To see an event that was just published, ask to
        wait for the position that publishing returned. An answer that is marked partial comes
        from a view that lacks the start of the history.
        """
        path, parameters = request.path_params, Parameters(request.scope["query_string"])
        if wants_event_stream(request):
            return await watches.open(request, path["playbook"], path["name"], parameters)
        answered = await answers.answer(
            path["playbook"], path["name"], parameters.input_for, parameters.freshness()
        )
        etag = f'"{answered.version}-{xxh3_64_hexdigest(answered.output)}"'
        headers = {"ETag": etag, "Vary": "Accept", **_headers(answered)}
        if answered.unknown_key is not None:
            headers["Playfold-Unknown-Key"] = quote(answered.unknown_key)
        if etag in request.headers.get("if-none-match", ""):
            return Response(None, 304, headers)
        return Response(answered.output, 200, headers, "application/json")

    @router.post(
        "/{name}/answers",
        openapi_extra={"parameters": _FRESHNESS_PARAMETERS},
        response_model=AnsweredBatch,
    )
    async def get_answers(request: Request, playbook: str, name: str, body: Inputs) -> Response:
        """Asks a recall function for up to 1,000 inputs at once, and gives an output for each.

        All are answered at one position, and nothing is recorded. If one is refused, so are all.
        """
        freshness = Parameters(request.scope["query_string"]).only_freshness()
        inputs = list(map(dump_json, body.inputs))
        return await _in_time(answers.batch(playbook, name, inputs, freshness))

    @router.get(
        "/{name}/rows",
        openapi_extra={"parameters": _FRESHNESS_PARAMETERS},
        response_model=rows.Rows,
    )
    async def list_rows(
        request: Request,
        playbook: str,
        name: str,
        prefix: _Prefix = "",
        lowest: _From = None,
        to: _To = None,
        order: _Order = "key",
        limit: Limit = 100,
        cursor: _KeyCursor = None,
    ) -> Response:
        """The keys of a keyed view with their views, in the order of the keys or of `view.rank`.

        Use it for a range, such as of times, or for a top ten. Each page is at one position. A
        page may be short and still not be the last: go on until `next_cursor` is null.
        """
        own = "prefix", "from", "to", "order", "limit", "cursor"
        freshness = Parameters(request.scope["query_string"]).only_freshness(*own)

        async def read() -> rows.Rows:
            view = await answers.snapshots.take(playbook, name, freshness)
            return await rows.read_rows(
                view, rows.key_span(prefix, lowest, to), order, limit, cursor
            )

        return await _in_time(read())

    @router.get("")
    async def list_standings(
        playbook: str, limit: Limit = 100, cursor: Cursor = None
    ) -> Listing[Standing]:
        """The standing of each of a playbook's views, by name."""
        found = await state.playbook(playbook)
        await state.refresh_end(found)
        page = page_by_name(found.active(RECALL), lambda one: one.name, limit, cursor)
        return Listing([state.standing(found, one) for one in page.items], page.next_cursor)

    @router.get("/{name}")
    async def get_standing(playbook: str, name: str) -> Standing:
        """Whether a view can answer, and how far it has read.

        Only a `live` one answers. After a save it is `waiting` or `rebuilding`: ask again shortly.
        If it is `stalled`, that member gives the event, the error and the line to correct.
        After a rolling save, `rolling` has the new version's standing until that takes over.
        """
        await state.refresh_end((await state.recall(playbook, name))[0])
        found, definition = await state.recall(playbook, name)  # It may have been retired since.
        return state.standing(found, definition)

    @router.get("/{name}/keys")
    async def list_keys(
        playbook: str,
        name: str,
        prefix: _Prefix = "",
        limit: Limit = 100,
        cursor: _KeyCursor = None,
        max_age: MaxAge = None,
    ) -> keys.KeyListing:
        """The keys that a keyed view holds, in order, each with the size of its view.

        A page may be short and still not be the last: go on until `next_cursor` is null.
        """
        view = await answers.snapshots.take_to_inspect(playbook, name, max_age)
        return await keys.list_keys(view, prefix, limit, cursor)

    # A key can be empty, or hold slashes and dots, so it cannot be a step of the path.
    @router.get("/{name}/key")
    async def get_key(playbook: str, name: str, key: _Key, max_age: MaxAge = None) -> keys.KeyView:
        """The state that a keyed view stores for one key, as its fold left it.

        A key that no event has named, that has expired, or whose state is `view.initial` again, is
        not found.
        """
        return keys.get_key(await answers.snapshots.take_to_inspect(playbook, name, max_age), key)

    return router


def _headers(reply: Provenance) -> dict[str, str]:
    headers = {
        "Cache-Control": "no-cache",
        "Playfold-Version": str(reply.version),
        "Playfold-Position": str(reply.position),
        "Playfold-Age-Ms": str(reply.age_ms),
    }
    return headers | {"Playfold-Partial": "true"} if reply.partial else headers


async def _in_time(work: Awaitable[Provenance]) -> Response:
    try:
        async with asyncio.timeout(MAX_SECONDS):
            body = await work
    except TimeoutError:
        detail = f"The request took more than {MAX_SECONDS} s, which is the limit. Ask for less."
        raise Conflict("limit", detail) from None
    reply = json_reply(body)
    reply.headers.update(_headers(body))
    return reply
