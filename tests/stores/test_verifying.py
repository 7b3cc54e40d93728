"""`verify` finds what is wrong in each derived store, repairs it, and leaves alone what may not be ours."""

import base64
import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest
from prometheus_client import REGISTRY

from memstream.ops.local.processes import LOOPBACK, free_port
from memstream.ops.reindex import reindex
from memstream.ops.verifying.run import verify
from memstream.schemas.base import utc_now
from memstream.schemas.errors import SetupError
from memstream.schemas.ids import User
from memstream.schemas.settings import Settings
from memstream.schemas.topics import Job, StageName
from memstream.sinks.blobs import archive_key, payload_key
from memstream.sinks.graph.in_arango import OWNERS
from memstream.sinks.milvus import Passage, Space
from memstream.sinks.mongo.verifications import export_verification
from memstream.sinks.stores import Stores
from memstream.sinks.vectors import Encoder, VectorIndex
from support.arango import arango_stand_in
from support.conversations import numbered, say
from support.documents import handbook
from support.rig import one_line_error

ANA, BEN = User("default", "ana"), User("default", "ben")
PAYLOAD = base64.b64encode(b"a photograph").decode()


async def caught_up():
    return True


async def check(pump, user=None, *, repair_with=None, wait=caught_up):
    """A run that is given no embedder fails if it embeds."""
    return await verify(pump.stores, Encoder(repair_with), wait, user, repair=bool(repair_with))


def counts(tallies):
    return {f"{tally.kind} {tally.part}": tally.count for tally in tallies}


def files(rig):
    root = Path(rig.environment["MEMSTREAM_BLOB_DIR"])
    return root, {path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()}


# The command waits for the workers, which would never finish what another test left on the shared topics.
@pytest.mark.settings(MEMSTREAM_TOPIC_PREFIX="verifying.")
async def test_damage_to_each_store_is_found_without_a_write_and_then_repaired(new_pump, steady):
    rig, pump = new_pump
    stores = pump.stores
    await pump.ingest([*say("ana", "I keep bees", "ok", payload=PAYLOAD), *say("ben", "I use Rust"), *say("cho", "hi")])
    pump.tick(Job.ARCHIVE, utc_now() + timedelta(days=8))
    await pump.ingest([*numbered(["ana", "ben"], 8), {"user_id": "ana", "content": handbook(2), "payload": PAYLOAD}])
    pump.tick(Job.ANALYTICS)
    await pump.command("erase", "cho")
    clean = await check(pump)
    assert (clean.users, clean.differences, clean.left_alone) == (2, [], [])
    root, blobs = files(rig)

    events = {event.event_id: event for event in await stores.mongo.events.after(ANA, 0)}
    await stores.milvus.delete(Space.EVENTS, [events["n-0"].key])
    nobody = Passage("e" * 32, "stray", User("default", "nobody"), "default", "stray", utc_now())
    wrong = [Passage.of(events["n-2"])._replace(text="other words"), nobody._replace(key="f" * 32, user=ANA), nobody]
    await VectorIndex(Space.EVENTS, stores, Encoder(steady)).ensure(wrong)
    passages = len(await stores.milvus.digests_of(Space.PASSAGES, ANA))
    facts = rig.mongo.memories.count_documents({})
    for name in ("memory_embeddings", "passage_embeddings"):
        rig.milvus.drop_collection(name)
    graph = await stores.graph.read(BEN)
    rust = next(node for node in graph.nodes if node.name == "Rust")
    rig.mongo[rust.kind].delete_one({"key": rust.key})
    rig.mongo.MemoryEdges.delete_one({"_to": rust.id})
    rig.mongo.MemoryEdges.update_one({"user_id": "ana"}, {"$set": {"weight": 99}})
    await stores.graph.write([rust.model_copy(update={"key": "rust-0", "user_id": "nobody else"})])
    rig.redis.delete("stm:default:ana:default", "memstream:seq:default:ana:default")
    rig.redis.lrem("stm:default:ben:default", 1, rig.redis.lindex("stm:default:ben:default", 0))
    rig.redis.decr("memstream:seq:default:ben:default")
    rig.redis.set("memstream:seq:default:cho:default", 1)
    (root / min(key for key in blobs if key.startswith(BEN.key) and key.endswith("bundle.json"))).unlink()
    await stores.blobs.put(f"{User('default', 'cho').key}/archive/{'a' * 32}/bundle.json", b"{}")

    damage = {
        "missing collections": 1,
        "missing memory_embeddings": facts,
        "missing passage_embeddings": passages,
        "missing stm_embeddings": 1,
        "outdated stm_embeddings": 1,
        "stray stm_embeddings": 1,
        "stray users in stm_embeddings": 1,
        "missing nodes": 1,
        "stray nodes": 1,
        "missing edges": 1,
        "wrong edges": 1,
        "outdated communities": 1,
        "missing windows": 1,
        "wrong windows": 1,
        "missing marks": 1,
        "outdated marks": 1,
        "stray marks": 1,
        "missing bundles": 1,
        "stray archive": 1,
    }
    found = await check(pump)
    assert counts(found.differences) == damage
    assert "rust" not in found.model_dump_json().lower()
    assert not rig.milvus.has_collection("passage_embeddings")
    assert {tally.part for tally in (await check(pump, User("default", "cho"))).differences} == {
        "collections",
        "marks",
        "archive",
    }
    await export_verification(stores.mongo)  # of the whole run, and not of that one user's
    assert REGISTRY.get_sample_value("memstream_verify_differences", {"store": "graph"}) == 5

    repaired = await check(pump, repair_with=steady)
    assert (counts(repaired.repaired), repaired.differences) == (damage, [])
    assert files(rig)[1] == blobs
    assert (rig.redis.llen("stm:default:ana:default"), rig.redis.get("memstream:seq:default:ben:default")) == (7, "5")
    assert (rig.vectors("stm_embeddings", user_id="nobody"), len(rig.vectors("memory_embeddings"))) == ({}, facts)
    await export_verification(stores.mongo)
    assert REGISTRY.get_sample_value("memstream_verify_differences", {"store": "graph"}) == 0
    assert REGISTRY.get_sample_value("memstream_verify_timestamp_seconds") > 0

    shutil.rmtree(root / ANA.key / "payloads")
    result = rig.cli("verify", "--repair", "--json")
    assert "cannot be rebuilt" in one_line_error(result)
    assert [(t["kind"], t["part"], t["count"]) for t in json.loads(result.stdout)["differences"]] == [
        ("lost", "payloads", 1)
    ]


