"""Closing, merging, promotion, recall, archiving and analytics, on real stores."""

import base64
import json
from datetime import timedelta
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from memstream.schemas.base import utc_now
from memstream.schemas.internal import Recalled
from memstream.schemas.topics import Job, StageName, Topic
from memstream.sinks.kafka.publisher import Outgoing
from memstream.sinks.mongo.collection import USERS_PER_PAGE
from support.conversations import say

KILN = [
    {"role": "user", "content": "How long should the kiln cool before the glazed pots come out of the kiln?"},
    {
        "role": "agent",
        "content": "Let the kiln cool for fourteen hours, because glazed pots crack when cold air reaches them "
        "while the kiln is still hot.",
    },
]
WITH_PAYLOAD = {"payload": base64.b64encode(b"hive log").decode(), "mime_type": "text/plain"}


def in_days(days):
    return utc_now() + timedelta(days=days)


def read(uri):
    return Path(unquote(urlsplit(uri).path)).read_bytes()


def recall(pump, chain, at):
    hit = Recalled(user_id=chain["user_id"], id=f"hit-{at}", chain_ids=[chain["_id"]], at=at)
    pump.send([Outgoing(Topic.TO_FORMATION, hit)])


async def test_silence_closes_a_segment_and_an_earlier_tick_does_not(pump, idle, user):
    pump.publish(say(user, "I keep bees", timestamp="2019-01-01T00:00:00Z"))
    await pump.run()
    silence = timedelta(seconds=idle.settings.segment_idle_seconds)
    pump.tick(Job.IDLE, utc_now() + silence / 2)
    await pump.run()
    assert idle.find("cuts", user_id=user) == []
    pump.tick(Job.IDLE, utc_now() + silence)
    await pump.run()
    assert [cut["reason"] for cut in idle.find("cuts", user_id=user)] == ["idle"]


async def test_a_job_reaches_more_users_than_one_tick_takes(new_pump):
    rig, pump = new_pump
    users = [f"u{number}" for number in range(5 * USERS_PER_PAGE)]
    await pump.ingest([event for user in users for event in say(user, "hello")])
    assert len(rig.find("segments")) == len(users)
    pump.tick(Job.ARCHIVE, in_days(30))
    await pump.run(skip=[StageName.BLOBS])
    assert len(pump.messages(Topic.ARCHIVES, type="segment.archived")) == len(users)


async def test_a_return_to_a_topic_merges_but_not_across_agents(pump, idle, user):
    for session, agent in (("s1", "helper"), ("s2", "helper"), ("s3", "other")):
        await pump.ingest([turn | {"user_id": user, "session_id": session, "agent_id": agent} for turn in KILN])
    chains = {chain["agent_id"]: chain for chain in idle.find("cognitive_chains", user_id=user)}
    assert {agent: (c["eventCount"], c["version"]) for agent, c in chains.items()} == {
        "helper": (4, 2),
        "other": (2, 1),
    }
    kinds = [message["type"] for message in pump.messages(Topic.CHAINS, user_id=user)]
    assert kinds == ["chain.formed", "chain.merged", "chain.formed"]


async def test_a_workflow_longer_than_a_segment_is_one_chain(pump, idle, user):
    subjects = ["the quarterly tax return", "a recipe for plum jam", "the ferry timetable", "guitar string gauges"]
    steps = [f"Step {n}: look up {subjects[n // 8]} and write down what the source says about it" for n in range(30)]
    await pump.ingest(say(user, *steps, role="agent", type="action", metadata={"workflow_id": "w-1"}))
    assert [cut["reason"] for cut in idle.find("cuts", user_id=user)] == ["size", "close"]
    assert [chain["eventCount"] for chain in idle.find("cognitive_chains", user_id=user)] == [30]


async def test_a_cool_chain_waits_and_is_promoted_once_when_heat_allows(pump, idle, user):
    await pump.ingest([turn | {"user_id": user} for turn in KILN])
    assert pump.messages(Topic.PROMOTIONS, user_id=user) == []

    pump.stores.settings = idle.settings.model_copy(update={"promoter_threshold": 0.2})
    pump.restart()
    for _ in range(2):
        pump.tick(Job.PROMOTE)
        await pump.run()
    assert [message["version"] for message in pump.messages(Topic.PROMOTIONS, user_id=user)] == [2]


@pytest.mark.settings(MEMORY_OS_PROMOTER_THRESHOLD=1)
async def test_a_fact_is_promoted_whatever_the_heat_and_however_old(new_pump):
    rig, pump = new_pump
    await pump.ingest(say("ana", "I keep bees", timestamp="2019-05-01T10:00:00Z"))
    (edge,) = rig.find("MemoryEdges")
    assert (edge["weight"], edge["created_at"].year, edge["heat_score"] > 0.3) == (1, 2019, True)


