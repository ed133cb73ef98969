"""No page shows something old as current. In Chromium."""

import json
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from playfold.platform.access import Role
from playfold.platform.tokens import add_token, revoke_token
from tests.gateway.console.visitors import Visitor, at, skip_pause
from tests.harness.keyed import LISTS, events_for, keyed
from tests.harness.models import Hold, Say
from tests.harness.playbook import SUM, call, event, ok, recall, workflow
from tests.harness.transactions import transactional_producer
from tests.harness.waiting import eventually

pytestmark = pytest.mark.slow


def press(page, name):
    with page.expect_event("load"):
        page.get_by_role("button", name=name, exact=True).click()


def answer_on(page):
    return page.get_by_role("group", name="The answer", exact=True)


def asking_for(*fields):
    properties = ", ".join(f"{field}: {{type: string}}" for field in fields)
    front = f"input: {{schema: {{type: object, properties: {{{properties}}}}}}}\n"
    return recall("return view + event.data;", front=front, answer="return view;")


@contextmanager
def open_transaction(playbook, hidden):
    """A view cannot read past one, so a build that starts meanwhile stays rebuilding."""
    producer = transactional_producer(playbook.deployment)
    producer.begin_transaction()
    producer.produce(playbook.topic, json.dumps(hidden))
    producer.flush()
    yield
    producer.commit_transaction()


def test_asking_twice_with_an_event_between_gives_the_new_answer(tab, playbook):
    playbook.publish(event(1))
    playbook.live("sum", SUM)
    # With no script, so that only the button can have brought the new answer.
    phone = {"width": 375, "height": 500}
    page = tab(at(playbook, "/views/sum"), java_script_enabled=False, viewport=phone)
    press(page, "Ask")
    expect(answer_on(page)).to_have_text("1")

    playbook.publish(event(2))
    playbook.wait("sum", folded=2)
    press(page, "Ask")
    expect(answer_on(page)).to_have_text("3")
    expect(answer_on(page)).to_be_in_viewport()


def test_every_search_is_sent_again_even_from_an_address_with_a_fragment(tab, playbook):
    playbook.live("lists", LISTS)
    page = tab("about:blank", java_script_enabled=False)
    for path in ("/views/lists", "/events", "/runs"):
        page.goto(at(playbook, path))
        press(page, "Search")
        page.goto(f"{page.url}#main")  # Where the link that skips to the content leads.
        press(page, "Search")
        press(page, "Search")


def test_an_answer_follows_its_view_and_a_new_version_and_keeps_what_is_typed(tab, playbook):
    playbook.live("sum", asking_for("who"))
    page = tab(at(playbook, "/views/sum?ask=&input.who=ann"))
    expect(answer_on(page)).to_have_text("0")
    who = page.get_by_label("who")
    who.fill("Kai")
    who.press("ArrowLeft")

    playbook.publish(event(5))
    playbook.wait("sum", folded=1)
    skip_pause(page)
    expect(answer_on(page)).to_have_text("5")

    ok(playbook.update("sum", asking_for("when", "who")))
    playbook.wait("sum", state="live", version=2)
    skip_pause(page)
    expect(page.get_by_label("when")).to_have_value("")
    expect(page.locator("#answer")).to_contain_text("From version 2")
    expect(page.locator("#answer")).to_contain_text('Asked with {"who":"ann"}')
    page.keyboard.type("r")
    expect(who).to_have_value("Kari")


def test_the_answer_and_the_keys_follow_a_rebuild_and_retiring(tab, playbook):
    playbook.publish(*events_for(("ann", 1)))
    playbook.live("lists", keyed("return [...view, 'v' + event.data];"))
    url = at(playbook, '/views/lists?ask=&input={"key":"ann"}')
    page, lenient = tab(url), tab(f"{url}&previous=on")
    keys = page.get_by_role("region", name="Keys")
    keys.get_by_role("textbox").fill("typed")
    expect(answer_on(page)).to_contain_text("v1")

    with open_transaction(playbook, event(2, subject="bo")):
        ok(playbook.rebuild("lists"))
        skip_pause(page)
        expect(page.locator("#answer").get_by_role("alert")).to_be_visible()
        expect(answer_on(page)).to_have_count(0)
        expect(keys.get_by_role("link")).to_have_count(0)
        skip_pause(lenient)
        expect(lenient.locator("#answer")).to_contain_text("This answer is not current")
        expect(answer_on(lenient)).to_contain_text("v1")
    expect(keys.get_by_role("link")).to_have_text(["ann", "bo"])
    expect(keys.get_by_role("textbox")).to_have_value("typed")
    expect(answer_on(page)).to_contain_text("v1")

    ok(playbook.post("/definitions/recall/lists/retire"))
    skip_pause(page)
    expect(page.locator("#answer")).to_contain_text("is retired")
    expect(keys).to_be_hidden()
    expect(page.get_by_role("button", name="Ask")).to_have_count(0)


