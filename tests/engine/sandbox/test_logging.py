"""A trial folds one event at a time only for code that may log, since that is much slower."""

import pytest

from tests.harness.playbook import recall


@pytest.mark.parametrize(
    ("source", "logs"),
    [
        (recall("console.log(1); return view;"), True),
        (recall("const { log } = console; log(1); return view;"), True),
        (recall("return view;", answer="console.log(1); return view;"), True),
        (recall("return view;", filters="[{type: t, data: '${ !console.log($data) }'}]"), True),
        (recall("return view;", front="description: Shown in the console.\n"), False),
        (recall("// console.log(1);\nreturn event.data.console ?? 'console.';"), False),
    ],
)
def test_only_code_that_names_the_console_may_log(engine, source, logs):
    program, _ = engine.compile(source)

    assert program.may_log is logs
