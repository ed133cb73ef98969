"""Views' values, as Prometheus would scrape them."""

import pytest

from playfold.client import Client
from tests.harness.bots import Bot
from tests.harness.keyed import events_for, keyed
from tests.harness.playbook import SUM, event, ok, recall, refusal
from tests.harness.values import metrics, scrape
from tests.harness.waiting import eventually
from tests.query.test_partial_answers import lose_the_start


def total(fold="return view + event.data;", **values):
    """Its metrics are on line 5."""
    return recall(fold, front=metrics(**values))


def latest(view="", **values):
    """Keeps each subject's last data. Its metrics are on line 6."""
    return keyed("return event.data;", view=view, front=metrics(**values))


def test_a_value_follows_its_view_on_both_services(playbook):
    playbook.live("plain", SUM)
    assert scrape(playbook).text == ""
    playbook.live("sum", total(cents="$view", unset="undefined", help="Takings"))
    assert scrape(playbook).by("cents", "playbook", "view") == {(playbook.id, "sum"): 0}

    playbook.publish(event(3), event(4.5))
    playbook.wait("sum", folded=2)

    for service in (playbook.deployment.query, playbook.deployment.gateway):
        page = scrape(playbook, service)
        cents = page.families["cents"]
        assert (cents.type, cents.documentation, cents.samples[0].value) == (
            "gauge",
            "Takings",
            7.5,
        )
        assert ("unset" in page.families, page.errors, page.comments) == (False, {}, [])
        for status, value in {"up": 1, "truncated": 0, "partial": 0}.items():
            assert page.by(f"playfold_values_{status}", "view") == {"sum": value}
    with Client(playbook.deployment.query) as client:
        assert 'view="sum"} 7.5\n' in client.get_view_metrics(playbook.id)


def test_changing_only_the_metrics_keeps_the_view(playbook):
    playbook.publish(event(3))
    playbook.live("sum", total(cents="$view"))
    scrape(playbook)

    ok(playbook.update("sum", total(doubled="$view * 2 // twice")))

    page = eventually(lambda: scrape(playbook), lambda page: "cents" not in page.families)
    assert (page.by("doubled", "view"), page.errors) == ({"sum": 6}, {})


def test_a_keyed_view_gives_each_key_its_series_and_text_stays_text(playbook):
    odd = 'a"} 1\nup{b="\\n 😀'
    playbook.publish(*events_for(("tea", {"red": 1, odd: 2}), (odd, {"red": 3})))
    source = latest(
        length="$key === 'tea' ? $key.length : null",
        sold="['red', 'none', ...Object.keys($view).slice(1)]"
        ".map((colour) => ({ labels: { colour }, value: $view[colour] }))",
        help=odd,
    )
    playbook.live("sales", source)

    page = scrape(playbook)

    assert page.by("length", "key") == {"tea": 3}
    assert page.by("sold", "key", "colour") == {("tea", "red"): 1, ("tea", odd): 2, (odd, "red"): 3}
    assert (page.families["sold"].documentation, page.errors) == (odd, {})


def test_the_first_thousand_series_are_given_by_rank_or_else_by_key(playbook):
    playbook.publish(*events_for(*((f"k{n:04}", n) for n in range(1, 1001))))
    ranked = "rank: '${ $view }'"
    sources = {
        "by-key": latest(a="$view"),
        "by-rank": latest(ranked, b="$view"),
        "twice": latest(ranked, c="$view", d="-$view"),
        "few-ranks": latest("rank: '${ $view > 990 ? $view : null }'", e="$view"),
        "list": total(
            f="Array.from({length: $view}, (_, n) => ({labels: {n: `${n}`}, value: n}))"
        ).replace("event.data;", "1;"),
    }
    for name, source in sources.items():
        playbook.live(name, source)
    page = scrape(playbook)
    assert page.by("playfold_values_truncated", "view") == dict.fromkeys(sources, 0) | {"twice": 1}
    assert [len(page.families[name].samples) for name in "abef"] == [1000] * 4

    playbook.publish(*events_for(("k1001", 1001)))
    for name in sources:
        playbook.wait(name, folded=1001)

    page = scrape(playbook)
    assert page.by("playfold_values_truncated", "view") == dict.fromkeys(sources, 1)
    assert {name: {abs(s.value) for s in page.families[name].samples} for name in "abcdef"} == {
        "a": set(range(1, 1001)),
        "b": set(range(2, 1002)),
        "c": set(range(502, 1002)),
        "d": set(range(502, 1002)),
        "e": set(range(1, 1002)) - {990},
        "f": set(range(1000)),
    }


