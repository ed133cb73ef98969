"""Documents with `metrics`, and the page of a playbook's values."""

import json

from prometheus_client.parser import text_string_to_metric_families

from tests.harness.waiting import eventually


def metrics(help=None, **values):
    """One line of front matter, with an expression for each name."""
    described = {} if help is None else {"help": help}
    entries = [{"name": n, "value": f"${{ {v} }}", **described} for n, v in values.items()]
    return f"metrics: {json.dumps(entries)}\n"


class Page:
    def __init__(self, reply):
        assert reply.status_code == 200, reply.text
        assert reply.headers["content-type"].startswith("text/plain; version=0.0.4")
        self.text = reply.text
        self.families = {one.name: one for one in text_string_to_metric_families(reply.text)}
        self.comments = [
            line[2:]
            for line in reply.text.split("\n")
            if line.startswith("# ") and not line.startswith(("# HELP ", "# TYPE "))
        ]

    def by(self, name, *labels):
        """Each series' value, by one label's value or by a tuple of several."""
        samples = self.families[name].samples if name in self.families else []
        keys = [tuple(sample.labels.get(label) for label in labels) for sample in samples]
        assert len(set(keys)) == len(keys)
        pairs = zip(keys, samples, strict=True)
        return {key[0] if len(labels) == 1 else key: sample.value for key, sample in pairs}

    @property
    def errors(self):
        return self.by("playfold_values_errors", "view", "metric", "kind")


def scrape(playbook, at=None, slow=(), **parameters):
    """The first page on which only the `slow` views ran out of time. A busy machine can do that."""
    url = playbook.url("/metrics", at or playbook.deployment.query)
    return eventually(
        lambda: Page(playbook.http.get(url, params=parameters)),
        lambda page: {view for view, _, kind in page.errors if kind == "time"} <= set(slow),
    )
