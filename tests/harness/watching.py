"""A stream of live answers, as a plain HTTP client reads it."""

import time
from contextlib import closing

from httpx_sse import EventSource

from tests.harness.metrics import values

STREAM = {"Accept": "text/event-stream"}


def ask_for_stream(playbook, name, at=None, headers=None, **parameters):
    """The reply. Its body is read, unless it is a stream."""
    url = playbook.url(f"/views/{name}/answer", at or playbook.deployment.query)
    http = playbook.http
    request = http.build_request("GET", url, params=parameters, headers=STREAM | (headers or {}))
    reply = http.send(request, stream=True, auth=None)
    if reply.headers["content-type"] != "text/event-stream":
        reply.read()
    return reply


class Stream(closing):
    """Iterating gives each answer, and for a refusal its status and kind, as a tuple."""

    def __init__(self, reply):
        super().__init__(reply)
        assert reply.status_code == 200, reply.text
        self._events = EventSource(reply).iter_sse()
        self.position, self.provenance, self.problem = 0, None, None

    def __enter__(self):
        return self

    def __iter__(self):
        return self

    def __next__(self):
        deadline = time.monotonic() + 60
        for event in self._events:
            assert time.monotonic() < deadline, "only keep-alives came"
            if event.event == "provenance":
                self.provenance = event.json()
            elif event.event == "refusal":
                self.problem = event.json()
                return self.problem["status"], self.problem.get("kind") or self.problem["reason"]
            elif event.data:
                self.position = int(event.id)
                return event.json()
        raise StopIteration

    def until(self, wanted):
        """What comes before it."""
        before = []
        while (found := next(self)) != wanted:
            before.append(found)
        return before


def watch(playbook, name, at=None, headers=None, **parameters):
    return Stream(ask_for_stream(playbook, name, at, headers, **parameters))


def watchers(deployment, kind="query"):
    (count,) = values(deployment, deployment.services[kind][0], "watchers")
    return count
