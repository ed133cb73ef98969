"""From a view's value to an alert, through a real query service and a real Prometheus."""

from ruamel.yaml import YAML

from tests.deploy.programs import DEPLOY, output_of
from tests.harness.keyed import keyed
from tests.harness.playbook import event
from tests.harness.values import metrics
from tests.harness.waiting import eventually
from tests.manual.test_manual import blocks, follow  # noqa: F401

GUIDE = "docs/guides/plot-and-alert.md"
load = YAML(typ="safe").load


def test_promtool_passes_the_alert_that_the_guide_shows():
    assert "SUCCESS" in output_of(
        "promtool", "test", "rules", DEPLOY / "prometheus/values.test.yml"
    )
    (group,) = load(DEPLOY / "prometheus/values.yml")["groups"]
    assert [group["rules"]] == list(map(load, blocks(GUIDE, "yaml")))


def test_the_guide_goes_from_a_document_to_a_firing_alert(follow, composed, prometheus, tmp_path):  # noqa: F811
    (document,) = blocks(GUIDE, "markdown")
    (tmp_path / "stock.md").write_text(document)
    # Another test has the playbook `shop`, so only what is shown keeps that name.
    swaps = [
        (r"(?<=[ /])shop(?=[ /]|$)", "boutique"),
        (r"\| grep", "| sed s/boutique/shop/ | grep"),
    ]
    owner = {"PLAYFOLD_TOKEN": composed.read("setup", "/secrets/owner/token")}
    follow(GUIDE, composed.url("gateway"), swaps, owner)
    prometheus.scrape_values_of("boutique")

    def firing():
        alerts = prometheus.alerts(alertname="ShopStockLow", playbook="boutique", view="stock")
        return {one["annotations"]["summary"] for one in alerts if one["state"] == "firing"}

    def count(product, left):
        counted = event({"left": left}, "stock.counted", source="/warehouses/main", subject=product)
        composed.ask("POST", "/boutique/events", counted)

    eventually(firing, lambda summaries: summaries == {"kettle is down to 3"})
    targets = prometheus.api("targets")["activeTargets"]
    (url,) = (one["scrapeUrl"] for one in targets if one["labels"]["instance"] == "boutique")
    assert url == f"{composed.url('query')}/v1/playbooks/boutique/metrics"

    count("kettle", 50)
    count("teapot", 0)
    eventually(firing, lambda summaries: summaries == {"teapot is down to 0"})

    count("x" * 300, 1)  # Too long for a key, which stalls the view.
    eventually(lambda: prometheus.alerts(alertname="PlayfoldValuesMissing", playbook="boutique"))
    eventually(firing, lambda summaries: not summaries)


def test_prometheus_stores_any_text_as_it_was_and_reads_past_any_cause(composed, prometheus):
    texts = ['a"} 1\nup{b="', "\\", "\\n", "\r", "\t \x1b", "\0", "a\0b", "é😀\u2028", "# x", ""]
    throws = "(() => { throw new Error(`\\nup 0\\0\\r${$key}`); })()"
    listed = "[{ labels: { text: $key }, value: $view }]"
    front = metrics(odd_text=listed, odd_cause=throws, help="".join(texts))
    source = keyed("return event.data[1];", key="$event.data[0]", front=front)
    composed.ask("POST", "", {"playbook": "texts"})
    composed.ask("POST", "/texts/events", [event([text, n]) for n, text in enumerate(texts)])
    composed.ask("POST", "/texts/definitions/recall", {"name": "odd", "source": source})
    prometheus.scrape_values_of("texts")

    stored = eventually(lambda: prometheus.api("query", query="odd_text")["result"])

    for label in ("key", "text"):
        by_value = {int(one["value"][1]): one["metric"].get(label, "") for one in stored}
        assert by_value == dict(enumerate(texts))
    assert prometheus.series(f'playfold_values_errors{{metric="odd_cause"}} == {len(texts)}')
