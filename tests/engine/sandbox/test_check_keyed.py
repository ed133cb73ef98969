"""What saving says of keys, expiry, ranks and lookups."""

import pytest

from tests.engine.documents.writing import FOLD, document

ANSWER = (
    "export function answer(view: View, input: Input, key: string): Output {\n  return %s;\n}\n"
)
KEY = "key: '${ $event.subject }'"
SOLD = (
    "initial: { sold: 0, name: a }\n  schema: { type: object, required: [sold, name], properties: "
)
SOLD += "{ sold: { type: number }, name: { type: string } } }"


def keyed(*view, more="", module=FOLD):
    lines = "".join(f"\n  {line}" for line in view)
    return document(f"view:{lines}\ninput: {{ key: '${{ $input.key }}' }}\n{more}", module)


@pytest.mark.parametrize(
    "source",
    [
        keyed("keys: '${ $event.data.lines.map((line) => line.product) }'"),
        keyed("keys: '${ [$event.subject, $event.data?.to, null] }'", "expires: P1W"),
        keyed("keys: '${ [...new Set($event.data.lines.map((line) => line.product))] }'"),
        keyed("keys: '${ Object.values($event.data.parties) }'"),
        keyed("keys: '${ $event.data.tags ?? [] }'", "expires: { minutes: 10 }"),
        keyed("key: '${ $event.data.path.split(\"/\").slice(1).join() }'"),
        keyed("key: '${ $event.data.id.slice(0, 3) }'", "rank: '${ $view.sold }'"),
        keyed("key: '${ $event.data.paid === true && $event.data.id || null }'"),
        keyed(KEY, SOLD, "rank: '${ $view.sold > 0 ? $view.sold : null }'"),
        keyed(KEY, module=FOLD.replace("Event)", "Event, key: string)") + ANSWER % "key"),
        keyed(KEY, more="lookups: [names]", module=FOLD + ANSWER % "lookup('names', key).first"),
        document(module=FOLD.replace("return view", "const lookup = view; return lookup")),
    ],
    ids=range(12),
)
def test_these_are_accepted(check, source):
    assert check(source) == []


@pytest.mark.parametrize(
    ("view", "words"),
    [
        (["key: '${ ‸$event.data.lines.map((line) => line.product) }'"], "use `view.keys`"),
        (["key: '${ ‸$event.data.tags?.filter(Boolean).slice(1) }'"], "use `view.keys`"),
        (["key: '${ ‸$event.data.tags ?? [] }'"], "use `view.keys`"),
        (["key: '${ ‸$event.data.one ? $event.data.id : [$event.id] }'"], "use `view.keys`"),
        (["key: '${ ‸[$event.id] }'"], "use `view.keys`"),
        (["keys: '${ ‸$event.subject }'"], "use `view.key`"),
        (["keys: '${ ‸$event.data.tags.join() }'"], "use `view.key`"),
        (["keys: '${ ‸[1, 2] }'"], "an array of strings, but this is `number[]`"),
        (["keys: '${ $event.data.map((line) => ‸Number(line.id)) }'"], "this is `number`"),
        (["key: '${ ‸$event.data.n > 0 && $event.data.id }'"], "this is `boolean`"),
        (["keys: ‸[a, b]"], "`view.keys` is an expression"),
        (["key: ‸'${ $event.id }'", "keys: '${ [$event.id] }'"], "not both"),
        ([KEY, SOLD, "rank: '${ ‸$view.name }'"], "A rank is a number or null"),
        ([KEY, SOLD, "rank: '${ $view.‸sld }'"], "'sld' does not exist"),
        ([KEY, "rank: '${ ‸$event.data.n }'"], "`$event` is not declared"),
        ([KEY, "rank: ‸sold"], "`view.rank` is an expression"),
        ([KEY, "expires: ‸10m"], "in ISO 8601"),
        ([KEY, "expires: ‸600"], "in ISO 8601"),
        ([KEY, "expires: ‸P10M"], "Minutes come after a T"),
        ([KEY, "expires: ‸PT0S"], "longer than zero"),
        ([KEY, "expires: ‸P3651D"], "at most 3,650 days"),
    ],
)
def test_a_mistake_in_the_view_is_refused_where_it_is(refused, view, words):
    assert words in refused(keyed(*view))