def test_a_playbooks_page_follows_its_events_its_definitions_and_its_retiring(tab, playbook):
    page = tab(at(playbook))
    events = page.get_by_role("region", name="Recent events")
    expect(events).to_contain_text("No events yet")

    playbook.publish(event({"n": 1}, "first"))
    skip_pause(page)
    events.get_by_text("first", exact=True).click()
    playbook.define("workflow", "flow", workflow({"only": {"set": {"a": 1}}}))
    playbook.publish(event(2, "second"))
    skip_pause(page)
    expect(events).to_contain_text("second")
    expect(page.get_by_role("link", name="flow", exact=True)).to_be_visible()
    expect(events.get_by_role("group", name="The event at offset 0")).to_be_visible()

    ok(playbook.post("/retire"))
    skip_pause(page)
    expect(page.get_by_role("heading", level=1)).to_contain_text("retired")
    expect(page.get_by_role("region", name="Views")).to_be_hidden()


def test_a_running_workflow_shows_the_steps_that_it_has_taken(tab, playbook, models):
    playbook.define("reasoning", "greet", "---\nmodel: anthropic/small\n---\nHello\n")
    tasks = {"first": {"set": {"a": 1}}}, {"ask": call("reasoning", "greet")}
    playbook.define("workflow", "flow", workflow(*tasks, {"nap": {"wait": {"hours": 1}}}))
    models.script(held := Hold(Say("Hello")))
    ok(playbook.start("workflow", "flow", run_id="going", wait=0))
    page = tab(at(playbook, "/runs/going"))
    steps = page.get_by_role("region", name="Steps").locator("b")
    expect(steps).to_have_text(["first"])

    held.release()
    expect(steps).to_have_text(["first", "ask"])
    run = ok(playbook.get("/runs/going"))
    assert (run["status"], run["record"]["steps_taken"]) == ("started", 2)
    page.get_by_role("link", name="ask").click()
    expect(page.get_by_role("group", name="The output")).to_have_text("Hello")


def test_a_recall_run_leads_to_the_source_of_its_own_version(tab, playbook):
    playbook.live("sum", SUM)
    ok(playbook.run("sum", run_id="then"))
    page = tab(at(playbook, "/runs/then"))
    page.get_by_role("link", name="this recall function").click()

    ok(playbook.update("sum", recall("return view - event.data;")))
    skip_pause(page)
    expect(page.get_by_role("heading", level=1)).to_contain_text("superseded")
    expect(page.get_by_role("list", name="Source")).to_contain_text("view + event.data")
    page.get_by_role("link", name="Open the latest version").click()
    expect(page.get_by_role("list", name="Source")).to_contain_text("view - event.data")


def test_a_part_that_cannot_be_updated_says_so_until_it_can(tab, playbook):
    playbook.live("sum", SUM)
    page = tab(at(playbook, "/views/sum?ask="))
    claims = [page.get_by_text("Up to date"), page.get_by_text("live", exact=True)]

    page.context.set_offline(True)
    skip_pause(page)
    for part in ("#standing", "#answer"):
        expect(page.locator(part)).to_contain_text("Not updated since")
    for claim in claims:
        expect(claim).to_be_hidden()

    page.context.set_offline(False)
    skip_pause(page)
    for claim in claims:
        expect(claim).to_be_visible()
    expect(page.locator(".outdated")).to_have_count(0)
    expect(page.get_by_role("status")).to_be_empty()

    answer_on(page).select_text()
    playbook.publish(event(4))
    playbook.wait("sum", folded=1)
    skip_pause(page)
    expect(page.locator("#answer")).to_contain_text("Not updated while text in it is selected")
    page.evaluate("getSelection().empty()")
    skip_pause(page)
    expect(answer_on(page)).to_have_text("4")


def test_a_gateway_that_hangs_is_not_taken_for_one_with_no_news(tab, playbook):
    page, held = tab(at(playbook)), []
    page.route(at(playbook), lambda route: held.append(route))
    with page.expect_request(at(playbook)):
        skip_pause(page)
    page.clock.fast_forward(10_000)
    expect(page.get_by_role("region", name="Views")).to_contain_text("Not updated since")
    held[0].abort()


def test_a_revoked_tokens_page_stops_claiming_to_be_current(tab, secured, guarded):
    token = add_token(secured.file, guarded.id, [Role.OWNER], [guarded.id])
    with Visitor(secured.gateway) as visitor:
        eventually(lambda: visitor.sign_in(token).is_redirect)
        page = tab(f"{secured.gateway}/console")
        page.get_by_label("Token").fill(token)
        press(page, "Sign in")
        expect(page.get_by_text("Nothing waits")).to_be_visible()
        # A part that another script has put in is looked after too.
        page.locator("#waiting").evaluate("part => part.replaceWith(part.cloneNode(true))")

        revoke_token(secured.file, guarded.id)
        eventually(lambda: visitor.get("/console").is_redirect)
    skip_pause(page)
    expect(page.get_by_role("status")).to_contain_text("You are no longer signed in")
    expect(page.get_by_role("region", name="Waiting for you")).to_contain_text("Not updated since")
    expect(page.get_by_text("Nothing waits")).to_be_hidden()
