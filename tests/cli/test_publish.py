"""`playfold publish`, repeated and interrupted."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.harness.deployment import cli
from tests.harness.playbook import SUM, event
from tests.harness.relay import refuse

WRAP = ("--type=t", "--source=/s")


@pytest.fixture(autouse=True)
def own_state_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def ones(tmp_path, count):
    (file := tmp_path / "ones.jsonl").write_text("1\n" * count)
    return file


def passed_on(forward):
    return forward()


def interrupted(relay, number, *arguments, stdin=None):
    """Its status and its complaint, when it gets a signal while its second batch is under way."""

    def signal_and_pass_on(forward):
        process.send_signal(number)
        return forward()

    relay.faults = [passed_on, passed_on, signal_and_pass_on]
    command = [sys.executable, "-m", "playfold", "publish", *arguments, *WRAP, "--url", relay.url]
    with subprocess.Popen(command, stdin=stdin, stderr=subprocess.PIPE, text=True) as process:
        complaint = process.communicate(timeout=90)[1]
    return process.returncode, complaint


def test_an_unchanged_file_counts_once_unless_it_is_sent_again(stack, playbook, tmp_path):
    playbook.live("sum", SUM.replace("[{type: t}]", "[{type: t}, {type: u}]"))
    file = ones(tmp_path, 2)

    def total_after(*arguments, **options):
        stack.cli("publish", playbook.id, *arguments, check=True, **options)
        return playbook.answer("sum")

    assert total_after(file, *WRAP) == 2
    assert total_after(file, *WRAP) == 2
    assert total_after(file, *WRAP, "--again") == 4
    assert total_after(file, "--type=u", "--source=/s") == 6
    os.utime(file, (1, 1))
    assert total_after(file, *WRAP) == 8
    file.write_text("1\n1\n0\n")
    os.utime(file, (1, 1))
    assert total_after(file, *WRAP) == 10


def test_a_small_file_counts_once_by_any_address_and_after_any_number_of_events(
    stack, relay, playbook, tmp_path
):
    playbook.live("sum", SUM)
    file = ones(tmp_path, 3)
    stack.cli("publish", playbook.id, file, *WRAP, check=True)
    playbook.produce([b"{}"] * 100_000)

    done = cli("publish", playbook.id, file, *WRAP, "--url", relay.url, check=True)

    assert "Published 0 events, after skipping 3" in done.stdout
    assert playbook.answer("sum") == 3


def test_an_event_that_only_the_gateway_can_refuse_is_mended_without_doubling_the_rest(
    stack, playbook, tmp_path
):
    playbook.live("sum", SUM)
    lines = [event(1, id=None)] * 5001 + [event(type="run_started", subject="recall/sum")]
    (file := tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, lines)))

    complaint = stack.cli("publish", playbook.id, file).stderr
    assert "Mend that event, and publish the file with --skip 5000." in complaint
    file.write_text("\n".join(map(json.dumps, lines[:-1])))
    stack.cli("publish", playbook.id, file, "--skip=5000", check=True)

    assert playbook.answer("sum") == 5001


def test_cloudevents_with_no_id_count_once_from_a_file_and_each_time_from_a_pipe(
    stack, playbook, tmp_path
):
    playbook.live("sum", SUM)
    line = json.dumps(event(1, id=None))
    (file := tmp_path / "events.jsonl").write_text(line)

    for _ in range(2):
        stack.cli("publish", playbook.id, file, check=True)
        with file.open() as redirected:
            stack.cli("publish", playbook.id, "-", stdin=redirected, check=True)
        stack.cli("publish", playbook.id, "/dev/fd/0", input=line, check=True)

    assert playbook.answer("sum") == 1 + 2 + 2


def test_ctrl_c_says_how_far_it_got_and_the_same_command_goes_on(relay, playbook, tmp_path):
    playbook.live("sum", SUM)
    file = ones(tmp_path, 12_000)

    status, complaint = interrupted(relay, signal.SIGINT, playbook.id, file)

    assert status == 130
    assert "The first 10,000 of 12,000 events are stored. Run the same command again" in complaint
    assert playbook.answer("sum") == 10_000
    # Now the stored events are too far back to be known as retries.
    playbook.produce([b"{}"] * 100_000)
    rerun = ("publish", playbook.id, file, *WRAP, "--url", relay.url)
    assert "Published 2,000 events, after skipping 10,000" in cli(*rerun, check=True).stdout
    assert json.loads(cli(*rerun, "--json", check=True).stdout)["skipped"] == 12_000
    assert playbook.answer("sum") == 12_000


def test_sigterm_on_standard_input_says_how_many_to_skip(stack, relay, playbook, tmp_path):
    playbook.live("sum", SUM)
    file = ones(tmp_path, 10_001)

    with file.open() as stdin:
        status, complaint = interrupted(relay, signal.SIGTERM, playbook.id, "-", stdin=stdin)

    assert (status, "with --skip 10000." in complaint) == (143, True), complaint
    stack.cli("publish", playbook.id, "-", *WRAP, "--skip=10000", input=file.read_text())
    assert playbook.answer("sum") == 10_001


def test_an_error_midway_says_how_far_it_got(relay, playbook, tmp_path):
    relay.faults = [passed_on, passed_on, refuse(403, "forbidden")]
    file = ones(tmp_path, 5001)
    done = cli("publish", playbook.id, file, *WRAP, "--json", "--url", relay.url)
    said = "The first 5,000 of 5,001 events are stored. Run the same command again"
    assert (done.returncode, said in done.stderr) == (1, True)
    assert said in json.loads(done.stdout)["detail"]


def test_a_bookmark_is_not_believed_when_the_history_lacks_its_events(
    stack, relay, playbook, tmp_path
):
    """The playbook is the same and its history is another, as after that was recreated."""
    other = stack.playbook(f"{playbook.id}-new")
    other.produce([event(1)] * 6000)
    command = ("publish", playbook.id, ones(tmp_path, 5001), *WRAP, "--json", "--url", relay.url)
    cli(*command, check=True)

    def redirect(request):
        path = request.url.path.replace(f"{playbook.id}/events", f"{other.id}/events")
        request.url = request.url.copy_with(path=path)

    relay.upstream.event_hooks["request"].append(redirect)
    assert json.loads(cli(*command, check=True).stdout) == {"accepted": 5001, "position": 11_001}


def test_nothing_is_published_from_an_export(stack, playbook, tmp_path):
    (file := tmp_path / "sales.txt").write_text('{"cents":1}\n' * 6000 + 'null\t{"cents":2}\n')
    done = stack.cli("publish", playbook.id, file, *WRAP)
    assert (done.returncode, f"{file}:6001: " in done.stderr) == (1, True)
    assert "console consumer" in done.stderr
    assert playbook.events() == []
