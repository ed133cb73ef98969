"""What a release has stored must open in every later one. Add golden files; never change one."""

import json
from contextlib import suppress
from random import Random

import msgspec
import pytest
from fastavro.schema import fingerprint, to_parsing_canonical_form

from playfold.agents.bots import commands
from playfold.agents.bots.recordings import RECORDED
from playfold.agents.bots.runs import RUN_COMMANDS
from playfold.agents.runs.records import JOBS, RUNS
from playfold.cli.archive.format import KEYED
from playfold.engine.catalog.commands import COMMANDS
from playfold.engine.catalog.fold import Catalog
from playfold.engine.history.erasure_terms import ERASURE_TERMS
from playfold.engine.history.segments import SEGMENTS
from playfold.engine.sources.standing import REPORTS
from playfold.engine.views.carried import CARRIED
from playfold.engine.views.checkpoints import Checkpoints
from playfold.engine.views.records import RECORDS
from playfold.engine.views.standing import standing_of
from playfold.engine.views.state_store import StateStore
from playfold.ingest.cursor import CURSORS
from playfold.platform.formats import ForeignRecord, UnknownFormat
from playfold.platform.problems import Problem
from playfold.platform.resources import SCHEMAS
from playfold.platform.store.directory import StateDirectory
from tests.paths import GOLDEN

FORMATS = {
    "archive": [CARRIED, KEYED],
    "bot-runs": [RUN_COMMANDS],
    "bots": [commands.COMMANDS],
    "catalog": [COMMANDS],
    "erasures": [ERASURE_TERMS],
    "ingest": [CURSORS],
    "jobs": [JOBS],
    "runs": [RUNS, RECORDED],
    "segments": [SEGMENTS],
    "sources": [REPORTS],
    "texts": [commands.TEXTS],
    "views": [RECORDS],
}
# From the files, so that a new folder of schemas or a misnamed golden file cannot be passed over.
TOPICS = {file.parent.name for file in SCHEMAS.glob("*/*.v*.avsc")} | {
    file.name.partition(".")[0] for file in GOLDEN.iterdir()
}


def golden(pattern):
    return [
        json.loads(line)
        for f in sorted(GOLDEN.glob(pattern))
        for line in f.read_text().splitlines()
    ]


def reading(topic, value):
    """The record, from each of the topic's formats that knows it."""
    for formats in FORMATS[topic]:
        with suppress(UnknownFormat):
            yield formats, formats.decode(value)


def only(old, read):
    """What was read, without the fields that later versions added, in nested records too."""
    if isinstance(old, dict) and isinstance(read, dict):
        return {name: only(value, read[name]) for name, value in old.items()}
    return read


@pytest.mark.parametrize("topic", sorted(TOPICS))
def test_every_schema_has_a_golden_record_that_still_reads_the_same(topic):
    lines = [line for line in golden(f"{topic}.*") if line["hex"]]
    for line in lines:
        [(formats, record)] = reading(topic, bytes.fromhex(line["hex"]))
        assert type(record).__name__ == line["record"]
        assert only(line["fields"], json.loads(msgspec.json.encode(record))) == line["fields"]
        assert formats.decode(formats.encode(record)) == record
    schemas = (json.loads(file.read_text()) for file in (SCHEMAS / topic).glob("*.avsc"))
    headers = {"c301" + fingerprint(to_parsing_canonical_form(s), "CRC-64-AVRO") for s in schemas}
    assert {line["hex"][:20] for line in lines} == headers


def test_the_first_formats_fold_to_the_same_standing():
    catalog, checkpoints = Catalog(), Checkpoints()
    for line in golden("catalog.v1.jsonl"):
        with suppress(Problem):
            catalog.apply(COMMANDS.decode(bytes.fromhex(line["hex"])))
    store = StateStore(StateDirectory(None, "query"), checkpoints, 1, "topic")
    for offset, line in enumerate(golden("views.v1.jsonl")):
        store.read(offset, line["key"].encode(), line["hex"] and bytes.fromhex(line["hex"]))

    shop = catalog.playbook("shop")
    (build,) = shop.builds()
    standing = standing_of(shop, build, checkpoints, end=15, age_ms=0, now=0)

    assert (build.id, build.skip, build.version.source[-5:]) == ("c5", {6}, "// é\n")
    assert (standing.state, standing.version, standing.lag, standing.partial) == (
        "live",
        2,
        3,
        True,
    )
    assert {key: store.views(key, [""])[0] for key in checkpoints.heads} == {
        "shop/sum/c4": b"10",
        "shop/sum/c5": b"25",
    }
    assert checkpoints.announced == {"shop": len(shop.changes)}
    assert checkpoints.schemas["shop"][7].text == '"long"'
    assert catalog.playbook("closed").retired


def test_an_unknown_fingerprint_is_a_newer_format_and_anything_else_is_foreign():
    whole = bytes.fromhex(golden("catalog.v1.jsonl")[0]["hex"])
    with pytest.raises(UnknownFormat):
        COMMANDS.decode(whole[:2] + b"\0" * 8 + whole[10:])
    for value in [b"{}", b"a line that was typed by hand", *(whole[:n] for n in range(len(whole)))]:
        with pytest.raises(ForeignRecord):
            COMMANDS.decode(value)


@pytest.mark.parametrize("topic", sorted(TOPICS))
def test_a_damaged_record_raises_nothing_that_would_stop_its_reader(topic):
    random, foreign = Random(topic), 0
    for line in (line for line in golden(f"{topic}.*") if line["hex"]):
        whole = bytes.fromhex(line["hex"])
        [(formats, _)] = reading(topic, whole)
        for _ in range(200):
            cut = random.randrange(10, len(whole))
            noise = random.choice([random.randbytes(3), b"\xff" * random.randrange(12) + b"\x7e"])
            try:
                formats.decode(whole[:cut] + noise + whole[cut + 1 :])
            except ForeignRecord:
                foreign += 1
    assert foreign
