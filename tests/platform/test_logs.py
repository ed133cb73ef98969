import json
import logging
import os
import subprocess
import sys

import pytest

from playfold.platform.kafka import clients
from playfold.platform.logs import _RateLimit

SCRIPT = """
import logging
from playfold.platform.logs import start_logging
from playfold.platform.settings import load_settings

start_logging("folder", load_settings())
try:
    raise ValueError("kafka" + "-secret ?token=pf_local." + "x" * 43)
except ValueError:
    logging.getLogger("library").exception("%s", "registry" + "-secret\\nforged \\x1b[2J")
"""


@pytest.mark.parametrize("format", ["json", "text"])
def test_whoever_logs_a_secret_or_a_control_character_it_is_not_written(format):
    env = {
        "PLAYFOLD_LOG_FORMAT": format,
        "PLAYFOLD_KAFKA_SASL_PASSWORD": "kafka-secret",
        "PLAYFOLD_SCHEMA_REGISTRY_USER_INFO": "reader:registry-secret",
        "PLAYFOLD_SCHEMA_REGISTRY_URL": "http://registry.test",
    }
    command = [sys.executable, "-c", SCRIPT]
    log = subprocess.run(command, env=os.environ | env, capture_output=True, text=True).stderr

    assert log.count("[redacted]") == 3
    assert not any(text in log for text in ("kafka-secret", "registry-secret", "\x1b", "\nforged"))
    assert format == "text" or json.loads(log)["level"] == "error"


def test_a_flood_from_the_kafka_clients_is_cut_short_and_counted():
    ration = _RateLimit()
    records = [
        logging.makeLogRecord({"msg": "%s is down", "args": ("broker",), "created": at})
        for at in [100] * 50 + [110]
    ]

    kept = [record.getMessage() for record in records if ration.filter(record)]

    assert kept == ["broker is down"] * 20 + ["broker is down (30 lines left out)"]


def test_a_sign_in_that_closing_interrupts_is_not_logged_and_a_refused_one_is(caplog):
    closed = "SaslAuthenticateRequest failed: Local: Broker transport failure"
    refused = "Authentication failed: Invalid username or password (after 3ms in state AUTH_REQ)"

    for cause in (f"{closed} (after 0ms in state DOWN)", refused):
        clients.log.error("%s [%s] SASL authentication error: %s", "FAIL", "consumer-8", cause)

    assert [refused in message for message in caplog.messages] == [True]
