"""Checks that the stores agree with what was sent, and with each other."""

import base64
import json
from collections import Counter, defaultdict

from memstream.cognition.ranking.passages import embedded_passages
from memstream.schemas.chains import Segment, observation_id
from memstream.schemas.ids import digest
from memstream.schemas.memories import wording_key

from .holdings import by_user, holdings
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


def audit(rig, sent, messages, commands=(), partly_erased=()):
    """For events of the default tenant and agent, all closed. `messages` are those of the result topics.

    `commands` are `remember`s of long-term memories, and writes by key. The users in `partly_erased` have had a session
    or a scope erased, with its commands, and its events are not in `sent`. That leaves gaps in their numbering and
    their history, so those two are not checked.
    """
    sent, messages, commands = by_user(sent), by_user(messages), by_user(commands)
    work = Counter(rig.redis.lrange("cognitive_work_queue", 0, -1))
    for user, held in holdings(rig, {user: len(own) for user, own in sent.items()}):
        try:
            _audit_events(held, sent[user])
            _audit_chains(held)
            audit_pages(rig, user)
            kept = [] if user in partly_erased else commands[user]
            _audit_keys(held, [command for command in kept if "key" in command])
            _audit_facts(held, [command["command_id"] for command in kept if "key" not in command])
            _audit_scopes(held, sent[user], kept)
            if user not in partly_erased:
                _audit_history(held, messages[user])
            for scope in {event.get("scope") for event in sent[user]}:
                _audit_mirror(rig, user, scope, [event for event in sent[user] if event.get("scope") == scope], work)
        except AssertionError as error:
            error.add_note(f"The user is {user}.")
            raise


def audit_topics(rig, sent, commands=(), partly_erased=()):
    assert rig.messages("dead-letters") == [], "dead letters"
    messages = [message for topic in ("chains", "promotions", "archives", "facts") for message in rig.messages(topic)]
    audit(rig, sent, messages, [command for command in commands if command["type"] != "erase"], partly_erased)
    # A write that is replayed after its erasure is refused, and may never have been answered before.
    erased = {c["command_id"] for c in commands if c["user_id"] in partly_erased and c["type"] != "erase"}
    outcomes = {(m["type"], m["subject_id"]) for m in rig.messages("results") if m["subject_id"] not in erased}
    assert outcomes >= {("command.succeeded", c["command_id"]) for c in commands if c["command_id"] not in erased}, (
        "outcomes"
    )
    assert {kind for kind, _ in outcomes} <= {"command.succeeded"}, "outcomes"  # an LLM sends commands of its own


def audit_nobody_else(rig, users):
    """No store holds anything of another user, such as an erased one."""
    for name in _COLLECTIONS:
        assert set(rig.mongo[name].distinct("user_id")) <= users, f"strangers in {name}"
    for name in VECTORS:
        assert not rig.milvus.query(name, f"user_id not in {json.dumps(sorted(users))}", limit=1), (
            f"strangers in {name}"
        )
    assert {key.split(":")[2] for key in rig.redis.scan_iter("stm:*", count=10_000)} <= users, "strangers in Redis"


def audit_no_trace(rig, users, word):
    """No document of these users holds the word."""
    for name in rig.mongo.list_collection_names():
        documents = rig.mongo[name].find({"user_id": {"$in": list(users)}})
        assert [doc for doc in documents if word.lower() in repr(doc).lower()] == [], f"traces in {name}"


def audit_bucket(rig, sent, erased_word=None):
    """Every payload and bundle is there and whole, and nothing else is, apart from memstream's own markers."""
    s3, bucket = s3_client(rig.environment), rig.environment["BLOB_BUCKET"]
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket)
    listed = {item["Key"] for page in pages for item in page.get("Contents", ()) if not is_marker(item["Key"])}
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
    members = defaultdict(list)
    for event in rig.mongo["cognitive_events"].find({}, ["event_id", "chainId", "segmentId"]).sort("seq"):
        members[event["chainId"] or event["segmentId"]].append(event["event_id"])
    for key, subject in bundles.items():
        text = s3.get_object(Bucket=bucket, Key=key)["Body"].read().decode()
        assert [event["event_id"] for event in json.loads(text)["events"]] == members[subject], "bundles"
        assert not (erased_word and erased_word.lower() in text.lower()), "traces in a bundle"


