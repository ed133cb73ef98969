import json
import os
import re

import pytest
from ruamel.yaml import YAML

from tests.deploy.composed import PROCESSES, component_of, compose_file
from tests.deploy.programs import DEPLOY, output_of
from tests.harness.waiting import eventually
from tests.paths import CHECKOUT

FOLDER = DEPLOY / "prometheus"
load = YAML(typ="safe").load


def rules_in(file):
    return [rule for group in load(FOLDER / file)["groups"] for rule in group["rules"]]


RULES = rules_in("alerts.yml")


def test_promtool_passes_each_alert_both_firing_and_quiet():
    assert "SUCCESS" in output_of("promtool", "test", "rules", FOLDER / "alerts.test.yml")
    tests = load(FOLDER / "alerts.test.yml")["tests"]
    checks = [check for test in tests for check in test["alert_rule_test"]]
    assert {(check["alertname"], bool(check["exp_alerts"])) for check in checks} == {
        (rule["alert"], fires) for rule in RULES for fires in (True, False)
    }


@pytest.mark.parametrize("name", ["prometheus.yml", "kubernetes.yml"])
def test_promtool_accepts_the_scrape_settings(name, tmp_path):
    config = load(FOLDER / name)
    config["rule_files"] = [str(FOLDER / rules) for rules in config["rule_files"]]
    for job in config["scrape_configs"]:
        # Debian builds promtool without it.
        job.pop("kubernetes_sd_configs", None)
        if "authorization" in job:
            job["authorization"]["credentials_file"] = os.devnull
    (tmp_path / name).write_text(json.dumps(config))
    assert f"{len(RULES)} rules found" in output_of("promtool", "check", "config", tmp_path / name)


def test_every_service_that_compose_starts_and_dns_finds_is_expected():
    job, _ = load(FOLDER / "prometheus.yml")["scrape_configs"]
    looked_up = {name for lookup in job["dns_sd_configs"] for name in lookup["names"]}
    started = {name for name, one in compose_file()["services"].items() if "profiles" not in one}
    expected = {rule["labels"]["instance"]: rule["labels"] for rule in rules_in("expected.yml")}
    assert expected == {
        name: {"component": component_of(name), "instance": name} for name in looked_up & started
    }


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_an_alert_links_to_the_runbook_section_that_names_it(rule):
    page, anchor = rule["annotations"]["runbook_url"].split("#")
    sections = (part.split("\n", 1) for part in (CHECKOUT / page).read_text().split("\n## ")[1:])
    texts = {title.lower().replace(" ", "-"): text for title, text in sections}
    assert f"`{rule['alert']}`" in texts[anchor]


def test_prometheus_scrapes_every_service(prometheus, depot):
    ready = eventually(lambda: prometheus.series("playfold_ready == 1"), lambda s: len(s) == 6)
    assert {labels["component"] for labels in ready} == set(map(component_of, PROCESSES))


def test_a_real_stall_fires_its_alert(prometheus, stalled):
    (alert,) = eventually(lambda: prometheus.alerts(alertname="PlayfoldViewStalled", **stalled))
    assert alert["state"] == "firing"
    assert alert["annotations"]["summary"] == "depot/stock has stalled: raised"


def test_a_real_rolling_build_that_stalls_fires_only_its_own_alert(prometheus, stalled):
    (alert,) = eventually(lambda: prometheus.alerts(playbook="depot", view="daily-revenue"))
    assert (alert["labels"]["alertname"], alert["state"]) == (
        "PlayfoldRollingBuildStalled",
        "firing",
    )


def test_every_metric_that_an_alert_reads_is_really_exported(prometheus, stalled):
    names = {name for rule in RULES for name in re.findall(r"playfold_\w+", rule["expr"])}
    eventually(lambda: [n for n in names if not prometheus.series(n)], lambda absent: not absent)
    (group,) = [one for one in prometheus.api("rules")["groups"] if one["name"] == "playfold"]
    assert [rule["health"] for rule in group["rules"]] == ["ok"] * len(RULES)


def test_the_expected_services_are_recognised_in_their_real_metrics(prometheus, depot):
    met = "playfold:expected and on (namespace, component) playfold_ready == 1"
    eventually(lambda: len(prometheus.series(met)) == len(rules_in("expected.yml")))
    eventually(lambda: not prometheus.alerts(alertname="PlayfoldServiceDown"))
