"""Event files: JSON in any layout and encoding, and `kcat -J` exports.

An input is a byte that chooses the options, one that chooses the size of a read, and the file.
"""

import json
from functools import partial

from playfold.engine.events.files import events_in_file
from playfold.engine.events.kcat import events_in_kcat_export
from playfold.engine.events.splitter import BadEventFile
from tests.engine.events.records import Stored, event_text, read_record
from tests.engine.events.test_files import Trickle
from tests.engine.events.test_kcat import BINARY, line
from tests.fuzz.inputs import options_and_rest, pick
from tests.paths import CHECKOUT

_events = partial(events_in_file, new_id=lambda: "new")
_READERS = [
    _events,
    partial(_events, announced=True),
    partial(_events, wrap=("sale", "/till")),
    events_in_kcat_export,
    partial(events_in_kcat_export, type="sale"),
]
_WHOLE = 1 << 20


def run(data):
    """Whether the reader accepted all of the input."""
    reader, step, content = options_and_rest(data, 2)
    read = pick(_READERS, reader)
    events, error = _outcome(read, content, _WHOLE)
    lines = [number for number, _ in events] + ([error.line] if error else [])
    assert lines == sorted(lines)
    assert all(1 <= number <= content.count(b"\n") + 1 for number in lines)
    for _, text in events:
        assert b"\n" not in text
        read_record(Stored(None, text))
    if error:
        assert error.message.isprintable(), error.message

    # A pipe may give the same bytes in any pieces.
    again, error_again = _outcome(read, content, max(step, len(content) // 100, 1))
    assert (again, bool(error_again)) == (events, bool(error))
    return not error


def _outcome(read, content, step):
    events = []
    try:
        events.extend(read(Trickle(content, step)))
    except BadEventFile as error:
        return events, error
    return events, None


def seeds():
    files = [event_text(b'"\\ud83d"') + event_text(data_base64="WzFd", id=...)]
    for example in sorted((CHECKOUT / "examples").rglob("*.jsonl")):
        lines = example.read_text().splitlines(keepends=True)[:2]
        array = json.dumps(list(map(json.loads, lines)), indent=1)
        files += ["".join(lines).encode(code) for code in ("utf-8", "utf-8-sig", "utf-16")]
        files += [array.encode(), array.replace("\n", "\r\n").encode()]
    files += [b'CreateTime:1\tc-1\t{"n":1}\n', b'c-1:{"n":1}\n', b"a,b\n1,2\n", b'1 "a" null\n']
    exports = [
        line() + line(None),
        line(headers=BINARY),
        line(event_text(), key=b"\xff", headers={"a": ["b", None]}),
        b"[%b]" % line({"cents": 1}, value_schema_id=1),
    ]
    for reader in range(len(_READERS)):
        for content in exports if reader >= 3 else [*files, exports[0]]:
            yield bytes([reader, 7]) + content