def test_large_views_are_evaluated_a_few_at_a_time(playbook):
    playbook.publish(*events_for(*((f"k{n}", n) for n in range(12))))
    fold = "return 'x'.repeat(400_000 + event.data);"
    playbook.live("large", keyed(fold, front=metrics(length="$view.length")))
    assert scrape(playbook).by("length", "key") == {f"k{n}": 400_000 + n for n in range(12)}


def test_an_expired_key_gives_no_series(playbook):
    playbook.publish(*events_for(("ranked", 1), ("unranked", 0)))
    source = latest("rank: '${ $view || null }', expires: P1D", seen="$view")
    playbook.live("recent", source)
    assert scrape(playbook).by("seen", "key") == {"ranked": 1, "unranked": 0}

    ok(playbook.update("recent", source.replace("P1D", "PT1S")))
    playbook.wait("recent", state="live", version=2)

    page = eventually(lambda: scrape(playbook), lambda page: "seen" not in page.families)
    assert page.by("playfold_values_up", "view") == {"recent": 1}


def test_a_view_that_would_refuse_an_answer_gives_no_value_and_says_why(playbook):
    fold = "if (event.data < 0) throw new Error('below\\nzero'); return view + event.data;"
    playbook.publish(event(3))
    playbook.live("sum", total(cents="$view"))
    playbook.live("strict", total(fold, cents="$view"))
    assert scrape(playbook).by("cents", "view") == {"sum": 3, "strict": 3}
    too_old = scrape(playbook, _max_age=0)
    assert too_old.errors == {("sum", None, "behind"): 1, ("strict", None, "behind"): 1}
    assert too_old.by("cents", "view") == {}

    playbook.publish(event(-1))
    playbook.wait("strict", state="stalled")
    playbook.wait("sum", folded=2)

    page = scrape(playbook)
    assert page.by("cents", "view") == {"sum": 2}
    assert page.by("playfold_values_up", "view") == {"sum": 1, "strict": 0}
    assert page.errors == {("strict", None, "stalled"): 1}
    (comment,) = page.comments
    assert comment.startswith("strict: no values.")
    assert "below\\nzero" in comment


@pytest.mark.slow
def test_a_rebuild_hides_the_old_value_and_a_rolling_build_does_not(deploy):
    stack = deploy("gateway", "folder")
    playbook = stack.playbook("shop")
    playbook.publish(event(3))
    for name in ("rebuilt", "rolled"):
        playbook.live(name, total(cents="$view"))
    stack.stop("folder")

    ok(playbook.update("rebuilt", total("return 1;", cents="$view")))
    ok(playbook.update("rolled", total("return 1;", cents="$view + 100"), rolling=True))

    page = scrape(playbook)
    assert page.by("cents", "view") == {"rolled": 3}
    assert page.errors == {("rebuilt", None, "rebuilding"): 1}


def test_a_partial_view_is_marked(playbook):
    playbook.publish(event(10), event(10))
    playbook.live("sum", total(cents="$view"))
    lose_the_start(playbook, "sum")
    page = scrape(playbook)
    assert (page.by("cents", "view"), page.by("playfold_values_partial", "view")) == (
        {"sum": 5},
        {"sum": 1},
    )


