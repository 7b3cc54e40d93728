"""Checks that the stores agree with what was sent, and with each other."""

import base64
import json
from collections import Counter

from memstream.cognition.ranking.passages import embedded_passages
from memstream.schemas.chains import Segment, observation_id
from memstream.schemas.ids import digest
from memstream.schemas.memories import wording_key

from .seaweed import s3_client

_COLLECTIONS = (
    "cognitive_events cuts segments cognitive_chains sessions memories memory_audits "
    "Identities Tools Projects Concepts Communities MemoryEdges"
).split()
VECTORS = ("stm_embeddings", "passage_embeddings", "segment_embeddings", "memory_embeddings")


def snapshot(rig, tenant):
    """Everything that the stores hold for a tenant."""
    state = {name: rig.find(name, tenant_id=tenant) for name in _COLLECTIONS}
    state |= {name: rig.vectors(name, tenant_id=tenant) for name in VECTORS}
    for key in rig.redis.scan_iter(f"*:{tenant}:*"):
        state[key] = rig.redis.lrange(key, 0, -1) if rig.redis.type(key) == "list" else rig.redis.get(key)
    state["work"] = [name for name in rig.redis.lrange("cognitive_work_queue", 0, -1) if f":{tenant}:" in name]
    return state


def audit(rig, sent, messages, commands=()):
    """For events of the default tenant and agent, all closed. `messages` are those of the result topics.

    `commands` are `remember`s of long-term memories.
    """
    for user in {event["user_id"] for event in sent}:
        own = [event for event in sent if event["user_id"] == user]
        _audit_events(rig, user, own)
        _audit_chains(rig, user, [message for message in messages if message["user_id"] == user])
        direct = [command["command_id"] for command in commands if command["user_id"] == user]
        _audit_facts(rig, user, [message for message in messages if message["user_id"] == user], direct)
        _audit_mirror(rig, user, own)


def audit_topics(rig, sent, commands=()):
    assert rig.messages("dead-letters") == [], "dead letters"
    messages = [message for topic in ("chains", "promotions", "archives", "facts") for message in rig.messages(topic)]
    audit(rig, sent, messages, [command for command in commands if command["type"] == "remember"])
    outcomes = {(message["type"], message["subject_id"]) for message in rig.messages("results")}
    assert outcomes >= {("command.succeeded", command["command_id"]) for command in commands}, "outcomes"
    assert {kind for kind, _ in outcomes} <= {"command.succeeded"}, "outcomes"  # an LLM sends commands of its own


def audit_nobody_else(rig, users):
    """No store holds anything of another user, such as an erased one."""
    for name in _COLLECTIONS:
        assert set(rig.mongo[name].distinct("user_id")) <= users, f"strangers in {name}"
    for name in VECTORS:
        assert not rig.milvus.query(name, f"user_id not in {json.dumps(sorted(users))}", limit=1), (
            f"strangers in {name}"
        )
    assert {key.split(":")[2] for key in rig.redis.scan_iter("stm:*")} <= users, "strangers in Redis"


def audit_bucket(rig, sent):
    """Every payload and bundle is there and whole, and nothing else is."""
    s3, bucket = s3_client(rig.environment), rig.environment["BLOB_BUCKET"]
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket)
    listed = {item["Key"] for page in pages for item in page.get("Contents", ())}
    payloads = {(e["user_id"], e["event_id"]): base64.b64decode(e["payload"]) for e in sent if "payload" in e}
    expected = {
        event["blobUri"].removeprefix(f"s3://{bucket}/"): payloads.pop((event["user_id"], event["event_id"]))
        for event in rig.find("cognitive_events", blobUri={"$ne": None})
    }
    archived = [*rig.find("cognitive_chains", status="archived"), *rig.find("segments", status="archived")]
    bundles = {f"{subject['userKey']}/archive/{subject['_id']}/bundle.json": subject["_id"] for subject in archived}
    assert (listed, payloads) == (expected.keys() | bundles.keys(), {}), "blobs"
    for key, data in expected.items():
        assert s3.get_object(Bucket=bucket, Key=key)["Body"].read() == data, "payloads"
    for key, subject in bundles.items():
        held = [event["event_id"] for event in json.load(s3.get_object(Bucket=bucket, Key=key)["Body"])["events"]]
        own = rig.find("cognitive_events", chainId=subject) or rig.find("cognitive_events", segmentId=subject)
        assert held == [event["event_id"] for event in own], "bundles"


def _audit_events(rig, user, sent):
    events, ids = rig.events(user), [event["event_id"] for event in sent]
    assert [event["event_id"] for event in events] == ids, "events"
    assert [event["seq"] for event in events] == list(range(1, len(ids) + 1))
    segments = rig.find("segments", user_id=user)
    assert Counter(event_id for segment in segments for event_id in segment["eventIds"]) == Counter(ids), "segments"
    homes = {event_id: (s["_id"], s["chainId"]) for s in segments for event_id in s["eventIds"]}
    assert {event["event_id"]: (event["segmentId"], event["chainId"]) for event in events} == homes
    cold = {
        doc["_id"]
        for name in ("cognitive_chains", "segments")
        for doc in rig.find(name, user_id=user, status="archived")
    }
    warm = {event_id for event_id, home in homes.items() if not cold & set(home)}
    assert set(rig.vectors("stm_embeddings", user_id=user)) == warm, "event vectors"
    held = [event for event in events if event["event_id"] in warm]
    passages = Counter((e["event_id"], digest(text)) for e in held for text in embedded_passages(e["content"]))
    rows = rig.milvus.query("passage_embeddings", f'user_id == "{user}"', ["source_id", "text_digest"], limit=16_000)
    assert Counter((row["source_id"], row["text_digest"]) for row in rows) == passages, "passage vectors"