@pytest.mark.parametrize("line", ["expires: ‸PT1M", "rank: ‸'${ 1 }'"])
def test_only_a_keyed_view_can_expire_or_rank(refused, line):
    assert "as well" in refused(document(f"view:\n  {line}"))


def test_the_key_is_a_string_and_only_a_keyed_view_has_one(refused):
    taking = FOLD.replace("fold", "‸fold").replace("Event)", "Event, key: %s)")

    assert "event: Event, key: string): View`" in refused(keyed(KEY, module=taking % "number"))
    assert "Only a keyed view passes a key" in refused(document(module=taking % "string"))


HELPER = "export function named(key: string) { return ‸lookup('names', key); }\n"


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            document(module=FOLD + "export function answer() { return ‸lookup('a', ''); }"),
            "list the",
        ),
        (
            keyed(KEY, more="lookups: [names]", module=FOLD + ANSWER % "lookup(‸'nmes', key)"),
            """not assignable to parameter of type '"names"'""",
        ),
        (
            keyed(KEY, more="lookups: [names]", module=FOLD + ANSWER % "lookup('names', ‸7)"),
            "not assignable to parameter of type 'string'",
        ),
        (
            document("lookups: [names]", FOLD.replace("n view", "n ‸lookup('names', '')")),
            "Only `answer` can use `lookup`",
        ),
        (
            document("lookups: [names]", HELPER + FOLD.replace("n view", "n [''].map(named)")),
            "Only `answer` can use `lookup`",
        ),
        (
            keyed("""key: '${ ‸lookup("names", $event.id) }'""", more="lookups: [names]"),
            "Only `answer` can use `lookup`",
        ),
        (document("lookups: ‸names"), "`lookups` is a list"),
        (document("lookups: [‸Product Names]"), "A function's name is"),
    ],
    ids=range(8),
)
def test_a_mistake_with_lookups_is_refused_where_it_is(refused, source, words):
    assert words in refused(source)


def emitting(when, data="1"):
    return f"emit: [{{ type: a, when: '${{ {when} }}', data: '${{ {data} }}' }}]"


def test_a_rule_is_checked_with_the_types_of_its_variables(check):
    sound = emitting("$before.sold < $view.sold && $event.data?.paid", "({ $key, n: $view.name })")
    assert check(keyed(KEY, SOLD, more=sound)) == []


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (keyed(KEY, SOLD, more=emitting("$before.sould > 1")), "'sould' does not exist"),
        (keyed(KEY, SOLD, more=emitting("$view.sold")), "`when` is true or false"),
        (keyed(KEY, more=emitting("true", "$input")), "`$input` is not declared"),
        (keyed(KEY, more="lookups: [names]\n" + emitting('lookup("names", $key)')), "lookup"),
        (document(emitting('$key === ""')), "`$key` is not declared"),
    ],
    ids=range(5),
)
def test_a_rule_with_a_mistake_is_refused_on_its_line(check, source, words):
    [flaw] = check(source)
    assert words in flaw.message
    assert source.splitlines()[flaw.line - 1].startswith("emit:")


def test_migrate_takes_any_json_gives_a_view_and_looks_nothing_up(check, refused):
    def migrating(code, **more):
        return keyed(KEY, SOLD, module=f"{FOLD}export function {code}\n", **more)

    assert (
        check(migrating("migrate(old: Json, key: string) { return {sold: 1, name: key}; }")) == []
    )
    for code in ("‸migrate(old: View) { return old; }", "‸migrate(old: Json) { return old; }"):
        assert "migrate(old: Json, key: string): View" in refused(migrating(code))
    looking = migrating(
        "migrate(): View { return ‸lookup('names', 'a'); }", more="lookups: [names]"
    )
    assert "Only `answer`" in refused(looking)
