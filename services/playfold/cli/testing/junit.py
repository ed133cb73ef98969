"""Writing the outcomes of cases as JUnit XML, which CI services show."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from playfold.cli.output import Refusal, safe
from playfold.cli.testing.running import Outcome


def write_junit(outcomes: Sequence[Outcome], file: Path) -> None:
    root = Element("testsuites", _totals(outcomes))
    for name, grouped in groupby(outcomes, lambda outcome: outcome.file):
        of_file, name = list(grouped), _text(name)
        suite = SubElement(root, "testsuite", name=name, attrib=_totals(of_file))
        for outcome in of_file:
            place = {"classname": name, "file": name, "line": str(outcome.line)}
            case = SubElement(
                suite, "testcase", place, name=_text(outcome.name), time=f"{outcome.seconds:.3f}"
            )
            if outcome.failure is not None:
                text = _text(outcome.failure)
                message = "The output differs." if text.startswith("---") else text.split("\n")[0]
                SubElement(case, "failure", message=message).text = text
            if outcome.output:
                SubElement(case, "system-out").text = _text("\n".join(outcome.output))
    indent(root)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        ElementTree(root).write(file, "utf-8", xml_declaration=True)
    except OSError as error:
        raise Refusal(f"{file}: {error.strerror}.") from None


def _totals(outcomes: Sequence[Outcome]) -> dict[str, str]:
    failures = sum(outcome.failure is not None for outcome in outcomes)
    seconds = sum(outcome.seconds for outcome in outcomes)
    return {"tests": str(len(outcomes)), "failures": str(failures), "time": f"{seconds:.3f}"}


def _text(text: str) -> str:
    """Without the characters that XML cannot hold."""
    return re.sub("[\ufffe\uffff]", "\ufffd", safe(text))
