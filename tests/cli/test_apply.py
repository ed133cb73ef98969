"""`playfold apply`, as a CI job uses it."""

import json
import threading
from bisect import bisect_left
from concurrent.futures import ThreadPoolExecutor
from itertools import count, groupby

import pytest

from tests.harness.keyed import committed
from tests.harness.playbook import SUM, event, ok, recall, workflow
from tests.harness.waiting import eventually

FLOW = workflow({"one": {"set": {"a": 1}}})


@pytest.fixture
def folder(tmp_path):
    (views := tmp_path / "views").mkdir()

    def write(**files):
        for name, text in files.items():
            file = views / name.replace("__", "/").replace("_", ".")
            file.parent.mkdir(exist_ok=True)
            file.unlink() if text is None else file.write_text(text)
        return views

    return write


def apply(playbook, views, *flags):
    return playbook.deployment.cli("apply", playbook.id, views, *flags)


def plan_of(done):
    return {
        step["name"]: f"{step['action']} {step['note']}".split()
        for step in json.loads(done.stdout)["plan"]
    }


def test_a_folder_is_planned_applied_pruned_and_reverted(playbook, folder):
    playbook.publish(event(2))
    others = {"README_md": "# Views", "tsconfig_json": "{}", "sum_test_yaml": "cases: []"}
    views = folder(sum_md=SUM, more__twice_md=SUM, flow_json=FLOW, **others)

    assert plan_of(apply(playbook, views, "--dry-run", "--json")) == {
        name: ["create"] for name in ("sum", "twice", "flow")
    }
    assert playbook.standings() == {}
    assert apply(playbook, views).returncode == 0
    assert ok(playbook.get("/views/twice/answer")) == 2

    folder(sum_md=SUM + "// So.\n", more__twice_md=SUM.replace("+", "+ 2 *"), flow_json=None)
    plan = plan_of(apply(playbook, views, "--json"))
    assert (plan["sum"][1], plan["twice"][1], plan["flow"][0]) == ("keeps", "rolling", "leave")
    assert ok(playbook.get("/views/twice/answer")) == 4

    assert "Retired flow.\nRetired sum." in "\n".join(
        sorted(apply(playbook, folder(sum_md=None), "--prune").stdout.splitlines())
    )
    assert plan_of(apply(playbook, folder(sum_md=SUM), "--json"))["sum"] == ["create"]
    printed = playbook.deployment.cli("answer", playbook.id, "sum", "--after", "now").stdout
    assert (printed, playbook.events(type="run_started")) == ("2\n", [])


def test_nothing_changes_if_a_document_has_a_problem_or_there_is_none(playbook, folder):
    playbook.live("sum", SUM)
    heading = SUM.partition("export")[0]

    empty = apply(playbook, folder(), "--prune")
    broken = apply(
        playbook, folder(fine_md=SUM, bad_md=heading, bad_ts="\nexport const a = 1;"), "--prune"
    )

    assert (empty.returncode, "has no documents" in empty.stderr) == (1, True)
    assert (broken.returncode, "bad.ts:2:1: The top level" in broken.stderr) == (1, True)
    assert list(playbook.standings()) == ["sum"]


def test_a_save_that_would_lose_state_is_refused_before_anything_changes(playbook, folder):
    playbook.publish(event(2))
    playbook.live("sum", SUM)
    playbook.drop_events()
    views, cli = folder(added_md=SUM, sum_md=SUM.replace("+", "+ 2 *")), playbook.deployment.cli

    refused = apply(playbook, views)

    assert (refused.returncode, "--continue" in refused.stderr) == (1, True)
    assert ["refused", "recall", "sum"] in [line.split() for line in refused.stdout.splitlines()]
    assert cli("save", playbook.id, views / "added.md", views / "sum.md").returncode == 1
    assert list(playbook.standings()) == ["sum"]
    assert "continues" in plan_of(apply(playbook, views, "--continue", "--json"))["sum"]
    playbook.publish(event(3))
    assert cli("rebuild", playbook.id, "sum", "--continue", "--wait").returncode == 0
    assert (playbook.answer("sum"), playbook.answer("added")) == (8, 3)
    assert "partial" in cli("try", views / "sum.md", "--playbook", playbook.id).stderr


def test_every_stall_is_named_nothing_is_pruned_and_a_revert_keeps_the_views(playbook, folder):
    playbook.publish(event(2))
    assert apply(playbook, folder(one_md=SUM, two_md=SUM, gone_md=SUM)).returncode == 0
    faulty = recall("throw new Error('no');")

    views = folder(one_md=faulty, two_md=faulty, gone_md=None)
    done = apply(playbook, views, "--prune")

    assert (done.returncode, done.stderr.count("goes on answering")) == (1, 2)
    assert "gone" in playbook.standings()
    assert plan_of(apply(playbook, views, "--dry-run", "--json"))["two"] == ["unchanged", "stalled"]
    assert plan_of(apply(playbook, folder(one_md=SUM, two_md=SUM), "--json"))["one"][1] == "keeps"