async def test_a_fact_belongs_to_the_user_and_the_assistants_echo_adds_nothing(pump, idle, user):
    events = say(user, "I am allergic to sesame", "I am allergic to sesame", "I am allergic to Sesame.")
    events[1] |= {"role": "assistant"}
    events[2] |= {"agent_id": "chef"}
    await pump.ingest(events)
    (memory,) = idle.find("memories", user_id=user)
    assert sorted(memory["sources"]) == ["e-0", "e-2"]
    assert [edge["weight"] for edge in idle.find("MemoryEdges", user_id=user)] == [2]


async def test_archiving_bundles_a_chain_and_frees_its_vectors_and_payloads(new_pump):
    rig, pump = new_pump
    events = say("ana", "I keep bees", **WITH_PAYLOAD) + say("ben", "hi", **WITH_PAYLOAD)
    await pump.ingest(events)
    originals = [event["blobUri"] for event in rig.find("cognitive_events")]
    pump.tick(Job.ARCHIVE, in_days(6))
    await pump.run()
    assert pump.messages(Topic.ARCHIVES) == []

    pump.tick(Job.ARCHIVE, in_days(8))
    await pump.run()
    await pump.ingest(events)  # a replay must not bring the originals or the vectors back

    assert {message["type"] for message in pump.messages(Topic.ARCHIVES)} == {"chain.archived", "segment.archived"}
    assert rig.vectors("stm_embeddings") == rig.vectors("segment_embeddings") == {}
    for uri in originals:
        with pytest.raises(FileNotFoundError):
            read(uri)
    for event in rig.find("cognitive_events"):
        assert read(event["blobUri"]) == b"hive log"
        bundle = json.loads(read(event["blobUri"].rpartition("/")[0] + "/bundle.json"))
        assert [(e["content"], e["blobUri"]) for e in bundle["events"]] == [(event["content"], event["blobUri"])]
    assert len(rig.find("MemoryEdges")) == 1


async def test_recalls_keep_a_chain_from_freezing(new_pump):
    rig, pump = new_pump
    await pump.ingest(say("ana", "I keep bees") + say("ben", "I keep bees"))
    for day in range(1, 8):
        recall(pump, rig.find("cognitive_chains", user_id="ana")[0], in_days(day))
    pump.tick(Job.ARCHIVE, in_days(15))
    await pump.run()
    states = {chain["user_id"]: (chain["status"], chain["recallStrength"]) for chain in rig.find("cognitive_chains")}
    assert states == {"ana": ("active", 1.5**7), "ben": ("archived", 1)}


@pytest.mark.parametrize("revived", ["after the sink", "before the sink", "while the sink deletes"])
async def test_a_revived_chain_has_its_vectors_whenever_the_archive_message_lands(new_pump, monkeypatch, revived):
    rig, pump = new_pump
    await pump.ingest(say("ana", "I keep bees", **WITH_PAYLOAD))
    (chain,) = rig.find("cognitive_chains")
    pump.tick(Job.ARCHIVE, in_days(30))
    await pump.run(skip=[] if revived == "after the sink" else [StageName.BLOBS])

    async def revive():
        recall(pump, chain, in_days(31))
        await pump.run(skip=[StageName.BLOBS])

    if revived == "while the sink deletes":
        real = pump.stores.milvus.delete

        async def delete(space, keys):
            monkeypatch.undo()
            await revive()
            await real(space, keys)

        monkeypatch.setattr(pump.stores.milvus, "delete", delete)
    else:
        await revive()
    await pump.run()

    assert [(c["status"], c["version"]) for c in rig.find("cognitive_chains")] == [("active", 3)]
    assert len(pump.messages(Topic.CHAINS, type="chain.revived")) == 1
    assert (set(rig.vectors("stm_embeddings")), set(rig.vectors("segment_embeddings"))) == ({"e-0"}, {chain["_id"]})
    assert read(rig.events("ana")[0]["blobUri"]) == b"hive log"


async def test_analytics_labels_every_node_and_a_second_pass_changes_nothing(pump, idle, user):
    await pump.ingest(say(user, "I use Rust.", "I use Redis.", "Ines uses Rust.", "Ines uses Vim.", "Ines uses Zig."))

    async def analyse():
        pump.tick(Job.ANALYTICS)
        await pump.run()
        return {name: idle.find(name, user_id=user) for name in ("Identities", "Tools", "Communities")}

    first = await analyse()
    nodes = first["Identities"] + first["Tools"]
    assert len(first["Communities"]) == 2
    assert {node["community_id"] for node in nodes} == {community["_id"] for community in first["Communities"]}
    assert "Rust" in {node["name"] for node in nodes if node["is_bridge"] and node["bridge_score"] == 1}
    assert await analyse() == first


async def test_a_fact_stated_without_end_stops_counting_and_stalls_nothing(pump, idle, user, monkeypatch):
    monkeypatch.setattr("memstream.cognition.lifecycle.memories.writing.MAX_OBSERVATIONS", 2)
    await pump.ingest(say(user, *["I keep bees"] * 3))
    assert [edge["weight"] for edge in idle.find("MemoryEdges", user_id=user)] == [2]
    assert [message["version"] for message in pump.messages(Topic.FACTS, user_id=user)] == [1, 2]
