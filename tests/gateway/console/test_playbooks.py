"""Playbooks, views and events, over plain HTTP."""

import pytest

from tests.gateway.console.visitors import MARKUP, Page, at
from tests.harness.keyed import events_for, keyed
from tests.harness.playbook import SUM, event, ok, recall
from tests.harness.waiting import eventually

ECHO = recall(
    "return view;",
    front="input: {schema: {type: object, required: [name], properties: "
    "{name: {type: string}, last: {type: integer}, tier: {enum: [gold, '<b>']}}}}\n",
    answer="return input;",
)


def test_the_form_asks_for_an_answer_and_keeps_what_was_typed(owner, playbook):
    playbook.live("echo", ECHO)
    url = at(playbook, "/views/echo")
    assert [o["value"] for o in owner.read(url).all("option")][:2] == ["", '"gold"']

    typed = {"input.name": '12 "a"', "input.last": "3", "input.tier": '"gold"'}
    page = owner.read(url, ask="", **typed)
    assert r'{ "name": "12 \"a\"", "last": 3, "tier": "gold" } From version 1' in page.text

    page = owner.read(url, 422, ask="", **typed | {"input.last": "many"})
    assert "“last” must be a whole number." in page.text
    assert page.all("input", name="input.last", value="many")
    assert page.all("input", name="input.name", value='12 "a"')
    assert page.all("option", value='"gold"', selected=None)


def test_with_no_input_schema_the_input_is_typed_as_json(owner, playbook):
    playbook.live("echo", recall("return view;", answer="return input;"))
    url = at(playbook, "/views/echo")
    assert '{ "a": 1 } From version 1' in owner.read(url, ask="", input='{"a":1}').text
    refused = owner.read(url, 422, ask="", input="{oops")
    assert "is not JSON" in refused.text
    assert "{oops" in refused.text


def test_a_stall_with_no_line_still_shows_its_error_and_event(owner, playbook):
    playbook.publish(event({"order": "o-17"}))
    ok(playbook.create("unfit", recall("return NaN;")))
    stalled = playbook.wait("unfit", state="stalled")["stalled"]
    text = owner.read(at(playbook, "/views/unfit")).text
    assert stalled["error"] in text
    assert '"order": "o-17"' in text
    assert f"playfold rebuild {playbook.id} unfit --skip 0" in text


def test_a_keyed_view_lists_its_keys_and_names_the_one_that_stalled_it(owner, playbook):
    pairs = [(f"<b>-{number:02}", 1) for number in range(12)]
    playbook.publish(*events_for(*pairs, ("other", 1), ("broken", None)))
    ok(playbook.create("by-key", keyed("return [event.data.toFixed()];")))
    playbook.wait("by-key", state="stalled")
    assert "13 keys" in owner.read(at(playbook)).text

    first = owner.read(at(playbook, "/views/by-key"), prefix="<b>")
    assert "Stalled at offset 13, for the key broken, on line 8" in first.text
    last = owner.read(first.next)
    assert (first.text.count("<b>-"), last.text.count("<b>-"), last.next) == (10, 2, None)
    assert "<b>-11 5 B" in last.text
    assert "other" not in last.text
    unknown = owner.read(at(playbook, "/views/by-key/key"), 404, key="broken")
    assert "broken unknown stalled" in unknown.text


def test_a_keyed_view_says_what_a_question_lacks_and_keeps_it_through_a_search(owner, playbook):
    playbook.live("by-key", keyed("return [event.data];"))
    url = at(playbook, "/views/by-key")
    assert "answers for one key at a time" in owner.read(url, 422, ask="").text

    asked = owner.read(url, ask="", input='{"key": "nobody"}')
    carried = {field["name"]: field["value"] for field in asked.all("input", type="hidden")}
    assert "“nobody” is unknown" in owner.read(url, prefix="a", **carried).text
    run = ok(playbook.run("by-key", input={"key": "nobody"}))
    assert "Unknown key nobody" in owner.read(at(playbook, f"/runs/{run['run_id']}")).text


def test_events_are_searched_and_paged(owner, playbook):
    playbook.publish(*(event(n, "paid" if n % 2 else "refunded") for n in range(120)))
    first = owner.read(at(playbook, "/events"), type="paid")
    last = owner.read(first.next)
    assert (len(first.all("details")), len(last.all("details")), last.next) == (50, 10, None)
    assert "refunded" not in first.text + last.text

    refused = owner.read(at(playbook, "/events"), 422, **{"from": "yesterday"})
    assert "“Back from offset” must be a whole number." in refused.text
    assert refused.all("input", name="from", value="yesterday")


def test_unreadable_records_are_counted_and_listed_with_their_cause(owner, playbook):
    playbook.produce([b"{broken", event(1)])
    playbook.live("sum", SUM)
    assert "1 unreadable record" in owner.read(at(playbook)).text
    [record] = playbook.events(unreadable="true")
    assert record["cause"] in owner.read(at(playbook, "/unreadable")).text


def test_what_is_retired_stays_readable(owner, playbook):
    ok(playbook.create("sum", SUM))
    ok(playbook.post("/retire"))
    assert "retired" in owner.read(at(playbook)).text
    page = owner.read(at(playbook, "/views/sum"))
    assert "return view + event.data;" in page.text
    assert [form["action"] for form in page.all("form")] == ["/console/sign-out"]


