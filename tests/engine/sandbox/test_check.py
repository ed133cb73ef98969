import asyncio
import json
import re
from pathlib import Path

import pytest

from playfold.engine.sandbox.process import DenoProcess
from tests.engine.documents.writing import FOLD, document, with_filter, with_schema
from tests.paths import CHECKOUT
from tests.shared import shared

HERE = Path(__file__).parent


def folding(code):
    return FOLD.replace("  return", f"  {code}\n  return")


@pytest.mark.parametrize(
    "module",
    [
        "export type A = 1;\ninterface B { a: A }\nexport function one(): A { return 1; };\n"
        + FOLD,
        "export function fold(view: View) { return view; }",
        FOLD + "export function answer(view: View, input: Input): Output { return [view, input]; }",
        folding("Object.groupBy([1], String); Map.groupBy([1], String); [1].toSorted().at(-1);"),
        folding("new Set([1]).union(new Set([2])).values().map((n) => n).toArray();"),
        folding(
            "class Skip extends Error {}\nfunction* each() { yield new Skip(); }\n[...each()];"
        ),
        folding("const o = { get: 1, async: 2, eval: 3, globalThis: 4 }; o.globalThis; // import"),
        folding("const n: number = event.depth ?? event.definitionversion ?? Date.now();"),
        folding("// @ts-ignore\nconst n: number = event.data;"),
    ],
    ids=range(9),
)
def test_ordinary_code_is_accepted(check, module):
    assert check(document(module=module)) == []


@pytest.mark.parametrize(
    ("module", "words"),
    [
        ("‸export function answer() { return 1; }", "needs `export function fold("),
        ("export function ‸fold(view: View) {}", "but it is `(view: Json) => void`"),
        ("export function ‸fold(view: View, event: string) { return view; }", "must fit"),
        ("export function ‸fold(a: View, b: Event, c: 1) { return a; }", "must fit"),
        ("type View = Date;\nexport function ‸fold(view: View) { return view; }", "must fit"),
        (FOLD + "export function ‸answer() { return new Map(); }", "`answer` must fit"),
        ("‸function fold(view: View) { return view; }", "Add `export`"),
        ("‸export default function fold(view: View) { return view; }", "without `default`"),
        (FOLD + "‸export const limit = 1;", "only types and `export function`"),
        (FOLD + "‸class Tally {}", "only types and `export function`"),
        (FOLD + "‸fold.length;", "only types and `export function`"),
        ("‸import type { A } from 'a';\n" + FOLD, "can't import"),
        ("‸export * from 'a';\n" + FOLD, "can't import"),
        ("/// <reference lib='‸dom' />\n" + FOLD, "can't import"),
        ("type A = ‸import('a').A;\n" + FOLD, "can't import"),
        ("export ‸async " + FOLD.removeprefix("export ").replace("fold", "f") + FOLD, "`async`"),
        ("export ‸declare function now(): number;\n" + FOLD, "`declare`"),
        ("‸enum Level { Low }\n" + FOLD, "`enum`"),
        ("‸namespace N { export type A = 1; }\n" + FOLD, "`namespace`"),
    ],
    ids=lambda value: ascii(value)[-20:],
)
def test_a_module_of_the_wrong_shape_is_refused(refused, module, words):
    assert words in refused(document(module=module))


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("const n = ‸;", "Expression expected"),
        ("const ‸n: number = event.id;", "'string' is not assignable to type 'number'"),
        ("const f = (‸x) => x;", "implicitly has an 'any' type"),
        ("const ‸o: { a?: 1 } = { a: undefined };", "exactOptionalPropertyTypes"),
        ("‸event.subject.length;", "possibly 'undefined'"),
        ("'😀\u2028'; event.‸tenant;", "does not exist on type 'Event'"),
        ("‸eval('1');", "The sandbox has no `eval`"),
        ("new ‸Function('');", "The sandbox has no `Function`"),
        ("Math.‸random();", "the same view on every replay"),
        ("'a'.‸localeCompare('b');", "no locale"),
        ("new ‸Intl.Collator();", "The sandbox has no `Intl`"),
        ("‸Promise.resolve();", "The sandbox has no `Promise`"),
        ("‸fetch(1);", "no input or output"),
        ("‸Buffer.from('');", "the sandbox doesn't have it"),
        ("Object.‸defineProperty({}, 'a', {});", "The sandbox has no `defineProperty`"),
        ("Array.‸fromAsync([]);", "The sandbox has no `fromAsync`"),
        ("‸vieww;", "Did you mean 'view'?"),
        ("(‸globalThis as any).Deno;", "The sandbox has no `globalThis`"),
        ("// @ts-ignore\n‸import('a');", "can't import"),
        ("// @ts-ignore\n‸import.meta;", "can't import"),
        ("// @ts-ignore\n(‸async () => {})();", "`async`"),
        ("({ ‸get a() { return 1; } });", "Getters and setters"),
        ("class A { ‸set a(value: 1) {} }", "Getters and setters"),
        ("class A { ‸accessor a = 1; }", "Getters and setters"),
        ("const d: any = 1; class A { ‸@d a() {} }", "Decorators"),
        ("‸const enum Level { Low }", "`enum`"),
        ("‸using held = null;", "`using`"),
    ],
)
def test_code_that_is_mistyped_or_forbidden_is_refused(refused, code, words):
    assert words in refused(document(module=folding(code)))


