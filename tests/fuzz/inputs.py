"""How a fuzzer's bytes become the parts of a reader's input.

Parts are set apart by marks and not by lengths, so that a mutation which adds or removes bytes
leaves the other parts as they were. No mark is valid UTF-8, and no two share a byte.
"""

import re

TARGETS = ("records", "files", "segments", "archives")

FIELD = b"\xfe\xfd"
GROUP = b"\xfc\xfb"
NULL = b"\xfa"

_OPEN, _CLOSE = b"\xf9\xf8", b"\xf7\xf6"
_REPEATED = re.compile(b"%b(.)(.{1,12}?)%b" % (_OPEN, _CLOSE), re.DOTALL)
# Around the limits on nesting, on Python's recursion, and on the digits of an integer.
_TIMES = (17, 257, 510, 511, 512, 513, 1100, 4400)


def repeated(text, times):
    """What `expanded` turns into so many of the text."""
    return _OPEN + bytes([_TIMES.index(times)]) + text + _CLOSE


def expanded(data):
    """Lets a short input reach a limit."""
    return _REPEATED.sub(lambda found: found[2] * _TIMES[found[1][0] % len(_TIMES)], data, count=4)


def options_and_rest(data, count):
    """The first bytes as numbers, which choose how the rest is read."""
    return *data[:count].ljust(count, b"\0"), expanded(data[count:])


def pick(choices, number):
    return choices[number % len(choices)]


def fields(data, at_least):
    found = data.split(FIELD)
    return found + [b""] * (at_least - len(found))
