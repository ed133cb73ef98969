import pytest

from playfold.agents.workflows.document import read_workflow
from playfold.engine.events.event import Filter
from tests.agents.workflows.test_reading import SOUND, refused_at_the_mark


def test_a_schedule_gives_its_filters_and_timers():
    schedule = read_workflow(
        SOUND
        + "schedule:\n"
        + "  on: { any: [{ with: { type: a, subject: s } }, { with: { type: b, data: 1 } }] }\n"
        + "  cron: '0  9 * * MON-FRI'\n  time_zone: Europe/Paris\n  every: PT1M\n"
    ).schedule
    assert schedule.filters == (Filter("a", {"subject": "s"}), Filter("b"))
    assert schedule.data_filters == (None, b"1")
    cron, every = schedule.timers
    assert (cron.expression, cron.zone.key, every.ms) == ("0 9 * * MON-FRI", "Europe/Paris", 60_000)
    assert read_workflow(SOUND).schedule is None


@pytest.mark.parametrize(
    ("schedule", "words"),
    [
        ("§{}", "needs `on`, `cron` or `every`"),
        ("§daily", "as a mapping"),
        ("§null", "as a mapping"),
        ("{ §after: PT1H }", "`after` is not supported"),
        ("{ §evry: PT1H }", "Did you mean `every`?"),
        ("{ every: §PT59S }", "a minute or more"),
        ("{ every: §P29D }", "at most 28 days"),
        ("{ every: §'${ 1 }' }", "Write a duration"),
        ("{ every: PT1H, §time_zone: UTC }", "goes with `cron`"),
        ("{ cron: §'* * * * * *' }", "five fields"),
        ("{ cron: §5 }", "five fields"),
        ("{ cron: §'0 24 * * *' }", "The hour of this `cron` is not valid"),
        ("{ cron: §'0 0 30 2 *' }", "The day of month"),
        ("{ cron: §'0 0 */20 * 1#2' }", "never comes"),
        ("{ cron: §'" + "1," * 100 + "1 * * * *' }", "at most 200 characters"),
        ("{ cron: '0 0 * * *', time_zone: §Europe/Pariss }", "Did you mean `Europe/Paris`?"),
        ("{ cron: '0 0 * * *', time_zone: §localtime }", "is not a time zone"),
        ("{ cron: '0 0 * * *', time_zone: §2 }", "must be text"),
        ("{ on: §{} }", "either `one` or `any`"),
        ("{ on: §{ one: { with: { type: a } }, any: [{ with: { type: a } }] } }", "either"),
        ("{ on: { §all: [] } }", "`all` is not supported"),
        ("{ on: { any: §[] } }", "a list of 1 to 8 filters"),
        ("{ on: { any: §[" + "{ with: { type: a } }, " * 9 + "] } }", "a list of 1 to 8 filters"),
        ("{ on: { one: §{} } }", "`with` is missing"),
        ("{ on: { one: { with: §a } } }", "A filter is a mapping"),
        ("{ on: { one: { with: §{ subject: a } } } }", "needs a `type`"),
        ("{ on: { one: { with: { type: a, schema: { §typ: object } } } } }", "`type`"),
    ],
    ids=lambda text: text[:40],
)
def test_a_wrong_schedule_is_refused_at_its_place(schedule, words):
    refused_at_the_mark(f"{SOUND}schedule: {schedule}", words)


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("$data.total > 1 && $data.Data1 === $data.part.deep", None),
        ("$data.§totl > 1", "Property 'totl' does not exist"),
        ("§$input.total > 1", "$input"),
        ("§.total > 1", "not jq"),
    ],
)
def test_a_condition_is_type_checked_against_its_filters_schema(driver, condition, words):
    marked = f"""{SOUND}schedule:
  on:
    one:
      with:
        type: paid
        schema:
          type: object
          required: [total, part]
          properties:
            total: {{ type: number }}
            Data1: {{ type: string }}
            part: {{ $ref: '#/$defs/part' }}
          $defs: {{ part: {{ type: object }} }}
        data: '${{ {condition} }}'
"""
    flaws, lines = driver.check(marked.replace("§", "")), marked.splitlines()
    found = [(flaw.partition(": ")[0], words in flaw) for flaw in flaws]
    assert found == ([(f"{len(lines)}:{lines[-1].index('§') + 1}", True)] if words else [])


def test_a_workflow_that_was_saved_before_an_attribute_was_reserved_is_still_read():
    marked = SOUND + "  - two: { emit: { event: { with: { type: t, §callchain: mine } } } }\n"
    refused_at_the_mark(marked, "Only Playfold sets `callchain`")
    assert len(read_workflow(marked.replace("§", ""), stored=True).tasks) == 2