@pytest.mark.parametrize(
    "path", ["/views/nothing", "/views/%3Cb%3E%3F", "/nothing", "/views/a%2Fb"]
)
def test_what_does_not_exist_is_a_page_that_says_so(owner, playbook, path):
    page = owner.read(at(playbook, path), 404)
    assert "Not Found" in page.text
    assert not page.all("b")


def test_a_ranked_view_shows_its_rows_its_expiry_and_what_it_looks_up(owner, playbook):
    keys = [MARKUP, *(f"k{n:02}" for n in range(60))]
    playbook.publish(*(event(n, subject=key) for n, key in enumerate(keys)))
    playbook.live(
        "scores", keyed("return [event.data];", view="expires: PT90M, rank: '${ $view[0] }'")
    )
    playbook.live("reader", recall("return view;", front="lookups: [scores]\n"))

    view = owner.read(at(playbook, "/views/scores"))
    first = owner.read(view.all("a", id="to-rows")[0]["href"])
    last = owner.read(first.next)

    assert "A key expires 90 min after its last event." in view.text
    assert first.text.index("k59") < first.text.index("k10")
    assert (MARKUP in last.text, last.all("img", src="x"), last.next) == (True, [], None)
    ranged = owner.read(at(playbook, "/views/scores/rows"), order="key", to=" k00 ", prefix="k")
    assert ("k00" in ranged.text, "k01" in ranged.text) == (True, False)
    assert "Rank 8Expires 2" in owner.read(at(playbook, "/views/scores/key"), key="k07").text
    assert "has no keys" in owner.read(at(playbook, "/views/reader/rows"), 422).text
    assert "Its answers look up scores." in owner.read(at(playbook, "/views/reader")).text


def test_an_author_edits_tries_and_saves_as_rolling_and_loses_no_text(owner, playbook):
    playbook.publish(event(2), event(MARKUP))
    playbook.live("sum", recall("return view + 1;"))
    editor = owner.read(owner.read(at(playbook, "/views/sum")).all("a", id="edit")[0]["href"])
    assert "return view + 1;" in editor.text
    stalling = recall("console.log(event.data); return view + event.data.toFixed();")

    def post(step, status, **fields):
        return Page(
            owner.post(at(playbook, f"/views/sum/edit/{step}"), data={"version": 1, **fields}),
            status,
        )

    tried = post("try", 200, source=stalling.replace("\n", "\r\n"))
    assert ("Stalled as raised at offset 1" in tried.text, MARKUP in tried.text) == (True, True)
    assert tried.all("img", src="x") == []
    assert "Line 7 return vew;" in post("save", 422, source=recall("return vew;")).text
    assert "return view + 5;" in post("try", 422, source=recall("return view + 5;"), input="{").text

    assert owner.post(
        at(playbook, "/views/sum/edit/save"), data={"version": 1, "source": stalling}
    ).is_redirect
    eventually(
        lambda: (
            "Version 2 has stalled, and version 1 answers"
            in owner.read(at(playbook, "/views/sum")).text
        )
    )
    stale = post("save", 409, source=SUM)
    assert stale.all("input", name="version")[0]["value"] == "2"


def test_the_editor_refuses_to_revive_a_function_that_was_retired_meanwhile(owner, playbook):
    playbook.live("sum", SUM)
    ok(playbook.post("/definitions/recall/sum/retire"))
    form = {"version": 1, "source": recall("return view + 5;"), "input": "[17]"}

    page = Page(owner.post(at(playbook, "/views/sum/edit/save"), data=form), 409)

    assert "'sum' is retired." in page.text
    assert "return view + 5;" in page.text
    assert page.all("input", name="input")[0]["value"] == "[17]"
    definition = ok(playbook.get("/definitions/recall/sum"))
    assert (definition["status"], definition["version"]) == ("retired", 1)


def test_the_editor_places_each_log_line_and_quotes_the_line_of_an_error(owner, playbook):
    playbook.publish(event("one"), event(MARKUP))
    playbook.live("count", recall("return view + 1;"))
    url = at(playbook, "/views/count/edit/try")
    source = recall("console.log(event.data); return 1;", answer="console.log('end'); return 1;")

    tried = Page(owner.post(url, data={"source": source}))
    # A form feed ends no line of a document.
    flawed = Page(owner.post(url, data={"source": recall("// a\fb\nreturn vew;")}), 422)

    assert f"Log 0 one 1 {MARKUP} Answer end" in tried.text
    assert tried.all("img", src="x") == []
    assert "Line 8 return vew;" in flawed.text


def test_the_editor_offers_both_ways_to_replace_a_view_whose_events_are_gone(owner, playbook):
    playbook.publish(event(2))
    playbook.live("sum", SUM)
    playbook.drop_events()
    save, form = (
        at(playbook, "/views/sum/edit/save"),
        {"source": SUM.replace("+", "-"), "version": 1},
    )

    page = Page(owner.post(save, data=form), 409)

    assert "are no longer kept" in page.text
    assert [b["value"] for b in page.all("button", name="start")] == ["continue", "from_earliest"]
    assert owner.post(save, data=form | {"start": "continue"}).status_code == 303
    playbook.wait("sum", version=2)
    assert playbook.answer("sum") == 2
