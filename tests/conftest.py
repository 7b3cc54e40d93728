import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from memstream.ops.local import programs
from memstream.ops.local.servers import Broker, Servers
from memstream.schemas.settings import Settings
from support.containers import containers_if_asked, docker_runs
from support.model_server import model_server
from support.reading import default_embedder
from support.rig import Rig
from support.scratch import throwaway_supervisor
from support.seaweed import start_seaweed
from support.waiting import wait_for_group_coordinator

pytest_plugins = ["support.scheduling", "support.clients"]

sys.dont_write_bytecode = False  # or every run compiles all the tests again

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--broker", type=Broker, default=Broker.AUTO, help="auto, kafka or memory")
    parser.addoption("--docker", action="store_true", help="start the shared servers from the Compose file")
    parser.addoption("--no-docker", dest="docker", action="store_false", default=False, help="the default")
    parser.addoption("--long", action="store_true", help="the long fault run, in place of the short one")
    parser.addoption("--seed", type=int, default=1, help="for the fault run")


def pytest_configure(config):
    if config.option.docker and config.option.broker is Broker.MEMORY:
        raise pytest.UsageError("--docker starts Apache Kafka: leave out --broker memory")
    if config.option.docker and not docker_runs():
        raise pytest.UsageError("--docker needs a Docker engine on this machine, with Compose: start one")


@pytest.fixture(scope="session", autouse=True)
def _own_servers_only(tmp_path_factory):
    """Nothing in the developer's environment may point a test at a server that it did not start."""
    with pytest.MonkeyPatch.context() as patch:
        for name in Settings.variables():
            patch.delenv(name, raising=False)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data-home")))
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("no_proxy", ",".join(filter(None, [os.environ.get("no_proxy"), "127.0.0.1"])))
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each of many processes compiles the project anew
        patch.setenv("COLUMNS", "200")
        yield


@pytest.fixture(scope="session")
def supervisor():
    with throwaway_supervisor("tests") as running:
        yield running


@pytest.fixture(scope="session")
def containers(request, supervisor):
    """None where the servers are local programs."""
    with containers_if_asked(request.config.option, supervisor.folder) as running:
        yield running


@pytest.fixture(scope="session")
def servers(request, supervisor, containers):
    started = containers or Servers(supervisor)
    if not containers:
        with request.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():  # show downloads
            started.environment = started.start(request.config.getoption("--broker"), Settings.load())
    wait_for_group_coordinator(started.environment["KAFKA_BOOTSTRAP_SERVERS"])
    return started


@pytest.fixture(autouse=True)
def _skip_without_real_kafka(request):
    if not request.node.get_closest_marker("real_kafka"):
        return
    if "supervisor" not in request.fixturenames:  # it brings its own servers, so the shared ones need not start
        request.getfixturevalue("kafka_program")
    elif request.getfixturevalue("servers").broker is Broker.MEMORY:
        pytest.skip("needs Apache Kafka")


@pytest.fixture(scope="session")
def local_broker(request):
    """The broker that a test can start for itself. Kafka has been downloaded if that is the one."""
    choice = request.config.getoption("--broker")
    if choice is Broker.MEMORY:
        return choice
    try:
        programs.kafka_classpath()
    except programs.DownloadError:
        if choice is Broker.KAFKA:
            raise
        return Broker.MEMORY
    return Broker.KAFKA


@pytest.fixture(scope="session")
def kafka_program(local_broker):
    """For fixtures that start a broker of their own."""
    return programs.kafka_classpath() if local_broker is Broker.KAFKA else pytest.skip("needs Apache Kafka")


@pytest.fixture(scope="session")
def s3(supervisor, containers):
    """Settings for a bucket on a real S3 server."""
    return containers.s3 if containers else start_seaweed(supervisor)


@pytest.fixture(scope="session")
def embedder():
    return default_embedder()


@pytest.fixture
def new_rig(supervisor, servers):
    """Makes deployments of its own: topics, databases and blobs, but no worker yet."""
    rigs = []

    def make(**overrides):
        rigs.append(Rig(supervisor, servers, overrides))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.close()


@pytest.fixture(scope="session")
def live(supervisor, servers, s3):
    """One deployment with a worker and the API, shared by tests that keep to users of their own."""
    rig = Rig(supervisor, servers, s3)
    rig.worker, rig.api = rig.start_worker(wait=False), rig.start_api(wait=False)
    rig.worker.wait_ready()
    rig.api.wait_ready()
    yield rig
    rig.close()


@pytest.fixture(autouse=True)
def _close_live_after_its_last_test(request):
    """An idle worker and its polling of the broker take a fifth of a core from the tests that come later."""
    is_last = "live" in request.fixturenames and request.node is next(
        item for item in reversed(request.session.items) if "live" in item.fixturenames
    )
    if is_last:
        request.addfinalizer(request.getfixturevalue("live").close)


@pytest.fixture(scope="session")
def idle(supervisor, servers):
    """One deployment with no worker, for tests that call stores and stages themselves."""
    rig = Rig(supervisor, servers, {})
    yield rig
    rig.close()


@pytest.fixture
def user(request):
    """A user id that no other test has."""
    return request.node.name[-200:]


@pytest.fixture
def model():
    with model_server() as server:
        yield server
