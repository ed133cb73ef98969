import json

import pytest

from tests.harness.metrics import samples, values
from tests.harness.playbook import SUM, event, ok, recall
from tests.harness.waiting import eventually


def test_a_views_series_tell_its_standing_and_go_when_it_retires(stack, playbook):
    (folder,), (gateway,) = stack.services["folder"], stack.services["gateway"]
    playbook.live("sum", SUM)
    playbook.live("throws", recall("throw new Error(event.subject);"))
    first = event(40, subject="text-from-an-event")
    playbook.produce([b"not an event"])
    playbook.publish(first, first, event(2))
    playbook.wait("throws", state="stalled")
    playbook.wait("sum", lag=0)

    def of(name, service=folder, **labels):
        return values(stack, service, name, playbook=playbook.id, **labels)

    expected = {
        "folded_total": 2,
        "duplicates_total": 1,
        "bytes": 2,
        "bytes_limit": 524_288,
        "lag_records": 0,
    }
    assert {name: of(f"view_{name}", view="sum")[0] for name in expected} == expected
    assert of("view_state", view="sum") == [0, 0, 1, 0]
    assert of("view_stalled", view="throws", kind="raised") == [1]
    assert of("playbook_unreadable_records") == [1]
    assert of("published_events_total", gateway) == [3]
    assert len(of("playbook_age_seconds", gateway)) == 1
    eventually(lambda: of("view_lag_records", view="throws")[0] >= 3)
    for name in ("sandboxes", "fold_seconds_count", "commit_seconds_count"):
        assert values(stack, folder, name, component="folder")[0] > 0
    assert values(stack, gateway, "request_seconds_count", operation="publish_event", status="200")
    assert "text-from-an-event" not in str(samples(stack, folder)) + folder.log.read_text()

    ok(playbook.post("/definitions/recall/throws/retire"))
    eventually(lambda: of("view_position") == of("view_position", view="sum"))
    assert of("view_stalled") == []


@pytest.mark.slow
def test_a_stopped_folder_hands_over_and_the_series_move_with_the_playbooks(deploy):
    deployment = deploy("gateway", "folder")
    playbooks = [deployment.playbook(f"book-{n}") for n in range(2)]
    for playbook in playbooks:
        playbook.live("sum", SUM)
    deployment.start("folder")
    first, second = deployment.services["folder"]

    def owned(folder):
        return len(values(deployment, folder, "view_position"))

    eventually(lambda: (owned(first), owned(second)) == (1, 1))
    deployment.stop("folder")

    # Had it not left, the group would keep it for the rest of its session.
    group = f"{deployment.prefix}folder"
    assert len(deployment.admin.describe_consumer_groups([group])[group].result().members) == 1
    eventually(lambda: owned(second) == 2)
    for playbook in playbooks:
        playbook.publish(event(1))
        assert playbook.answer("sum") == 1
    lines = [json.loads(line) for line in first.log.read_text().splitlines()]
    assert {"time", "level", "component", "message"} <= lines[0].keys()


def test_one_page_can_show_the_metrics_of_several_services(deploy):
    deployment = deploy("folder")
    deployment.env["PLAYFOLD_METRICS_FROM"] = f"{deployment.services['folder'][0].url}/metrics"
    (gateway,) = deployment.start("gateway")
    deployment.playbook("shop").live("sum", SUM)

    assert values(deployment, gateway, "view_state", state="live", component="folder") == [1]
    for name in ("ready", "build_info"):
        assert values(deployment, gateway, name) == [1, 1]
