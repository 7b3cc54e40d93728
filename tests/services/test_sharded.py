"""The stages and search on a real `mongos` with two shards, sharded by the script in docs/sharding.md."""

import re
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from datetime import timedelta
from itertools import count
from pathlib import Path

import pytest

from memstream.schemas.base import utc_now
from memstream.schemas.errors import Conflict
from memstream.schemas.ids import User
from memstream.schemas.topics import Job, Topic
from memstream.sinks.export import export
from memstream.sinks.mongo.collection import NEVER
from memstream.sinks.stores import Stores
from support.audit import audit
from support.conversations import say
from support.pump import Pump, SteadyEmbedder
from support.recalling import Reader
from support.rig import Rig
from support.sharded import MIDDLE, SHARDS, ShardedMongo
from support.traces import traces
from support.workload import events_for

GUIDE = Path(__file__).parents[2] / "docs" / "sharding.md"
GRAPH = ["Identities", "Tools", "Projects", "Concepts", "Communities", "MemoryEdges"]
RESULTS = Topic.CHAINS, Topic.PROMOTIONS, Topic.ARCHIVES, Topic.FACTS


def user_on(shard, name):
    users = (User("default", f"{name}{number}") for number in count())
    return next(user for user in users if (user.key < MIDDLE) == (shard == "low"))


