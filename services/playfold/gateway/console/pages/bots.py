"""A bot: what waits for its owner, its instructions and its thread."""

from dataclasses import dataclass, field
from typing import Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse
from xxhash import xxh3_64_hexdigest

from playfold.gateway.console.addresses import within
from playfold.gateway.console.routing import Page
from playfold.gateway.console.visits import ALL, Refused, Visit, Visitor
from playfold.platform.problems import BadRequest, InvalidInput
from playfold.platform.strict_json import dump_json

THREAD_LINES = 20
CARDS = 10

Section = Literal["cards", "memory", "add", "instructions"]

router = APIRouter(route_class=Page, prefix="/playbooks/{playbook}/bots/{bot}")


@dataclass(frozen=True, slots=True)
class Failure:
    """A form that was refused, to be shown again where it was."""

    section: Section
    refusals: list[Refused]
    typed: dict[str, object] = field(default_factory=dict)

    @property
    def refusal(self) -> Refused:
        return self.refusals[0]


@router.get("")
async def bot_page(visit: Visitor, playbook: str, bot: str) -> Response:
    return await overview(visit, playbook, bot, None)


@router.get("/cards")
async def cards_page(visit: Visitor, playbook: str, bot: str) -> Response:
    cursor = visit.query.get("cursor")
    cards = await visit.get("list_cards", playbook=playbook, bot=bot, limit=CARDS, cursor=cursor)
    return await page_in_bot(visit, playbook, bot, "cards.html", cards=cards)


@router.get("/thread")
async def thread_page(visit: Visitor, playbook: str, bot: str) -> Response:
    cursor = visit.query.get("cursor")
    thread = await visit.get("get_thread", playbook=playbook, bot=bot, cursor=cursor)
    return await page_in_bot(visit, playbook, bot, "thread.html", thread=thread)


@router.post("/cards/{id}/approve")
async def approve(visit: Visitor, playbook: str, bot: str, id: str) -> Response:
    return await act(visit, playbook, bot, "cards", "approve_card", id=id)


@router.post("/cards/{id}/decline")
async def decline(visit: Visitor, playbook: str, bot: str, id: str) -> Response:
    return await act(visit, playbook, bot, "cards", "decline_card", id=id)


@router.post("/cards/{id}/renew")
async def renew(visit: Visitor, playbook: str, bot: str, id: str) -> Response:
    """Approving an outdated proposal changes nothing, and tells the bot to propose again."""
    where = {"playbook": playbook, "bot": bot}
    cards = await visit.get("list_cards", **where, state="open", limit=ALL)
    if any(card["id"] == id and card["outdated"] for card in cards["items"]):
        result = await visit.attempt("approve_card", **where, id=id)
        if isinstance(result, Refused) and result.kind != "stale":
            return await overview(visit, playbook, bot, Failure("cards", [result]))
    return back_to(playbook, bot, "cards")


@router.post("/cards/{id}/test")
async def test(visit: Visitor, playbook: str, bot: str, id: str) -> Response:
    then = back_to(playbook, bot, f"test-{id}")
    return await act(visit, playbook, bot, "cards", "test_card", then, id=id)


@router.post("/instructions")
async def instruct(visit: Visitor, playbook: str, bot: str) -> Response:
    try:
        revision = int(visit.form.get("revision", ""))
    except ValueError:
        raise BadRequest("The form must give the revision that it was made from.") from None
    return await act(
        visit,
        playbook,
        bot,
        "instructions",
        "put_bot",
        instructions=visit.form.get("instructions"),
        model=visit.form.get("model", "").strip() or None,
        expected_revision=revision,
    )


@router.get("/delete")
async def delete_page(visit: Visitor, playbook: str, bot: str) -> Response:
    await visit.call("get_bot", playbook=playbook, bot=bot)
    return await page_in_bot(visit, playbook, bot, "delete_bot.html", mistyped=False)


@router.post("/delete")
async def delete(visit: Visitor, playbook: str, bot: str) -> Response:
    if visit.form.get("name", "").strip() != bot:
        status = InvalidInput.status
        return await page_in_bot(visit, playbook, bot, "delete_bot.html", status, mistyped=True)
    await visit.call("delete_bot", playbook=playbook, bot=bot)
    return RedirectResponse(within(playbook), 303)


async def act(
    visit: Visit,
    playbook: str,
    bot: str,
    section: Section,
    operation: str,
    then: Response | None = None,
    /,
    **fields: object,
) -> Response:
    """Calls the operation and returns to the form's section, where any refusal is shown."""
    try:
        await visit.call(operation, playbook=playbook, bot=bot, **fields)
    except Refused as refused:
        if not visit.may(operation):
            raise
        return await overview(visit, playbook, bot, Failure(section, [refused], fields))
    return then or back_to(playbook, bot, section)


def back_to(playbook: str, bot: str, element: str) -> Response:
    return RedirectResponse(f"{within(playbook, 'bots', bot)}#{element}", 303)


async def page_in_bot(
    visit: Visit, playbook: str, bot: str, template: str, status: int = 200, /, **context: object
) -> Response:
    found = await visit.get("get_playbook", playbook=playbook)
    return await visit.page(template, status, playbook=found, **{"bot": {"name": bot}, **context})


async def overview(visit: Visit, playbook: str, bot: str, failure: Failure | None) -> Response:
    where = {"playbook": playbook, "bot": bot}
    try:
        described = await visit.get("get_bot", **where)
    except Refused:
        if failure is None:
            raise
        raise failure.refusal from None
    memories, cards = await visit.attempt("memory_list", **where, limit=ALL), None
    if not visit.is_refresh or "testing" in visit.query:
        cards = await visit.attempt("list_cards", **where, state="open", limit=ALL)
    return await page_in_bot(
        visit,
        playbook,
        bot,
        "bot.html",
        failure.refusal.status if failure else 200,
        bot=described,
        state=_state_of(described, memories),
        memories=memories,
        cards=cards,
        thread=await visit.attempt("get_thread", **where, limit=THREAD_LINES),
        failure=failure,
    )


def _state_of(bot: Any, memories: Any) -> str:
    """A hash of the page's parts that do not refresh, so it can tell when they are out of date."""
    return xxh3_64_hexdigest(dump_json([bot, memories or None]))
