import json

import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from tests.deploy.composed import Composed
from tests.deploy.scraping import Prometheus
from tests.harness.keyed import LISTS, keyed
from tests.harness.models import Say
from tests.harness.playbook import event, recall
from tests.harness.values import metrics
from tests.harness.waiting import eventually


@pytest.fixture(scope="session")
def composed(bootstrap, tmp_path_factory):
    with Composed(bootstrap, tmp_path_factory.mktemp("compose")) as composed:
        composed.up()
        yield composed


@pytest.fixture(scope="session")
def prometheus(composed):
    return Prometheus(composed)


@pytest.fixture(scope="session")
def depot(composed):
    """A playbook with a source, an ingest, a keyed view, a bot, and a function that asked a model.

    Gives that run.
    """
    admin = AdminClient({"bootstrap.servers": composed.bootstrap, "log_level": 0})
    admin.create_topics([NewTopic(composed.topic, 2)])[composed.topic].result()
    composed.ask("POST", "", {"playbook": "depot"})
    composed.launch("ingest")
    composed.launch("sources")
    returns = f"{composed.topic}-returns"
    admin.create_topics([NewTopic(returns, 1)])[returns].result()
    composed.ask("POST", "/depot/sources", {"name": "returns", "topic": returns, "type": "return"})
    composed.ask("POST", "/depot/definitions/recall", {"name": "lists", "source": LISTS})
    composed.ask("PUT", "/depot/bots/clerk", {"instructions": "Count the stock."})
    greeting = "---\nmodel: openai/small\n---\nSay hello.\n"
    composed.ask("POST", "/depot/definitions/reasoning", {"name": "greet", "source": greeting})
    composed.models.otherwise = Say("Hello")
    run = composed.ask("POST", "/depot/definitions/reasoning/greet/run", {"wait": 0})
    composed.wait_until_healthy("ingest")
    composed.wait_until_healthy("sources")
    route = f"/depot/runs/{run['run_id']}?wait=5"
    # A runner's first call loads the providers' libraries, which is slow on a busy machine.
    return eventually(lambda: composed.ask("GET", route), lambda r: r["status"] != "started", 180)


@pytest.fixture(scope="session")
def stalled(composed, prometheus, depot):
    """A playbook with a live view, and one that was live until an event made its fold throw."""
    fold = "if (event.data.left < 0) throw new Error('oversold'); return [...view, event.data];"
    document = composed.folder / "stock.md"
    document.write_text(recall(fold, initial="[]", front=metrics(depot_counts="$view.length")))
    composed.playfold("publish", "depot", "examples/shop.jsonl")
    composed.playfold("publish", "depot", "-", input=json.dumps(event({"left": 3}, subject="tea")))
    composed.playfold("save", "depot", document, "examples/daily-revenue.md", "--wait")
    composed.playfold("publish", "depot", "-", input=json.dumps(event({"left": -1}, subject="tea")))
    # So that the live view has a rolling build beside it for good.
    document.write_text(recall("throw new Error('unfinished');"))
    composed.playfold("save", "depot", document, "--name", "daily-revenue", "--rolling")
    prometheus.scrape_values_of("depot")
    return {"playbook": "depot", "view": "stock"}


@pytest.fixture(scope="session")
def takings(composed, stalled):
    """A view of that playbook whose keys are minutes, and which has a metric."""
    source = keyed(
        "return { cents: view.cents + (event.data.cents ?? 0) };",
        key="$event.time?.slice(0, 16)",
        initial="{cents: 0}",
        filters="[{type: order.paid, source: /checkout}]",
        front=metrics(depot_cents="$view.cents"),
    )
    (composed.folder / "takings.md").write_text(source)
    composed.playfold("save", "depot", composed.folder / "takings.md", "--wait")
    return {"playbook": "depot", "view": "takings"}