def run_the_guides_script(rig):
    (script,) = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.run(command, env=rig.environment, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def cluster(supervisor):
    started = ShardedMongo(supervisor)
    yield started
    started.close()


@pytest.fixture(scope="module")
def steady(embedder):
    return SteadyEmbedder(embedder)


@pytest.fixture(scope="module")
def rig(supervisor, servers, cluster):
    """It held a graph of the release before it was sharded. Each shard has half of the users."""
    rig = Rig(supervisor, servers, {"MEMORY_OS_MONGODB_URI": cluster.uri}, prepare=False)
    cluster.client.admin.command("enableSharding", rig.name, primaryShard="low")
    rig.mongo.MemoryEdges.create_index(["_from", "_to", "relation"], unique=True)
    for shard in SHARDS:
        rig.mongo.Tools.insert_one({"_id": f"vim-{shard}", **user_on(shard, "old")._asdict()})
    rig.with_stores(lambda stores: stores.initialise())
    for _ in range(2):
        assert (result := run_the_guides_script(rig)).returncode == 0, result.stderr
    for name in cluster.sharded(rig.name):
        cluster.move(rig.name, name, "high", "high")
    yield rig
    rig.close()


@pytest.fixture
async def pump(rig, steady):
    async with Stores(rig.settings) as stores:
        yield Pump(stores, steady)


@contextmanager
def profiled(cluster, rig):
    """Yield a dict that, after the block, has what each shard was asked about the sharded collections."""
    databases, asked = {name: client[rig.name] for name, client in cluster.shards.items()}, {}
    for database in databases.values():
        database.create_collection("system.profile", capped=True, size=50_000_000)
        database.command("profile", 2)
    try:
        yield asked
    finally:
        for database in databases.values():
            database.command("profile", 0)
    namespaces = [f"{rig.name}.{name}" for name in cluster.sharded(rig.name)]
    asked |= {name: list(db.system.profile.find({"ns": {"$in": namespaces}})) for name, db in databases.items()}
    for database in databases.values():
        database.drop_collection("system.profile")  # it quotes what is to be erased


async def run_job(pump, job, days=0):
    pump.tick(job, utc_now() + timedelta(days=days))
    await pump.run()


def test_init_and_the_script_shard_the_releases_graph(rig, cluster):
    assert cluster.sharded(rig.name) >= {*GRAPH, "cognitive_events", "memories", "memory_audits", "tombstones"}
    for shard, client in cluster.shards.items():
        assert [node["userKey"] for node in client[rig.name].Tools.find({"_id": {"$regex": "^vim-"}})] == [
            user_on(shard, "old").key
        ]


async def test_events_commands_and_jobs_pass_the_audit(rig, cluster, pump):
    users = [user_on(shard, name).user_id for shard in SHARDS for name in ("ana", "ben")]
    sent = events_for(users, 240, 4, scopes=[None, "billing"])
    commands = [{"type": "remember", "user_id": u, "command_id": "r", "content": "I use Rust"} for u in users]
    pump.publish(commands, Topic.COMMANDS)
    await pump.ingest(sent)
    for job in (Job.PROMOTE, Job.SWEEP, Job.DECAY, Job.ANALYTICS):
        await run_job(pump, job)
    await run_job(pump, Job.ARCHIVE, days=30)
    pump.rewind()
    await pump.run()

    audit(rig, sent, pump.messages(*RESULTS), commands)
    assert pump.messages(Topic.DEAD_LETTERS) == []
    with_key = {name for name in rig.mongo.list_collection_names() if rig.mongo[name].find_one({"user_id": users[0]})}
    assert with_key <= cluster.sharded(rig.name)
    for shard, client in cluster.shards.items():
        for name in ("cognitive_events", "memories", "MemoryEdges", "Communities"):
            held = set(client[rig.name][name].distinct("user_id")) & set(users)
            assert held == {user_on(shard, name).user_id for name in ("ana", "ben")}, name

    mongo = pump.stores.mongo
    assert (await mongo.events.count(), await mongo.events.count_open()) == (len(rig.find("cognitive_events")), 0)
    assert await mongo.size() > 0
    assert set(users) <= set(await mongo.events.user_ids("default", "", 100))


@pytest.mark.parametrize("shard", SHARDS)
async def test_the_work_for_one_user_reaches_only_their_shard(rig, cluster, pump, steady, shard):
    owner, (other,) = user_on(shard, "cho"), set(SHARDS) - {shard}
    user, reader = owner.user_id, Reader(pump, steady, owner.user_id)
    await pump.stores.graph.read(owner)  # a process asks once whether any document lacks `userKey`
    with profiled(cluster, rig) as asked:
        pump.publish(events_for([user], 60, 2) + say(user, "I sail with Zqxlin.", session_id="gone"))
        await pump.run()
        await pump.command("close", user)
        for city in ("Porto", "Porto", "Ghent"):
            written = await pump.command("remember", user, content=f"I live in {city}")
        key = written["memory_id"]
        await pump.command("update", user, memory_id=key, version=written["memory_version"], tags=["home"])
        for kind in ("delete", "restore"):
            await pump.command(kind, user, memory_id=key)
        assert await reader.search("Ghent", kinds=["event", "chain", "memory", "edge"])
        assert "Ghent" in (await reader.context("Where do I live?")).text
        assert await pump.stores.mongo.audits.of_memory(owner, key, None, 10)
        assert [record async for record in export(pump.stores, owner)]
        await pump.command("erase", user, session_id="gone")
        await pump.command("erase", user)

    assert {message["type"] for message in pump.messages(Topic.RESULTS)} == {"command.succeeded"}
    assert {entry["ns"].partition(".")[2] for entry in asked[shard]} >= {*GRAPH, "cognitive_events", "memory_audits"}
    assert [(entry["ns"], entry["command"]) for entry in asked[other]] == []
    assert traces(rig, "Zqxlin") == set()
    assert traces(rig, user) <= {"tombstones", "erased", "commands"}


async def test_a_reader_misses_no_change_while_its_users_range_moves(rig, cluster, pump, steady):
    owner = user_on("high", "dev")
    reader, marks = Reader(pump, steady, owner.user_id), [NEVER]
    for tool, shard in [("Redis", "low"), ("Kafka", "high"), ("Redis", "low"), ("Kafka", "high")]:
        written = await pump.command("remember", owner.user_id, content=f"I like {tool}")  # inserted, then replaced
        changed, mark, _ = await pump.stores.mongo.memories.changed(owner, [None], marks[-1])
        assert ([memory.id for memory in changed], mark > marks[-1]) == ([written["memory_id"]], True)
        hit = (await reader.search(tool, kinds=["memory"]))[0]
        assert (hit.id, len(hit.sources)) == (written["memory_id"], written["memory_version"])
        marks.append(mark)
        cluster.move(rig.name, "memories", "high", shard)
        assert await pump.stores.mongo.memories.changed(owner, [None], mark) == ([], mark, True)


async def test_a_stale_owner_is_still_refused(rig, pump):
    owner, mongo = user_on("high", "eli"), pump.stores.mongo
    await pump.ingest(say(owner.user_id, "I keep bees"))
    (event,), (memory,) = await mongo.events.of_user(owner), await mongo.memories.of_user(owner)
    for late in (event, event.model_copy(update={"key": "another", "event_id": "another"})):
        with pytest.raises(Conflict):
            await mongo.events.insert([late])
    with pytest.raises(Conflict):
        await mongo.memories.save({memory.id: memory}, {memory.id: memory.revision - 1})
    assert await mongo.memories.owner_of(memory.id) == owner
