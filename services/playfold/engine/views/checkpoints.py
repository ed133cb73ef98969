"""The committed checkpoints: an index of the views topic, which the state stores keep current."""

from collections.abc import Sequence

from playfold.engine.catalog.model import Build, Definition
from playfold.engine.events.event import SchemaId
from playfold.engine.events.resolved_schema import ResolvedSchema
from playfold.engine.history.directory import SegmentEntry
from playfold.engine.views.patches import state_or_patch, view_at
from playfold.engine.views.records import (
    HEARTBEAT_KEY,
    ONLY_KEY,
    Announced,
    ChangesCursor,
    EmitCursor,
    Head,
    Heartbeat,
    KeyedHead,
    RetentionStatus,
    State,
    StatePatch,
    Stored,
    build_key,
    head_key,
    patch_key,
    state_key,
)
from playfold.engine.views.trigger_cursor import TriggerCursor
from playfold.platform.formats import UnknownFormat
from playfold.platform.problems import quoted

Write = tuple[str, Stored | None]
"""A Kafka key and its new record, or None for a tombstone."""
KeyWrites = tuple[str, dict[str, bytes]]
"""A keyed build, and the new views of some of its keys. An empty view is a tombstone."""


def tombstones(build: str) -> list[Write]:
    """The records that delete a checkpoint. A keyed view's other keys are deleted afterwards."""
    return [(head_key(build), None), (state_key(build), None), (patch_key(build), None)]


class Checkpoints:
    def __init__(self) -> None:
        self.heads: dict[str, Head] = {}
        self.unkeyed_views: dict[str, bytes] = {}
        """Each unkeyed view's JSON as of its head. This and `heads` are by `build_key`."""
        self.heartbeats: dict[int, int] = {}
        """The time of the latest heartbeat, by partition."""
        self.announced: dict[str, int] = {}
        self.schemas: dict[str, dict[SchemaId, ResolvedSchema]] = {}
        self.segments: dict[str, dict[int, SegmentEntry]] = {}
        """By playbook, and then by the segment's first offset."""
        self.retention: dict[str, RetentionStatus] = {}
        self.emits: dict[str, EmitCursor] = {}
        self.changes: dict[str, ChangesCursor] = {}
        self.triggers: dict[str, TriggerCursor] = {}
        """`emits`, `changes` and `triggers` are by their records' Kafka keys."""
        self._latest_states: dict[str, State] = {}
        self._latest_patches: dict[str, StatePatch] = {}

    def of(self, build: Build) -> Head | None:
        return self.heads.get(build_key(build))

    def last_live(self, definition: Definition) -> tuple[Build, Head] | None:
        """The newest of a function's builds that was ever live."""
        for build in reversed(definition.lineage):
            head = self.of(build)
            if head and head.live_at is not None:
                return build, head
        return None

    def serving(self, definition: Definition) -> Build:
        """The build that answers: the latest or, while that is rolling, the live one before it."""
        for build in reversed(definition.lineage):
            head = self.of(build)
            if head and head.state == "live":
                return build
            if not build.rolling or (head and head.live_at is not None):
                break
        return definition.builds[-1]

    def to_continue(self, definition: Definition) -> Build | None:
        """The build whose state a new one would start from: the last live one, if there is any."""
        if found := self.last_live(definition):
            return found[0]
        return next((one for one in reversed(definition.lineage) if self.has_state(one)), None)

    def has_state(self, build: Build) -> bool:
        """False until the build has a head, and while it still copies an earlier one's state."""
        head = self.of(build)
        return head is not None and not (
            build.continues and head.live_at is None and head.position == build.origin.start
        )

    def writes(
        self, build: str, head: Head, changes: Sequence[dict[str, bytes]]
    ) -> tuple[list[KeyWrites], list[Write]]:
        """The records of a build's next checkpoint. Its head comes last, and makes it visible.

        The one key of an unkeyed view is a `State` or a patch of one, which readers keep in memory.
        """
        last: list[Write] = [(head_key(build), head)]
        if isinstance(head, KeyedHead):
            return [(build, views) for views in changes], last
        if not changes:
            return [], last
        new = State(head.state_position, changes[-1][ONLY_KEY])
        record = state_or_patch(
            new, self._latest_states.get(build), self._latest_patches.get(build)
        )
        return [], [(state_key(build) if record is new else patch_key(build), record), *last]

    def apply(self, partition: int, key: str, record: Stored | None) -> None:
        steps = key.split("/")
        build = "/".join(steps[:3])
        match steps, record:
            case [_, _, _, "state", ""], State() as state:
                self._latest_states[build] = state
            case [_, _, _, "patch"], StatePatch() as patch:
                self._latest_patches[build] = patch
            case [_, _, _, "patch"], None:
                self._latest_patches.pop(build, None)
            case [_, _, _, "head"], KeyedHead() as head:
                self.heads[build] = head
            case [_, _, _, "head"], Head() as head:
                self._apply_unkeyed(build, head)
            case [_, _, _, "state", ""], None if build not in self._latest_states:
                pass  # The empty key of a keyed build, or the second of a pair of tombstones.
            case [_, _, _, "head"] | [_, _, _, "state", ""], None:
                for index in (self.heads, self.unkeyed_views, self._latest_states):
                    index.pop(build, None)
            case _, Heartbeat(time=time) if key == HEARTBEAT_KEY:
                self.heartbeats[partition] = time
            case [playbook, "@announced"], Announced(count=count):
                self.announced[playbook] = count
            case [playbook, "@announced", "bots"], Announced(count=count):
                self.announced[f"{playbook}/bots"] = count
            case [playbook, "@schema", id], ResolvedSchema() as schema:
                self.schemas.setdefault(playbook, {})[int(id) if id.isdecimal() else id] = schema
            case [playbook, "@segment", _], SegmentEntry() as entry:
                self.segments.setdefault(playbook, {})[entry.start] = entry
            case [playbook, "@segment", start], None if start.isdecimal():
                self.segments.get(playbook, {}).pop(int(start), None)
            case [playbook, "@retention"], RetentionStatus() as status:
                self.retention[playbook] = status
            case [_, "@emit", _], EmitCursor() as emit:
                self.emits[key] = emit
            case [_, "@changes", _], ChangesCursor() as changes:
                self.changes[key] = changes
            case [_, "@trigger", _], TriggerCursor() as trigger:
                self.triggers[key] = trigger
            case [_, "@emit" | "@changes" | "@trigger", _], None:
                for cursors in (self.emits, self.changes, self.triggers):
                    cursors.pop(key, None)
            case _, None:
                pass  # A tombstone for something that this reader does not hold.
            case _:
                raise UnknownFormat(f"its key ({quoted(key)}) is newer than this release")

    def _apply_unkeyed(self, build: str, head: Head) -> None:
        position, old = head.state_position, self.heads.get(build)
        if old and old.state_position == position:
            self.heads[build] = head
            return
        view = view_at(position, self._latest_states.get(build), self._latest_patches.get(build))
        # Compaction can leave a head whose state it has removed. A later pair follows.
        if view is not None:
            self.heads[build], self.unkeyed_views[build] = head, view
