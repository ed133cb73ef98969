"""What a release has stored must open in every later one. Add golden files; never change one."""

import json
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from fastavro.schema import fingerprint, to_parsing_canonical_form

from playfold.catalog import COMMANDS, Catalog
from playfold.formats import UnknownFormat
from playfold.problems import Problem
from playfold.resources import SCHEMAS
from playfold.store import Mirror, Store
from playfold.views.checkpoints import Checkpoints
from playfold.views.records import RECORDS
from playfold.views.standing import standing_of

GOLDEN = Path(__file__).parents[1] / "golden"


def golden(pattern):
    return [
        json.loads(line)
        for f in sorted(GOLDEN.glob(pattern))
        for line in f.read_text().splitlines()
    ]


@pytest.mark.parametrize(("topic", "formats"), [("catalog", COMMANDS), ("views", RECORDS)])
def test_every_schema_has_a_golden_record_that_still_reads_the_same(topic, formats):
    lines = [line for line in golden(f"{topic}.*.jsonl") if line["hex"]]
    for line in lines:
        record = formats.decode(bytes.fromhex(line["hex"]))
        assert type(record).__name__ == line["record"]
        assert line["fields"].items() <= json.loads(msgspec.json.encode(record)).items()
        assert formats.decode(formats.encode(record)) == record
    schemas = (json.loads(file.read_text()) for file in (SCHEMAS / topic).glob("*.avsc"))
    headers = {"c301" + fingerprint(to_parsing_canonical_form(s), "CRC-64-AVRO") for s in schemas}
    assert {line["hex"][:20] for line in lines} == headers


def test_the_first_formats_fold_to_the_same_standing():
    catalog, checkpoints = Catalog(), Checkpoints()
    for line in golden("catalog.v1.jsonl"):
        with suppress(Problem):
            catalog.apply(COMMANDS.decode(bytes.fromhex(line["hex"])))
    mirror = Mirror(Store(None, "query"), checkpoints, 1, "topic")
    for offset, line in enumerate(golden("views.v1.jsonl")):
        mirror.read(offset, line["key"].encode(), line["hex"] and bytes.fromhex(line["hex"]))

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
    assert {key: kept.view for key, kept in checkpoints.builds.items()} == {
        "shop/sum/c4": b"10",
        "shop/sum/c5": b"25",
    }
    assert checkpoints.announced == {"shop": len(shop.changes)}
    assert checkpoints.schemas["shop"][7].text == '"long"'
    assert catalog.playbook("closed").retired


def test_a_damaged_or_unknown_record_is_never_read_as_something_else():
    whole = bytes.fromhex(golden("catalog.v1.jsonl")[0]["hex"])
    for value in [
        b"{}",
        whole[:2] + b"\0" * 8 + whole[10:],
        *(whole[:n] for n in range(len(whole))),
    ]:
        with pytest.raises(UnknownFormat):
            COMMANDS.decode(value)
