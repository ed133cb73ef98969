"""The playbooks, one playbook, and its history."""

from fastapi import APIRouter, Response

from playfold.gateway.console.routing import Page
from playfold.gateway.console.visits import ALL, PAGE, Visitor, status_of

RECENT = 6

router = APIRouter(route_class=Page)


@router.get("")
async def playbooks_page(visit: Visitor) -> Response:
    playbooks = await visit.get("list_playbooks", cursor=visit.query.get("cursor"))
    return await visit.page("playbooks.html", playbooks=playbooks)


@router.get("/playbooks/{playbook}")
async def playbook_page(visit: Visitor, playbook: str) -> Response:
    found = await visit.get("get_playbook", playbook=playbook)
    standings = events = None
    definitions = []
    if found["status"] == "active":
        standings = await visit.part("list_standings", playbook=playbook, limit=ALL)
    bots = await visit.part("list_bots", playbook=playbook, limit=ALL)
    if not visit.is_refresh:
        events = await visit.part("list_playbook_events", playbook=playbook, limit=RECENT)
        for type in ("reasoning", "workflow"):
            listed = await visit.part("list_definitions", playbook=playbook, type=type, limit=ALL)
            definitions += [] if listed is None else [listed]
    return await visit.page(
        "playbook.html",
        playbook=found,
        standings=standings,
        bots=bots,
        definitions=definitions,
        events=events,
    )


@router.get("/playbooks/{playbook}/events")
async def events_page(visit: Visitor, playbook: str) -> Response:
    found = await visit.get("get_playbook", playbook=playbook)
    search = {name: visit.query.get(name) or None for name in ("type", "subject", "from", "cursor")}
    events = await visit.attempt("list_playbook_events", playbook=playbook, limit=PAGE, **search)
    return await visit.page("events.html", status_of(events), playbook=found, events=events)


@router.get("/playbooks/{playbook}/unreadable")
async def unreadable_page(visit: Visitor, playbook: str) -> Response:
    found = await visit.get("get_playbook", playbook=playbook)
    records = await visit.get(
        "list_playbook_events",
        playbook=playbook,
        unreadable=True,
        limit=PAGE,
        cursor=visit.query.get("cursor"),
    )
    return await visit.page("unreadable.html", playbook=found, records=records)
