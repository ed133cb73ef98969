"""Customers who order, are looked up, and are then erased, one after another."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.chaos.requests import until_answered
from tests.harness.files import files_holding
from tests.harness.keyed import keyed
from tests.harness.outputs import table
from tests.harness.playbook import event, ok, recall
from tests.harness.waiting import eventually

SECRET = "erased-7c1f"
"""Begins the mail address of each customer who is erased."""
CUSTOMERS = keyed(
    "return {mail: event.data.mail, total: view.total + event.data.total};",
    initial="{mail: null, total: 0}",
    front="changes: true\n",
)


class Erasing:
    def __init__(self, deployment, seed):
        self.playbook = deployment.playbook("people")
        self.playbook.live("customers", CUSTOMERS)
        self.playbook.live("total", recall("return view + event.data.total;"))
        self._ask = partial(until_answered, self.playbook, random.Random(seed))
        self._kept = {}
        self._stopping = threading.Event()
        self._thread = ThreadPoolExecutor(1)

    def __enter__(self):
        self._erasures = self._thread.submit(self._erase_in_turn)
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.shutdown()

    def check(self, *folders):
        """Ends the work, and gives how many were erased. No file in the folders may hold one."""
        self._stopping.set()
        count, playbook = self._erasures.result(), self.playbook
        # One whose request was cut off is given up, and was asked for again.
        eventually(self._receipts, lambda all: {r["status"] for r in all} == {"erased"}, 120)
        assert playbook.answer("total") == sum(view["total"] for view in self._kept.values())
        assert {key: playbook.answer("customers", key=key) for key in self._kept} == self._kept
        assert playbook.standing("customers")["keys"] == len(self._kept)
        eventually(lambda: table(playbook, "customers"), self._kept.__eq__)
        assert SECRET not in str([playbook.events(), playbook.runs(), self._receipts()])
        for folder in folders:
            eventually(partial(files_holding, folder, SECRET), lambda found: not found, 180)
        return count

    def _receipts(self):
        return ok(self._ask("GET", "/erasures?limit=1000"))["items"]

    def _erase_in_turn(self):
        for number in itertools.count():
            if self._stopping.wait(5):
                return number
            key, mail = f"gone-{number}", f"{SECRET}-{number}@example.com"
            kept = self._kept[f"kept-{number}"] = {"mail": "kept@example.com", "total": number}
            orders = [event({"mail": mail, "total": 1000}, subject=key)]
            orders += [event(kept, subject=f"kept-{number}")]
            position = ok(self._ask("POST", "/events", orders))["position"]
            asking = {"input": {"key": key}, "after": position}
            run = ok(self._ask("POST", "/definitions/recall/customers/run", asking))
            assert run["output"]["mail"] == mail

            id = ok(self._ask("POST", "/erasures", {"subjects": [key], "values": [mail]}))["id"]
            read = partial(self._ask, "GET", f"/erasures/{id}?wait=5")
            receipt = eventually(read, lambda reply: ok(reply)["status"] == "erased", 300).json()
            assert receipt["not_cleaned"] == []
            for route in ("/events", f"/runs/{run['run_id']}", f"/views/customers/keys/{key}"):
                assert mail not in self._ask("GET", route).text
