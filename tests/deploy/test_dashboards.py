"""There is no Grafana in these tests. They send what its panels would, to what they would ask."""

import json
import re
from functools import reduce
from operator import getitem
from pathlib import Path
from string import Template

import pytest
from ruamel.yaml import YAML

from tests.deploy.programs import DEPLOY
from tests.harness.playbook import event, ok, patiently
from tests.harness.waiting import eventually
from tests.paths import CHECKOUT

INFINITY = "yesoreyeram-infinity-datasource"
DASHBOARDS = {
    path.stem: json.loads(path.read_text()) for path in DEPLOY.glob("grafana/dashboards/*.json")
}


def provisioned(composed, kind):
    folder = Path(composed.mapped("grafana", f"/etc/grafana/provisioning/{kind}"))
    return YAML(typ="safe").load(folder / "playfold.yml")


def data_source(composed, type):
    (source,) = (
        s for s in provisioned(composed, "datasources")["datasources"] if s["type"] == type
    )
    return source


def targets(dashboard, type):
    panels = (panel for panel in dashboard["panels"] if panel["datasource"]["type"] == type)
    return [target for panel in panels for target in panel["targets"]]


def grafanas_token(composed):
    setting = data_source(composed, INFINITY)["secureJsonData"]["bearerToken"]
    token = composed.read("grafana", re.fullmatch(r"\$__file\{(.+)\}", setting)[1])
    return {"Authorization": f"Bearer {token}"}


class Interpolation(Template):
    """Infinity's macros have a format after their name, as in `${__timeTo:date:iso}`."""

    braceidpattern = r"[\w:-]+"


def ask(composed, dashboard, target, chosen):
    source = data_source(composed, INFINITY)
    assert target["datasource"]["uid"] == source["uid"]
    assert source["url"] in source["jsonData"]["allowedHosts"]
    variables = dashboard["templating"]["list"]
    values = {v["name"]: v["query"] for v in variables if v["type"] == "textbox"} | chosen
    options = target["url_options"]
    return composed.http.request(
        options["method"],
        composed.mapped("grafana", source["url"]) + Template(target["url"]).substitute(values),
        params={p["key"]: Interpolation(p["value"]).substitute(values) for p in options["params"]},
        headers=grafanas_token(composed),
    )


def answer_table(composed, **chosen):
    (target,) = targets(DASHBOARDS["playbook"], INFINITY)
    return ask(composed, DASHBOARDS["playbook"], target, chosen)


def rows_panel(composed, type, **chosen):
    """The panel's columns by name, for each row that it is given."""
    dashboard = DASHBOARDS["values"]
    (target,) = targets({"panels": [p for p in dashboard["panels"] if p["type"] == type]}, INFINITY)
    reply = ok(patiently(lambda: ask(composed, dashboard, target, chosen)))
    selector = Template(target["root_selector"]).substitute(chosen)
    root, members = re.fullmatch(r"\.(\w+)\[\] \| \{(.+)\}", selector).groups()
    paths = dict(member.split(": .") for member in members.split(", "))
    return [
        {
            c["text"]: reduce(getitem, paths[c["selector"]].split("."), row)
            for c in target["columns"]
        }
        for row in reply[root]
    ]


def test_provisioning_points_at_the_dashboards_and_at_prometheus(composed, prometheus):
    (provider,) = provisioned(composed, "dashboards")["providers"]
    folder = Path(composed.mapped("grafana", provider["options"]["path"]))
    assert {path.stem for path in folder.iterdir()} == {"fleet", "playbook", "values"}
    url = data_source(composed, "prometheus")["url"]
    assert composed.mapped("grafana", url) == composed.url("prometheus")


