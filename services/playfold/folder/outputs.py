"""What commits with a checkpoint outside the views topic: emitted events, and changes topics.

A topic that refuses its records fails the whole transaction, and must not hold back other views. So
after a failure, each topic in it is a suspect, and is retried apart from the other suspects, with
back-off. A view with events to emit waits for its history. A view whose changes topic keeps failing
goes on without it, and that topic is synchronised later (`changes.py`).
"""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from playfold.engine.views.checkpoints import Checkpoints, Write
from playfold.engine.views.emitting import advance
from playfold.engine.views.records import (
    ONLY_KEY,
    ChangesCursor,
    EmitCursor,
    Head,
    KeyedHead,
    changes_key,
    emit_key,
)
from playfold.folder.changes import change_record
from playfold.folder.playbook import ChangedView
from playfold.platform.backoff import Backoff
from playfold.platform.kafka import ProducerRecord
from playfold.platform.topic_metadata import TopicMetadata, unwritable

log = logging.getLogger(__name__)

_CHANGES_ATTEMPTS = 3


class Sealed(NamedTuple):
    """A view's checkpoint, as it is to be committed."""

    view: ChangedView
    head: Head
    changes: list[dict[str, bytes]]


@dataclass(slots=True)
class Plan:
    """The checkpoints that one transaction admits, with their outputs."""

    sealed: list[Sealed] = field(default_factory=list)
    records: list[ProducerRecord] = field(default_factory=list)
    emits: dict[str, EmitCursor] = field(default_factory=dict)
    given_up: dict[str, ChangesCursor] = field(default_factory=dict)
    """The cursors of the changes topics that this transaction marks as failed."""
    topics: set[str] = field(default_factory=set)
    """The topics of `records`, kept so that admitting a view need not scan them all."""

    @property
    def cursors(self) -> list[Write]:
        return [*self.emits.items(), *self.given_up.items()]


class Outputs:
    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = checkpoints
        self._backoffs: dict[str, Backoff] = {}
        self._causes: dict[str, str] = {}

    def changes_topics(self) -> set[str]:
        return {cursor.topic for cursor in self._followed().values()}

    def plan(self, sealed: Iterable[Sealed], topics: Mapping[str, TopicMetadata | None]) -> Plan:
        """`topics` describes the views' histories, and the `changes_topics`."""
        plan = Plan(given_up=self._to_give_up(topics))
        # A build that is being replaced goes first, so its successor emits only what it has not.
        for one in sorted(sealed, key=lambda one: one.view.build.order):
            emits, events = self._emitted(one, plan)
            records = events + self._changed(one, plan)
            needed = {record.topic for record in records}
            if self._may_try(needed, plan) and self._check_writable(needed, topics):
                plan.sealed.append(one)
                plan.records += records
                plan.emits |= emits
                plan.topics |= needed
        return plan

    def committed(self, plan: Plan) -> None:
        for topic in plan.topics | {cursor.topic for cursor in plan.given_up.values()}:
            self._backoffs.pop(topic, None)
            self._causes.pop(topic, None)

    def aborted(self, plan: Plan, cause: str, seconds: float) -> None:
        """Blames the topics that had failed before, or all of them if none had."""
        for topic in self._suspects(plan.topics) or plan.topics:
            self._failed(topic, cause, seconds)

    def _suspects(self, topics: set[str]) -> set[str]:
        return topics & self._backoffs.keys()

    def _may_try(self, needed: set[str], plan: Plan) -> bool:
        """A transaction takes only one view's suspects, so that its failure tells whom to blame."""
        suspects, on_trial = self._suspects(needed), self._suspects(plan.topics)
        are_due = all(self._backoffs[topic].due for topic in suspects)
        return are_due and (not on_trial or suspects <= on_trial)

    def _check_writable(self, needed: set[str], topics: Mapping[str, TopicMetadata | None]) -> bool:
        """Whether all the topics can be written. Each that cannot is counted as having failed."""
        causes = {topic: cause for topic in needed if (cause := unwritable(topics.get(topic)))}
        for topic, cause in causes.items():
            self._failed(topic, f"Cannot write to {topic}, as {cause}.")
        return not causes

    def _emitted(
        self, one: Sealed, plan: Plan
    ) -> tuple[dict[str, EmitCursor], list[ProducerRecord]]:
        build, head = one.view.build, one.head
        # A rolling build that has stalled never takes over, so the live one emits in its place.
        is_unfit = head.stall and self._checkpoints.serving(one.view.definition) is not build
        if build.emits_from is None or is_unfit or (head.stall and head.stall.kind == "history"):
            return {}, []
        key = emit_key(build.playbook, build.name)
        old = plan.emits.get(key) or self._checkpoints.emits.get(key)
        new, events = advance(build.emits_from, old, head, one.view.pending.sealed_emitted)
        records = [ProducerRecord(one.view.folder.topic, e.value, e.headers) for e in events]
        return {} if new == old else {key: new}, records

    def _changed(self, one: Sealed, plan: Plan) -> list[ProducerRecord]:
        build = one.view.build
        cursor = self._checkpoints.changes.get(key := changes_key(build.playbook, build.name))
        if not (one.changes and cursor and cursor.build == one.view.key) or key in plan.given_up:
            return []
        if not isinstance(one.head, KeyedHead):
            return [change_record(cursor.topic, build.name, one.changes[-1][ONLY_KEY])]
        return [change_record(cursor.topic, *item) for part in one.changes for item in part.items()]

    def _to_give_up(self, topics: Mapping[str, TopicMetadata | None]) -> dict[str, ChangesCursor]:
        given_up = {}
        for key, cursor in self._followed().items():
            name, backoff = cursor.topic, self._backoffs.get(cursor.topic)
            if name in topics and ((now := topics[name]) is None or now.id != cursor.topic_id):
                given_up[key] = ChangesCursor("failed", name, error=f"{name} was deleted.")
            elif backoff and backoff.failures >= _CHANGES_ATTEMPTS:
                given_up[key] = ChangesCursor("failed", name, error=self._causes[name])
        return given_up

    def _followed(self) -> dict[str, ChangesCursor]:
        return {key: one for key, one in self._checkpoints.changes.items() if one.state != "failed"}

    def _failed(self, topic: str, cause: str, seconds: float = 0) -> None:
        if self._causes.get(topic) != cause:
            log.warning("The views that write to %s wait. %s", topic, cause)
        self._causes[topic] = cause
        self._backoffs.setdefault(topic, Backoff(0.5, 5)).failed(blocked_seconds=seconds)
