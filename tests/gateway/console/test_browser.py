"""The console in Chromium."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.gateway.console.visitors import MARKUP, at
from tests.harness.bots import Bot
from tests.harness.deployment import local_token
from tests.harness.keyed import keyed
from tests.harness.playbook import SUM, event, ok, recall, workflow
from tests.harness.transactions import begin, transactional_producer

THROWING = recall("if (event.data.error) throw new Error(event.data.error);\nreturn view + 1;")


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def test_the_link_signs_the_owner_in_and_leaves_its_token_behind(tab, stack, playbook):
    Bot(playbook)
    page, sent = tab(at(playbook, "/bots/mail"), signed_in=False), []
    expect(page.get_by_text("playfold token local")).to_be_visible()
    page.on("request", lambda request: sent.append(request))

    page.goto(f"{stack.gateway}/console/sign-in?token={local_token()}")

    assert page.url == f"{stack.gateway}/console"
    assert page.evaluate("document.referrer + document.cookie") == ""
    page.goto(at(playbook, "/bots/mail"))
    expect(page.get_by_role("region", name="Memory")).to_be_visible()
    assert not any("pf_" in one.url + one.headers.get("referer", "") for one in sent[1:])
    assert not any("pf_" in log.read_text() for log in stack.logs.iterdir())


def test_a_stall_appears_at_its_line_beside_its_event_and_goes_once_repaired(tab, playbook):
    playbook.live("count", THROWING)
    page = tab(at(playbook, "/views/count"))
    page.get_by_role("checkbox").check()

    playbook.publish(event({}), event({"error": "no total"}, subject="order-17"))
    playbook.wait("count", state="stalled")
    page.clock.fast_forward(4000)
    line = page.get_by_role("list", name="Source").get_by_role("listitem").nth(6)
    expect(line).to_contain_text("throw new Error")
    expect(line).to_contain_text("Error: no total")
    stalling = page.get_by_role("region", name="The event that stalled it")
    expect(stalling).to_contain_text('"subject": "order-17"')
    page.get_by_role("link", name="line 7").click()
    expect(line).to_be_in_viewport()
    expect(stalling).to_be_in_viewport()

    ok(playbook.update("count", recall("return view + 1;")))
    playbook.wait("count", state="live")
    page.clock.fast_forward(4000)
    expect(page.get_by_role("heading", level=1)).to_have_text("count live")
    expect(stalling).to_be_hidden()
    expect(page.get_by_role("checkbox")).to_be_checked()


def test_standing_follows_a_rebuild_in_place_and_keeps_the_focus(tab, stack, playbook):
    playbook.publish(event(1), event(2))
    # A view cannot read past an open transaction, so it stays rebuilding until that ends.
    producer = transactional_producer(stack)
    begin(producer, playbook, 3)
    ok(playbook.create("sum", SUM))
    page = tab(at(playbook))
    views = page.get_by_role("region", name="Views")
    views.get_by_role("link", name="sum").focus()
    expect(views).to_contain_text("rebuilding")
    expect(views.get_by_role("progressbar")).to_be_visible()

    producer.commit_transaction()
    expect(views).to_contain_text("3 folded")
    expect(views).to_contain_text("live")
    expect(views.get_by_role("link", name="sum")).to_be_focused()


@pytest.fixture(scope="module")
def awkward(stack, runner):
    """Pages with markup, unseen characters and long words wherever a user's text can go."""
    text = f"{MARKUP}{'W' * 120}\ue000"
    playbook = stack.playbook("awkward-text", name=text[-200:], description=text)
    playbook.produce([f'{{"specversion": "{MARKUP[:28]}"}}'.encode()])
    playbook.publish(event({"error": f"{text}\u202e\x1b"}, subject=text))
    ok(playbook.create("w" * 48, f"{THROWING}// {text}\n"))
    bot = Bot(playbook, instructions=text)
    run = bot.run("webhook")
    run.add(f"Held {text}")
    run.update(bot.add(text)["id"], f"Changed {text}")
    ok(bot.run().propose(f"Proposed {text}", text))
    error = {"type": "urn:no", "status": 400, "title": text}
    playbook.define("workflow", "flow", workflow({"w" * 60: {"raise": {"error": error}}}))
    playbook.start("workflow", "flow", input=text, run_id="rejected")
    playbook.ended("rejected")
    playbook.wait("w" * 48, state="stalled")
    paths = ["", "/events", "/unreadable", f"/views/{'w' * 48}"]
    paths += ["/definitions/workflow/flow", "/runs/rejected"]
    paths += ["/bots/mail", "/bots/mail/cards", "/bots/mail/thread", "/views/" + MARKUP[:28]]
    return {path: at(playbook, path) for path in paths} | {"all": f"{stack.gateway}/console"}


