"""What intake and chain-break store."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.schemas.ids import User
from memstream.schemas.limits import INLINE_TEXT_CHARS
from memstream.schemas.topics import Topic
from memstream.streams.chain_break import stage as chain_break
from support.conversations import say
from support.pump import Pump


def blob_files(rig, user):
    folder = rig.settings.blob_dir / rig.events(user)[0]["userKey"]
    return [path.read_bytes() for path in folder.rglob("*") if path.is_file()]


async def test_saying_yes_twice_without_ids_is_two_events_and_a_replay_is_none(pump, idle, user):
    await pump.ingest([{"user_id": user, "content": "yes"}] * 2)
    pump.committed[Topic.EVENTS] = 0
    await pump.run()
    assert [event["content"] for event in idle.events(user)] == ["yes", "yes"]


@pytest.mark.parametrize("change", [{"content": "other"}, {"session_id": "other"}, {"payload": "b3RoZXI="}])
async def test_an_id_used_for_something_else_is_refused_and_the_first_stands(pump, idle, user, change):
    (first,) = say(user, "first", payload=base64.b64encode(b"mine").decode())
    await pump.ingest([first, first | change])
    (letter,) = pump.messages(Topic.DEAD_LETTERS)
    assert (letter["code"], letter["event_id"], letter["source"]["offset"]) == ("id_conflict", "e-0", 1)
    assert [(event["content"], event["session_id"]) for event in idle.events(user)] == [("first", "default")]
    assert blob_files(idle, user) == [b"mine"]


async def test_oversized_text_is_whole_in_the_blob_store(pump, idle, user):
    text = "ünïcode words. " * 50_000 + "password=hunter22"
    await pump.ingest(say(user, text))
    assert idle.events(user)[0]["content"] == text[:INLINE_TEXT_CHARS]
    assert blob_files(idle, user) == [text.replace("hunter22", "[REDACTED]").encode()]


async def test_a_secret_reaches_no_store_and_no_message(pump, idle, user):
    call = {"name": "login", "arguments": {"password": "hunter22"}}
    events = say(user, "I use Vault, password: hunter22", metadata={"api_key": "hunter22"})
    await pump.ingest([*events, {"user_id": user, "tool_calls": [call]}, {"content": "no user, password=hunter22"}])
    stored = [idle.find(name, user_id=user) for name in idle.mongo.list_collection_names()]
    assert len(idle.events(user)) == 2
    assert "hunter22" not in str(stored) + str(idle.redis.lrange(f"stm:default:{user}:default", 0, -1))
    assert "hunter22" not in str(pump.messages(*(topic for topic in Topic if topic is not Topic.EVENTS)))


async def test_a_payload_that_was_never_uploaded_is_refused(pump, idle, user):
    await pump.ingest(say(user, "see attached", payload_sha256="0" * 64))
    assert [letter["code"] for letter in pump.messages(Topic.DEAD_LETTERS)] == ["payload_missing"]
    assert idle.events(user) == []


async def test_metadata_keys_that_mongo_treats_specially_are_kept(pump, idle, user):
    metadata = {"$ref": "a", "$id": "b", "a.b": "c", "$set": "d", "": "e"}
    await pump.ingest(say(user, "I keep bees", metadata=metadata))
    key = idle.events(user)[0]["_id"]
    assert (await pump.stores.mongo.events.get(User("default", user), [key]))[key].metadata == metadata


async def test_colons_in_ids_never_join_two_windows(pump, idle):
    scopes = [("a:b", "c"), ("a", "b:c"), ("a%3Ab", "c")]
    await pump.ingest([{"tenant_id": tenant, "user_id": user, "content": tenant} for tenant, user in scopes])
    keys = ["stm:a%3Ab:c:default", "stm:a:b%3Ac:default", "stm:a%253Ab:c:default"]
    assert [[json.loads(e)["content"] for e in idle.redis.lrange(key, 0, -1)] for key in keys] == [
        [t] for t, _ in scopes
    ]


@pytest.mark.settings(
    MEMSTREAM_QUEUE_CAP=3,
    MEMSTREAM_WORK_QUEUE_CAP=4,
    MEMSTREAM_WINDOW_KEY="stm_cache:v1:{tenant}:{user}:{agent}:user_{user}",
)
async def test_the_mirror_is_capped_and_its_window_key_is_a_setting(new_pump):
    rig, pump = new_pump
    await pump.ingest(say("ana", *"abcdefghijkl"))
    keys = [
        "memory_processing_queue:v1:default:ana:default",
        "cognitive_work_queue",
        "stm_cache:v1:default:ana:default:user_ana",
    ]
    assert [rig.redis.llen(key) for key in keys] == [3, 4, 10]


_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=20),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["type", "text", "url", "image_url", "content", "$a", "name", "\0"]), inner)
    ),
    max_leaves=6,
)
_FIELDS = "content payload tool_calls role type name timestamp metadata session_id agent_id messages mime_type".split()
_RECORDS = st.binary(max_size=30) | st.dictionaries(st.sampled_from(_FIELDS), _JSON, max_size=2).map(
    lambda fields: json.dumps({"user_id": "fuzz", "content": "some words"} | fields).encode()
)


@settings(max_examples=15)
@given(records=st.lists(_RECORDS, min_size=20, max_size=20))
def test_any_record_is_stored_or_dead_lettered(idle, steady, records):
    async def run(stores):
        pump = Pump(stores, steady)
        await pump.ingest(records)
        accepted = [message["event"] for message in pump.messages(Topic.TO_CHAIN_BREAK, kind="event")]
        owners = {User(event["tenant_id"], event["user_id"]) for event in accepted}
        stored = await stores.mongo.events.get(owners, (event["key"] for event in accepted))
        assert all(event.segment_id for event in stored.values())
        letters = pump.messages(Topic.DEAD_LETTERS)
        return {event.source.offset for event in stored.values()} | {letter["source"]["offset"] for letter in letters}

    assert idle.with_stores(run) == set(range(len(records)))


@pytest.mark.parametrize("guard", ["index", "validator"])
async def test_a_record_that_an_operators_rule_refuses_is_set_aside(pump, idle, user, monkeypatch, guard):
    monkeypatch.setattr("memstream.topologies.batch_loop._FIRST_PAUSE", 0)
    pump.sets_aside, events = True, idle.mongo.cognitive_events
    if guard == "index":
        events.create_index("content", name="theirs", unique=True, partialFilterExpression={"user_id": user})
    else:
        idle.mongo.command("collMod", events.name, validator={"$nor": [{"user_id": user, "event_id": "e-1"}]})
    try:
        await pump.ingest(say(user, "Zqsame", "Zqsame", "another"))
    finally:
        events.drop_index("theirs") if guard == "index" else idle.mongo.command("collMod", events.name, validator={})
    (letter,) = pump.messages(Topic.DEAD_LETTERS)
    assert (letter["code"], letter["event_id"], "Zqsame" in letter["reason"]) == ("refused_by_store", "e-1", False)
    assert [(event["event_id"], event["seq"]) for event in idle.events(user)] == [("e-0", 1), ("e-2", 2)]


async def test_a_close_holds_only_some_threads_events_at_a_time(pump, idle, user, monkeypatch):
    monkeypatch.setattr(chain_break, "_THREADS_AT_ONCE", 2)
    pump.publish({"user_id": user, "session_id": f"s-{n // 2}", "content": f"Hive {n} swarmed"} for n in range(10))
    await pump.run()
    open_in, sizes = pump.stores.mongo.events.open_in, []

    async def counted(threads):
        sizes.append(len(events := await open_in(threads)))
        return events

    monkeypatch.setattr(pump.stores.mongo.events, "open_in", counted)
    await pump.command("close", user)
    assert sizes == [4, 4, 2]
    assert [segment["eventCount"] for segment in idle.find("segments", user_id=user)] == [2] * 5
