from pathlib import Path

import pytest

from playfold.cli.documents import type_of
from playfold.cli.files import read_document
from playfold.cli.output import Refusal
from tests.harness.playbook import SUM, workflow

ASKS = "---\ninput:\n  schema: {properties: {language: {}}}\nmodel: openai/small\n---\ndo: this\n"
FLOW = "document:\n  dsl: 1.0.3\ndo:\n  - tell:\n      set:\n        source: /a\n"
SAVINGS = {
    "as it is": "{}",
    "with a BOM and blank lines": "\ufeff\n\n{}",
    "in a code fence": "```markdown\n{}\n```\n",
}


@pytest.mark.parametrize("saved", SAVINGS.values(), ids=SAVINGS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_documents_type_is_found_whatever_its_file_is_called(saved, line_end):
    for type, source in [
        ("recall", SUM),
        ("recall", "---\nview:\n  initial: {model: 1}\n---\n"),
        ("reasoning", ASKS),
        ("reasoning", '---\n{"model": "openai/small"}\n---\n'),
        ("workflow", FLOW),
        ("workflow", f"---\n# A comment\n{FLOW}"),
        ("workflow", workflow({"a": {"set": {"model": 1}}})),
    ]:
        text = saved.replace("{}", source).replace("\n", line_end)
        assert type_of(Path("document.txt"), text) == type, text


def test_a_document_that_tells_nothing_goes_by_its_suffix():
    assert [type_of(Path(name), "") for name in ("a.md", "a.YAML")] == ["recall", "workflow"]


def test_text_that_resembles_a_key_does_not_decide_the_type():
    source = '---\ndescription: "Sums up,\nmodel: none"\nlanguage: typescript\n---\n'
    assert type_of(Path("a.yaml"), source) == "recall"


@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_document_is_decoded_from_utf_8_16_or_32(tmp_path, codec, mark):
    (tmp_path / "a.md").write_bytes((mark + "---\r\nZoë 🙂\n").encode(codec))
    assert read_document(tmp_path / "a.md") == "---\r\nZoë 🙂\n"


@pytest.mark.parametrize(
    ("raw", "line", "words"),
    [
        (b"a\n" * 100_000 + b"Zo\xeb\n", 100_001, "0xEB is not UTF-8"),
        (b"a\n\xc3", 2, "0xC3"),
        ("a\nb\ud83dc".encode("utf-16", "surrogatepass"), 2, "UTF-16"),
        (b"\x1f\x8b\x08\0", 1, "gzip"),
    ],
    ids=["Latin-1", "cut off", "lone surrogate", "gzip"],
)
def test_other_bytes_in_a_document_are_named_by_their_line(tmp_path, raw, line, words):
    (tmp_path / "a.md").write_bytes(raw)
    with pytest.raises(Refusal, match=f"a.md:{line}:1: .*{words}"):
        read_document(tmp_path / "a.md")
