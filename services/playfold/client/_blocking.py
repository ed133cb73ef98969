"""The client whose calls block."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from typing import Concatenate, ParamSpec, Self

import httpx

from playfold.client import _bot_operations as bots
from playfold.client import _erasure_operations as erasures
from playfold.client import _operations as operations
from playfold.client import _source_operations as sources
from playfold.client import _view_operations as views
from playfold.client._attempts import Attempts, Retry
from playfold.client._base import Base, described_as
from playfold.client._calls import Call, Pages, T
from playfold.client._errors import Refused
from playfold.client._results import Answer, R
from playfold.client._watching import Watch, is_event_stream

P = ParamSpec("P")
Updates = Generator[Answer | Refused, None, None]


def _one(operation: Callable[P, Call[T]]) -> Callable[Concatenate["Client", P], T]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._send(operation(*args, **kwargs))

    return described_as(operation, method)


def _each(operation: Callable[P, Pages[R]]) -> Callable[Concatenate["Client", P], Iterator[R]]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Iterator[R]:
        return self._items(operation(*args, **kwargs))

    return described_as(operation, method)


def _live(operation: Callable[P, Watch]) -> Callable[Concatenate["Client", P], Updates]:
    def method(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Updates:
        return self._updates(operation(*args, **kwargs))

    return described_as(operation, method)


class Client(Base[httpx.Client]):
    """A gateway, or for answers and standing a query service. Threads may share one."""

    _http_type = httpx.Client

    create_playbook = _one(operations.create_playbook)
    get_playbook = _one(operations.get_playbook)
    list_playbooks = _each(operations.list_playbooks)
    update_playbook = _one(operations.update_playbook)
    retire_playbook = _one(operations.retire_playbook)
    publish_event = _one(operations.publish_event)
    list_playbook_events = _each(operations.list_playbook_events)
    list_event_types = _each(operations.list_event_types)
    list_unreadable_records = _each(operations.list_unreadable_records)
    add_source = _one(sources.add_source)
    get_source = _one(sources.get_source)
    list_sources = _each(sources.list_sources)
    remove_source = _one(sources.remove_source)
    delete_playbook = _one(erasures.delete_playbook)
    preview_erasure = _one(erasures.preview_erasure)
    erase = _one(erasures.erase)
    get_erasure = _one(erasures.get_erasure)
    list_erasures = _each(erasures.list_erasures)
    create_definition = _one(operations.create_definition)
    update_definition = _one(operations.update_definition)
    get_definition = _one(operations.get_definition)
    list_definitions = _each(operations.list_definitions)
    check_definition = _one(operations.check_definition)
    rebuild_view = _one(operations.rebuild_view)
    retire_definition = _one(operations.retire_definition)
    run_definition = _one(operations.run_definition)
    get_run = _one(operations.get_run)
    cancel_run = _one(operations.cancel_run)
    list_runs = _each(operations.list_runs)
    try_recall = _one(operations.try_recall)
    answer = _one(views.answer)
    watch = _live(views.watch)
    answers = _one(views.answers)
    list_rows = _each(views.list_rows)
    standing = _one(views.standing)
    list_standings = _each(views.list_standings)
    list_keys = _each(views.list_keys)
    get_key = _one(views.get_key)
    list_samples = _each(views.list_samples)
    get_view_metrics = _one(views.get_view_metrics)

    put_bot = _one(bots.put_bot)
    get_bot = _one(bots.get_bot)
    delete_bot = _one(bots.delete_bot)
    list_bots = _each(bots.list_bots)
    get_prompt = _one(bots.get_prompt)
    open_run = _one(bots.open_run)
    report_call = _one(bots.report_call)
    end_run = _one(bots.end_run)
    report_edit = _one(bots.report_edit)
    get_thread = _each(bots.get_thread)
    memory_add = _one(bots.memory_add)
    memory_update = _one(bots.memory_update)
    memory_forget = _one(bots.memory_forget)
    memory_list = _each(bots.memory_list)
    accept_memory = _one(bots.accept_memory)
    instructions_propose = _one(bots.instructions_propose)
    list_cards = _each(bots.list_cards)
    approve_card = _one(bots.approve_card)
    decline_card = _one(bots.decline_card)
    test_card = _one(bots.test_card)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes its connections."""
        for pool in self._pools:
            pool.close()

    def _send(self, call: Call[T]) -> T:
        attempts = Attempts(call, self._url, self._retry_for)
        while True:
            try:
                return attempts.outcome(self._attempt(attempts.call))
            except Retry as retry:
                time.sleep(retry.seconds)

    def _attempt(self, call: Call[T]) -> httpx.Response | httpx.RequestError:
        try:
            if not call.stream:
                return self._http.send(self._request(call))
            reply = self._streaming.send(self._request(call), stream=True)
            if not is_event_stream(reply):
                reply.read()
            return reply
        except httpx.RequestError as error:
            return error

    def _updates(self, watch: Watch) -> Updates:
        while True:
            source = self._send(watch.call)
            with closing(source.response), suppress(httpx.RequestError):
                for event in source.iter_sse():
                    if (update := watch.read(event)) is not None:
                        yield update
            time.sleep(watch.pause())

    def _items(self, pages: Pages[R]) -> Iterator[R]:
        cursor, left = None, pages.limit
        while True:
            items, cursor = self._send(pages.page(cursor))
            yield from items[:left]
            if cursor is None or (left is not None and (left := left - len(items)) <= 0):
                return
