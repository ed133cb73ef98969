"""One view: its standing, its source, what stalled it, its answers, its keys and its rows."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from fastapi import APIRouter, Response

from playfold.engine.catalog.model import RECALL
from playfold.gateway.console.addresses import within
from playfold.gateway.console.forms import search_text
from playfold.gateway.console.questions import Field, fields_of, input_of
from playfold.gateway.console.routing import Page
from playfold.gateway.console.visits import PAGE, Refused, Visit, Visitor

KEYS = 10

router = APIRouter(route_class=Page, prefix="/playbooks/{playbook}/views/{name}")


@dataclass(frozen=True, slots=True)
class Answer:
    input: str
    """As JSON."""
    output: Any
    version: int
    position: int
    partial: bool
    unknown_key: str | None


@router.get("")
async def view_page(visit: Visitor, playbook: str, name: str) -> Response:
    found = await visit.get("get_playbook", playbook=playbook)
    definition = await visit.get("get_definition", playbook=playbook, type=RECALL, name=name)
    fields, standing = fields_of(definition["input_schema"]), definition["standing"]
    answer = await _answer(visit, playbook, name, fields) if "ask" in visit.query else None
    return await visit.page(
        "view.html",
        visit.status_of(answer),
        playbook=found,
        definition=definition,
        samples=standing and await visit.attempt("list_samples", playbook=playbook, name=name),
        event=await _stalling_event(visit, playbook, standing),
        keys=await _keys(visit, playbook, definition),
        fields=fields,
        answer=answer,
        stream=standing and _stream_address(visit, playbook, name, fields, answer),
    )


@router.get("/answers")
async def answer_stream(
    visit: Visitor, playbook: str, name: str, input: str = "{}", previous: bool = False
) -> Response:
    """The session's cookie is not sent to the API's own route, so a page's script asks here."""
    return visit.stream(
        "get_answer", playbook=playbook, name=name, _input=input, _previous=previous
    )


@router.get("/key")
async def key_page(visit: Visitor, playbook: str, name: str, key: str = "") -> Response:
    found = await visit.get("get_playbook", playbook=playbook)
    definition = await visit.get("get_definition", playbook=playbook, type=RECALL, name=name)
    stored = await visit.attempt("get_key", playbook=playbook, name=name, key=key)
    status = visit.status_of(stored)
    return await visit.page(
        "key.html", status, playbook=found, definition=definition, key=key, stored=stored
    )


@router.get("/rows")
async def rows_page(visit: Visitor, playbook: str, name: str) -> Response:
    found = await visit.get("get_playbook", playbook=playbook)
    definition = await visit.get("get_definition", playbook=playbook, type=RECALL, name=name)
    typed = {field: visit.query.get(field) for field in ("prefix", "from", "to")}
    order = visit.query.get("order") or ("-rank" if definition["ranked"] else "key")
    search = {field: search_text(text) for field, text in typed.items()}
    search |= {"order": order, "cursor": visit.query.get("cursor")}
    rows = await visit.attempt("list_rows", playbook=playbook, name=name, limit=PAGE, **search)
    return await visit.page(
        "rows.html",
        visit.status_of(rows),
        playbook=found,
        definition=definition,
        typed=typed,
        order=order,
        rows=rows,
    )


async def _answer(
    visit: Visit, playbook: str, name: str, fields: list[Field] | None
) -> Answer | Refused:
    input, previous = input_of(fields, visit.query), "previous" in visit.query
    try:
        reply = await visit.call(
            "get_answer", playbook=playbook, name=name, _input=input, _previous=previous
        )
    except Refused as refused:
        return refused
    unknown_key = reply.headers.get("playfold-unknown-key")
    return Answer(
        input=input,
        output=reply.json(),
        version=int(reply.headers["playfold-version"]),
        position=int(reply.headers["playfold-position"]),
        partial="playfold-partial" in reply.headers,
        unknown_key=unknown_key and unquote(unknown_key),
    )


def _stream_address(
    visit: Visit,
    playbook: str,
    name: str,
    fields: list[Field] | None,
    answer: Answer | Refused | None,
) -> str | None:
    """The URL of the stream of this answer's changes. None unless a valid input was given."""
    if answer is None or (isinstance(answer, Refused) and answer.kind is None):
        return None
    input, previous = input_of(fields, visit.query), "previous" in visit.query or None
    return within(playbook, "views", name, "answers", input=input, previous=previous)


async def _keys(visit: Visit, playbook: str, definition: Any) -> Any:
    if not (definition["keyed"] and definition["standing"]):
        return None
    search = {"prefix": search_text(visit.query.get("prefix")), "cursor": visit.query.get("cursor")}
    return await visit.attempt(
        "list_keys", playbook=playbook, name=definition["name"], limit=KEYS, **search
    )


async def _stalling_event(visit: Visit, playbook: str, standing: Any) -> Any:
    """Fetches the event that the stall names, if the history still has it."""
    stalled = standing and (standing["rolling"] or standing)["stalled"]
    named = stalled and stalled["event"]
    if not named:
        return None
    search = {"from": named["offset"], "order": "asc", "limit": 1}
    events = await visit.part("list_playbook_events", playbook=playbook, **search)
    if not events:
        return events
    return next((e for e in events["items"] if named.items() <= e.items()), None)
