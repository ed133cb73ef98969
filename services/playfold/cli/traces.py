"""Wording a trial's trace for the terminal."""

from collections.abc import Iterator
from typing import Any

from playfold.cli.output import one_line


def log_lines(trace: Any) -> Iterator[str]:
    if left_out := trace["logs_left_out"]:
        yield f"… {left_out:,} earlier lines of console.log are left out."
    for line in trace["logs"]:
        place = f"offset {line['event']['offset']}" if line["event"] else "answer"
        yield one_line(f"[{place}] {line['text']}")


def step_lines(trace: Any) -> Iterator[str]:
    if left_out := trace["steps_left_out"]:
        yield f"… {left_out:,} earlier folds are left out. To see them, give --until or --key."
    for step in trace["steps"]:
        event, key = step["event"], "" if step["key"] is None else f", key {step['key']!r}"
        yield one_line(f"offset {event['offset']}, {event['type']} {event['id']!r}{key}")
        for change in step["changes"]:
            before, after = (change[side] or "(absent)" for side in ("before", "after"))
            yield one_line(f"  {change['pointer'] or '(the view)'}: {before} -> {after}")
        if step["more_changes"] or not step["changes"]:
            yield "  and more" if step["changes"] else "  no change"