async def test_what_may_be_anothers_or_on_its_way_is_told_and_kept(new_pump, steady):
    rig, pump = new_pump
    await pump.ingest(say("ana", "one", "two"))
    stranger = User("default", "stranger").key
    others = [".memstream/store-other", "athena/report.pdf", f"{stranger}/archive/a/bundle.json"]
    for key in (*others, f"{ANA.key}/payloads/{'a' * 32}-b", f"{ANA.key}/archive/{'c' * 32}/bundle.json"):
        await pump.stores.blobs.put(key, b"theirs")
    rig.redis.set("memstream:seq:default:stranger:default", 4)
    rig.redis.lpush("stm:default:ana:default", '{"role": "user", "content": "from Athena"}')
    rig.redis.delete("memstream:seq:default:ana:default")
    rig.mongo.Tools.insert_one({"name": "Athena's", "tenant_id": "default", "user_id": "stranger2"})
    blobs, window = files(rig), rig.redis.lrange("stm:default:ana:default", 0, -1)

    report = await check(pump, repair_with=steady)
    assert (report.differences, counts(report.repaired)) == ([], {"missing marks": 1})
    assert counts(report.left_alone) == {"unclaimed archive": 2, "unclaimed uploads": 1, "unclaimed marks": 1}
    assert (files(rig), rig.redis.get("memstream:seq:default:stranger:default")) == (blobs, "4")
    assert rig.redis.lrange("stm:default:ana:default", 0, -1) == window

    async with Stores(Settings.load(rig.environment | {"MEMORY_OS_MONGODB_DATABASE": "mistyped"})) as elsewhere:
        with pytest.raises(SetupError, match="MongoDB holds no deployment"):
            await verify(elsewhere, Encoder(steady), caught_up, repair=True)

    mirrorless = rig.environment | {"MEMSTREAM_REDIS_MIRROR": "false", "REDIS_URL": ""}
    async with Stores(Settings.load(mirrorless)) as stores:
        assert (await reindex(stores, Encoder(steady))).users == 1
        report = await verify(stores, Encoder(steady), caught_up)
        assert (report.differences, report.skipped) == ([], ["redis"])