def audit_pages(rig, user):
    """Each search page of events has just the events of its range, and a user who has nothing has no page."""
    pages = list(rig.mongo.search_pages.find({"user_id": user, "piece": 0}, {"data": 0}))
    seqs = [event["seq"] for event in rig.events(user)] if pages else []
    assert not pages or seqs or rig.find("memories", user_id=user), "pages"
    for page in (page for page in pages if page["kind"] == "events"):
        assert page["rows"] == sum(page["after"] < seq <= page["upto"] for seq in seqs), "pages"


def is_marker(key):
    """The blob store's identity and the write probes belong to no user."""
    return key.startswith(".memstream/")


def _audit_events(held, sent):
    events, segments, ids = held["cognitive_events"], held["segments"], [event["event_id"] for event in sent]
    assert [event["event_id"] for event in events] == ids, "events"
    assert Counter(event_id for segment in segments for event_id in segment["eventIds"]) == Counter(ids), "segments"
    homes = {event_id: (s["_id"], s["chainId"]) for s in segments for event_id in s["eventIds"]}
    assert {event["event_id"]: (event["segmentId"], event["chainId"]) for event in events} == homes, "segments"
    cold = {doc["_id"] for doc in (*held["cognitive_chains"], *segments) if doc["status"] == "archived"}
    warm = [event for event in events if not cold & set(homes[event["event_id"]])]
    embedded = Counter(row["source_id"] for row in held["stm_embeddings"])
    assert embedded == Counter(event["event_id"] for event in warm), "event vectors"
    passages = Counter((e["event_id"], digest(text)) for e in warm for text in embedded_passages(e["content"]))
    assert _embedded(held["passage_embeddings"]) == passages, "passage vectors"


def _audit_chains(held):
    chains = held["cognitive_chains"]
    counts = Counter(event["chainId"] for event in held["cognitive_events"] if event["chainId"])
    assert {chain["chainID"]: chain["eventCount"] for chain in chains} == counts, "chains"
    summaries = Counter((chain["_id"], digest(chain["summary"])) for chain in chains if chain["status"] == "active")
    assert _embedded(held["segment_embeddings"]) == summaries, "chain vectors"


def _embedded(rows):
    return Counter((row["source_id"], row["text_digest"]) for row in rows)


def _audit_facts(held, command_ids):
    memories = held["memories"]
    stated = {observation_id(s, f): f for s in map(Segment.model_validate, held["segments"]) for f in s.facts}
    holders = [(seen["id"], memory) for memory in memories for seen in memory["observations"] if not seen["position"]]
    assert Counter(key for key, _ in holders) == Counter(list(stated)), "facts"
    direct = [seen["source"] for m in memories if not m.get("key") for seen in m["observations"] if seen["position"]]
    assert Counter(direct) == Counter(command_ids), "facts"
    _audit_kinds(held["cognitive_events"], [(stated[key], key, memory) for key, memory in holders])

    memories = [memory for memory in memories if memory["type"] == "long-term" and memory["status"] != "deleted"]
    current = [memory for memory in memories if memory["status"] != "superseded"]
    on_edges = {(triple["edge_key"], source) for m in current for triple in m["triples"] for source in m["sources"]}
    weights = Counter(key for key, _ in on_edges)
    assert {edge["_id"]: edge["weight"] for edge in held["MemoryEdges"]} == weights, "edges"
    contents = Counter((memory["_id"], digest(memory["content"])) for memory in memories)
    assert _embedded(held["memory_embeddings"]) == contents, "fact vectors"


