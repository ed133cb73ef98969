"""New versions that keep the view, or are built beside it, and names that come back."""

import pytest

from tests.harness.keyed import LISTS, events_for
from tests.harness.metrics import values
from tests.harness.playbook import SUM, event, ok, recall, refusal
from tests.harness.waiting import eventually

PICKY = recall("if (event.data === 2) throw new Error('no');\nreturn view + 10 * event.data;")
SLOW = recall("for (let n = 0; n < 4e6; n++);\nreturn view - event.data;")


def asked(playbook, name="sum", **parameters):
    """At the gateway, which knows of a save as soon as it has replied to it."""
    reply = playbook.get(f"/views/{name}/answer", **parameters)
    return int(reply.headers["Playfold-Version"]), ok(reply)


def test_a_version_that_folds_alike_answers_at_once_and_stalls_by_its_own_lines(playbook):
    playbook.publish(event(1), event(2), event(3))
    ok(playbook.create("sum", PICKY))
    playbook.wait("sum", state="stalled")
    ok(playbook.rebuild("sum", skip=[1], wait=30))
    assert asked(playbook) == (1, 40)
    fold = "if (event.data === 2) throw new Error('no');\nreturn view + 10 * event.data;"

    saved = ok(
        playbook.update("sum", recall(fold, front="description: Tens\n", answer="return [view];"))
    )

    assert asked(playbook) == (2, [40])
    assert [saved["standing"][name] for name in ("version", "state", "skipped")] == [2, "live", 1]
    eventually(lambda: len(playbook.events(type="definition_updated")) == 1)
    playbook.publish(event(2))
    assert playbook.wait("sum", state="stalled")["stalled"]["line"] == 8
    # A stalled view is built again, and then meets the event that was skipped.
    assert ok(playbook.update("sum", PICKY, wait=30))["standing"]["stalled"]["event"]["offset"] == 1


def test_a_rolling_version_that_stalls_leaves_the_old_one_folding_until_it_is_repaired(playbook):
    playbook.publish(event(1), event(2))
    playbook.live("sum", SUM)

    standing = ok(playbook.update("sum", PICKY, rolling=True, wait=30))["standing"]

    assert (standing["version"], standing["state"], standing["stalled"]) == (1, "live", None)
    assert (standing["rolling"]["version"], standing["rolling"]["stalled"]["line"]) == (2, 7)
    playbook.publish(event(4))
    assert playbook.answer("sum") == 7
    assert refusal(playbook.get("/views/sum/answer", _min_version=2)) == (409, "stalled")
    assert "rolling: stalled" in playbook.deployment.cli("standing", playbook.id).stdout
    labels = {"playbook": playbook.id, "view": "sum", "state": "stalled"}
    folder = playbook.deployment.services["folder"][0]
    assert values(playbook.deployment, folder, "view_rolling", **labels) == [1]
    assert ok(playbook.post("/try", {"source": SUM, "from_stall": True}))["view"] == 16

    repaired = ok(playbook.rebuild("sum", skip=[1]))["standing"]
    assert repaired["state"] == "live"
    assert playbook.wait("sum", version=2, rolling=None)["state"] == "live"
    assert playbook.answer("sum") == 50


def test_going_back_from_stalled_versions_keeps_the_live_view_and_its_skips(playbook):
    playbook.publish(event(1), event(2), event(3))
    ok(playbook.create("sum", PICKY))
    ok(playbook.rebuild("sum", skip=[1], wait=30))
    for number in "13":
        worse = PICKY.replace("=== 2", f"=== {number}")
        assert ok(playbook.update("sum", worse, rolling=True, wait=30))["standing"]["rolling"]

    standing = ok(playbook.update("sum", PICKY, rolling=True))["standing"]

    assert [standing[name] for name in ("version", "skipped", "rolling")] == [4, 1, None]
    playbook.publish(event(4))
    assert asked(playbook, _after="now") == (4, 80)
    ok(playbook.update("sum", SUM, rolling=True, wait=30))
    assert asked(playbook) == (5, 10)


@pytest.mark.parametrize("how", ["schema: {type: string}", "data: '${ $data.a.b }'"])
def test_a_rolling_version_whose_filter_fails_on_every_event_does_not_take_over(playbook, how):
    playbook.publish(event(1), event(2))
    playbook.live("sum", SUM)
    empty = recall("return view + 1;", filters=f"[{{type: t, {how}}}]")

    stalled = ok(playbook.update("sum", empty, rolling=True, wait=30))["standing"]["rolling"][
        "stalled"
    ]

    assert (stalled["kind"], stalled["error"][:30]) == ("filter", "Filter 1 failed on every event")
    assert asked(playbook) == (1, 3)


def test_a_rolling_build_takes_a_slot_and_a_plain_save_after_it_refuses_callers(deploy):
    playbook = deploy("gateway", "folder", max_rebuilds=1).playbook("shop")
    playbook.publish(*(event(1) for _ in range(4000)))
    for name in ("one", "two"):
        playbook.live(name, SUM)

    for name in ("one", "two"):
        ok(playbook.update(name, SLOW, rolling=True))

    eventually(lambda: playbook.standing("one")["rolling"]["state"] == "rebuilding")
    assert playbook.standing("two")["rolling"]["queue_position"] == 1
    playbook.publish(event(1))
    assert playbook.answer("one") == playbook.answer("two") == 4001
    ok(playbook.update("two", SLOW.replace("view -", "view +")))
    assert refusal(playbook.ask("two")) == (503, "rebuilding")
    assert asked(playbook, "two", _previous=True) == (1, 4001)


def test_a_retired_name_comes_back_by_either_route_and_its_old_view_does_not(playbook):
    playbook.publish(*events_for(("ann", 1)))
    playbook.live("lists", LISTS)

    for version, save in enumerate((playbook.create, playbook.update), 2):
        ok(playbook.post("/definitions/recall/lists/retire"))
        assert refusal(playbook.get("/views/lists/answer", key="ann")) == (409, "retired")
        saved = ok(save("lists", LISTS))
        assert (saved["version"], saved["status"]) == (version, "active")
        early = playbook.get("/views/lists/answer", key="ann", _previous=True)
        assert early.status_code == 503 or early.headers["Playfold-Version"] == str(version)
        playbook.wait("lists", version=version, state="live")
        assert playbook.answer("lists", key="ann") == [1]

    assert refusal(playbook.create("lists", LISTS)) == (409, "taken")
    eventually(lambda: len(playbook.events(type="definition_created")) == 3)
