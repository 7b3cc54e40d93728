"""Making the derived stores agree with MongoDB again, and moving it to a new format."""

from datetime import timedelta

import pytest

from memstream.cognition.embedding.pooling import for_stored_texts
from memstream.ops.reindex import reindex
from memstream.schemas.base import utc_now
from memstream.schemas.errors import SetupError
from memstream.schemas.ids import User
from memstream.schemas.topics import STAGE_INPUTS, Job, StageName, Topic
from memstream.sinks.milvus import Passage, Space
from memstream.sinks.mongo import formats
from memstream.sinks.stores import Stores
from memstream.sinks.vectors import Encoder, VectorIndex
from support.audit import VECTORS, audit, snapshot
from support.conversations import numbered, say
from support.pump import Crash
from support.workload import events_for

GRAPH = ["Identities", "Tools", "Projects", "Concepts", "Communities", "MemoryEdges"]


def derived(rig):
    state = snapshot(rig, "default")
    return {name: held for name, held in state.items() if name in GRAPH + list(VECTORS) or name.startswith("stm:")}


async def test_reindex_rebuilds_every_derived_store_and_goes_on_after_a_crash(new_pump, steady, monkeypatch):
    rig, pump = new_pump
    users, encoder = ["ana", "ben", "cho", "dev"], Encoder(for_stored_texts(steady))
    sent = events_for(users, 160, 2, scopes=[None, "billing"])
    await pump.ingest(sent[:60])
    pump.tick(Job.ARCHIVE, utc_now() + timedelta(days=8))
    await pump.ingest(sent[60:])
    await pump.command("remember", "silent", content="I use Rust", tier="long-term")
    pump.tick(Job.ANALYTICS)
    await pump.run()
    before = derived(rig)
    assert all(before[name] for name in (*VECTORS, "MemoryEdges", "Communities", "stm:default:ana:default"))

    rig.redis.flushdb()
    for name in VECTORS:
        rig.milvus.drop_collection(name)
    for name in GRAPH:
        rig.mongo.drop_collection(name)
    record, done = pump.stores.mongo.meta.record_done_up_to, []

    async def crash_after_two(command, key):
        await record(command, key)
        done.extend([key] if key else [])
        if len(done) == 2:
            raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(pump.stores.mongo.meta, "record_done_up_to", crash_after_two)
        await reindex(pump.stores, encoder)
    assert (await reindex(pump.stores, encoder)).users == 3
    assert derived(rig) == before

    stray = Passage("f" * 32, "stray", User("default", "ana"), "default", "stray", utc_now())
    await VectorIndex(Space.EVENTS, pump.stores, encoder).ensure([stray])
    rig.mongo.MemoryEdges.update_many({}, {"$set": {"weight": 99}})
    assert (await reindex(pump.stores, encoder)).users == 5
    pump.rewind()
    await pump.run(skip=[StageName.FORMATION, StageName.GRAPH, StageName.BLOBS])
    assert derived(rig) == before


async def test_a_window_that_reindex_put_ahead_of_the_mark_takes_no_event_twice(pump, idle, user):
    await pump.ingest(say(user, "one", "two", "three"))
    events = await pump.stores.mongo.events.after(User("default", user), 0)
    window, mirror = f"stm:default:{user}:default", pump.stores.mirror
    idle.redis.set(f"memstream:seq:default:{user}:default", 1)
    assert not await mirror.restore_window(events, 0, utc_now())
    assert await mirror.restore_window(events, 1, utc_now())
    await mirror.push(events, utc_now())
    assert idle.redis.llen(window) == 3

    idle.redis.delete(window)
    assert await mirror.restore_window(events, 3, utc_now() + timedelta(hours=3))
    assert not idle.redis.exists(window)


async def test_late_writes_of_a_former_owner_are_repaired(pump, idle, user, steady):
    sent, owner, stores = numbered([user], 24), User("default", user), pump.stores
    await pump.ingest(sent[:4])
    old_graph, (old_chain,) = await stores.graph.read(owner), await stores.mongo.chains.of_user(owner)
    await pump.ingest(sent[4:])
    await stores.graph.write(old_graph.nodes, old_graph.edges)
    old = Passage.of(old_chain)._replace(text="an earlier summary")
    await VectorIndex(Space.CHAINS, stores, Encoder(steady)).ensure([old])

    for stage, complaint in ((StageName.FORMATION, "chain vectors"), (StageName.GRAPH, "edges")):
        with pytest.raises(AssertionError, match=f"^{complaint}"):
            audit(idle, sent, pump.messages(Topic.CHAINS, Topic.PROMOTIONS, Topic.FACTS))
        pump.send(pump.stages[stage].repair_requests(pump.topics[STAGE_INPUTS[stage][0]]))
        await pump.run()
    audit(idle, sent, pump.messages(Topic.CHAINS, Topic.PROMOTIONS, Topic.FACTS))


async def test_a_late_write_does_not_leave_the_vectors_of_archived_events(new_pump, steady):
    rig, pump = new_pump
    await pump.ingest(say("ana", "I keep bees"))
    pump.tick(Job.ARCHIVE, utc_now() + timedelta(days=8))
    await pump.ingest([{"user_id": "ana", "event_id": "warm", "content": "I keep newts"}])
    events = await pump.stores.mongo.events.after(User("default", "ana"), 0)
    await VectorIndex(Space.EVENTS, pump.stores, Encoder(steady)).ensure(list(map(Passage.of, events)))
    assert set(rig.vectors("stm_embeddings")) == {"e-0", "warm"}

    pump.send(pump.stages[StageName.CHAIN_BREAK].repair_requests(pump.topics[Topic.TO_CHAIN_BREAK]))
    await pump.run()
    assert set(rig.vectors("stm_embeddings")) == {"warm"}


async def test_init_migrates_once_and_other_formats_are_refused(own_rig, monkeypatch):
    ran = []

    async def second(_):
        ran.append(2)

    async def third(_):
        ran.append(3)
        if ran.count(3) == 1:
            raise Crash

    async with Stores(own_rig.settings) as stores:
        assert await stores.mongo.meta.format_version() == 1
        with monkeypatch.context() as later_release:
            later_release.setattr(formats, "MIGRATIONS", [second, third])
            with pytest.raises(SetupError, match=r"format 1, .* `memstream init`"):
                await stores.verify()
            with pytest.raises(Crash):
                await stores.initialise()
            await stores.initialise()
            await stores.initialise()
        assert ran == [2, 3, 3]
        for attempt in (stores.verify, stores.initialise):
            with pytest.raises(SetupError, match="upgrade memstream"):
                await attempt()
