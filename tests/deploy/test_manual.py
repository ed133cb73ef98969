"""The manual's tables of settings and metrics match the code."""

import re

from playfold.platform.settings import Settings
from tests.harness.waiting import eventually
from tests.paths import CHECKOUT


def first_cells(page):
    text = (CHECKOUT / "docs/reference" / page).read_text()
    rows = (line.split("|")[1] for line in text.splitlines() if line.startswith("| `"))
    return {name for cell in rows for name in re.findall(r"`(.+?)`", cell)}


def test_the_table_of_settings_has_every_setting_and_no_other():
    names = {f"PLAYFOLD_{name.upper()}" for name in Settings.model_fields if name != "librdkafka"}
    assert first_cells("settings.md") == names | {"PLAYFOLD_KAFKA_*"}


def test_the_table_of_metrics_has_every_metric_and_no_other(prometheus, takings):
    def exported():
        names = prometheus.api("label/__name__/values", **{"match[]": '{job=~"playfold.*"}'})
        families = {re.sub(r"_(bucket|sum|count)$", "", name) for name in names}
        return {name for name in families if name.startswith("playfold_")} | {"process_*"}

    eventually(lambda: exported() ^ first_cells("metrics.md"), lambda differing: not differing)
