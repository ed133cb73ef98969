"""Sends programs, views and events to one sandbox process, which runs `runtime/main.ts`."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, TypeAlias

import msgspec
from msgspec.structs import asdict

from playfold.engine.sandbox.compilation import Program
from playfold.engine.sandbox.key_views import KeyViews
from playfold.engine.sandbox.process import DenoProcess, Exited
from playfold.engine.sandbox.results import (
    Answer,
    Emission,
    EventPage,
    Fault,
    FilterCounts,
    Folded,
    LookUp,
    Question,
    V,
)

log = logging.getLogger(__name__)

HEAP_MIB = 64
GROWTH_MIB = 320
"""The heap, its young generation, a page, compiled code and the threads' stacks, with room."""
PAGE_SECONDS = 0.25
HELD_VIEW_BYTES = 1 << 20
"""The most JSON, over all views, that a process caches. Parsed, it takes many times as much."""

_BUDGET_MS = PAGE_SECONDS * 1000
_HELD_PROGRAMS = 128
_SCRIPT = Path(__file__).with_name("runtime") / "main.ts"
_V8_FLAGS = (
    "--enable-experimental-regexp-engine-on-excessive-backtracks",
    # The C library's `pow` rounds differently from one system to the next.
    "--no-use-std-math-pow",
    # A larger young generation doubles a busy sandbox's memory and makes it no faster.
    "--max-semi-space-size=8",
)
_OUT_OF_MEMORY = ("out of memory", "memory allocation", "invalid size error", "invalid table size")

Trace: TypeAlias = Literal["events", "lines"] | None
"""The progress that a process reports, so that a crash can be traced to an event or a line."""


class Died(Exception):
    """The process ran out of time or memory, or crashed."""

    def __init__(self, fault: Fault, event: int | None) -> None:
        super().__init__(fault.error)
        self.fault = fault
        self.event = event
        """The index of the event that it was on, if it was tracing events and had reached one."""


class _Page(msgspec.Struct, rename="camel"):
    consumed: int
    folded: int
    last: int | None
    stall: Fault | None
    steps: int
    full_checks: int
    filters: FilterCounts
    emissions: tuple[Emission, ...]
    disputed: bool


class _AnswerStatus(msgspec.Struct):
    timeless: bool = False
    lookups: tuple[tuple[str, str], ...] = ()
    fault: Fault | None = None


_decode_page = msgspec.json.Decoder(_Page).decode
_decode_statuses = msgspec.json.Decoder(list[_AnswerStatus]).decode
_decode_keys = msgspec.json.Decoder(list[str]).decode
_encode = msgspec.json.encode


@dataclass(slots=True)
class _Held:
    """What the process has for one key."""

    program: Program
    view: bytes = b""


