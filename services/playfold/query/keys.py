"""A keyed view's keys, a page at a time."""

from base64 import b64decode, urlsafe_b64encode
from dataclasses import dataclass

from playfold.problems import Cause, InvalidInput
from playfold.query.answers import refusal_of
from playfold.query.state import ServedState
from playfold.views.records import KeyedHead, build_key
from playfold.web.paging import Listing

MAX_CURSOR_CHARACTERS = 400
# A size is known only once the view is read, so a page of large views is a short one.
_READ_BYTES = 16 << 20


@dataclass(frozen=True, slots=True)
class Key:
    key: str
    view_bytes: int


async def list_keys(
    state: ServedState, id: str, name: str, prefix: str, limit: int, cursor: str | None
) -> Listing[Key]:
    """Of a view that is live or stalled, in the order of their UTF-8."""
    playbook, definition = await state.recall(id, name)
    build = definition.builds[-1]
    checkpoint = state.checkpoints.of(build)
    if checkpoint is None or checkpoint.head.state == "rebuilding":
        raise refusal_of(state, playbook, build)
    if not isinstance(checkpoint.head, KeyedHead):
        raise InvalidInput(f"{name!r} has no keys, as its document has no `view.key`.")
    keys: list[Key] = []
    read = 0
    for key, view in state.mirror(playbook).items(build_key(build), prefix, _start(cursor)):
        if len(keys) == limit or read > _READ_BYTES:
            return Listing(keys, urlsafe_b64encode(key.encode()).decode().rstrip("="))
        keys.append(Key(key, len(view)))
        read += len(view)
    return Listing(keys, None)


def _start(cursor: str | None) -> str:
    """A cursor is the first key that was not given."""
    try:
        text = cursor or ""
        return b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True).decode()
    except ValueError:
        rule = "must be the `next_cursor` of the page before"
        raise InvalidInput(f"The parameter 'cursor' {rule}.", [Cause(rule, "/cursor")]) from None
