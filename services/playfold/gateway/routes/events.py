"""Publishing and listing events, and the handshake that a webhook's sender begins with."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Query, Request, Response

from playfold.engine.events.requests import MAX_REQUEST_BYTES
from playfold.engine.events.webhooks import FORM, MAX_URL_ATTRIBUTE_BYTES, URL_ATTRIBUTES
from playfold.gateway import event_types
from playfold.gateway.browsing import Search, browse, offset_of
from playfold.gateway.context import GatewayContext
from playfold.gateway.handshake import ALLOWED_ORIGIN, ALLOWED_RATE, REQUEST_ORIGIN, handshake
from playfold.gateway.publishing import Published, publish
from playfold.platform.http.bodies import read_bytes
from playfold.platform.http.in_process import HTTP_ONLY
from playfold.platform.http.operations import Operation, caller_of
from playfold.platform.http.paging import Cursor, Limit, Listing
from playfold.platform.problems import InvalidInput

_EVENT = {
    "type": "object",
    "required": ["source", "type"],
    "properties": {
        **{name: {"type": "string"} for name in ("id", "source", "type", "subject")},
        "time": {"type": "string", "format": "date-time"},
        "data": {},
    },
}
_BATCH = {"type": "array", "items": _EVENT}
_DATA = {"description": "With `type` and `source` in the URL, any JSON: the event's data"}
_FORMS = {
    "application/json": {"schema": {"anyOf": [_EVENT, _BATCH, _DATA | HTTP_ONLY]}},
    "application/cloudevents+json": {"schema": _EVENT},
    "application/cloudevents-batch+json": {"schema": _BATCH},
    FORM: {
        "schema": {
            "type": "object",
            "required": ["payload"],
            "properties": {"payload": {"type": "string", **_DATA}},
            "additionalProperties": False,
        }
    },
}
_PUBLISHING = {
    "requestBody": {"required": True, "content": _FORMS},
    "parameters": [
        {
            "name": name,
            "in": "query",
            "required": False,
            "description": f"The event's {name}, for plain JSON. That needs `type` and `source`",
            "schema": {"type": "string", "minLength": 1, "maxLength": MAX_URL_ATTRIBUTE_BYTES},
            **HTTP_ONLY,
        }
        for name in URL_ATTRIBUTES
    ],
}
_CONSENT = {
    "description": f"The sender may deliver, if it gave its {REQUEST_ORIGIN}",
    "headers": {
        name: {"schema": {"type": "string"}} for name in ("Allow", ALLOWED_ORIGIN, ALLOWED_RATE)
    },
}


def routes(context: GatewayContext) -> APIRouter:
    router = APIRouter(
        route_class=Operation, prefix="/playbooks/{playbook}/events", tags=["events"]
    )

    @router.post("", openapi_extra=_PUBLISHING)
    async def publish_event(playbook: str, request: Request) -> Published:
        """CloudEvents, also in binary mode. The request is checked whole before any is stored.

        After a 503 some may be stored: send the same ids again, and views count each once.
        """
        body, caller = await read_bytes(request, MAX_REQUEST_BYTES), caller_of(request).name
        query = request.scope["query_string"]
        return await publish(context, caller, playbook, request.headers.raw, body, query)

    @router.options("", response_class=Response, responses={200: _CONSENT})
    async def validate_webhook(
        playbook: str, origin: Annotated[str | None, Header(alias=REQUEST_ORIGIN)] = None
    ) -> Response:
        """The CloudEvents webhook handshake. It needs the same token as publishing."""
        return Response(headers=await handshake(context, playbook, origin))

    @router.get("")
    async def list_playbook_events(
        playbook: str,
        type: str | None = None,
        subject: str | None = None,
        order: Literal["desc", "asc"] = "desc",
        start: Annotated[int | None, Query(alias="from", ge=0, lt=1 << 62)] = None,
        unreadable: bool = False,
        limit: Limit = 50,
        cursor: Cursor = None,
    ) -> Listing[dict[str, Any]]:
        """Each event as a fold sees it, with its `offset` in the history.

        An event's own attribute named `offset` is given as `offsetAttribute`. With `unreadable`,
        each record that is not an event: its `offset`, `cause`, `time`, `key` and an `excerpt`.
        """
        if unreadable and (type, subject) != (None, None):
            raise InvalidInput.at("/unreadable", "Unreadable records have no `type` or `subject`.")
        start = start if cursor is None else offset_of(cursor)
        search = Search(type, subject, unreadable, order == "desc", start, limit)
        return await browse(context, playbook, search)

    @router.get("/types")
    async def list_event_types(playbook: str) -> event_types.EventTypes:
        """The types of the latest 200,000 records, each with its count, a sample and a schema.

        The schema is inferred from the events' data. Put it in a filter as `schema`, and
        `event.data` has that type in the fold.
        """
        return await event_types.list_event_types(context, playbook)

    return router
