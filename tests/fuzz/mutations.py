"""Mutations that know JSON and headers, and the words that libFuzzer's own mutations may insert.

Most changes of single bytes only break the syntax. And coverage cannot guide them to a name or a
value, since msgspec and regular expressions compare those in C.
"""

import re

from tests.fuzz.inputs import FIELD, GROUP, NULL, repeated

_NAMES = b"""id source type specversion subject time datacontenttype dataschema data data_base64
    depth callchain caller correlationid ID Time Data x schema payload op before after ts_ms lsn
    transaction total_order scale value fields field name items values size symbols logicalType
    oneOf properties key headers ts offset value_schema_id cause""".split()
_HEADERS = [
    *(prefix + name for prefix in (b"ce_", b"CE-") for name in _NAMES[: _NAMES.index(b"x") + 1]),
    *(b"content-type", b"__value_schema_id", b"__key_schema_id", b"spring_json_header_types"),
    *(b"playfold-origin", b"playfold-cause", b"playfold-cursor"),
]
_TEXTS = [
    *(b"", b"1.0", b"1", b"c-1", b"/runs/a", b"run_failed", b"AA==", b"A", b"d", b"t", b"r"),
    *(b"application/json", b"application/cloudevents+json", b"application/cloudevents+avro"),
    *(b"text/plain", b"text/plain;charset=utf-16", b"application/avro", b"image/png"),
    *(b"2016-12-31T23:59:60Z", b"0001-01-01T00:00:00+01:00", b"2026-01-31T09:30:00.1+00:00"),
    *(rb"\u0000", rb"\ud83d", rb"\udc80", rb"\ud83d\ude00", rb"\"", rb"\\", rb"\n", rb"\u001b"),
    *(b"record", b"array", b"map", b"fixed", b"enum", b"null", b"bytes", b"long", b"decimal"),
    *("\u2028".encode(), "\ufeff".encode(), repeated(b"1", 17), repeated(b"1", 4400)),
]
_VALUES = [
    *(b"null", b"true", b"0", b"-0", b"-1", b"1.5", b"1e999", b"[]", b"{}", b"[1,[2]]"),
    *(b"%d" % 2**bits for bits in (31, 53, 63, 64)),
    repeated(b"1", 4400),
    *(repeated(b"[", times) + repeated(b"]", times) for times in (510, 511, 512, 513, 1100)),
]
TOKENS = [
    *(FIELD, GROUP, NULL, b"\r\n", b"\xff" * 9 + b"\1"),
    *(repeated(text, 4400) for text in (b" ", b"[", b"\2")),
    *filter(None, _NAMES + _HEADERS + _TEXTS + _VALUES),
]

_STRING = rb'"(?:[^"\\\n\0]|\\.)*"'
_MEMBER = re.compile(rb"(%b): ?(%b|[\w.+-]+|\[[^\[\]]*\]|\{[^{}]*\})?" % (_STRING, _STRING))


def with_one_part_changed(data, random):
    """Changes or adds a member of a JSON object, or a header. None if the input has neither."""
    members = list(_MEMBER.finditer(data))
    if FIELD in data and random.random() < (0.2 if members else 1):
        return _with_header_changed(data, random)
    if not members:
        return None
    member = random.choice(members)
    name = b'"%b"' % random.choice(_NAMES if random.random() < 0.9 else _TEXTS)
    value = random.choice([random.choice(_VALUES), b'"%b"' % random.choice(_TEXTS)])
    (start, end), text = random.choice(
        [
            (member.span(1), name),
            ((member.start(), member.start()), b"%b:%b," % (name, value)),
            (member.span(2) if member[2] else (member.end(), member.end()), value),
        ]
    )
    return data[:start] + text + data[end:]


def _with_header_changed(data, random):
    parts, text = data.split(FIELD), random.choice([*_TEXTS, *_VALUES, NULL])
    if random.random() < 0.5:
        parts += random.choice(_HEADERS), text
    else:
        parts[random.randrange(1, len(parts))] = text
    return FIELD.join(parts)
