"""Views that start from an earlier build's state, in a history that has lost its first events."""

import asyncio
import itertools

import pytest

from playfold.engine.catalog import commands
from playfold.engine.catalog.erasures import pack_offsets
from playfold.engine.history.erasure_terms import ERASURE_TERMS, ErasureTerms
from playfold.gateway.context import stamp
from playfold.platform.kafka.topics import for_erasures
from tests.harness.keyed import committed, events_for, keyed, live_keys
from tests.harness.playbook import SUM, event, ok, recall, refusal
from tests.harness.topics import recreate
from tests.harness.waiting import eventually

TOTALS = keyed("return view + event.data;", initial="0")
CENTS = "return {cents: view.cents + 100 * event.data};"
SCHEMA = "schema: {type: object, required: [cents], properties: {cents: {type: integer}}}"
TO_CENTS = "return {cents: 100 * old};"


def migrating(source, body):
    """The body is on the last line but one."""
    key = ", key: string" if "key: string" in source else ""
    return f"{source}export function migrate(old: any{key}): any {{\n{body}\n}}\n"


SUM_CENTS = recall(CENTS, initial="{cents: 0}", view=SCHEMA)
TOTAL_CENTS = keyed(CENTS, initial="{cents: 0}", view=f"{SCHEMA}, rank: '${{ $view.cents }}'")
CONTINUE = {"continue": True, "wait": 30}


def latest(reply):
    standing = ok(reply)["standing"]
    return standing["rolling"] or standing


def rows(playbook, name, **search):
    found = ok(playbook.get(f"/views/{name}/rows", _after="now", **search))["items"]
    return [(row["key"], row["view"]) for row in found]


def test_a_lifetime_total_outlives_its_events_and_is_migrated_once(playbook):
    playbook.publish(event(1), event(2))
    playbook.live("sum", SUM)
    playbook.drop_events()
    playbook.publish(event(4))
    v2 = migrating(SUM_CENTS, TO_CENTS)

    for reply in (playbook.update("sum", v2), playbook.rebuild("sum")):
        assert refusal(reply) == (409, "trimmed")
        assert all(flag in reply.json()["detail"] for flag in ("--continue", "--from-earliest"))
    assert refusal(playbook.update("sum", v2, from_earliest=True, **CONTINUE))[0] == 422
    assert "has no keys" in playbook.update("sum", TOTALS, **CONTINUE).json()["detail"]
    assert ok(playbook.update("sum", v2, dry_run=True, **CONTINUE))["version"] == 1
    assert ok(playbook.post("/try", {"source": SUM}))["partial"]

    # Neither a state that breaks the schema nor a throw loses anything.
    stalled = latest(playbook.update("sum", SUM_CENTS, **CONTINUE))["stalled"]
    assert (stalled["kind"], stalled["event"]) == ("schema", None)
    throwing = migrating(SUM_CENTS, "throw new Error('no');")
    stalled = latest(playbook.update("sum", throwing, **CONTINUE))["stalled"]
    assert (stalled["kind"], stalled["line"]) == ("raised", throwing.count("\n") - 1)
    standing = latest(playbook.update("sum", v2, **CONTINUE))
    assert (standing["state"], standing["folded"], standing["partial"]) == ("live", 3, False)
    assert playbook.answer("sum") == {"cents": 700}

    ok(playbook.update("sum", f"{v2}// Reworded.\n", **CONTINUE))
    assert latest(playbook.rebuild("sum", **CONTINUE))["state"] == "live"
    twice = playbook.update("sum", v2.replace("+ 100 *", "+ 10 * 10 *"), **CONTINUE)
    assert "migrated twice" in twice.json()["detail"]
    ok(playbook.update("sum", SUM_CENTS))
    playbook.publish(event(8))
    assert playbook.answer("sum") == {"cents": 1500}
    adding = migrating(SUM_CENTS, "return {cents: old.cents + 1};")
    assert refusal(playbook.update("sum", adding)) == (409, "trimmed")
    ok(playbook.update("sum", adding, **CONTINUE))
    assert playbook.answer("sum") == {"cents": 1501}

    # Whatever began after the dropped events has nothing to lose.
    assert playbook.live("new", SUM)["partial"]
    assert latest(playbook.update("new", v2, **CONTINUE))["partial"]
    ok(playbook.update("new", SUM_CENTS.replace("100", "10"), wait=30))
    assert playbook.answer("new") == {"cents": 120}
    assert latest(playbook.update("sum", SUM, from_earliest=True, wait=30))["partial"]
    assert playbook.answer("sum") == 12
    ok(playbook.post("/definitions/recall/new/retire"))
    ok(playbook.update("new", v2, **CONTINUE))
    assert playbook.answer("new") == {"cents": 1200}