@pytest.mark.parametrize("name", sorted(DASHBOARDS))
def test_every_query_of_a_dashboard_returns_data(name, composed, prometheus, takings):
    values = {"__rate_interval": "1m", **takings}
    queries = [target["expr"] for target in targets(DASHBOARDS[name], "prometheus")]
    assert len(queries + targets(DASHBOARDS[name], INFINITY)) >= len(DASHBOARDS[name]["panels"])

    def empty_queries():
        # A rate needs something to happen between two scrapes.
        composed.ask("POST", "/depot/events", event({}, "order.paid"))
        composed.ask("POST", "/depot/definitions/reasoning/greet/run", {})
        return [q for q in queries if not prometheus.series(Template(q).substitute(values))]

    eventually(empty_queries, lambda empty: not empty)


@pytest.mark.parametrize(
    ("name", "variable", "views"),
    [
        ("playbook", "view", ["daily-revenue", "lists", "stock", "takings"]),
        ("values", "view", ["stock", "takings"]),
        ("values", "keyed", ["lists", "takings"]),
    ],
)
def test_a_dashboard_offers_the_playbooks_and_views_there_are(
    name, variable, views, prometheus, takings
):
    variables = {v["name"]: v["query"] for v in DASHBOARDS[name]["templating"]["list"]}

    def choices(name):
        query = Template(variables[name]).substitute(takings)
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
        return prometheus.api(f"label/{label}/values", **{"match[]": selector})

    eventually(lambda: choices(variable), lambda offered: offered == views)
    eventually(lambda: choices("playbook"), lambda playbooks: "depot" in playbooks)


def test_the_time_series_gets_the_rows_of_grafanas_time_range(composed, takings):
    chosen = {"playbook": "depot", "keyed": "takings", "field": "view.cents"}

    def points(start, end):
        macros = {"__timeFrom:date:YYYY-MM-DD": start[:10], "__timeTo:date:iso": end}
        rows = rows_panel(composed, "timeseries", **chosen, **macros)
        return [(row["Time"], row["Value"]) for row in rows]

    first, second = ("2026-06-01T09:14", 4200), ("2026-06-01T11:32", 1850)
    assert points("2026-06-01T09:14:00Z", "2026-06-01T11:32:00Z") == [second, first]
    assert points("2026-06-01T09:14:00Z", "2026-06-01T11:31:59.999Z") == [first]
    later = points("2026-06-02T00:00:00Z", "2026-06-02T23:59:59.999Z")
    assert {time[:10] for time, _ in later} == {"2026-06-02"}
    assert rows_panel(composed, "table", **chosen)[-1] == {"Key": first[0], "Field": first[1]}


def test_a_table_that_names_its_columns_keeps_them_in_that_order():
    example = json.loads((CHECKOUT / "examples/payments/dashboard.json").read_text())
    panels = [panel for one in (*DASHBOARDS.values(), example) for panel in one["panels"]]
    tables = [p for p in panels if p["type"] == "table" and p["targets"][0].get("columns")]
    assert len(tables) == 2
    for table in tables:
        (organize,) = (one for one in table["transformations"] if one["id"] == "organize")
        columns = enumerate(table["targets"][0]["columns"])
        assert organize["options"]["indexByName"] == {one["text"]: at for at, one in columns}


def test_the_answer_table_gets_rows_for_the_input_typed(composed, stalled):
    chosen = {"playbook": "depot", "view": "daily-revenue", "input": '{"days": 1}'}
    reply = patiently(lambda: answer_table(composed, **chosen))
    assert ok(reply) == [{"day": "2026-06-03", "cents": 2310}]


def test_the_answer_table_keeps_its_rows_while_the_view_is_stalled(composed, stalled):
    url = "{}/v1/playbooks/{playbook}/views/{view}/answer".format(composed.url("query"), **stalled)
    headers = grafanas_token(composed)
    eventually(lambda: composed.http.get(url, headers=headers), lambda r: r.status_code == 409)
    assert ok(answer_table(composed, **stalled)) == [{"left": 3}]


def test_grafanas_token_cannot_publish(composed, stalled):
    url = f"{composed.url('gateway')}/v1/playbooks/{stalled['playbook']}/events"
    reply = composed.http.post(url, json=event(), headers=grafanas_token(composed))
    assert reply.status_code == 403
