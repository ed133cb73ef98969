"""Creating, reading, changing and retiring playbooks."""

from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, Request
from pydantic import Field, field_validator

from playfold.engine.catalog.commands import CreatePlaybook, RetirePlaybook, SetRetention
from playfold.engine.catalog.model import Playbook
from playfold.engine.documents.durations import retention_ms
from playfold.engine.events.times import format_time
from playfold.gateway.context import GatewayContext, stamp
from playfold.platform.http.bodies import Body
from playfold.platform.http.operations import Operation, caller_of
from playfold.platform.http.paging import Cursor, Limit, Listing, page_by_name
from playfold.platform.names import check_name
from playfold.platform.problems import InvalidInput
from playfold.platform.settings import check_registry_url


class NewPlaybook(Body):
    playbook: str = Field(
        description="3 to 48 lowercase letters, digits and hyphens, a letter first"
    )
    name: str | None = Field(None, max_length=200)
    description: str | None = Field(None, max_length=1000)
    schema_registry: str | None = Field(None, max_length=2000, description="Its URL")

    @field_validator("schema_registry")
    @classmethod
    def _is_a_plain_url(cls, url: str | None) -> str | None:
        if url is not None:
            check_registry_url(url)
        return url


class PlaybookSettings(Body):
    """Each is an age such as `7d`, or `forever`. One that is left out stays as it is."""

    keep_records: str | None = Field(
        None, max_length=20, description="Trim the topic's older records. Segments keep them"
    )
    keep_events: str | None = Field(
        None, max_length=20, description="Drop older events for good. Live views keep their state"
    )

    def age_ms(self, name: str) -> int | None:
        """As `SetRetention` takes it."""
        given = getattr(self, name)
        try:
            return None if given is None else retention_ms(given) or 0
        except ValueError as error:
            raise InvalidInput.at(f"/{name}", str(error)) from None


@dataclass(frozen=True, slots=True)
class PlaybookInfo:
    id: str
    name: str
    description: str
    status: Literal["active", "retired"]
    topic: str
    schema_registry: str | None
    created_at: str
    keep_records_ms: int | None
    keep_events_ms: int | None
    """Null if they are kept for ever."""
    retention_error: str | None
    """Why the folder cannot trim the topic, if it cannot."""


def routes(context: GatewayContext) -> APIRouter:
    router = APIRouter(route_class=Operation, prefix="/playbooks", tags=["playbooks"])
    state = context.state

    @router.post("", status_code=201)
    async def create_playbook(body: NewPlaybook, request: Request) -> PlaybookInfo:
        """Creates the history topic too, or adopts one that exists and corrects its settings."""
        caller = caller_of(request)
        caller.authorize("create_playbook", body.playbook)
        check_name(body.playbook, "/playbook")
        catalog = await state.current_catalog()
        catalog.require_free(body.playbook)
        history = await state.cluster.create_history(body.playbook)
        await context.submit(
            CreatePlaybook(
                **stamp(caller.name, body.playbook),
                name=body.name or body.playbook,
                description=body.description or "",
                history_id=history.id,
                partition=catalog.least_used_partition(state.views.partitions),
                schema_registry=body.schema_registry,
            )
        )
        return info(catalog.playbook(body.playbook))

    @router.get("")
    async def list_playbooks(
        request: Request, limit: Limit = 100, cursor: Cursor = None
    ) -> Listing[PlaybookInfo]:
        """Those that the token is for, by id."""
        caller, playbooks = caller_of(request), state.require_ready().playbooks.values()
        visible = (one for one in playbooks if caller.reaches(one.id) and not one.deleted)
        page = page_by_name(visible, lambda playbook: playbook.id, limit, cursor)
        return Listing(list(map(info, page.items)), page.next_cursor)

    @router.get("/{playbook}")
    async def get_playbook(playbook: str) -> PlaybookInfo:
        """Its name, its status, and the Kafka topic that holds its history."""
        return info(await state.playbook(playbook))

    @router.patch("/{playbook}")
    async def update_playbook(
        playbook: str, body: PlaybookSettings, request: Request
    ) -> PlaybookInfo:
        """Sets how long its history is kept."""
        found = (await state.current_catalog()).playbook(playbook)
        records, events = body.age_ms("keep_records"), body.age_ms("keep_events")
        ages = (records, found.keep_records_ms), (events, found.keep_events_ms)
        if any(wanted not in (None, present or 0) for wanted, present in ages):
            stamped = stamp(caller_of(request).name, playbook)
            await context.submit(
                SetRetention(**stamped, keep_records_ms=records, keep_events_ms=events)
            )
        return info(found)

    @router.post("/{playbook}/retire")
    async def retire_playbook(playbook: str, request: Request) -> PlaybookInfo:
        """For good: its views are dropped. Its history and definitions stay readable."""
        if not (found := await state.playbook(playbook)).retired:
            await context.submit(RetirePlaybook(**stamp(caller_of(request).name, playbook)))
        return info(found)

    def info(playbook: Playbook) -> PlaybookInfo:
        status = state.checkpoints.retention.get(playbook.id)
        return PlaybookInfo(
            id=playbook.id,
            name=playbook.created.name,
            description=playbook.created.description,
            status="retired" if playbook.retired else "active",
            topic=state.history(playbook)[0],
            schema_registry=playbook.created.schema_registry,
            created_at=format_time(playbook.created.time),
            keep_records_ms=playbook.keep_records_ms,
            keep_events_ms=playbook.keep_events_ms,
            retention_error=status.error if status else None,
        )

    return router