def test_a_missing_module_is_named(check):
    (flaw,) = check(document(module=""))
    assert "needs `export function fold(" in flaw.message


def test_lines_count_in_the_file_as_it_was_sent(refused):
    fenced = f"\ufeff\n\n```md\n{document(module=folding('‸missing;'))}```\n"
    assert "`missing`" in refused(fenced.replace("\n", "\r\n"))


def test_the_front_matter_is_checked_first(refused):
    assert "`title`" in refused(document("‸title: x", module="nonsense("))


def test_one_check_leaves_nothing_for_the_next(check, refused):
    check(document(module="interface Math { random(): 1 }\ndeclare const leaked: 1;"))
    check(document(module="declare global { interface Math { random(): 1 } }\nexport {};"))

    assert "random" in refused(document(module=folding("Math.‸random();")))
    assert "leaked" in refused(document(module=folding("‸leaked;")))


def test_code_that_nests_too_deep_for_the_compiler_is_refused(check):
    (flaw,) = check(document(module=folding("(" * 20_000 + "1" + ")" * 20_000)))

    assert "too deep" in flaw.message
    assert check(document()) == []


@pytest.mark.parametrize(
    ("code", "words"),
    [("let a; let a;", "not valid JavaScript"), ("1" + "+1" * 20_000, "too deep")],
    ids=["silenced", "long"],
)
def test_code_that_the_sandbox_could_not_load_is_refused(check, code, words):
    (flaw,) = check(document(module="// @ts-nocheck\n" + folding(code)))
    assert words in flaw.message


def test_an_expression_may_reach_into_any_data(check):
    source = with_filter("type: t\n      data: '${ $data.lines.some(({ kg }, i) => kg > i) // }'")
    assert check(source) == []


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("'${ ‸data.kg > 1 }'", "Did you mean '$data'?"),
        ("'${ $data.a === ''x'' && Math.‸random() }'", "every replay"),
        (">\n        ${ $data.a\n           && ‸fold }", "`fold` is not declared"),
        ("'${ $data.a ‸$data.b }'", "expected"),
        ("'${ ‸1), (2 }'", "a single expression"),
        ("'${ ‸1); return (2 }'", "a single expression"),
        ("'${ ‸import(\"a\") }'", "can't import"),
    ],
)
def test_a_flaw_in_an_expression_is_placed_in_the_front_matter(refused, data, words):
    assert words in refused(with_filter(f"type: t\n      data: {data}"))


OBJECT = {"type": "object", "required": ["a"], "properties": {"a": {"type": "integer"}, "b": True}}
TREE = {"properties": {"kids": {"items": {"$ref": "#"}}}}