def test_keys_are_migrated_and_ranked_while_the_old_version_folds_on(playbook):
    playbook.produce(event(n + 1, subject=f"k{n}") for n in range(5000))
    playbook.live("totals", TOTALS)
    playbook.drop_events()
    picky = migrating(TOTAL_CENTS, f"if (key === 'k4321') return {{cents: 'x'}};\n{TO_CENTS}")
    v2 = migrating(TOTAL_CENTS, f"if (key === 'k7') return {{cents: 0}};\n{TO_CENTS}")
    sent = itertools.count()

    with playbook.publishing(lambda: event(1, subject=f"k{next(sent) % 2}")):
        stalled = latest(playbook.update("totals", picky, rolling=True, **CONTINUE))["stalled"]
        assert (stalled["kind"], stalled["key"]) == ("schema", "k4321")
        assert playbook.answer("totals", key="k4321") == 4322
        assert latest(playbook.update("totals", v2, rolling=True, **CONTINUE))["state"] == "live"

    count = next(sent)
    busy = [playbook.answer("totals", key=key)["cents"] for key in ("k0", "k1")]
    assert sum(busy) == 100 * (3 + count)
    standing = playbook.wait("totals", version=3, folded=5000 + count)
    assert (standing["keys"], standing["partial"]) == (4999, False)
    top = [("k4999", {"cents": 500_000}), ("k4998", {"cents": 499_900})]
    assert rows(playbook, "totals", order="-rank", limit=2) == top
    eventually(lambda: len(live_keys(playbook.deployment, playbook)) == 4999)


def test_a_stalled_view_is_continued_past_its_event_or_by_a_mended_version(playbook):
    fold = "if (event.data < 0) throw new Error('no');\nreturn view + event.data;"
    picky = keyed(
        fold, initial="0", view="expires: PT1H", front="emit: [{type: e, when: '${ true }'}]\n"
    )
    assert playbook.live("totals", picky)["folded"] == 0
    assert latest(playbook.rebuild("totals", **CONTINUE))["state"] == "live"
    playbook.publish(*events_for(("a", 1), ("b", 2), ("a", -4), ("a", 8), ("a", -16)))
    offset = playbook.wait("totals", state="stalled")["stalled"]["event"]["offset"]
    expiry = ok(playbook.get("/views/totals/key", key="b"))["expires_at"]

    assert refusal(playbook.rebuild("totals", skip=[offset - 1], **CONTINUE))[0] == 422
    standing = latest(playbook.rebuild("totals", skip=[offset], **CONTINUE))
    assert (standing["skipped"], standing["stalled"]["event"]["offset"]) == (1, offset + 2)
    mended = picky.replace("< 0", "< -99")
    ok(playbook.update("totals", mended, **CONTINUE))

    assert rows(playbook, "totals") == [("a", -11), ("b", 2)]
    assert ok(playbook.get("/views/totals/key", key="b"))["expires_at"] == expiry
    assert len(playbook.events(type="e")) == 4
    ok(playbook.update("totals", mended.replace("PT1H", "PT1S"), **CONTINUE))
    eventually(lambda: rows(playbook, "totals") == [])


def test_a_save_can_accept_a_recreated_history_but_cannot_continue_into_it(playbook):
    playbook.publish(event(1))
    playbook.live("sum", SUM)
    playbook.drop_events()
    recreate(playbook.deployment.admin, playbook.topic, {})
    playbook.wait("sum", state="stalled")
    playbook.produce([event(2)])

    assert refusal(playbook.update("sum", SUM_CENTS, **CONTINUE)) == (409, "stalled")
    assert latest(playbook.update("sum", SUM_CENTS, from_earliest=True, wait=30))["partial"]

    assert playbook.answer("sum") == {"cents": 200}
    assert playbook.live("later", SUM)["folded"] == 1


