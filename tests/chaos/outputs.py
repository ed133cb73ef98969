"""What views send out: emitted events, the runs that those trigger, and a changes topic."""

import json
from collections import Counter

from tests.chaos.traffic import CUSTOMERS
from tests.harness.keyed import committed, keyed
from tests.harness.outputs import emitted, table
from tests.harness.playbook import ok, workflow
from tests.harness.waiting import eventually

EVERY = 20
_RULE = f"{{type: round, when: '${{ $view % {EVERY} === 0 }}', data: '${{ $view }}'}}"
_ON_ROUNDS = {"schedule": {"on": {"one": {"with": {"type": "round"}}}}}
REACT = json.dumps(json.loads(workflow({"echo": {"set": "${ $data[0].id }"}})) | _ON_ROUNDS)


def rounds(version):
    """Its versions differ, and fold alike."""
    fold = f"return view + 1 + 0 * {version};"
    return keyed(fold, initial="0", front=f"emit: [{_RULE}]\n")


def mirrored(version):
    """Each version has keys of its own, so the topic must lose those of the last."""
    key = f"`v{version}/${{$event.data % {CUSTOMERS}}}`"
    fold = "return event.data % 5 ? event.data : 0;"
    return keyed(fold, key=key, initial="0", front="changes: true\n")


class Outputs:
    DEFINITIONS = 3

    def __init__(self, playbook):
        self._playbook = playbook
        self._version = 1
        playbook.define("workflow", "react", REACT)
        playbook.live("rounds", rounds(1))
        playbook.live("mirrored", mirrored(1))

    def replace(self, rng):
        """Saves a new version of both functions, as rolling or not."""
        self._version += 1
        for name, source in (("rounds", rounds), ("mirrored", mirrored)):
            saving = name, source(self._version)
            rolling = rng.random() < 0.5
            eventually(lambda: self._playbook.update(*saving, rolling=rolling).is_success)  # noqa: B023

    def check(self, folded):
        """Gives how many events were emitted, and how many keys the two views have."""
        playbook, counts, expected, latest = self._playbook, Counter(), [], {}
        for one in folded:
            counts[one["subject"]] += 1
            if counts[one["subject"]] % EVERY == 0:
                expected.append((one["id"], one["subject"], counts[one["subject"]]))
            latest[f"v{self._version}/{one['data'] % CUSTOMERS}"] = one["data"]
        for name in ("rounds", "mirrored"):
            playbook.wait(name, version=self._version, state="live", rolling=None)
            playbook.answer(name, key="")

        events = emitted(playbook, "rounds")
        assert [(one["causationid"], one["subject"], one["data"]) for one in events] == expected

        ids = Counter(one["id"] for one in events)
        runs = eventually(self._runs, lambda runs: runs["run_succeeded"].total() >= len(ids), 180)
        assert runs == {"run_started": ids, "run_succeeded": ids}

        view = {key: number for key, number in latest.items() if number % 5}
        eventually(lambda: playbook.standing("mirrored")["changes"]["state"] == "current")
        rows = ok(playbook.get("/views/mirrored/rows", limit=1000, _after="now"))["items"]
        assert table(playbook, "mirrored") == {row["key"]: row["view"] for row in rows} == view
        return len(events), len(counts) + len(view)

    def _runs(self):
        """How often each emitted event was the cause of a start, and the output of a run."""
        runs = {"run_started": Counter(), "run_succeeded": Counter()}
        for record in committed(self._playbook.deployment.bootstrap, self._playbook.topic):
            one = json.loads(record.value())
            if one.get("subject") == "workflow/react" and one["type"].startswith("run_"):
                cause = one["data"]["output"] if "data" in one else one["causationid"]
                runs[one["type"]][cause] += 1
        return runs
