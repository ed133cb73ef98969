"""Prints to the terminal, escaping control characters in whatever users wrote."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

# Control characters, bidirectional overrides, and lone surrogates, which cannot be encoded.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Refusal(Exception):
    """Ends a command with one message and status 1."""

    def __init__(self, message: str, problem: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.problem = problem


def safe(text: str) -> str:
    """Escapes unsafe characters, except line feeds and tabs, as JSON does. JSON stays valid."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def one_line(value: object) -> str:
    return safe(str(value)).replace("\n", "\\n")


def say(text: str) -> None:
    encoding = sys.stdout.encoding
    print(safe(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def complain(text: str) -> None:
    print(safe(text), file=sys.stderr, flush=True)


def print_json(value: object, *, pretty: bool = False) -> None:
    escaped = not sys.stdout.encoding.lower().startswith("utf")
    say(json.dumps(value, ensure_ascii=escaped, indent=2 if pretty else None))


def print_result(as_json: bool, value: object, text: str) -> None:
    if as_json:
        return print_json(value)
    say(text)


def print_items(items: Iterable[object]) -> None:
    """Prints a whole list as JSON, in the form that the gateway gives to a list's last page."""
    print_json({"items": list(items), "next_cursor": None})


def confirm(question: str, otherwise: str) -> None:
    """Asks on the terminal. Unless the answer is yes, raises a `Refusal` that says `otherwise`."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.buffer.readline(100).strip().lower() not in (b"y", b"yes"):
        raise Refusal(f"{otherwise} Answer y, or give --yes.")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    made = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        made.add_column(heading, overflow="fold")
    for row in rows:
        made.add_row(*map(_cell, row))
    return made


def _cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:,}" if isinstance(value, int) else one_line(value)


def console(*, stderr: bool = False) -> Console:
    # A pipe has no width to wrap at.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 10_000
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def progress() -> Progress:
    """Bars on standard error that show only on a terminal, and vanish when done."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )
