"""Definitions, and checking or trying them."""

from dataclasses import fields
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from pydantic import AfterValidator

from playfold.agents.definitions import Checked, check_document
from playfold.engine.catalog.commands import RetireDefinition
from playfold.engine.catalog.model import RECALL, TYPES
from playfold.engine.views.trial import Tried, TriedByKey
from playfold.gateway.context import GatewayContext, stamp
from playfold.gateway.definitions import (
    DefinitionInfo,
    Definitions,
    Deployment,
    DryRun,
    NewDefinition,
    NewVersion,
    Rebuild,
)
from playfold.gateway.trials import NewTrial, Trials
from playfold.platform.http.bodies import Body
from playfold.platform.http.operations import Operation, caller_of
from playfold.platform.http.paging import Cursor, Limit, Listing, page_by_name
from playfold.platform.names import check_name
from playfold.platform.problems import NotFound, quoted

_ALL = "/playbooks/{playbook}/definitions/{type}"
_ONE = _ALL + "/{name}"


def _known(type: str) -> str:
    if type not in TYPES:
        known = "Use 'recall', 'reasoning' or 'workflow'."
        raise NotFound(f"There is no type of definition {quoted(type)}. {known}")
    return type


Type = Annotated[str, AfterValidator(_known), Path(json_schema_extra={"enum": list(TYPES)})]


class Document(Body):
    source: str


def routes(context: GatewayContext) -> APIRouter:
    router = APIRouter(route_class=Operation, tags=["definitions"])
    state, definitions, trials = context.state, Definitions(context), Trials(context)

    async def deployed(
        request: Request, how: Deployment, playbook: str, type: str, name: str, version: int | None
    ) -> DefinitionInfo:
        if how.wait and type == RECALL:
            await definitions.settle(playbook, name, how.wait, request.app.state.stopping)
        return await definitions.get(playbook, type, name, version)

    @router.post(_ALL, status_code=201)
    async def create_definition(
        playbook: str, type: Type, body: NewDefinition, request: Request
    ) -> DefinitionInfo:
        """Saves a new recall function, reasoning function or workflow from its document.

        `get_guide` has each type's format. A refusal gives the line of every problem.
        """
        check_name(body.name, "/name")
        version = await definitions.create(caller_of(request).name, playbook, type, body)
        return await deployed(request, body, playbook, type, body.name, version)

    @router.put(_ONE)
    async def update_definition(
        playbook: str, type: Type, name: str, body: NewVersion, request: Request
    ) -> DefinitionInfo | DryRun:
        """Saves a new version, unless the source is the same.

        A view is built from the start, unless the version folds as the last one did. It refuses
        to answer meanwhile, unless the save is `rolling`. If the history no longer has the view's
        first events, give `continue` or `from_earliest`.
        """
        saved = await definitions.update(caller_of(request).name, playbook, type, name, body)
        info = await deployed(request, body, playbook, type, name, saved.version)
        if not body.dry_run:
            return info
        same = {field.name: getattr(info, field.name) for field in fields(info)}
        return DryRun(**same, keeps_view=saved.keeps_view)

    @router.get(_ONE)
    async def get_definition(
        playbook: str, type: Type, name: str, version: Annotated[int | None, Query(ge=1)] = None
    ) -> DefinitionInfo:
        """Its document and schemas and, for a recall function, the standing of its view."""
        return await definitions.get(playbook, type, name, version)

    @router.get(_ALL)
    async def list_definitions(
        playbook: str, type: Type, limit: Limit = 100, cursor: Cursor = None
    ) -> Listing[DefinitionInfo]:
        """The latest version of each definition of one type, by name, retired ones too."""
        await state.refresh_end(found := await state.playbook(playbook))
        of_type = (one for one in found.definitions.values() if one.type == type)
        page = page_by_name(of_type, lambda one: one.name, limit, cursor)
        items = [await definitions.info(found, one, None) for one in page.items]
        return Listing(items, page.next_cursor)

    @router.post(_ONE + "/retire")
    async def retire_definition(
        playbook: str, type: Type, name: str, request: Request
    ) -> DefinitionInfo:
        """It answers no more, and its view is dropped. Its name can be saved again."""
        _, definition = await state.definition(playbook, type, name)
        if not definition.retired:
            stamped = stamp(caller_of(request).name, playbook)
            await context.submit(RetireDefinition(**stamped, type=type, name=name))
        return await definitions.get(playbook, type, name, None)

    @router.post("/playbooks/{playbook}/definitions/recall/{name}/rebuild")
    async def rebuild_view(
        playbook: str, name: str, body: Rebuild, request: Request
    ) -> DefinitionInfo:
        """Builds the view again from the same source, to repair a stall without a new version."""
        await definitions.rebuild(caller_of(request).name, playbook, name, body)
        return await deployed(request, body, playbook, RECALL, name, None)

    @router.post("/check/{type}")
    async def check_definition(type: Type, body: Document) -> Checked:
        """Finds the problems that saving would, each with its line, and saves nothing."""
        return await check_document(context.checker, body.source, type)

    @router.post("/playbooks/{playbook}/try")
    async def try_recall(playbook: str, body: NewTrial) -> Tried | TriedByKey:
        """Folds the history with this source, and saves nothing."""
        return await trials.run(playbook, body)

    return router
