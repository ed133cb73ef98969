"""`playfold test`, `try`'s trace and log, code in a file apart, `events --types` and `new`."""

import json
from xml.etree import ElementTree

import pytest

from playfold.cli.documents import type_of
from playfold.cli.scaffolding import _document_for
from playfold.client import EventType
from playfold.engine.documents.inference import MAX_BYTES, Inference
from playfold.engine.documents.recall import parse_recall
from tests.engine.documents.writing import with_filter
from tests.harness.deployment import cli
from tests.harness.keyed import events_for, keyed
from tests.harness.playbook import event, ok, recall, refusal
from tests.paths import CHECKOUT

BRIEF = keyed(
    "console.log('got', event.data);\nif (event.data < 0) throw new Error('no');\n"
    "return [...view, event.data];",
    view="expires: PT10M",
    answer="console.log(key, {a: undefined, b: new Set([1])});"
    "return [view, new Date().toISOString()];",
)
CASES = """cases:
  - name: kept
    events: [&ann {type: t, subject: ann, time: 2027-01-31T09:00:00Z, data: 1}]
    input: {key: ann}
    expect: [[1.0], 2027-01-31T09:00:00.000Z]
  - name: expired
    events: [*ann]
    now: 2027-01-31T10:10:00+01:00
    input: {key: ann}
    expect: [[], 2027-01-31T09:10:00.000Z]
  - {name: all keys, events: [*ann, {type: t, subject: bo, data: 2}], expect: {bo: [2], ann: [1]}}
  - name: stalls
    events: [&bad {type: t, subject: bo, data: -1}]
    stalls: {kind: raised, event: e1}
  - {name: "wrong \\e<", events: [*ann], expect: {ann: [true]}}
  - {name: no stall, events: [], stalls: true}
  - {name: other stall, events: [*bad], stalls: size}
  - {name: unexpected stall, events: [*bad], expect: null}
"""


@pytest.fixture
def run(tmp_path):
    def run(*arguments, **files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_bytes(
                text if isinstance(text, bytes) else text.encode()
            )
        return cli(*arguments, cwd=tmp_path)

    return run


def apart(source):
    heading, export, code = source.partition("export")
    return {"brief_md": heading, "brief_ts": export + code}


def test_every_example_of_a_recall_function_has_cases_that_pass():
    examples = CHECKOUT / "examples"
    recalls = [
        file for file in examples.rglob("*.md") if type_of(file, file.read_text()) == "recall"
    ]

    done = cli("test", *recalls, "--json")

    assert (done.returncode, len({case["file"] for case in json.loads(done.stdout)["cases"]})) == (
        0,
        4,
    )


@pytest.mark.parametrize("saved", ["utf-8", "utf-16"])
def test_cases_pass_or_fail_with_a_diff_and_are_written_as_junit(run, tmp_path, saved):
    files = apart(BRIEF) | {"brief_test_yaml": CASES}
    if saved == "utf-16":
        files = {name: text.replace("\n", "\r\n").encode(saved) for name, text in files.items()}

    done = run("test", ".", "--junit", "out.xml", **files)

    marks = [line.split()[0] for line in done.stdout.splitlines() if "test.yaml:" in line]
    assert (done.returncode, marks) == (1, ["ok"] * 4 + ["FAIL"] * 4)
    for words in (
        "-    true\n     +    1\n",
        "brief.ts:3: brief stalled",
        "[offset 0] got -1",
        "4 cases passed",
    ):
        assert words in done.stdout
    assert "\x1b" not in done.stdout
    suite = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), len(suite.findall("*/failure"))) == (
        "8",
        "4",
        4,
    )