class Worker:
    """Takes one call at a time. After `Died`, or a cancelled call, it is no longer `alive`."""

    def __init__(
        self, process: DenoProcess, *, is_plain: Callable[[str], bool], trace: Trace
    ) -> None:
        self.process = process
        self._is_plain = is_plain
        self._trace = trace
        self._held: dict[str, _Held] = {}
        """The least recently used comes first."""
        self._unwanted: set[str] = set()

    @classmethod
    async def start(
        cls, *, is_plain: Callable[[str], bool], trace: Trace, background: bool = False
    ) -> Self:
        process = await DenoProcess.start(
            _SCRIPT,
            heap_mib=HEAP_MIB,
            memory_mib=GROWTH_MIB,
            deep_stack=True,
            v8_flags=_V8_FLAGS,
            background=background,
        )
        return cls(process, is_plain=is_plain, trace=trace)

    def forget(self, key: str) -> None:
        """Drops the key's program and view. The process is told with the next call."""
        if self._held.pop(key, None):
            self._unwanted.add(key)

    async def fold(
        self, key: str, program: Program, view: V, page: EventPage, seconds: float
    ) -> Folded[V]:
        sent = page.masks, b"\0".join([*page.events, b""])
        command: dict[str, object] = {"do": "fold", "emits": page.emits}
        if isinstance(view, KeyViews):
            command |= {"do": "foldKeys", "times": page.times}
            outcome, keys, *parts = await self._call(key, program, seconds, command, (), sent, view)
            states = b"\0".join(parts).split(b"\0")
            view = view.after(dict(zip(_decode_keys(keys), states, strict=False)))
        else:
            outcome, new = await self._call(key, program, seconds, command, [view], sent)
            view = new or view
            self._note_view(key, view)
        fields = asdict(_decode_page(outcome))
        if fields.pop("disputed"):
            log.error(
                "The full check disputed the incremental one, so the page was folded again "
                "without it. The view is right, but this is a bug in Playfold: please report it."
            )
        return Folded(view, **fields)

    async def answers(
        self,
        key: str,
        program: Program,
        questions: Sequence[Question],
        now_ms: int,
        look_up: LookUp | None,
        seconds: float,
    ) -> list[Answer | Fault]:
        """Answers the first few of the questions, and at least one. Only the last can fail."""
        inputs, maybe_views, keys, migrates = zip(*questions, strict=True)
        views = () if maybe_views[0] is None else maybe_views
        do = "migrate" if migrates[0] else "answer" if views else "key"
        command: dict[str, object] = {"do": do, "now": now_ms, "keys": keys}
        outcome, outputs = await self._call(key, program, seconds, command, views, inputs, look_up)
        statuses = _decode_statuses(outcome)
        if views:
            self._note_view(key, views[len(statuses) - 1])
        return [
            status.fault or Answer(output, status.timeless, status.lookups)
            for status, output in zip(statuses, outputs.split(b"\0"), strict=False)
        ]

    async def _call(
        self,
        key: str,
        program: Program,
        seconds: float,
        command: dict[str, object],
        views: Sequence[bytes],
        payloads: Sequence[bytes],
        source: KeyViews | LookUp | None = None,
    ) -> list[bytes]:
        """Sends a command, and serves the process's requests until it replies. Raises `Died`.

        A view that the process already holds is not sent again. `source` supplies what the process
        may ask for: the states of keys, or lookups in other views.
        """
        event = line = folding = refusal = None
        try:
            async with asyncio.timeout(seconds):
                held, sent = await self._hold(key, program), []
                for view in views:
                    sent.append(b"" if view == held.view else view)
                    held.view = view
                self._make_room()
                command = {**command, "key": key, "forget": self._unwanted, "budget": _BUDGET_MS}
                command |= {"logs": True} if program.log else {}
                self._unwanted = set()
                kind, *reply = await self.process.request(_encode(command), *sent, *payloads)
                while kind != b"done":
                    if kind == b"keys" and isinstance(source, KeyViews):
                        keys = _decode_keys(reply[0])
                        folding = keys[0] if len(keys) == 1 else None
                        kind, *reply = await self.process.request(self._views_of(keys, source))
                    elif kind == b"lookup" and callable(source):
                        try:
                            found = [source(reply[0].decode(), reply[1].decode())]
                        except Exception as error:  # The answer ends, and the process lives on.
                            found, refusal = [], error
                        kind, *reply = await self.process.request(*found)
                    else:
                        if kind == b"log" and program.log:
                            program.log(reply[0].decode())
                        event = int(reply[0]) if kind == b"event" else event
                        line = int(reply[0]) if kind == b"line" else line
                        kind, *reply = await self.process.receive()
        except TimeoutError:
            fault = Fault("time", f"The code ran for more than {seconds:g} s", line, folding)
        except Exited as error:
            if any(sign in error.stderr.lower() for sign in _OUT_OF_MEMORY):
                fault = Fault(
                    "memory", f"The code outgrew its {HEAP_MIB} MiB of memory", line, folding
                )
            else:
                log.warning("A sandbox crashed. %s", str(error)[:2_000])
                fault = Fault("crash", f"The sandbox ended ({error.how})", line, folding)
        else:
            if refusal is None:
                return reply
            self.forget(key)  # Which of the views it was left holding is not known.
            raise refusal
        raise Died(fault, event)

    def _note_view(self, key: str, view: bytes) -> None:
        """Records which view the process holds after a call."""
        if held := self._held.get(key):
            held.view = view

    async def _hold(self, key: str, program: Program) -> _Held:
        """Makes the key the most recently used, and sends its program if the process lacks it."""
        held = self._held.pop(key, None)
        if held is None or held.program != program:
            define = {
                "do": "define",
                "key": key,
                "plain": self._is_plain(key),
                "trace": self._trace,
            }
            await self.process.request(_encode({**define, "forget": ()}), program.definition)
            held = _Held(program)
        self._unwanted.discard(key)
        self._held[key] = held
        return held

    def _make_room(self) -> None:
        while len(self._held) > 1 and (
            len(self._held) > _HELD_PROGRAMS
            or sum(len(held.view) for held in self._held.values()) > HELD_VIEW_BYTES
        ):
            self.forget(next(iter(self._held)))

    def _views_of(self, keys: list[str], views: KeyViews) -> bytes:
        try:
            return b"\0".join(views.first(keys))
        except BaseException:
            self.process.kill()  # The child would read the next request as the views.
            raise
