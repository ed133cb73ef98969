"""Whose things the first page shows, and what it says when it could not look."""

import asyncio

import pytest

from playfold.gateway.console import overview
from playfold.gateway.console.rendering import render
from playfold.gateway.console.visits import Refused
from playfold.platform.access import Role
from playfold.platform.problems import Unavailable
from playfold.platform.tokens import add_token
from tests.gateway.console.visitors import Visitor
from tests.harness.bots import Bot
from tests.harness.playbook import SUM, ok
from tests.harness.waiting import eventually

STALE = {"name": "sum", "stale": True, "stalled": None, "rolling": None, "age_ms": 120_000}


class Owner:
    """A visit whose operations are answered by a function."""

    def __init__(self, items_of):
        self.query, self.signed_in = {}, True
        self.running = self.most_at_once = 0
        self._items_of = items_of

    def may(self, operation):
        return True

    async def get(self, operation, *, playbook, limit):
        self.running += 1
        self.most_at_once = max(self.most_at_once, self.running)
        await asyncio.sleep(0)
        self.running -= 1
        return {"items": self._items_of(operation, playbook)}

    def reads(self, count):
        ids = [f"shop-{number:03}" for number in range(count)]
        found = asyncio.run(overview.overview_of(self, ids))
        listing = {"items": ids, "next_cursor": None}
        return " ".join(
            render("overview.html", visit=self, overview=found, playbooks=listing).split()
        )


def test_a_token_sees_what_waits_only_where_and_as_far_as_it_may(secured, guarded):
    Bot(guarded).run("webhook").add("Held")

    def first_page(role, playbook):
        token = add_token(secured.file, f"{role}-{playbook}", [role], [playbook])
        with Visitor(secured.gateway) as visitor:
            eventually(lambda: visitor.sign_in(token).is_redirect)
            return visitor.read("/console").text

    assert "1 held memory" in first_page(Role.OWNER, guarded.id)
    assert guarded.id not in first_page(Role.OWNER, "no-such-playbook")
    text = first_page(Role.READER, guarded.id)
    assert "Your token cannot see held memories or open cards" in text
    assert "1 held" not in text
    assert "Nothing waits" not in text


def test_many_playbooks_are_asked_a_few_at_a_time_and_the_list_is_cut():
    owner = Owner(lambda operation, _: [STALE] if operation == "list_standings" else [])
    html = owner.reads(100)
    assert html.count("Last known to be current 2 min ago") == overview.MAX_ITEMS
    assert "And 50 more" in html
    assert owner.most_at_once == overview.AT_ONCE


def test_what_could_not_be_checked_is_named_and_nothing_is_called_clear(monkeypatch):
    def items_of(operation, playbook):
        if (operation, playbook) == ("list_bots", "shop-001"):
            raise Refused(Unavailable("kafka", "Kafka is down.").as_json())
        return []

    html = Owner(items_of).reads(2)
    assert "shop-001</a> could not be checked. Kafka is down." in html
    assert "Nothing waits" not in html

    monkeypatch.setattr(overview, "SECONDS", -1)
    late = Owner(items_of)
    assert "and 3 other playbooks could not be checked" in late.reads(8)
    assert late.most_at_once == 0


@pytest.mark.slow
def test_a_view_that_no_folder_keeps_is_listed_as_stale(secured, guarded):
    ok(guarded.create("sum", SUM))
    with Visitor(secured.gateway) as visitor:
        visitor.sign_in(secured.tokens["reader"])
        link = f"/console/playbooks/{guarded.id}/views/sum"
        page = eventually(lambda: visitor.read("/console"), lambda page: page.all("a", href=link))
    assert f"stale view {guarded.id} / sum" in page.text