def test_an_erasure_that_continues_a_view_leaves_out_its_keys_or_stalls_without_terms(playbook):
    deployment, prefix = playbook.deployment, playbook.deployment.prefix
    playbook.publish(*events_for(("bo", 1), ("ann", 2)))
    playbook.live("totals", TOTALS)
    producer, cluster = deployment.producer(), deployment.cluster()
    asyncio.run(cluster.create(for_erasures(cluster.settings)))  # As a gateway would, when asked.

    def catalog():
        records = committed(deployment.bootstrap, f"{prefix}catalog")
        decoded = (commands.COMMANDS.decode(record.value()) for record in records)
        return [command for command in decoded if command.playbook == playbook.id]

    def submit(kind, **fields):
        command = kind(**stamp("test", playbook.id), **fields)
        producer.produce(f"{prefix}catalog", commands.COMMANDS.encode(command), playbook.id)
        assert producer.flush(30) == 0
        return command.id

    created, saved = catalog()
    start = commands.Origin(created.history_id, 0)
    erasure = submit(commands.BeginErasure, history_end=start, limit=1)

    def erase():
        view = commands.Replacement("totals", commands.Continuation(saved.id, migrates=False))
        step = {"searched_to": start, "offsets": pack_offsets([]), "views": (view,)}
        submit(commands.EraseEvents, erasure=erasure, expected_revision=len(catalog()) - 1, **step)

    erase()
    rolling = eventually(
        lambda: playbook.standing("totals")["rolling"], lambda one: one and one["stalled"]
    )
    assert (rolling["stalled"]["kind"], rolling["keys"]) == ("history", 0)
    terms = ERASURE_TERMS.encode(ErasureTerms(("ann",), ()))
    producer.produce(f"{prefix}erasures", terms, erasure)
    assert producer.flush(30) == 0
    erase()

    standing = playbook.wait("totals", keys=1, rolling=None)
    assert (standing["folded"], standing["last_event"]) == (2, None)
    assert rows(playbook, "totals") == [("bo", 1)]
    eventually(lambda: len(live_keys(deployment, playbook)) == 1)


@pytest.mark.slow
def test_a_copy_that_a_crash_interrupts_is_made_again_from_a_later_state(deploy):
    deployment = deploy("gateway", "folder")
    playbook = deployment.playbook("shop")
    playbook.produce(event(1, subject=f"k{n:04}") for n in range(3000))
    playbook.live("totals", TOTALS)
    slow = migrating(TOTAL_CENTS, f"for (let n = 0; n < 3e5; n++);\n{TO_CENTS}")

    ok(playbook.update("totals", slow, rolling=True, **{"continue": True}))
    eventually(lambda: playbook.standing("totals")["rolling"]["keys"])
    # One key that has been copied is removed, and another changes.
    playbook.publish(*events_for(("k0000", -1), ("k0001", 1)))
    assert playbook.answer("totals", key="k0001") == 2
    deployment.stop("folder", kill=True)
    assert playbook.standing("totals")["rolling"]["position"] == 0
    deployment.start("folder")

    standing = playbook.wait("totals", version=2, state="live")
    assert (standing["keys"], standing["folded"]) == (2999, 3002)
    assert rows(playbook, "totals", limit=2) == [
        ("k0001", {"cents": 200}),
        ("k0002", {"cents": 100}),
    ]
    eventually(lambda: len(live_keys(deployment, playbook)) == 2999)


@pytest.mark.slow
def test_a_new_function_goes_live_though_events_are_dropped_as_it_is_saved(playbook):
    ok(playbook.http.patch(playbook.url(), json={"keep_events": "1s"}))

    with playbook.publishing(lambda: event(1)):
        for number in range(12):
            new = {"name": f"sum-{number}", "source": SUM, "wait": 30}
            assert latest(playbook.post("/definitions/recall", new))["state"] == "live"