@pytest.mark.parametrize(
    ("cases", "words"),
    [
        ("", "test.yaml:1:1: The file needs `cases`"),
        ("cases:\n  - {name: a, events: [], expected: 1}", "2:27: `expected` is not a key"),
        ("cases:\n  - {name: a, events: [{data: 1}], expect: 1}", "2:24: This is no event"),
        ("cases:\n  - {name: a, events: [], now: soon, stalls: 7}", "2:32: In `now`"),
        ("cases:\n\xa0 - {name: a}", "2:1: U+00A0"),
    ],
    ids=range(5),
)
def test_a_file_of_cases_with_a_mistake_fails_by_its_line(run, cases, words):
    done = run("test", "brief.md", brief_md=BRIEF, brief_test_yaml=cases)

    assert (done.returncode, words in done.stdout) == (1, True), done.stdout


def test_a_path_without_cases_and_code_in_two_places_are_refused(run):
    assert "brief.md has no cases" in run("test", "brief.md", brief_md=BRIEF).stderr
    assert "Keep it in one" in run("check", "brief.md", brief_ts=apart(BRIEF)["brief_ts"]).stderr


def test_a_trace_and_a_log_are_the_same_with_a_server_and_without(playbook, run):
    events = events_for(("ann", 1), ("bo", 2), ("ann", 3))
    playbook.publish(*events)
    options = (
        "--trace",
        "--key",
        "ann",
        "--input",
        '{"key": "ann"}',
        "--now",
        "2001-01-01T00:00:00Z",
    )

    offline = run(
        "try", "brief.md", "--events", "e.json", *options, brief_md=BRIEF, e_json=json.dumps(events)
    )
    online = run(
        "try", "brief.md", "--playbook", playbook.id, "--url", playbook.deployment.gateway, *options
    )

    assert (offline.stdout, offline.stderr) == (online.stdout, online.stderr)
    steps, _, result = offline.stdout.partition("{")
    assert steps.splitlines()[1::2] == ["  /0: (absent) -> 1", "  /1: (absent) -> 3"]
    assert json.loads("{" + result)["output"] == [[1, 3], "2001-01-01T00:00:00.000Z"]
    assert offline.stderr.splitlines() == [
        "[offset 0] got 1",
        "[offset 2] got 3",
        '[answer] ann {"a": undefined, "b": Set [1]}',
    ]
    assert refusal(playbook.post("/try", {"source": BRIEF, "now": "noon"})) == (
        422,
        "invalid_input",
    )
    playbook.live("brief", BRIEF)
    assert playbook.answer("brief", key="bo")[0] == [2]
    assert "got" not in playbook.deployment.services["folder"][0].log.read_text().split()


def test_a_log_is_bounded_runs_no_code_and_a_stalls_output_is_short(run):
    fold = """const cycle: any = { toJSON() { throw 1; }, toString() { throw 2; } };
    cycle.me = [cycle, cycle];
    for (let n = 0; n < 1000; n++) console.log(cycle, 'x'.repeat(5000));
    return [...view, ...Array(20000).fill(1)];"""
    events = json.dumps([event() for _ in range(20)])

    done = run(
        "try", "big.md", "--events", "e.json", big_md=recall(fold, initial="[]"), e_json=events
    )

    logged = done.stderr.splitlines()
    assert (done.returncode, "size" in logged[-1]) == (1, True)
    assert (len(logged), max(map(len, logged)) < 1100) == (202, True)
    assert len(done.stdout) < 1500


def test_the_types_of_event_are_listed_and_a_new_document_folds_all_of_one(playbook, run):
    data = [
        {"cents": 1, "<<": None, "tags": ["a"]},
        {"cents": 2.5, "<<": {"on": True}, "y": "1_000"},
    ]
    repeated = event(data[0], "order: paid")
    playbook.publish(repeated, repeated, event(data[1], "order: paid"), event(type="ping"))
    at = ("--url", playbook.deployment.gateway)

    paid, ping = json.loads(run("events", playbook.id, "--types", "--json", *at).stdout)["items"]

    assert (paid["count"], paid["sample"]["data"], paid["schema"]["required"]) == (
        2,
        data[1],
        ["<<", "cents"],
    )
    assert (ping["count"], ping["schema"], ping["always_has_data"]) == (1, None, False)
    for name, type, folded in (("paid", "order: paid", 2), ("ping", "ping", 1)):
        assert run("new", playbook.id, name, "--type", type, *at).returncode == 0
        tried = json.loads(run("try", f"{name}.md", "--playbook", playbook.id, *at).stdout)
        assert (tried["output"]["count"], tried["mismatched"]) == (folded, 0)
    assert "File exists" in run("new", playbook.id, "ping", "--type", "ping", *at).stderr
    assert "Did you mean `ping`" in run("new", playbook.id, "other", "--type", "pong", *at).stderr


