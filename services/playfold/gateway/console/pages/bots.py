"""A bot: what waits for its owner, its memory, its instructions and its thread."""

from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from playfold.gateway.console.addresses import within
from playfold.gateway.console.routing import Page
from playfold.gateway.console.visits import ALL, Refused, Visit, Visitor
from playfold.problems import BadRequest

THREAD_LINES = 20
CARDS = 10

Place = Literal["cards", "memory", "add", "instructions"]

router = APIRouter(route_class=Page, prefix="/playbooks/{playbook}/bots/{bot}")


@dataclass(frozen=True, slots=True)
class Failure:
    """A form that was refused, to be shown again where it was."""

    place: Place
    refusal: Refused
    typed: dict[str, object]


@router.get("")
async def bot_page(visit: Visitor, playbook: str, bot: str) -> Response:
    return await _page(visit, playbook, bot, None)


@router.get("/cards")
async def cards_page(visit: Visitor, playbook: str, bot: str) -> Response:
    found, cursor = await visit.get("get_playbook", playbook=playbook), visit.query.get("cursor")
    cards = await visit.get("list_cards", playbook=playbook, bot=bot, limit=CARDS, cursor=cursor)
    return await visit.page("cards.html", playbook=found, bot={"name": bot}, cards=cards)


@router.get("/thread")
async def thread_page(visit: Visitor, playbook: str, bot: str) -> Response:
    found, cursor = await visit.get("get_playbook", playbook=playbook), visit.query.get("cursor")
    thread = await visit.get("get_thread", playbook=playbook, bot=bot, cursor=cursor)
    return await visit.page("thread.html", playbook=found, bot={"name": bot}, thread=thread)


@router.post("/memories")
async def add_memory(visit: Visitor, playbook: str, bot: str) -> Response:
    return await _do(visit, playbook, bot, "add", "memory_add", text=visit.form.get("text"))


@router.post("/memories/{id}/accept")
async def accept(visit: Visitor, playbook: str, bot: str, id: str) -> Response:
    """The digest is the one that was on the page, so only the text that was read is accepted."""
    digest = visit.form.get("digest")
    return await _do(visit, playbook, bot, "memory", "accept_memory", id=id, digest=digest)


@router.post("/memories/{id}/delete")
async def delete(visit: Visitor, playbook: str, bot: str, id: str) -> Response:
    return await _do(visit, playbook, bot, "memory", "memory_forget", id=id)


@router.post("/cards/{id}/approve")
async def approve(visit: Visitor, playbook: str, bot: str, id: str) -> Response:
    return await _do(visit, playbook, bot, "cards", "approve_card", id=id)


@router.post("/cards/{id}/decline")
async def decline(visit: Visitor, playbook: str, bot: str, id: str) -> Response:
    return await _do(visit, playbook, bot, "cards", "decline_card", id=id)


@router.post("/cards/{id}/test")
async def test(visit: Visitor, playbook: str, bot: str, id: str) -> Response:
    return await _do(visit, playbook, bot, "cards", "test_card", id=id)


@router.post("/instructions")
async def instruct(visit: Visitor, playbook: str, bot: str) -> Response:
    try:
        revision = int(visit.form.get("revision", ""))
    except ValueError:
        raise BadRequest("The form must give the revision that it was made from.") from None
    return await _do(
        visit,
        playbook,
        bot,
        "instructions",
        "put_bot",
        instructions=visit.form.get("instructions"),
        model=visit.form.get("model", "").strip() or None,
        expected_revision=revision,
    )


async def _do(
    visit: Visit, playbook: str, bot: str, place: Place, operation: str, /, **fields: object
) -> Response:
    try:
        await visit.call(operation, playbook=playbook, bot=bot, **fields)
    except Refused as refused:
        if not visit.may(operation):
            raise
        return await _page(visit, playbook, bot, Failure(place, refused, fields))
    return RedirectResponse(f"{within(playbook, 'bots', bot)}#{place}", 303)


async def _page(visit: Visit, playbook: str, bot: str, failure: Failure | None) -> Response:
    where = {"playbook": playbook, "bot": bot}
    try:
        found = await visit.get("get_playbook", playbook=playbook)
        described = await visit.get("get_bot", **where)
    except Refused:
        if failure is None:
            raise
        raise failure.refusal from None
    memories = cards = None
    if not visit.is_refresh:
        memories = await visit.part("memory_list", **where, limit=ALL)
    if not visit.is_refresh or "testing" in visit.query:
        cards = await visit.part("list_cards", **where, state="open", limit=ALL)
    return await visit.page(
        "bot.html",
        failure.refusal.status if failure else 200,
        playbook=found,
        bot=described,
        memories=memories,
        cards=cards,
        thread=await visit.part("get_thread", **where, limit=THREAD_LINES),
        failure=failure,
    )
