import pytest

from memstream.sinks.stores import Stores
from support.pump import Pump, SteadyEmbedder
from support.recalling import Reader


@pytest.fixture
async def stores(idle):
    async with Stores(idle.settings) as opened:
        yield opened


@pytest.fixture(scope="session")
def steady(embedder):
    return SteadyEmbedder(embedder)


@pytest.fixture
def pump(stores, steady):
    return Pump(stores, steady)


@pytest.fixture
def reader(pump, steady, user):
    return Reader(pump, steady, user)


@pytest.fixture
def own_rig(request, new_rig):
    """Takes its settings from the test's `settings` mark. A pump sends nothing to Kafka, so these rigs share topics."""
    mark = request.node.get_closest_marker("settings")
    given = mark.kwargs if mark else {}
    return new_rig(**{"MEMSTREAM_TOPIC_PREFIX": f"unused{given.get('MEMSTREAM_PARTITIONS', '')}."} | given)


@pytest.fixture
async def new_pump(own_rig, steady):
    """For tests whose jobs would touch other tests' users, or that need other settings."""
    async with Stores(own_rig.settings) as opened:
        yield own_rig, Pump(opened, steady)