def test_markup_in_memories_events_and_errors_shows_as_text(tab, awkward):
    page = tab("about:blank")
    for url in awkward.values():
        page.goto(url)
        expect(page.locator("main")).to_contain_text(MARKUP[:28])
        assert page.locator("main img, main script").count() == 0

    page.goto(awkward[f"/views/{'w' * 48}"])
    expect(page.locator(".error")).to_contain_text(f"Error: {MARKUP}")
    expect(page.locator(".error mark")).to_have_text(["U+E000", "U+202E", "U+001B"])
    page.goto(awkward["/bots/mail"])
    for waiting in (page.locator("#memory li", has_text="Held <"), page.get_by_role("article")):
        expect(waiting).to_contain_text(MARKUP)
        expect(waiting.locator("mark").last).to_have_text("U+E000")
        expect(waiting.get_by_text("characters that cannot be seen")).to_be_visible()


def test_no_page_scrolls_sideways_on_a_phone(tab, awkward):
    page = tab("about:blank", viewport={"width": 320, "height": 640})
    # A panel clips what overflows it, so a control could be out of reach with no scroll bar.
    too_wide = """() => [document.documentElement, ...document.querySelectorAll(".panel")]
        .filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.outerHTML.slice(0, 200))"""
    for url in awkward.values():
        page.goto(url)
        page.evaluate("document.querySelectorAll('details').forEach((d) => d.open = true)")
        assert page.evaluate(too_wide) == [], url


def test_everything_is_done_by_keyboard(tab, secured, guarded):
    bot = Bot(guarded)
    bot.run("webhook").add("Held")
    ok(bot.run().propose("Be brief."))
    page = tab(at(guarded))

    def tab_to(target):
        for _ in range(30):
            if target.evaluate("e => e.matches(':focus-visible')"):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab never reaches {target}")

    def enter(target, text=""):
        tab_to(target)
        page.keyboard.insert_text(text)
        with page.expect_event("load"):
            page.keyboard.press("Enter")

    def decide(button, outcome):
        tab_to(page.get_by_role("button", name=button, exact=True))
        page.keyboard.press("Enter")
        expect(page.locator(":focus")).to_have_text(outcome)

    enter(page.get_by_label("Token"), secured.tokens["owner"])
    enter(page.get_by_role("link", name="mail"))
    decide("Approve", "Approved")
    decide("Accept", "Accepted")
    enter(page.get_by_label("A new memory"), "Typed")
    expect(page.get_by_label("A new memory")).to_be_focused()
    tab_to(page.get_by_role("button", name="Delete", exact=True).first)
    page.keyboard.press("Enter")
    decide("Delete for good", "Deleted")
    assert [(m["text"], m["state"]) for m in bot.memories()] == [("Typed", "active")]
    assert bot.prompt().startswith("Be brief.")
    enter(page.get_by_role("button", name="Sign out"))
    expect(page.get_by_label("Token")).to_be_focused()


@pytest.fixture
def other_site():
    """Serves a page from another port. That is the same site, so a SameSite cookie goes along."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(server.page.encode())

    def serve(page):
        server.page = page
        return f"http://127.0.0.1:{server.server_port}/"

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield serve
        server.shutdown()


@pytest.mark.parametrize("mode", ["playbook", "guarded"], ids=["local", "tokens"])
def test_another_origin_can_neither_post_a_form_nor_frame_one(request, tab, other_site, mode):
    playbook = request.getfixturevalue(mode)
    bot, url = Bot(playbook), at(playbook, "/bots/mail")
    page = tab(url)
    if mode == "guarded":
        sign_in(page, playbook.deployment.tokens["owner"])

    form = f"<form method=post action={url}/memories><button name=text value=Planted>Go</button>"
    page.goto(other_site(form))
    with page.expect_response(f"{url}/memories") as posted:
        page.get_by_role("button").click()
    assert posted.value.status == 403
    assert bot.memories() == []

    # In a tab of its own, since the browser's complaint about the policy is expected.
    framing = page.context.new_page()
    framing.goto(other_site(f"<iframe src={url}></iframe>"))
    assert framing.frames[1].url.startswith("chrome-error:")


def test_the_editor_and_the_order_of_rows_are_legible_on_a_phone(tab, playbook):
    playbook.publish(event(1, subject="a"))
    playbook.live(
        "ranked", keyed("console.log('x'.repeat(200)); return view;", view="rank: '${ 1 }'")
    )
    page = tab(at(playbook, "/views/ranked/edit"), viewport={"width": 390, "height": 800})

    page.get_by_role("button", name="Try on the history").click()

    expect(page.get_by_role("heading", level=2)).to_have_text(["Result", "Log"])
    result = page.get_by_role("region", name="Result")
    expect(result).to_be_focused()
    expect(result).to_have_css("outline-style", "none")
    for part in page.locator("main form > div").all():
        expect(part).to_have_css("border-top-width", "0px")
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    page.goto(at(playbook, "/views/ranked/rows"))
    order = page.get_by_label("Order")
    given = order.bounding_box()["width"]
    order.evaluate("select => select.style.width = 'max-content'")
    assert given >= order.bounding_box()["width"]
