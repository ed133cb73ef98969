"""Erasing a subject, a value or a whole playbook, and reading the receipts."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from pydantic import Field

from playfold.engine.catalog.erasures import Erasure
from playfold.engine.history.erasure_terms import ErasureTerms
from playfold.gateway.context import GatewayContext
from playfold.gateway.definitions import MAX_WAIT_SECONDS
from playfold.gateway.erasures.eraser import Eraser
from playfold.gateway.erasures.receipts import Preview, Receipt, preview, receipt
from playfold.platform.http.bodies import Body
from playfold.platform.http.operations import Operation, caller_of
from playfold.platform.http.paging import Cursor, Limit, Listing, page_in_order
from playfold.platform.problems import InvalidInput, Unavailable
from playfold.platform.signals import first

MAX_TERMS = 100
MAX_TERM_CHARACTERS = 1000
_MAX_PREVIEWS = 2

Term = Annotated[str, Field(max_length=MAX_TERM_CHARACTERS, pattern=r"\S")]
Wait = Annotated[
    float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds to wait for it to be `erased`")
]


class NewErasure(Body):
    subjects: list[Term] = Field([], max_length=MAX_TERMS, description="Events' subjects")
    values: list[Term] = Field([], max_length=MAX_TERMS, description="Strings in events' data")

    def terms(self) -> ErasureTerms:
        if not (self.subjects or self.values):
            raise InvalidInput.at("/subjects", "Give at least one subject or value to erase.")
        return ErasureTerms(tuple(self.subjects), tuple(self.values))


def routes(context: GatewayContext, eraser: Eraser) -> APIRouter:
    router = APIRouter(route_class=Operation, prefix="/playbooks/{playbook}", tags=["erasures"])
    state, previews = context.state, asyncio.Semaphore(_MAX_PREVIEWS)

    @router.post("/erasures/preview")
    async def preview_erasure(playbook: str, body: NewErasure) -> Preview:
        """What `erase` would take now. It changes nothing."""
        found, terms = (await state.current_catalog()).playbook(playbook), body.terms().terms
        if previews.locked():
            raise Unavailable("busy", f"This gateway is already making {_MAX_PREVIEWS} previews.")
        async with previews:
            return await preview(context, found, terms)

    @router.post("/erasures", status_code=202)
    async def erase(playbook: str, body: NewErasure, request: Request) -> Receipt:
        """Erases, for good, every event so far with one of the subjects, or a value in its data.

        The runs and unreadable records that hold one go too, and views are rebuilt without them.
        """
        found = await state.playbook(playbook)
        erasure = await eraser.begin(caller_of(request).name, found, body.terms())
        return receipt(context, found, erasure, None)

    @router.get("/erasures/{erasure}")
    async def get_erasure(
        playbook: str,
        erasure: Annotated[str, Path(max_length=64)],
        request: Request,
        wait: Wait = 0,
    ) -> Receipt:
        """An erasure's receipt. It never holds what was erased."""
        one = await state.find(lambda catalog: catalog.playbook(playbook).erasures.get(erasure))
        return await awaited(one, wait, request)

    @router.get("/erasures")
    async def list_erasures(
        playbook: str, limit: Limit = 100, cursor: Cursor = None
    ) -> Listing[Receipt]:
        """The playbook's receipts, oldest first."""
        found = await state.playbook(playbook)
        page = page_in_order(list(found.erasures.by_id.values()), lambda e: e.id, limit, cursor)
        receipts = [receipt(context, found, one, eraser.errors.get(one.id)) for one in page.items]
        return Listing(receipts, page.next_cursor)

    @router.delete("")
    async def delete_playbook(playbook: str, request: Request, wait: Wait = 0) -> Receipt:
        """Deletes a retired playbook with its topics, runs and bots. Repeat it to see how far."""
        catalog = await state.current_catalog()
        found = catalog.playbooks.get(playbook) or catalog.playbook(playbook)
        if not found.deletion:
            await eraser.begin_deletion(caller_of(request).name, found)
        assert found.deletion
        return await awaited(found.deletion, wait, request)

    async def awaited(one: Erasure, seconds: float, request: Request) -> Receipt:
        ended = state.replica.changed.until(lambda: one.ended, seconds)
        await first(ended, request.app.state.stopping.wait())
        found = state.replica.catalog.playbooks[one.began.playbook]
        return receipt(context, found, one, eraser.errors.get(one.id))

    return router
