"""Adding to a bot's memory, and deciding any number of its memories at once."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from playfold.gateway.console.addresses import within
from playfold.gateway.console.pages.bots import Failure, act, back_to, overview, page_in_bot
from playfold.gateway.console.routing import Page
from playfold.gateway.console.visits import ALL, Refused, Visit, Visitor
from playfold.platform.problems import Conflict, InvalidInput, NotFound

_FIELD = "memory."
_OPERATIONS = {"accept": "accept_memory", "delete": "memory_forget"}

router = APIRouter(route_class=Page, prefix="/playbooks/{playbook}/bots/{bot}/memories")


@router.post("")
async def add(visit: Visitor, playbook: str, bot: str) -> Response:
    # A browser ignores `autofocus` in a page whose address has a fragment.
    then = RedirectResponse(within(playbook, "bots", bot, added="true"), 303)
    return await act(visit, playbook, bot, "add", "memory_add", then, text=visit.form.get("text"))


@router.post("/accept")
async def accept(visit: Visitor, playbook: str, bot: str) -> Response:
    return await _confirm_and_decide(
        visit, playbook, bot, "accept", lambda memory: memory["change"] == "forget"
    )


@router.post("/delete")
async def delete(visit: Visitor, playbook: str, bot: str) -> Response:
    """Uses each memory's current state: one that was shown as held may have been accepted since."""
    return await _confirm_and_decide(
        visit, playbook, bot, "delete", lambda memory: memory["state"] == "active"
    )


async def _confirm_and_decide(
    visit: Visit, playbook: str, bot: str, step: str, erases: Callable[[Any], bool]
) -> Response:
    """Accepts or deletes the chosen memories. Asks first if `erases` is true of any of them."""
    where = {"playbook": playbook, "bot": bot}
    await visit.call("get_bot", **where)  # Only the owner decides here.
    memories, seen = (await visit.get("memory_list", **where, limit=ALL))["items"], _seen(visit)
    erased = [one for one in memories if seen.get(one["id"]) == one["digest"] and erases(one)]
    if erased and "confirmed" not in visit.form:
        return await page_in_bot(
            visit, playbook, bot, "confirm.html", step=step, erased=erased, seen=seen
        )
    return await _decide(visit, playbook, bot, _OPERATIONS[step], seen, memories)


async def _decide(
    visit: Visit, playbook: str, bot: str, operation: str, seen: dict[str, str], memories: list[Any]
) -> Response:
    """Decides each memory, passing over those changed or gone. Any other refusal stops the rest."""
    refusals = []
    if not seen:
        refusals.append(Refused(InvalidInput("Select the memories first.").as_json()))
    for id, digest in seen.items():
        try:
            await visit.call(operation, playbook=playbook, bot=bot, id=id, digest=digest)
        except Refused as refused:
            refusals.append(refused)
            if refused.status not in (NotFound.status, Conflict.status):
                break
    if refusals:
        distinct = {refusal.detail: refusal for refusal in refusals}
        return await overview(visit, playbook, bot, Failure("memory", list(distinct.values())))
    return back_to(playbook, bot, _row_beside(seen, memories))


def _seen(visit: Visit) -> dict[str, str]:
    """By id, the digest that each chosen memory had on the page."""
    fields = visit.form.items()
    return {name.removeprefix(_FIELD): value for name, value in fields if name.startswith(_FIELD)}


def _row_beside(decided: dict[str, str], memories: list[Any]) -> str:
    """The id of the row that follows the first decided one in its list, or else precedes it."""
    first = next((n for n, memory in enumerate(memories) if memory["id"] in decided), 0)
    for memory in (*memories[first:], *reversed(memories[:first])):
        if memory["id"] not in decided and memory["state"] == memories[first]["state"]:
            return f"{memory['state']}-{memory['id']}"
    return "memory"
