"""The backup and the restore of docs/recovery.md, step by step."""

import shutil
from collections import Counter

import pytest

from memstream.schemas.topics import StageName
from support import tools
from support.audit import audit_nobody_else, snapshot
from support.conversations import say
from support.rig import succeeded
from support.workload import events_for


def essence(rig):
    state = snapshot(rig, "default")
    # The numbered remarks are borderline, so whether one is kept can turn on the batch that it was embedded in.
    plain = [m for m in state["memories"] if ", day " not in m["content"]]
    weights = {edge["_id"]: edge["weight"] for edge in state["MemoryEdges"]}
    current = (m for m in state["memories"] if m["status"] == "active")
    on_edges = {(triple["edge_key"], source) for m in current for triple in m["triples"] for source in m["sources"]}
    assert weights == Counter(key for key, _ in on_edges)
    return {
        "events": sorted((e["user_id"], e["seq"], e["event_id"], e["blobUri"]) for e in state["cognitive_events"]),
        "in segments": sorted(event for segment in state["segments"] for event in segment["eventIds"]),
        "facts": sorted((m["user_id"], m["status"], sorted(m["sources"])) for m in plain),
        "edges": {triple["edge_key"] for m in plain for triple in m["triples"]} & weights.keys(),
        "vectors": sorted(state["stm_embeddings"]),
        "windows": {key: len(value) for key, value in state.items() if key.startswith("stm:")},
        "blobs": {path: path.read_bytes() for path in rig.settings.blob_dir.rglob("*") if path.is_file()},
    }


@pytest.mark.real_kafka
def test_a_restore_and_a_replay_bring_back_what_came_after_the_backup_too(new_rig, tmp_path):
    rig, users = new_rig(), ["ana", "ben", "cho"]
    sent, uri, archive = events_for(users, 180, 3), rig.settings.mongodb_uri, f"--archive={tmp_path / 'mongo.archive'}"
    worker = rig.start_worker()
    rig.ingest(sent[:100] + say("leaver", "I keep newts"), close=False)
    worker.child.stop()
    login = ["--authenticationDatabase=admin"] if "@" in uri else []
    tools.run(tools.MONGODUMP, "--uri", uri, "--db", rig.name, *login, "--gzip", archive)
    shutil.copytree(rig.settings.blob_dir, tmp_path / "blobs")

    worker = rig.start_worker(wait=False)
    rig.publish([{"type": "erase", "user_id": "leaver"}], "commands")
    rig.publish(
        [{"type": "remember", "user_id": "ana", "content": "Locker 417 is mine", "tier": "long-term"}], "commands"
    )
    rig.ingest(sent[100:])
    worker.child.stop()
    before = essence(rig)
    assert len(before["events"]) == len(sent)

    rig.mongo.client.drop_database(rig.name)
    rig.redis.flushdb()
    for collection in rig.milvus.list_collections():
        rig.milvus.drop_collection(collection)
    shutil.rmtree(rig.settings.blob_dir)

    tools.run(tools.MONGORESTORE, "--uri", uri, "--gzip", archive)
    shutil.copytree(tmp_path / "blobs", rig.settings.blob_dir)
    succeeded(rig.cli("init"))
    succeeded(rig.cli("reindex"))
    tools.kafka_tool(
        "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
        *("--bootstrap-server", rig.settings.kafka_bootstrap_servers),
        *(f"--group={rig.settings.group(stage)}" for stage in StageName),
        *("--reset-offsets", "--all-topics", "--to-earliest", "--execute"),
    )
    rig.start_worker(wait=False)
    rig.drain(close=True)
    assert essence(rig) == before
    audit_nobody_else(rig, set(users))
    assert rig.messages("dead-letters") == []
