import os
import uuid
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.harness.brokers import any_kafka
from tests.harness.deployment import Deployment
from tests.harness.relay import Relay

OWN_SERVICES = {"console", "deploy"}
"""Folders whose tests share services that no other test needs."""
SHARING = pytest.StashKey()

# A developer's own deployment must not leak into the processes that the tests start.
for name in [name for name in os.environ if name.startswith("PLAYFOLD_")]:
    if not name.startswith(("PLAYFOLD_TEST_", "PLAYFOLD_MAVEN_")):
        del os.environ[name]
# Nor may the developer's keys, with which a runner would reach a real provider.
for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_"))]:
    del os.environ[name]
# The tests start hundreds of processes, each of which would compile Playfold again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# The tests' brokers live for minutes, in which Java's optimising compiler costs more than it saves.
os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"


def pytest_configure(config):
    """No test, and no process that a test starts, reads or makes the developer's local token."""
    state = TemporaryDirectory(prefix="playfold-state-")
    config.add_cleanup(state.cleanup)
    os.environ["XDG_STATE_HOME"] = state.name


def pytest_xdist_setupnodes(config):
    """One broker for all the workers, who inherit its address."""
    running = ExitStack()
    config.add_cleanup(running.close)
    folder = Path(running.enter_context(TemporaryDirectory()))
    os.environ["PLAYFOLD_TEST_BOOTSTRAP"] = running.enter_context(any_kafka(folder))


def group_of(item):
    folder = item.path.parent.name
    return folder if folder in OWN_SERVICES else f"{folder}.{item.path.stem}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Tests that share services go to one worker, and the quick ones fill the time at the end."""

    def groups_using(*fixtures):
        return {group_of(item) for item in items if set(fixtures) & set(item.fixturenames)}

    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    with_kafka, sharing = groups_using("bootstrap", "secured"), groups_using("stack")
    config.stash[SHARING] = sharing - OWN_SERVICES
    order = OWN_SERVICES, sharing, with_kafka
    items.sort(key=lambda item: [group_of(item) not in groups for groups in order])


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    """Ends the session's fixtures after their last user, as idle services slow the other tests."""
    if nextitem is None or (group := group_of(item)) == group_of(nextitem):
        return None
    sharing = item.config.stash[SHARING]
    if group in OWN_SERVICES or (group in sharing and group_of(nextitem) not in sharing):
        return item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
    return None


@pytest.fixture(scope="session")
def bootstrap(tmp_path_factory):
    with any_kafka(tmp_path_factory.mktemp("kafka")) as address:
        yield address


@pytest.fixture(scope="session")
def stack(bootstrap, tmp_path_factory):
    """A gateway, a folder and a query service that tests share, each with its own playbook."""
    with Deployment(bootstrap, tmp_path_factory.mktemp("stack")) as deployment:
        deployment.start("gateway", "folder", "query")
        yield deployment


@pytest.fixture(scope="session")
def runner(stack):
    """Gives the shared stack a runner, from the first test that needs one."""
    return stack.start("runner")[0]


@pytest.fixture(scope="session")
def ingest_service(stack):
    """Gives the shared stack an ingest service, from the first test that needs one."""
    return stack.start("ingest")[0]


@pytest.fixture
def models(stack, runner):
    """The loopback provider of the shared stack's runner, with nothing scripted."""
    yield stack.models
    stack.models.reset()


@pytest.fixture
def playbook(stack):
    """It is retired afterwards, or its views, sources and timers would slow every later test."""
    playbook = stack.playbook(f"p-{uuid.uuid4().hex[:12]}")
    yield playbook
    playbook.post("/retire")  # Refused if the test has deleted it.


@pytest.fixture
def relay(stack):
    with Relay(stack.gateway) as relay:
        yield relay


@pytest.fixture(scope="module")
def fleet(request, bootstrap, tmp_path_factory):
    """The services in a module's `FLEET`, with any `FLEET_SETTINGS`, for its tests to kill."""
    settings = getattr(request.module, "FLEET_SETTINGS", {})
    with Deployment(bootstrap, tmp_path_factory.mktemp("fleet"), **settings) as deployment:
        deployment.start(*request.module.FLEET)
        yield deployment


@pytest.fixture
def deploy(bootstrap, tmp_path):
    """Makes deployments of the test's own, for tests that stop or break services."""
    with ExitStack() as deployments:

        def make(*services, **settings):
            deployment = deployments.enter_context(Deployment(bootstrap, tmp_path, **settings))
            deployment.start(*services)
            return deployment

        yield make
