"""Editing a recall function: trying it on the history, and saving it as rolling."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from playfold.engine.catalog.model import RECALL
from playfold.gateway.console.addresses import within
from playfold.gateway.console.routing import Page
from playfold.gateway.console.visits import Refused, Visit, Visitor
from playfold.platform.problems import InvalidInput
from playfold.platform.strict_json import BadJson, load_json

router = APIRouter(route_class=Page, prefix="/playbooks/{playbook}/views/{name}/edit")


@router.get("")
async def editor_page(visit: Visitor, playbook: str, name: str) -> Response:
    return await _editor(visit, playbook, name, None)


@router.post("/try")
async def try_it(visit: Visitor, playbook: str, name: str) -> Response:
    typed, source = visit.form.get("input", "").strip(), visit.form.get("source", "")
    try:
        input = load_json(typed.encode()) if typed else None
    except BadJson as error:
        refusal = Refused(InvalidInput(f"The input is not JSON: {error}.").as_json())
        return await _editor(visit, playbook, name, refusal)
    tried = await visit.attempt(
        "try_recall", playbook=playbook, name=name, source=source, input=input
    )
    return await _editor(visit, playbook, name, tried)


@router.post("/save")
async def save(visit: Visitor, playbook: str, name: str) -> Response:
    version, start = visit.form.get("version", ""), visit.form.get("start")
    saved = await visit.attempt(
        "update_definition",
        playbook=playbook,
        type=RECALL,
        name=name,
        source=visit.form.get("source", ""),
        expected_version=int(version)
        if version.isascii() and version.isdigit() and len(version) < 10
        else 0,
        rolling=True,
        **{name: start == name for name in ("continue", "from_earliest")},
    )
    if saved:
        return RedirectResponse(within(playbook, "views", name), 303)
    return await _editor(visit, playbook, name, saved)


async def _editor(visit: Visit, playbook: str, name: str, result: Any) -> Response:
    """`result` is a trial, a refusal, or None before either. What was typed stays in the form."""
    found = await visit.get("get_playbook", playbook=playbook)
    definition = await visit.get("get_definition", playbook=playbook, type=RECALL, name=name)
    status = visit.status_of(result)
    return await visit.page(
        "editor.html", status, playbook=found, definition=definition, result=result
    )
