import json
import random
from collections import Counter
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from playfold.agents.workflows.document import read_workflow
from playfold.agents.workflows.effect_replayer import Run
from playfold.agents.workflows.effects import Done, End
from playfold.agents.workflows.execution import Execution
from playfold.engine.documents.durations import milliseconds
from playfold.engine.documents.flaws import Flawed
from tests.agents.workflows.driving import HEADING, document

SOUND = document("do:\n  - one: { set: { a: 1 } }\n")


def flaws(source):
    with pytest.raises(Flawed) as refusal:
        read_workflow(source)
    return refusal.value.flaws


def refused_at_the_mark(marked, words):
    """`§` stands just before what is wrong."""
    before = marked.partition("§")[0].split("\n")
    (flaw,) = flaws(marked.replace("§", ""))
    assert (flaw.line, flaw.column) == (len(before), len(before[-1]) + 1)
    assert words in flaw.message


def test_a_workflow_gives_its_description_and_schemas():
    workflow = read_workflow(
        SOUND.replace("name:", "title: Short, summary: Longer, name:")
        + "input: { schema: { format: json, document: { type: object } } }\n"
        + "output: { schema: { document: { type: array } } }\n"
    )
    assert workflow.description == "Longer"
    assert workflow.input_schema.raw == {"type": "object"}
    assert workflow.output_schema.raw == {"type": "array"}


@pytest.mark.parametrize(
    "source",
    [
        "\ufeff" + SOUND.replace("\n", "\r\n"),
        f"# A comment\n---\n{SOUND}...\n",
        f"\n\n{SOUND}".rstrip(),
        f"```yaml\n{SOUND}```\n",
        json.dumps(
            {
                "document": {"dsl": "1.0.0", "namespace": "a", "name": "b", "version": "1.0.0"},
                "do": [{"one": {"set": {"a": 1}}}],
            },
            indent=2,
        ),
    ],
)
def test_a_workflow_is_the_same_however_it_was_saved_or_pasted(source):
    assert read_workflow(source).tasks == read_workflow(SOUND).tasks


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("{ §fork: { branches: [] } }", "`fork` is not supported"),
        ("{ §listen: { to: {} } }", "`listen` is not supported"),
        ("{ §run: { shell: {} } }", "`run` is not supported"),
        ("{ call: §http, with: { method: get } }", "`call: http` is not supported"),
        ("{ call: §run_definition }", "needs `with"),
        ("{ call: run_definition, with: §{ type: recall } }", "`name` is missing"),
        ("{ call: run_definition, with: { type: §view, name: abc } }", "`recall`, `reasoning`"),
        ("{ call: run_definition, with: { type: recall, name: §A_b } }", "not a valid name"),
        ("{ set: { a: 1 }, §wait: PT1S }", "`wait` is not a key of a `set` task"),
        ("{ set: { a: 1 }, §ouput: {} }", "Did you mean `output`?"),
        ("{ set: { a: 1 }, input: { §schema: {} } }", "`schema` is not supported"),
        ("{ set: { a: 1 }, then: §onee }", "Did you mean `one`?"),
        ("{ set: { a: 1 }, if: §[1] }", "A condition is an expression"),
        ("{ set: { a: 1 }, timeout: §short }", "Write `timeout` as a mapping"),
        ("{ set: §text }", "`set` is a mapping"),
        ("{ set: { a: §'Hello ${ $data.name }' } }", "must be the whole value"),
        ("{ set: { a: §'${ $data' } }", "Write an expression in quotes"),
        ("{ set: { §'${ $data.key }': 1 } }", "A key can't be an expression"),
        ("{ set: { a: §9007199254740993 } }", "would round"),
        ("{ set: { a: §'${ " + "1+" * 4000 + "1 }' } }", "at most 8,000 characters"),
        ("{ do: §[] }", "at least one task"),
        ("{ do: [{ a: { wait: PT1S }, §then: end }] }", "A task has one key"),
        ("{ do: [{ a: { wait: PT1S } }, { §a: { wait: PT1S } }] }", "already has a task named"),
        ("{ do: [{ a: { wait: PT1S, then: §one } }] }", "no task named `one`"),
        ("{ do: [{ end: { wait: PT1S, then: §end } }] }", "also a task's name"),
        ("{ do: [{ §a: { swich: [] } }] }", "Did you mean `switch`?"),
        ('{ do: [{ §"a\\e[2J": { wait: PT1S } }] }', "visible characters"),
        ("§{ for: { in: [1] } }", "`do` is missing"),
        ("{ for: { in: §3 }, do: [a: { wait: PT1S }] }", "`in` is a list"),
        ("{ for: { in: [], each: §data }, do: [a: { wait: PT1S }] }", "`$data` is taken"),
        ("{ for: { in: [], each: §$row }, do: [a: { wait: PT1S }] }", "without the `$`"),
        ("{ switch: [a: { then: end }, §b: { then: exit }] }", "Only one case"),
        ("{ raise: { error: { type: t, status: §'503' } } }", "whole number from 100 to 599"),
        ("{ raise: { error: §notFound } }", "as a mapping"),
        ("{ wait: §5 }", "Write a duration"),
        ("{ wait: §P1M }", "no fixed length"),
        ("{ wait: §{ second: 1 } }", "Did you mean `seconds`?"),
        ("{ wait: §{ seconds: -1 } }", "0 or more"),
        ("{ wait: §{ days: 29 } }", "at most 28 days"),
        ("{ emit: { event: { with: §{ source: /a } } } }", "needs the event's `type`"),
        ("{ emit: { event: { with: { type: §memory_accepted } } } }", "only Playfold"),
        ("{ emit: { event: { with: { type: §run_succeeded } } } }", "only Playfold"),
        ("{ emit: { event: { with: { type: t, §caller: owner } } } }", "Only Playfold sets"),
        ("{ emit: { event: { with: { type: t, §Type: memory_x } } } }", "can't name an attribute"),
        ("{ emit: { event: { with: { type: t, time: §today } } } }", "is not a time"),
    ],
    ids=lambda text: text[:50],
)
def test_a_wrong_task_is_refused_at_its_place(task, words):
    refused_at_the_mark(document(f"do:\n  - one: {task}\n"), words)


