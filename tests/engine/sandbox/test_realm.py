"""What a fold can see, and that it has nowhere to keep anything."""

import json

import pytest

from playfold.engine.sandbox.results import Answer
from tests.engine.sandbox.engine import BODY_LINE, recall


@pytest.mark.parametrize(
    "name",
    [
        *["globalThis", "Deno", "fetch", "setTimeout", "queueMicrotask", "performance"],
        *["eval", "Function", "Promise", "Proxy", "Reflect", "WeakRef", "Intl", "Temporal"],
        *["ArrayBuffer", "Uint8Array", "WebAssembly", "addEventListener", "structuredClone"],
        *["Math.random", "Object.defineProperty", "Object.setPrototypeOf", "RegExp.$1"],
        *["Array.fromAsync", "''.localeCompare", "new Date(0).toLocaleDateString", "JSON.rawJSON"],
        *["({}).__defineGetter__", "Error.captureStackTrace", "this"],
    ],
)
def test_what_could_differ_between_runs_is_absent(engine, name):
    assert engine.fold(recall(f"return typeof {name};")).value == "undefined"


def test_the_newer_library_is_there(engine):
    body = """return [
      Object.groupBy([1, 2, 3], (n) => n % 2), [...new Set([1, 2]).difference(new Set([1]))],
      [1, 2, 3].values().drop(1).map((n) => n * 2).toArray(), [3, 1].toSorted(), 10 ** 23,
    ];"""
    assert engine.fold(recall(body)).value == [{"0": [2], "1": [1, 3]}, [2], [4, 6], [1, 3], 1e23]


def test_everything_that_outlives_a_fold_is_frozen(engine):
    body = """
      const made = [
        function* () {}, (function* () {})(), [].keys(), new Map().keys(), new Set().keys(),
        ''[Symbol.iterator](), ''.matchAll(/a/g), [].keys().take(1), Iterator.concat(), /a/, 1n,
        Iterator.from({ next() {} }), new Error(), class {},
      ];
      const found = new Set([
        Object, Array, Boolean, Number, BigInt, String, Symbol, RegExp, Date, JSON, Math, Map, Set,
        WeakMap, WeakSet, Iterator, AggregateError, EvalError, URIError, parseInt, escape, fold,
        helper, Object.getOwnPropertyDescriptor(arguments, 'callee').get,
        Object.getOwnPropertyDescriptor(new Error(), 'stack').set,
        ...made.map((it, at) => at === 1 ? it.__proto__.__proto__ : it.__proto__),
      ]);
      for (const it of found) {
        const members = Object.getOwnPropertyDescriptors(it);
        const keys = [...Object.keys(members), ...Object.getOwnPropertySymbols(members)];
        const reached = keys.flatMap((key) => Object.values(members[key]));
        for (const next of [Object.getPrototypeOf(it), ...reached]) {
          if (Object(next) === next) found.add(next);
        }
      }
      return { many: found.size > 400, open: [...found].filter((it) => !Object.isFrozen(it)) };
    """
    source = recall(body, more="export function* helper() {}")
    assert engine.fold(source).value == {"many": True, "open": []}


@pytest.mark.parametrize(
    "write",
    [
        *["Math.kept = 1", "Array.prototype.push = 1", "Object.prototype.toString = 1"],
        *["({}).__proto__.kept = 1", "Math = 1", "undeclared = 1", "fold = 1", "fold.kept = 1"],
        *["Array.prototype.push(1)", "Object.assign(JSON, { kept: 1 })", "delete Math.PI"],
    ],
)
def test_writing_to_what_outlives_a_fold_throws(engine, write):
    stall = engine.fold(recall(write)).stall
    assert (stall.kind, stall.line) == ("raised", BODY_LINE)


@pytest.mark.parametrize(
    ("body", "more", "error"),
    [
        ("return { get a() { return 1; } };", "", "Getters are not available"),
        ("(async () => {})();", "", "Async functions are not available"),
        ("import('./other.ts');", "", "Imports are not available"),
        ("using it = null;", "", "`using` declarations are not available"),
        ("(() => {}).constructor('return 1');", "", "Code can't be made from text"),
        ("(function* () {}).constructor('');", "", "Code can't be made from text"),
        ("Object.create({}, { a: { get: () => 1 } });", "", "descriptors are not available"),
        ("const = 1;", "", "SyntaxError"),
        ("let a; let a;", "", "SyntaxError"),
        ("", "let kept = 0;", "The top level may hold only types and functions"),
    ],
)
def test_what_saving_refuses_does_not_run_either(engine, body, more, error):
    stall = engine.fold(recall(body, more=more)).stall
    assert stall.kind == "raised"
    assert error in stall.error


def test_neither_a_stack_nor_a_function_shows_the_machine_or_the_engine(engine):
    ending = engine.fold(recall("return [new RangeError('no').stack, String(fold)];"))
    assert ending.value == ["RangeError: no", "function () { [native code] }"]


def test_the_present_is_the_time_of_the_event_and_local_time_is_utc(engine):
    body = """
      class Moment extends Date {}
      v.push([Date.now(), +new Date(), +new Moment(), +new (new Date(0).constructor)(),
        Date.parse(Date()), +new Date(2026, 0, 1, 0, 0, v.length)]);
    """
    start = 1_767_225_600_000
    assert engine.fold(recall(body, []), [0, 0]).value == [[start] * 6, [start + 1_000] * 6]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("Date.now()", Answer(b"1234", timeless=False)),
        ("+new Date(5)", Answer(b"5", timeless=True)),
    ],
)
def test_an_answer_says_whether_it_read_the_clock(engine, expression, expected):
    source = recall("", more=f"export function answer() {{ return {expression}; }}")
    assert engine.answer(source, b"{}", now_ms=1234) == expected


@pytest.mark.parametrize(
    "change", ["v.l.push(0)", "v.l.reverse()", "Object.freeze(v.l)", "v.l.pop(); throw 1"]
)
def test_an_answer_changes_neither_the_view_nor_the_next_answer(engine, change):
    answer = f"export function answer(v) {{ {change}; return v.l; }}"
    source = recall("v.l.push(d);", {"l": []}, more=answer)
    program, _ = engine.compile(source)
    view = engine.fold(source, [1, 2]).view
    engine.answer(source, view)
    event = json.dumps({"time": "2026-01-01T00:00:00.000Z", "data": 3}).encode()
    result = engine.run(engine.fast.fold("view", program, view, [event], b"\1"))
    assert result.view == b'{"l":[1,2,3]}'


def test_arithmetic_gives_the_same_bits_once_the_code_is_hot(engine):
    body = """
      const sums = (x) => [x ** 2, x ** 0.5, x ** 3, 2 ** x, 1.1 ** 7, Math.sin(x), Math.exp(x),
        Math.log(x), Math.hypot(x, 3), Math.cbrt(x), Math.tanh(x)];
      const sample = () => Array.from({ length: 50 }, (_, n) => sums(n / 7 + 0.1)).join();
      const cold = sample();
      for (let n = 0; n < 200000; n++) sums(n / 9999);
      return sample() === cold;
    """
    assert engine.fold(recall(body), pages=(1,)).value is True
