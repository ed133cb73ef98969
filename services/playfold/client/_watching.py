"""Reads a stream of live answers, across reconnections, for both clients. Nothing here does I/O."""

import json
import random
from dataclasses import replace
from typing import Any

import httpx
from httpx_sse import EventSource, ServerSentEvent

from playfold.client._calls import EVENT_STREAM, Call
from playfold.client._errors import NoReply, Refused, refusal
from playfold.client._results import Answer

_FINAL = (401, 403, 500)
"""The statuses of the refusals after which a stream ends."""


def is_event_stream(reply: httpx.Response) -> bool:
    return reply.is_success and reply.headers.get("Content-Type", "").startswith(EVENT_STREAM)


class Watch:
    def __init__(self, target: str) -> None:
        self.call = Call("GET", target, _event_source, stream=True)
        """The request that opens the stream, or resumes it after the last answer."""
        self._provenance: dict[str, Any] = {}
        self._last: object = None

    def read(self, event: ServerSentEvent) -> Answer | Refused | None:
        """What the event tells the caller, if anything. Raises a refusal that ends the stream."""
        try:
            if event.event == "provenance":
                self._provenance = json.loads(event.data)
            elif event.event == "refusal":
                return self._refused(refusal(json.loads(event.data)))
            elif event.event == "message" and event.data:  # A keep-alive comes as an empty one.
                return self._answered(event)
        except (ValueError, KeyError, TypeError):
            raise NoReply("The stream has an event that is not one of Playfold's.") from None
        return None

    def pause(self) -> float:
        """The seconds before reconnecting, so that a service's watchers do not all come at once."""
        return random.uniform(0.1, 1)

    def _answered(self, event: ServerSentEvent) -> Answer | None:
        about = self._provenance
        answer = Answer(
            output=json.loads(event.data),
            version=about["version"],
            position=int(event.id),
            age_ms=about["age_ms"],
            partial=about["partial"],
            unknown_key=about.get("unknown_key"),
        )
        self.call = replace(self.call, last_event_id=answer.position)
        news = event.data, answer.version, answer.partial, answer.unknown_key
        return answer if self._is_news(news) else None

    def _refused(self, refused: Refused) -> Refused | None:
        if refused.status in _FINAL:
            raise refused
        return refused if self._is_news((refused.status, refused.detail)) else None

    def _is_news(self, news: object) -> bool:
        """False for a repeat: after a reconnection, the server sends the current state again."""
        known, self._last = self._last, news
        return news != known


def _event_source(reply: httpx.Response) -> EventSource:
    if not is_event_stream(reply):
        raise ValueError("not a stream")
    return EventSource(reply)
