"""Asking gateways that may be killed at any moment."""

import time
from contextlib import suppress

import httpx


def until_answered(playbook, rng, method, route, body=None):
    """The first reply from any gateway that is not a 503."""
    deployment, deadline = playbook.deployment, time.monotonic() + 300
    while time.monotonic() < deadline:
        url = playbook.url(route, rng.choice(deployment.services["gateway"]).url)
        with suppress(httpx.TransportError):
            reply = deployment.http.request(method, url, json=body)
            if reply.status_code != 503:
                return reply
        time.sleep(0.2)
    raise TimeoutError(f"{method} {route}")