def _audit_keys(held, commands):
    """A key has one memory, which holds its last write and has a version for each command."""
    by_key = defaultdict(list)
    for command in commands:
        by_key[command["scope"], command["key"]].append(command)
    keyed = [memory for memory in held["memories"] if memory.get("key")]
    assert Counter((memory["scope"], memory["key"]) for memory in keyed) == Counter(list(by_key)), "keys"
    for memory in keyed:
        own = by_key[memory["scope"], memory["key"]]
        last = next(command for command in reversed(own) if command["type"] == "remember")
        found = memory["content"], json.loads(memory["value"]), memory["sources"], bool(memory["expiresAt"])
        assert found == (last["content"], last["value"], [last["command_id"]], bool(last["ttl"])), "keys"
        assert (memory["status"], memory["version"]) == ("active" if last is own[-1] else "deleted", len(own)), "keys"


def _audit_scopes(held, sent, commands):
    """All that is derived has the scope of each of its sources, and no memory is linked to another scope's."""
    scopes = {record.get("event_id") or record["command_id"]: record.get("scope") for record in (*sent, *commands)}
    scopes |= {item["_id"]: item.get("scope") for item in (*held["segments"], *held["memories"])}
    derived = [
        *((event, [event["event_id"]]) for event in held["cognitive_events"]),
        *((segment, segment["eventIds"]) for segment in held["segments"]),
        *((chain, [member["segmentId"] for member in chain["members"]]) for chain in held["cognitive_chains"]),
        *((item, item["sources"]) for item in (*held["memories"], *held["MemoryEdges"])),
        *((m, [link[end] for end in ("by", "of")]) for m in held["memories"] for link in m["links"]),
    ]
    for item, sources in derived:
        assert {scopes[source] for source in sources if source in scopes} <= {item.get("scope")}, "scopes"


def _audit_kinds(events, statements):
    """Each statement is in a memory of its kind, with its own words and days, and is credited to the right side."""
    roles = {event["event_id"]: event["role"] for event in events}
    for said, key, memory in statements:
        (seen,) = (seen for seen in memory["observations"] if seen["id"] == key)
        assert (seen["source"], seen["refers_to"]) == (said.event_id, said.model_dump()["refers_to"]), "facts"
        assert seen["wording"] == wording_key(said.content) and seen["wording"] in memory["wordings"], "facts"
        assert (memory["category"] == "lesson") == (roles[said.event_id] != "user"), "categories"
        assert seen != memory["observations"][0] or said.category in (memory["category"], "episode"), "categories"


def _audit_history(held, messages):
    """No number is skipped, and every change is in the audit trail and was delivered, always under one id."""
    events, trail = held["cognitive_events"], held["memory_audits"]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1)), "events"
    versions = [(memory["_id"], version + 1) for memory in held["memories"] for version in range(memory["version"])]
    assert Counter((change["memoryId"], change["version"]) for change in trail) == Counter(versions), "audit trail"

    expected = {(change["result"], change["memoryId"], change["version"]) for change in trail if change["result"]}
    expected |= {("segment.rejected", s["_id"], 1) for s in held["segments"] if not s["chainId"]}
    expected |= {("segment.archived", s["_id"], 2) for s in held["segments"] if s["status"] == "archived"}
    for chain in held["cognitive_chains"]:
        if chain["status"] == "archived":
            expected.add(("chain.archived", chain["_id"], chain["version"]))
        for member in chain["members"]:
            expected.add(("chain.merged" if member["version"] > 1 else "chain.formed", chain["_id"], member["version"]))
            if member["promotion"]:
                expected.add(("chain.promoted", chain["_id"], member["promotion"]["version"]))
    delivered = {(m["type"], m["subject_id"], m["version"], m["id"]) for m in messages}
    assert Counter(change[:3] for change in delivered) == Counter(expected), "messages"


def _audit_mirror(rig, user, scope, sent, work):
    ids = f"default:{user}:default" + (f"%23{scope}" if scope else "")
    window = [json.loads(entry)["event_id"] for entry in rig.redis.lrange(f"stm:{ids}", 0, -1)]
    assert window == [event["event_id"] for event in reversed(sent)][:10], "window"
    tasks = sum(event.get("role", "user") == "user" for event in sent)
    queue = f"memory_processing_queue:v1:{ids}"
    assert rig.redis.llen(queue) == work[queue] == tasks, "queues"
