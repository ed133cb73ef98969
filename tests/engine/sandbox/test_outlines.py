"""Which changes of a document leave its view as it is."""

import pytest

from playfold.engine.sandbox.engine import Engine

SOURCE = """---
description: Sums
language: typescript
source:
  events: [{ type: t, source: /a, schema: { type: number }, data: '${ $data > 0 }' }]
view:
  key: '${ $event.subject }'
  rank: '${ $view.sum }'
  expires: PT1H
  initial: { sum: 0, answer: a }
  schema: { type: object }
input: { key: '${ $input.key }', schema: { type: object } }
emit: [{ type: big, when: '${ $before.sum < 9 }', data: '${ $key }' }]
---
export function twice(n: number) { return n * 2; }
export function shown(n: number) { return n + 1; }
export function fold(view: any, event: Event): View {
  let sum = view.sum + twice(event.data);
  return { sum, answer: view.answer ?? 'none' };
}
export function answer(view: any): Output { return shown(view.sum); }
"""


def alike(engine, old, new):
    assert SOURCE.count(old) == 1
    return engine.run(
        Engine(engine.compiler, engine.fast).folds_alike(SOURCE, SOURCE.replace(old, new))
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Sums", "Totals\nlookups: [names]\noutput: { schema: { type: number } }"),
        ("$input.key }', schema: { type: object }", "$input.id }'"),
        ("shown(view.sum)", "[twice(view.sum)]"),
        ("n + 1", "n + 2"),
        ("let sum =", "/** Why. */\n\n  let sum: number   = // So.\n"),
        ("'none'", '"none"'),
        ("type: t, source: /a", "source: /a, type: t"),
        ("PT1H", "PT60M"),
        ("Sums", "Sums\nchanges: true\nmetrics: [{ name: sum, value: '${ $view.sum }' }]"),
    ],
)
def test_these_keep_the_view(engine, old, new):
    assert alike(engine, old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("n * 2", "n * 3"),
        ("type: big", "type: large"),
        ("sum < 9", "sum < 8"),
        ("$key }", "$view }"),
        ("view.sum +", "view.sum -"),
        ("let sum", "const sum"),
        ("'none'", "'None'"),
        ("return { sum,", "return\n{ sum; }\n return { sum,"),
        ("twice(event.data)", "[event.data].map(shown)[0]"),
        ("type: t,", "type: u,"),
        ("/a", "/b"),
        ("{ type: number }", "{ type: integer }"),
        ("$data > 0", "$data > 1"),
        ("'${ $data > 0 }'", "1"),
        ("$event.subject", "$event.source"),
        ("  key: '${ $event", "  keys: '${ $event"),
        ("$view.sum", "-$view.sum"),
        ("PT1H", "PT2H"),
        ("sum: 0, answer: a", "answer: a, sum: 0"),
        ("  schema: { type: object }", "  schema: { type: object, maxProperties: 1 }"),
    ],
)
def test_these_do_not(engine, old, new):
    assert not alike(engine, old, new)
