"""A view's page hears of a new answer from a stream, with the visitor's own token."""

import pytest
from playwright.sync_api import expect

from playfold.platform.access import Role
from playfold.platform.tokens import add_token, revoke_token
from tests.gateway.console.visitors import MARKUP, Visitor, at
from tests.harness.keyed import LISTS, events_for
from tests.harness.playbook import SUM, event, ok, refusal
from tests.harness.waiting import eventually
from tests.harness.watching import Stream, watchers


def stream_address(visitor, url, status=200, /, **parameters):
    (answer,) = visitor.read(url, status, **parameters).all("div", id="answer")
    return answer.get("data-watch")


def opened(visitor, address):
    return visitor.send(visitor.build_request("GET", address), stream=True)


def test_a_page_names_the_stream_of_a_sound_question_only(owner, playbook):
    playbook.live("lists", LISTS)
    url, key = at(playbook, "/views/lists"), MARKUP.replace('"', "") + "\u202e"
    assert stream_address(owner, url) is None
    assert stream_address(owner, url, 422, ask="", input="{}") is None

    reply = opened(owner, stream_address(owner, url, ask="", input=f'{{"key": "{key}"}}'))

    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    with Stream(reply) as stream:
        assert next(stream) == []
        playbook.publish(*events_for((key, 1)))
        assert next(stream) == [1]


def test_the_stream_needs_a_reader_and_ends_with_the_sessions_token(secured, guarded):
    ok(guarded.create("sum", SUM))
    address = at(guarded, "/views/sum/answers")
    token = add_token(secured.file, "watcher", [Role.READER], [])

    with Visitor(secured.gateway) as visitor:
        assert visitor.get(address).headers["Location"].startswith("/console/sign-in")
        visitor.sign_in(secured.tokens["producer"])
        assert refusal(visitor.get(address)) == (403, "forbidden")

        eventually(lambda: visitor.sign_in(token).status_code == 303)
        with Stream(opened(visitor, address)) as stream:
            assert next(stream) == (503, "rebuilding")  # This deployment has no folder.
            revoke_token(secured.file, "watcher")
            assert list(stream) == [(401, "unauthenticated")]


@pytest.mark.slow
def test_a_page_shows_a_new_answer_without_waiting_for_its_next_update(tab, stack, playbook):
    playbook.live("sum", SUM)
    page = tab("about:blank")
    # The page's own pauses, of a second or more, never end.
    page.add_init_script(
        "addEventListener('readystatechange', () => { const later = setTimeout;"
        "window.setTimeout = (run, ms, ...rest) => ms < 1000 ? later(run, ms, ...rest) : 0; },"
        "{ capture: true, once: true })"
    )
    page.goto(at(playbook, "/views/sum?ask="))
    answer = page.get_by_role("group", name="The answer", exact=True)

    for number, total in ((1, "1"), (2, "3")):
        playbook.publish(event(number))
        expect(answer).to_have_text(total)
    playbook.publish(event(None))
    expect(page.locator("#answer").get_by_role("alert")).to_contain_text("stalled")
    assert watchers(stack, "gateway") == 1

    page.evaluate(
        "Object.defineProperty(document, 'hidden', { value: true });"
        "document.dispatchEvent(new Event('visibilitychange'))"
    )
    eventually(lambda: watchers(stack, "gateway") == 0)