def test_documents_behind_links_are_found_and_a_broken_link_is_refused(playbook, folder, tmp_path):
    views = folder(one_markdown=SUM)
    (shared := tmp_path / "shared").mkdir()
    (shared / "two.md").write_text(SUM)
    (shared / "loop").symlink_to(views)
    (views / "shared").symlink_to(shared)

    assert plan_of(apply(playbook, views, "--dry-run", "--json")).keys() == {"one", "two"}
    shared.rename(tmp_path / "moved")
    assert "shared is a link to something that is not there" in apply(playbook, views).stderr


def test_a_function_waits_for_the_new_versions_of_those_it_looks_up(playbook, folder):
    playbook.publish(event(1, subject="ann"))

    def keyed(fold, other):
        front = "input: {key: '${ $input.key }'}\n" + (f"lookups: [{other}]\n" if other else "")
        return recall(fold, view="key: '${ $event.subject }'", front=front)

    views = folder(first_md=keyed("return 1;", "second"), second_md=keyed("return 1;", None))
    assert apply(playbook, views).returncode == 0

    folder(first_md=keyed("return 2;", "second"), second_md=keyed("throw new Error('no');", None))
    assert apply(playbook, views).returncode == 1
    assert ok(playbook.get("/definitions/recall/first"))["version"] == 1

    # They may look each other up, since both exist.
    assert apply(playbook, folder(second_md=keyed("return 2;", "first"))).returncode == 0
    assert playbook.answer("first", key="ann") == playbook.answer("second", key="ann") == 2


def test_filter_errors_are_reported_after_a_migration_has_dropped_the_last_one(playbook, folder):
    filters = "[{type: t, data: '${ $data.a.b }'}]"
    playbook.publish(event({"a": {"b": 1}}), event({}))
    playbook.live("count", recall("return view + 1;", filters=filters))
    views = folder(count_md=recall("return view + 2;", filters=filters))

    done = apply(playbook, views, "--continue")

    assert (done.returncode, done.stderr) == (0, "count has filter errors on 1 event.\n")
    page = f"{playbook.deployment.gateway}/console/playbooks/{playbook.id}/views/count"
    assert "A filter threw on 1 event" in playbook.http.get(page).text


@pytest.mark.slow
def test_no_read_fails_or_goes_back_through_three_changes_and_killed_folders(deploy, folder):
    deployment = deploy("gateway", "folder", "query")
    playbook, numbers = deployment.playbook("shop"), count()
    playbook.produce(event(next(numbers)) for _ in range(3000))

    def counting(step, stall="false"):
        work = "for (let n = 0; n < 1e6; n++);" if step > 1 else ""
        return f"{work} if ({stall}) throw new Error('no'); return view + {step};"

    assert apply(playbook, folder(count_md=recall(counting(1)))).returncode == 0
    changes = [
        recall(counting(1), front="description: Counts\n"),
        recall(counting(2)),
        recall(counting(3, "event.data === 2900")),
    ]
    replies, done = [], threading.Event()

    def read():
        while not done.wait(0.005):
            replies.append(playbook.ask("count"))

    with ThreadPoolExecutor() as threads, playbook.publishing(lambda: event(next(numbers))):
        reading, results = threads.submit(read), []
        try:
            for version, source in enumerate(changes, 2):
                applying = threads.submit(apply, playbook, folder(count_md=source))
                if version > 2:
                    eventually(
                        lambda: (playbook.standing("count")["rolling"] or {}).get("position")
                    )
                    deployment.stop("folder", kill=True)
                    deployment.start("folder")
                results.append(applying.result())
            later = playbook.publish(event(0))
            eventually(lambda: int(replies[-1].headers["Playfold-Position"]) >= later)
        finally:
            done.set()
        reading.result()

    assert [result.returncode for result in results] == [0, 0, 1]
    assert "Version 3 of count goes on answering." in results[-1].stderr
    assert {reply.status_code for reply in replies} == {200}
    seen = [
        (
            int(reply.headers["Playfold-Version"]),
            int(reply.headers["Playfold-Position"]),
            reply.json(),
        )
        for reply in replies
    ]
    assert [version for version, _ in groupby(version for version, _, _ in seen)] == [1, 2, 3]
    assert [position for _, position, _ in seen] == sorted(position for _, position, _ in seen)
    offsets = [
        r.offset() for r in committed(deployment.bootstrap, playbook.topic) if b'"t"' in r.value()
    ]
    for version, position, output in seen:
        assert output == bisect_left(offsets, position) * (2 if version == 3 else 1)
