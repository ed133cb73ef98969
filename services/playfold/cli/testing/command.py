"""The `playfold test` command: finding the files, and reporting."""

import asyncio
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from playfold.cli.documents import TEST_SUFFIXES, files_in, function_file
from playfold.cli.output import Refusal, one_line, print_json, say
from playfold.cli.remote import AsJson
from playfold.platform.problems import counted

if TYPE_CHECKING:
    from playfold.cli.testing.running import Outcome


def run_cases(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", exists=True, help="Documents, their cases, or folders."),
    ],
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run the cases in the NAME.test.yaml beside each document, with no server.

    Exits 1 if any fails.
    """
    from playfold.cli.testing.junit import write_junit  # Slow to import.

    files = dict.fromkeys(file for path in paths for file in _test_files(path))
    outcomes = asyncio.run(_run([(_document_of(file), file) for file in files], quiet=as_json))
    failed = sum(outcome.failure is not None for outcome in outcomes)
    if junit:
        write_junit(outcomes, junit)
    if as_json:
        print_json({"cases": list(map(asdict, outcomes)), "failed": failed})
    else:
        say(f"{counted(len(outcomes) - failed, 'case')} passed, and {failed or 'none'} failed.")
    raise typer.Exit(1 if failed else 0)


async def _run(files: list[tuple[Path, Path]], *, quiet: bool) -> "list[Outcome]":
    from playfold.cli.testing.running import run_files

    outcomes = []
    async for outcome in run_files(files):
        outcomes.append(outcome)
        if not quiet:
            mark = "ok  " if outcome.failure is None else "FAIL"
            say(one_line(f"{mark} {outcome.file}:{outcome.line}: {outcome.name}"))
            for text in filter(None, (*outcome.output, outcome.failure)):
                say(indent(text, "     "))
    return outcomes


def _test_files(path: Path) -> Iterator[Path]:
    """The case files for a path. Finding none is an error, so that a typo does not pass."""
    if path.is_dir():
        found = [file for file in files_in(path) if file.name.endswith(TEST_SUFFIXES)]
    elif path.name.endswith(TEST_SUFFIXES):
        found = [path]
    else:
        found = [file for end in TEST_SUFFIXES if (file := path.with_suffix(end)).is_file()]
    if not found:
        where = path / "NAME.test.yaml" if path.is_dir() else path.with_suffix(TEST_SUFFIXES[0])
        raise Refusal(f"{path} has no cases. Write them in {where}.")
    yield from found


def _document_of(file: Path) -> Path:
    return function_file(file.parent, Path(file.stem).stem)