def _audit_chains(rig, user, messages):
    chains = rig.find("cognitive_chains", user_id=user)
    counts = Counter(event["chainId"] for event in rig.events(user) if event["chainId"])
    assert {chain["chainID"]: chain["eventCount"] for chain in chains} == counts, "chains"
    summaries = {chain["_id"]: digest(chain["summary"]) for chain in chains if chain["status"] == "active"}
    assert _embedded(rig, "segment_embeddings", user) == summaries, "chain vectors"

    expected = {("segment.rejected", s["_id"], 1) for s in rig.find("segments", user_id=user, chainId=None)}
    expected |= {("segment.archived", s["_id"], 2) for s in rig.find("segments", user_id=user, status="archived")}
    for chain in chains:
        if chain["status"] == "archived":
            expected.add(("chain.archived", chain["_id"], chain["version"]))
        for member in chain["members"]:
            expected.add(("chain.merged" if member["version"] > 1 else "chain.formed", chain["_id"], member["version"]))
            if member["promotion"]:
                expected.add(("chain.promoted", chain["_id"], member["promotion"]["version"]))
    _assert_announced(expected, [message for message in messages if not message["type"].startswith("fact.")])


def _embedded(rig, collection, user):
    return {key: row["text_digest"] for key, row in rig.vectors(collection, user_id=user).items()}


def _audit_facts(rig, user, messages, command_ids):
    memories = rig.find("memories", user_id=user)
    stated = {
        observation_id(s, f): f
        for s in map(Segment.model_validate, rig.find("segments", user_id=user))
        for f in s.facts
    }
    holders = [(seen["id"], memory) for memory in memories for seen in memory["observations"] if not seen["position"]]
    assert Counter(key for key, _ in holders) == Counter(list(stated)), "facts"
    direct = [seen["source"] for memory in memories for seen in memory["observations"] if seen["position"]]
    assert Counter(direct) == Counter(command_ids), "facts"
    _audit_kinds(rig, user, [(stated[key], key, memory) for key, memory in holders])

    current = [memory for memory in memories if memory["status"] != "superseded"]
    on_edges = {(triple["edge_key"], source) for m in current for triple in m["triples"] for source in m["sources"]}
    weights = Counter(key for key, _ in on_edges)
    assert {edge["_id"]: edge["weight"] for edge in rig.find("MemoryEdges", user_id=user)} == weights, "edges"
    assert _embedded(rig, "memory_embeddings", user) == {m["_id"]: digest(m["content"]) for m in memories}, (
        "fact vectors"
    )

    trail = rig.find("memory_audits", user_id=user)
    versions = [(memory["_id"], version + 1) for memory in memories for version in range(memory["version"])]
    assert Counter((change["memoryId"], change["version"]) for change in trail) == Counter(versions), "audit trail"
    expected = {(change["result"], change["memoryId"], change["version"]) for change in trail}
    _assert_announced(expected, [message for message in messages if message["type"].startswith("fact.")])


def _audit_kinds(rig, user, held):
    """Each statement is in a memory of its kind, with its own words and days, and is credited to the right side."""
    roles = {event["event_id"]: event["role"] for event in rig.events(user)}
    for said, key, memory in held:
        (seen,) = (seen for seen in memory["observations"] if seen["id"] == key)
        assert (seen["source"], seen["refers_to"]) == (said.event_id, said.model_dump()["refers_to"]), "facts"
        assert seen["wording"] == wording_key(said.content) and seen["wording"] in memory["wordings"], "facts"
        assert (memory["category"] == "lesson") == (roles[said.event_id] != "user"), "categories"
        assert seen != memory["observations"][0] or said.category in (memory["category"], "episode"), "categories"


def _assert_announced(expected, messages):
    """Every change was delivered, and always under one id."""
    delivered = {(m["type"], m["subject_id"], m["version"], m["id"]) for m in messages}
    assert Counter(change[:3] for change in delivered) == Counter(expected), "messages"


def _audit_mirror(rig, user, sent):
    scope = f"default:{user}:default"
    window = [json.loads(entry)["event_id"] for entry in rig.redis.lrange(f"stm:{scope}", 0, -1)]
    assert window == [event["event_id"] for event in reversed(sent)][:10], "window"
    tasks = sum(event.get("role", "user") == "user" for event in sent)
    queue = f"memory_processing_queue:v1:{scope}"
    assert rig.redis.llen(queue) == rig.redis.lrange("cognitive_work_queue", 0, -1).count(queue) == tasks, "queues"