@pytest.mark.parametrize(
    ("catch", "words"),
    [
        ("§exceptWhen: 'true'", "`exceptWhen` is not supported"),
        ("errors: { with: { status: §'${ 503 }' } }", "compared exactly"),
        ("retry: { §jitter: {} }", "`jitter` is not supported"),
        ("retry: { limit: { §duration: PT1S } }", "`duration` is not supported"),
        ("retry: { limit: { attempt: { count: §-1 } } }", "whole number"),
        ("retry: { backoff: §{ linear: {}, constant: {} } }", "Choose one"),
        ("retry: { backoff: { exponential: §{ factor: 3 } } }", "has no settings"),
    ],
)
def test_a_wrong_catch_is_refused_at_its_place(catch, words):
    task = f"{{ try: [a: {{ wait: PT1S }}], catch: {{ {catch} }} }}"
    refused_at_the_mark(document(f"do:\n  - one: {task}\n"), words)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (SOUND + "§use: {}", "`use` is not supported"),
        (SOUND + "input: { schema: { document: { §typ: object } } }", "`type`"),
        (SOUND + "§---\na: 1", "The workflow is one YAML document"),
        (SOUND.replace("'1.0.3'", "§'0.8'"), "`dsl: '0.8'` is not supported"),
        (SOUND.replace("  - one", "§\t- one"), "The workflow is not valid YAML"),
        ("§" + HEADING, "`do` is missing"),
        ("§- a list", "as a mapping"),
        ("§", "empty"),
        ("§" + SOUND + "#" * 65_536, "the limit is 65,536"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_wrong_workflow_is_refused_at_its_place(source, words):
    refused_at_the_mark(source, words)


def test_every_flaw_is_reported_at_once():
    source = document("do:\n  - a: { fork: {} }\n  - b: { wait: soon }\nschedule: {}\n")
    assert [flaw.line for flaw in flaws(source)] == [3, 4, 5]


def test_a_document_is_bounded_in_depth_and_in_expressions():
    deep = document("do: [a: { set: { a: " + "[" * 400 + "]" * 400 + " } }]")
    assert "nests more than 128 deep" in flaws(deep)[0].message
    many = document("do: [a: { set: { a: [" + "'${ 1 }', " * 501 + "] } }]")
    assert "at most 500 expressions" in flaws(many)[0].message


def test_tasks_that_aliases_repeat_count_against_the_limit():
    doubled = [f"- t{n}: &t{n} {{ do: [a: *t{n - 1}, b: *t{n - 1}] }}" for n in range(1, 12)]
    source = document("\n".join(["do:", "- t0: &t0 { wait: PT1S }", *doubled]))
    assert "at most 2,000 tasks" in flaws(source)[0].message


@pytest.mark.parametrize(
    ("duration", "expected"),
    [
        ({"minutes": 1, "milliseconds": 5}, 60_005),
        ({"days": 1, "hours": 1, "seconds": 0}, 90_000_000),
        ("PT0.25S", 250),
        ("P1W1DT1H1M1S", 694_861_000),
        ("PT90M", 5_400_000),
    ],
)
def test_a_duration_is_read_in_either_form(duration, expected):
    assert milliseconds(duration, max_days=28) == expected


@pytest.mark.parametrize(
    "duration", ["P", "PT", "P1DT", "5s", "PT-1S", {}, {"seconds": True}, None]
)
def test_what_is_not_a_duration_is_refused(duration):
    with pytest.raises(ValueError, match=r"duration|whole number"):
        milliseconds(duration, max_days=28)


def variations(value):
    """The value with each part of it, in turn, replaced by something else."""
    yield from (None, 1.5, "", [[]], {"x": {}})
    if isinstance(value, dict):
        for key, member in value.items():
            yield {name: kept for name, kept in value.items() if name != key}
            yield from ({**value, key: varied} for varied in variations(member))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], varied, *value[at + 1 :]] for varied in variations(item))


def test_a_damaged_workflow_is_refused_or_runs_to_an_end():
    sound = YAML(typ="safe").load(Path(__file__).with_name("golden") / "every-task.yaml")
    verdicts = Counter()
    for varied in random.Random(1).sample(list(variations(sound)), 100):
        try:
            execution = Execution(read_workflow(json.dumps(varied)), Run("r", b"{}", 0), [], 0)
        except Flawed:
            verdicts["refused"] += 1
            continue
        while not isinstance(execution.effect, End):
            execution.settle(Done(b'"PT1S"'), 0)
        verdicts["ended"] += 1
    assert verdicts.keys() == {"refused", "ended"}