def test_a_schema_that_is_inferred_from_anything_fits_a_document_and_its_examples():
    deep = []
    for _ in range(400):
        deep = [{"a": deep}]
    wide = {f"a{n}": {f"{'b' * 50}{m}": m for m in range(90)} for n in range(90)}
    examples = [
        deep,
        wide,
        {"map": {str(n): n for n in range(500)}},
        {"odd": {"\ud83d\n": 1}},
        7,
        None,
    ]
    inference = Inference()
    for example in examples:
        inference.add(example)

    document = parse_recall(with_filter(json.dumps({"type": "t", "schema": inference.schema()})))

    schema = document.data_schemas[0].schema
    assert [schema.mismatches(json.dumps(one).encode()) for one in examples[1:]] == [[]] * 5


@pytest.mark.parametrize("depth", [0, 6])
@pytest.mark.parametrize("letters", ["a", "語", "😀", "a ", "'\"", "'😀"])
def test_a_new_document_fits_however_long_and_deep_the_names_are(letters, depth):
    data = {f"g{g}": {f"{n:02}{(letters * 54)[:54]}": 1 for n in range(19)} for g in range(20)}
    inference = Inference()
    for _ in range(depth):
        data = {"a": data}
    inference.add(data)
    seen = EventType(
        type="t", count=1, sample=None, schema=inference.schema(), always_has_data=True, raw={}
    )

    source = _document_for(seen)

    assert len(source.encode()) < MAX_BYTES + 1000
    assert parse_recall(source).data_schemas[0].schema.mismatches(json.dumps(data).encode()) == []
    assert "g19" in source


def test_hundreds_of_ordinary_names_are_all_inferred():
    inference = Inference()
    inference.add({f"g{g}": {f"member_name_{n}": 1 for n in range(95)} for g in range(4)})

    assert [len(one["required"]) for one in inference.schema()["properties"].values()] == [95] * 4


def test_mismatched_events_are_shown_as_filter_errors_are(playbook, run):
    playbook.publish(event("one"), event())
    source = recall("return view + event.data;", filters="[{type: t, schema: {type: number}}]")

    saved = run(
        "save", playbook.id, "sum.md", "--wait", "--url", playbook.deployment.gateway, sum_md=source
    )

    assert saved.returncode == 1
    assert "left out 2 events as mismatched. Filter 1 failed on every event" in saved.stderr
    standing = ok(playbook.get("/views/sum"))
    assert (standing["mismatched"], standing["last_mismatch"]["line"]) == (2, 3)
    page = playbook.http.get(
        f"{playbook.deployment.gateway}/console/playbooks/{playbook.id}/views/sum"
    )
    assert "2 events did not match a filter" in page.text


def test_a_case_can_state_what_is_emitted(tmp_path):
    rule = "emit: [{type: big, when: '${ $view > 1 }', data: '${ $view }'}]\n"
    (tmp_path / "sum.md").write_text(recall("return view + 1;", front=rule))
    (tmp_path / "sum.test.yaml").write_text(
        """cases:
  - {name: both, events: [&t {type: t}, *t, *t], expect: 3, emits: [{data: 2}, {type: big}]}
  - {name: none, events: [*t], emits: []}
  - {name: one more, events: [*t, *t], emits: []}
  - {name: wrong output, events: [*t], emits: [], expect: null}
"""
    )

    done = cli("test", tmp_path)

    verdicts = [line.split()[0] for line in done.stdout.splitlines() if "sum.test.yaml" in line]
    assert (done.returncode, verdicts) == (1, ["ok", "ok", "FAIL", "FAIL"])
    assert '+      "type": "big"' in done.stdout
