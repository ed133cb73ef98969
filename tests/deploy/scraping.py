"""A real Prometheus, with the command, settings and rules that Compose gives it."""

import json
import math
import shutil
from pathlib import Path

import httpx
from ruamel.yaml import YAML

from tests.deploy.programs import program
from tests.harness.waiting import eventually


class Prometheus:
    def __init__(self, composed):
        self._composed = composed
        flags = dict(flag.split("=", 1) for flag in composed.command("prometheus"))
        flags["--config.file"] = self._configure(Path(flags["--config.file"]))
        command = [program("prometheus"), *(f"{flag}={value}" for flag, value in flags.items())]
        composed.start("prometheus", command)
        eventually(self._ready)

    def _configure(self, shipped):
        config = YAML(typ="safe").load(shipped)
        config["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
        config["rule_files"] = [str(shipped.parent / name) for name in config["rule_files"]]
        services, values = config["scrape_configs"]
        targets = [target for group in services["static_configs"] for target in group["targets"]]
        for lookup in services.pop("dns_sd_configs"):
            targets += [f"{name}:{lookup['port']}" for name in lookup["names"]]
        services["static_configs"] = [{"targets": [self._composed.addresses[t] for t in targets]}]

        token, address = values["authorization"], values["relabel_configs"][-1]
        token["credentials_file"] = self._composed.mapped("prometheus", token["credentials_file"])
        address["replacement"] = self._composed.addresses[address["replacement"]]
        ((name,),) = (lookup["files"] for lookup in values["file_sd_configs"])
        self._playbooks = Path(shutil.copy(shipped.parent / name, self._composed.folder))

        mapped = self._composed.folder / "prometheus.json"
        mapped.write_text(json.dumps(config))
        return mapped

    def scrape_values_of(self, playbook):
        """Adds it to the list of playbooks, as an operator would."""
        with self._playbooks.open("a") as file:
            file.write(f"- targets: [{playbook}]\n")

    def _ready(self):
        self._composed.children["prometheus"].check()
        try:
            return self._get("/-/ready").is_success
        except httpx.TransportError:
            return False

    def _get(self, path, **parameters):
        return self._composed.http.get(self._composed.url("prometheus") + path, params=parameters)

    def api(self, path, **parameters):
        reply = self._get(f"/api/v1/{path}", **parameters)
        assert reply.is_success, f"{parameters}: {reply.text}"
        return reply.json()["data"]

    def series(self, query):
        """The labels of each result that is a number, which a quantile of nothing is not."""
        results = self.api("query", query=query)["result"]
        return [one["metric"] for one in results if math.isfinite(float(one["value"][1]))]

    def alerts(self, **labels):
        alerts = self.api("alerts")["alerts"]
        return [alert for alert in alerts if labels.items() <= alert["labels"].items()]