def test_a_value_that_fails_is_left_out_with_its_cause_and_spoils_no_other(playbook):
    playbook.publish(*events_for(("a", {"n": 1}), ("b", None), ("c", {"n": 3})))
    source = keyed(
        "return [event.data ?? null];",
        front=metrics(
            throws="$view[0].n",
            text="$view[0] ?? 2",
            infinite="1 / 0",
            doubled="[1, 2].map((value) => ({ labels: { same: 'x' }, value }))",
            endless="(() => { while ($key === 'a'); return 4; })()",
            writes="$view.push(1)",
            sound="$view.length",
        ),
    )
    playbook.live("mixed", source)

    page = scrape(playbook)

    assert {name: page.by(name, "key") for name in page.families if "playfold" not in name} == {
        "throws": {"a": 1, "c": 3},
        "text": {"b": 2},
        "endless": {"b": 4, "c": 4},
        "writes": {"a": 2, "b": 2, "c": 2},
        "sound": {"a": 1, "b": 1, "c": 1},
    }
    assert page.errors == {
        ("mixed", "throws", "raised"): 1,
        ("mixed", "text", "unfit"): 2,
        ("mixed", "infinite", "unfit"): 3,
        ("mixed", "doubled", "unfit"): 3,
        ("mixed", "endless", "work"): 1,
    }
    for cause in (
        "mixed: throws failed at line 6 for the key 'b'. TypeError: Cannot read properties of null",
        "is Infinity",
        "have the labels {same='x'}",
    ):
        assert any(cause in comment for comment in page.comments), page.comments


def test_a_metric_that_keeps_failing_is_given_up_and_the_others_go_on(playbook):
    playbook.publish(*events_for(*((f"k{n}", n) for n in range(300))))
    playbook.live("many", latest(throws="$view.no.such", unfit="$key as any", sound="$view"))
    page = scrape(playbook)
    assert page.errors == {("many", "throws", "raised"): 100, ("many", "unfit", "unfit"): 100}
    assert page.by("sound", "key") == {f"k{n}": n for n in range(300)}


def test_two_functions_with_one_name_keep_their_own_series(playbook):
    playbook.publish(event(3))
    playbook.live("gross", total(cents="$view", help="With tax"))
    playbook.live("net", total(cents="$view - 1", help="Without tax"))

    page = scrape(playbook)

    assert page.by("cents", "view") == {"gross": 3, "net": 2}
    assert page.text.count("# TYPE cents ") == 1
    assert page.families["cents"].documentation == "With tax / Without tax"
    assert page.comments[0].startswith("gross: cents is also a metric of net.")


def test_a_slow_function_loses_only_its_own_values(playbook):
    playbook.publish(event(3))
    # A step is a call or a turn of a loop, so this takes few, and would run for hours.
    crawl = "(() => { for (;;) 'x'.repeat(1e6).split('').reverse(); })()"
    playbook.live("crawling", total(slow=crawl))
    playbook.live("sum", total(cents="$view"))

    page = scrape(playbook, slow=["crawling"])

    assert page.by("cents", "view") == {"sum": 3}
    assert page.errors == {("crawling", None, "time"): 1}
    assert page.comments == ["crawling: no values. They took more than 5 s, which is the limit."]


@pytest.mark.parametrize("value", ["'text'", "$key", "[{ value: 1 }]"])
def test_a_value_of_the_wrong_type_is_refused_when_it_is_saved(playbook, value):
    reply = playbook.create("sum", total(cents=value))
    assert (refusal(reply)[0], reply.json()["errors"][0]["line"]) == (422, 5)


def test_a_runs_token_cannot_scrape(playbook):
    playbook.live("sum", total(cents="$view"))
    run = Bot(playbook).run()
    assert refusal(run.read("/metrics")) == (403, "forbidden")


def test_what_is_retired_or_unknown_gives_nothing(playbook):
    playbook.live("sum", total(cents="$view"))
    ok(playbook.post("/definitions/recall/sum/retire"))
    assert scrape(playbook, playbook.deployment.gateway).text == ""
    assert refusal(playbook.get("/metrics", _max_age=-1)) == (422, "invalid_input")
    assert refusal(playbook.http.get(playbook.url("-not/metrics"))) == (404, "not_found")
    ok(playbook.post("/retire"))
    assert refusal(playbook.get("/metrics")) == (409, "retired")
