"""Reads documents from disk: their names, their types, and any code in a `.ts` file beside them."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from playfold.cli.files import read_document
from playfold.cli.output import Refusal
from playfold.engine.documents import sections
from playfold.engine.documents.flaws import Flawed
from playfold.platform.problems import InvalidInput

FUNCTION_SUFFIXES = (".md", ".markdown")
TEST_SUFFIXES = (".test.yaml", ".test.yml")

_TYPE_BY_KEY = {
    "language": "recall",
    "source": "recall",
    "view": "recall",
    "model": "reasoning",
    "config": "reasoning",
    "document": "workflow",
    "do": "workflow",
}


@dataclass(frozen=True, slots=True)
class Document:
    file: Path
    name: str
    type: str
    source: str
    """The text to save. If there is a `code_file`, its code is appended to the front matter."""
    code_file: Path | None = None
    code_line: int = 0
    """The line of the source on which that file's code begins."""

    @classmethod
    def read(cls, file: Path, *, name: str | None = None, type: str | None = None) -> Self:
        source, name = read_document(file), file.stem if name is None else name
        type, code_file = type or type_of(file, source), file.with_suffix(".ts")
        if type == "recall" and code_file != file and code_file.is_file():
            with suppress(Flawed):  # The checker reports those.
                front_matter, body = sections.split(source)
                code = read_document(code_file)
                if not body.text.strip():
                    # Blank lines replace whatever preceded the front matter, to keep line numbers.
                    heading = (
                        "\n" * (front_matter.first_line - 2) + f"---\n{front_matter.text}---\n"
                    )
                    return cls(file, name, type, heading + code, code_file, body.first_line)
                if re.search(r"\bfunction\s+fold\b", code):
                    raise Refusal(
                        f"{file} has code, and so has {code_file}. Keep it in one of them."
                    )
        return cls(file, name, type, source)

    def place(self, line: int) -> tuple[Path, int]:
        """The file and its line, for a line of the source."""
        if self.code_file and line >= self.code_line:
            return self.code_file, line - self.code_line + 1
        return self.file, line

    def located(self, errors: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """The errors that have a line, each with the file that it is in."""
        placed = ((error, *self.place(error["line"])) for error in errors if "line" in error)
        return [{"file": str(file), **error, "line": line} for error, file, line in placed]

    def by_line(self, refusal: Refusal) -> Refusal:
        """Rewrites a refusal as `file:line:column: detail` lines, if its errors have lines."""
        lines = error_lines(self.located((refusal.problem or {}).get("errors", ())))
        return Refusal("\n".join(lines), refusal.problem) if lines else refusal


def error_lines(located: Iterable[Mapping[str, Any]]) -> list[str]:
    return [f"{e['file']}:{e['line']}:{e.get('column', 1)}: {e['detail']}" for e in located]


def refuse_errors(located: list[dict[str, Any]]) -> None:
    if lines := error_lines(located):
        raise Refusal("\n".join(lines), InvalidInput(lines[0]).as_json() | {"errors": located})


def files_in(directory: Path) -> Iterator[Path]:
    """Every file under a folder, sorted. Follows links. Skips hidden files and `node_modules`."""

    def refuse(error: OSError) -> None:
        raise Refusal(f"{error.filename}: {error.strerror}.")

    seen = set()
    for parent, directories, names in os.walk(directory, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            directories.clear()
            continue
        seen.add(real)
        directories[:] = sorted(d for d in directories if d[0] != "." and d != "node_modules")
        for file in (Path(parent, name) for name in sorted(names) if name[0] != "."):
            if not file.exists():
                raise Refusal(f"{file} is a link to something that is not there.")
            yield file


def type_of(file: Path, source: str) -> str:
    """The type that a document's top-level YAML keys imply, or else its file's suffix."""
    from playfold.engine.documents import front_matter  # Slow to import.

    for yaml_of in (lambda text: sections.split(text)[0], sections.whole):
        with suppress(Flawed):
            for key in front_matter.read_yaml(yaml_of(source), []).keys:
                if key in _TYPE_BY_KEY:
                    return _TYPE_BY_KEY[key]
    return "workflow" if file.suffix.lower() in (".yaml", ".yml", ".json") else "recall"


def function_file(folder: Path, name: str) -> Path:
    """Where that function's document is, or would be if there is none."""
    files = [folder / f"{name}{suffix}" for suffix in FUNCTION_SUFFIXES]
    return next(filter(Path.is_file, files), files[0])