@pytest.mark.parametrize(
    ("schema", "admitted", "excluded"),
    [
        (True, ["null", "{ a: [1] }"], ["undefined", "new Date()"]),
        ({"type": ["string", "null"]}, ["''", "null"], ["1"]),
        (
            OBJECT,
            ["{ a: 1 }", "{ a: 1, b: [] }"],
            ["{}", "{ a: 1, c: 1 }", "{ a: 1, b: undefined }"],
        ),
        (OBJECT | {"additionalProperties": True}, ["{ a: 1, c: 1 }"], ["{ a: '' }"]),
        (
            {"properties": {"o": OBJECT}, "additionalProperties": {"type": "string"}},
            ["{ o: { a: 1 }, c: '' }"],
            ["{ o: '' }", "{ c: true }"],
        ),
        ({"type": "object"}, ["{ any: 1 }"], ["[]"]),
        ({"type": "object", "required": ["a"]}, ["{ a: 1, b: 1 }"], ["{ b: 1 }"]),
        ({"additionalProperties": False}, ["{}"], ["{ a: 1 }", "1"]),
        ({"patternProperties": {"^n": {"type": "number"}}}, ["{ n: 1 }"], ["{ n: '' }"]),
        ({"enum": ['a"\n', -1.5, [1], {}]}, [r"'a\"\n'", "-1.5", "[1]", "{}"], ["'b'", "[2]"]),
        ({"const": {"a": None}}, ["{ a: null }"], ["{ a: 1 }"]),
        ({"items": {"type": ["number", "null"]}}, ["[1, null]"], ["['']", "1"]),
        ({"prefixItems": [{"const": 1}, True], "minItems": 1}, ["[1]", "[1, 2, 3]"], ["[]", "[2]"]),
        ({"prefixItems": [{"const": 1}] * 17, "items": False}, ["[]", "[1, 1]"], ["[2]"]),
        ({"prefixItems": [True], "items": False}, ["[]", "[1]"], ["[1, 2]"]),
        ({"anyOf": [{"type": "null"}, OBJECT]}, ["null", "{ a: 1 }"], ["1"]),
        ({"type": "object", "oneOf": [OBJECT, TREE]}, ["{ kids: [] }"], ["{ a: 1, c: 1 }"]),
        ({"allOf": [OBJECT, {"properties": {"c": True}}]}, ["{ a: 1, c: 1 }"], ["{ c: 1 }"]),
        (TREE, ["{ kids: [{ kids: [] }] }"], ["{ kids: [{ kids: [1] }] }"]),
        (
            {"$ref": "#/$defs/a_b", "$defs": {"a-b": {"const": 1}, "a_b": {"const": 2}}},
            ["2"],
            ["1"],
        ),
        ({"items": {"$ref": "#n"}, "$defs": {"x": {"$anchor": "n", "const": 1}}}, ["[1]"], ["[2]"]),
    ],
)
def test_a_schema_gives_the_type_of_its_values(check, schema, admitted, excluded):
    lines = [f"{{ const value: Input = {value}; }}" for value in admitted + excluded]
    lines.insert(0, "(input: Input): Json => input;")
    flaws = check(with_schema(schema).replace(FOLD, folding("\n".join(lines))))

    assert sorted({lines[flaw.line - 8] for flaw in flaws}) == sorted(lines[-len(excluded) :])


def test_definitions_are_named_after_their_schema(refused):
    source = document(
        "output: { schema: { $defs: { post-code: { type: string } } } }",
        folding("const right: Output_post_code = '', ‸wrong: Output_post_code = 1;"),
    )
    assert "not assignable to type 'string'" in refused(source)


# What V8 has beyond the language that the manual promises. Saving refuses these names.
UNPROMISED = {
    *("isWellFormed", "toWellFormed", "unicodeSets", "isError", "concat", "escape"),
    *("f16round", "sumPrecise", "dispose", "asyncDispose", "metadata"),
    *("getOrInsert", "getOrInsertComputed", "getYear", "setYear", "toGMTString", "stackTraceLimit"),
}


