import pytest

from tests.harness.models import ModelServer


@pytest.fixture
def server(monkeypatch):
    """The only place that this process's SDKs can reach."""
    with ModelServer() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server