async def test_the_only_copy_of_a_payload_outlives_a_repair_and_another_events_erasure(pump, user, steady):
    owner, blobs = User("default", user), pump.stores.blobs
    await pump.ingest([*say(user, "see the file", payload=PAYLOAD), {"user_id": user, "event_id": "x", "content": "x"}])
    (upload,) = await blobs.under(payload_key(owner, ""))
    misplaced = archive_key(owner, "a chain that the backup lacks", upload.rpartition("/")[2])
    await blobs.put(misplaced, await blobs.get(upload))
    await blobs.delete([upload])

    report = await check(pump, owner, repair_with=steady)
    assert counts([*report.differences, *report.left_alone]) == {"lost payloads": 1, "unclaimed misplaced copies": 1}
    await pump.command("erase", user, event_id="x")
    assert await blobs.get(misplaced) == b"a photograph"
    await pump.command("erase", user, event_id="e-0")
    assert await blobs.get(misplaced) is None


async def test_work_in_flight_is_no_difference_even_if_the_user_stays_busy(pump, user, steady):
    owner, sent = User("default", user), numbered([user], 4)
    await pump.ingest(sent[:2])
    last = (await pump.stores.mongo.events.after(owner, 0))[-1]
    await pump.stores.milvus.delete(Space.EVENTS, [last.key])  # as if its worker had not got that far

    async def finish_it_and_begin_another():
        await VectorIndex(Space.EVENTS, pump.stores, Encoder(steady)).ensure([Passage.of(last)])
        await pump.stores.mongo.events.insert([last.model_copy(update={"key": owner.event_key("next"), "seq": 3})])
        return True

    assert (await check(pump, owner, wait=finish_it_and_begin_another)).differences == []

    async def stalled():
        return False

    report = await check(pump, owner, wait=stalled)
    assert (report.workers_behind, counts(report.differences)["missing stm_embeddings"]) == (True, 1)


async def test_an_erasure_that_is_half_done_is_waited_for(pump, user):
    await pump.ingest(numbered([user], 4))
    pump.publish([{"type": "erase", "user_id": user, "command_id": "c"}], "commands")
    mongo, owner = pump.stores.mongo, User("default", user)
    await pump.run(skip=[StageName.CHAIN_BREAK])
    await mongo.events.delete(owner, await mongo.events.ids_of(owner))  # the purge's first step
    assert (await check(pump, owner)).differences

    async def finish():
        await pump.run()
        return True

    assert (await check(pump, owner, wait=finish)).differences == []


async def test_a_window_that_expired_or_was_erased_from_or_is_known_to_be_behind_is_no_difference(pump, idle, user):
    owner, window = User("default", user), f"stm:default:{user}:default"
    await pump.ingest(say(user, *map(str, range(12))))
    idle.mongo.cognitive_events.update_many(
        {"user_id": user, "seq": {"$lt": 6}}, {"$set": {"ingestedAt": utc_now() - timedelta(hours=3)}}
    )
    idle.redis.ltrim(window, 0, 6)  # the window expired during the silence
    assert (await check(pump, owner)).differences == []
    await pump.command("erase", user, event_id="e-9")
    assert (await check(pump, owner)).differences == []

    idle.redis.delete(window, f"memstream:seq:default:{user}:default")
    assert (await check(pump, owner)).differences
    await pump.stores.mongo.mirror_backlog.add_events(await pump.stores.mongo.events.after(owner, 0))
    report = await check(pump, owner)
    idle.mongo.mirror_backlog.delete_many({"user_id": user})
    assert (report.differences, counts(report.left_alone)) == ([], {"behind users": 1})


async def test_arangodb_is_asked_for_the_users_of_each_collection():
    """The stand-in runs no AQL, so this checks only the requests, and that others' documents are passed over."""
    rows = {"Tools": [ANA._asdict(), {"tenant_id": None, "user_id": 7}], "MemoryEdges": [ANA._asdict(), BEN._asdict()]}
    with arango_stand_in() as arango:
        arango._query = lambda query, given: rows.get(given["@collection"], []) if query == OWNERS else None
        settings = Settings.load(arango.settings | {"MEMORY_OS_MONGODB_URI": f"mongodb://{LOOPBACK}:{free_port()}"})
        async with Stores(settings) as stores:
            await stores.graph.prepare()
            assert await stores.graph.users() == {ANA, BEN}


def test_a_store_that_is_down_is_one_line(idle):
    result = idle.cli("verify", "--user", "ana", REDIS_URL=f"redis://{LOOPBACK}:{free_port()}/0")
    assert "redis is unavailable" in one_line_error(result)