async def names_in_the_sandbox():
    process = await DenoProcess.start(HERE / "check_names.ts", heap_mib=64)
    try:
        return json.loads((await process.request())[0])
    finally:
        await process.close()


def test_the_library_and_the_sandbox_have_the_same_names(check):
    unnamed, absent = set(), {}
    for owner, (names, inherited) in asyncio.run(names_in_the_sandbox()).items():
        known = " | ".join(map(json.dumps, names + inherited))
        uses = [name if owner == "globalThis" else f"owner.{name}" for name in names]
        probe = [
            "// @ts-ignore",
            f"const owner = {owner};",
            f"const absent: 0 = null! as Exclude<keyof typeof owner & string, {known}> | 0;",
            *(f"{use};" for use in uses),
        ]
        for flaw in check(document(module=folding("\n".join(probe)))):
            if flaw.line == 9:
                absent[owner] = flaw.message
            elif flaw.line > 9:
                unnamed.add(f"{owner}.{names[flaw.line - 10]}")

    assert absent == {}
    # A document has `lookup` only if it lists some lookups.
    assert {name.rpartition(".")[2] for name in unnamed} <= UNPROMISED | {"lookup"}


def test_the_examples_in_the_manual_are_accepted(check):
    page = (CHECKOUT / "docs/guides/write-a-recall-function.md").read_text("utf-8")
    examples = re.findall(r"^```markdown\n.*?^```$", page, re.DOTALL | re.MULTILINE)

    assert [check(example) for example in examples] == [[], []]


@pytest.mark.parametrize(
    "path", ["seeds/documents/campaign-reviews.md", "cases/strongest-quakes.md"]
)
def test_documents_written_elsewhere_are_accepted_unchanged(check, path):
    assert check(shared(path).read_text("utf-8")) == []


def test_each_recorded_case_is_accepted_or_refused_at_its_line(check):
    cases = list(map(json.loads, shared("cases/folds.jsonl").read_bytes().splitlines()))
    lines = {case["name"]: {flaw.line for flaw in check(case["document"])} for case in cases}

    assert lines == {case["name"]: {case["expect"].get("refused_line")} - {None} for case in cases}


def with_keys(view="$event.subject", input="$input.customer"):
    schema = "{ properties: { customer: { type: string }, last: { type: integer } } }"
    return document(
        f"view:\n  key: '${{ {view} }}'\ninput:\n  key: '${{ {input} }}'\n  schema: {schema}"
    )


@pytest.mark.parametrize(
    "key",
    [
        "$event.data.customer",
        "`${$event.source}/${$event.subject}`",
        "null",
        "$event.time",
        r'[$event.data?.customer].find((c) => typeof c === "string" && /^\P{Cs}{1,64}$/u.test(c))',
    ],
)
def test_a_key_may_be_text_or_nothing_or_come_from_the_data(check, key):
    assert check(with_keys(key)) == []


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (with_keys(view="$event.‸subjet"), "Did you mean 'subject'"),
        (with_keys(view="‸$event.depth"), "A key is a string, but this is `number | undefined`"),
        (with_keys(view="‸$input.customer"), "`$input` is not declared"),
        (with_keys(view="‸$event.id), ($event.id"), "A key must be a single expression"),
        (with_keys(input="$input.‸client"), "'client' does not exist"),
        (with_keys(input="‸$input.last"), "A key is a string"),
        (document("view:\n  key: ‸'${ $event.id }'"), "`view.key` needs `input.key` as well"),
        (document("input:\n  key: ‸'${ $input.id }'"), "`input.key` needs `view.key` as well"),
        (document("view: {key: ‸subject}\ninput: {key: '${ $input.a }'}"), "is an expression"),
    ],
)
def test_a_faulty_key_is_refused_at_its_place(refused, source, words):
    assert words in refused(source)
