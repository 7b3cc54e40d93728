"""What a read costs the stores."""

from unittest.mock import AsyncMock

import pytest

from memstream.recall.retrieve.index_cache import cache_units
from memstream.recall.touches import Touches
from memstream.schemas.ids import User
from memstream.schemas.topics import StageName, Topic
from support.conversations import say
from support.recalling import Reader
from support.samples import settings


async def test_one_round_trip_tells_a_read_that_nothing_has_changed(new_pump, steady):
    rig, pump = new_pump
    await pump.ingest([*say("ana", "I keep bees", "I keep newts", scope="garden")])
    await pump.command("remember", "ana", content="The hive is green", key="hive", scope="garden")
    await pump.command("remember", "ana", content="Feed the bees today", ttl=3600)
    await pump.command("erase", "ana", event_id="e-1")
    reader, fields = Reader(pump, steady, "ana"), {"scopes": ["garden", "empty"]}
    for _ in range(2):  # the second read is the first to count the keys
        await reader.search("bees", **fields)

    rig.mongo.command("profile", 2)
    assert len(await reader.search("bees", kinds=["memory"], **fields)) == 3
    assert "bees" in (await reader.context("bees", **fields)).text
    rig.mongo.command("profile", 0)
    assert [next(iter(entry["command"])) for entry in rig.mongo.system.profile.find()].count("aggregate") == 2
    assert rig.mongo.system.profile.count_documents({"command.profile": {"$exists": False}}) == 2

    rig.mongo.memories.delete_one({"key": "hive"})  # as a sweep does
    assert len(await reader.search("bees", kinds=["memory"], **fields)) == 2


async def test_a_user_with_many_erasures_is_not_read_stale(pump, user, reader):
    await pump.ingest(say(user, "I keep bees", "I keep newts", "Goodbye"))
    pump.publish([{"type": "erase", "user_id": user, "event_id": f"x-{n}"} for n in range(20)], Topic.COMMANDS)
    await pump.run()
    assert (await reader.search("newts", kinds=["event"]))[0].id == "e-1"
    stamp = await pump.stores.mongo.stamps.read(User("default", user), None)
    await pump.command("erase", user, event_id="e-1")
    assert (await pump.stores.mongo.stamps.read(User("default", user), stamp)).erasures != stamp.erasures
    assert "newts" not in str(await reader.search("newts"))


async def test_reads_are_sent_together_and_none_is_lost_at_a_stop():
    batches, ana = [], User("default", "ana")

    class Publisher:
        async def publish(self, messages):
            batches.append([message.message.memory_ids for message in messages])
            for key in "bc" if len(batches) == 1 else "":
                touches.add_ids(ana, (), [key])

    touches = Touches(Publisher())
    touches.add_ids(ana, (), ["a"])
    assert not batches
    await touches.close()
    assert batches == [[["a"]], [["b"], ["c"]]]


async def test_an_early_stamp_hides_no_event_that_takes_an_erased_number(pump, reader, user, monkeypatch):
    await pump.ingest(say(user, "one two", "three four", "five six"))
    pump.publish([{"type": "erase", "user_id": user, "event_id": "e-2"}], Topic.COMMANDS)
    await pump.run(skip=[StageName.CHAIN_BREAK])
    early = await pump.stores.mongo.stamps.read(User("default", user), None)
    await pump.run()
    with monkeypatch.context() as patch:  # as for a read that had to wait for its turn
        patch.setattr(pump.stores.mongo.stamps, "read", AsyncMock(return_value=early))
        await reader.search("two")
    await pump.ingest([{"user_id": user, "event_id": "new", "content": "The ferry leaves at noon"}])
    assert (await reader.search("ferry", kinds=["event"]))[0].id == "new"


@pytest.mark.parametrize(
    ("given", "units"),
    [
        ({}, 15_000),
        ({"search_cache_mb": 700}, 100_000),
        ({"search_cache_mb": 9, "search_cache_events": 100_000}, 100_000),
    ],
)
def test_the_cache_is_sized_in_megabytes_unless_a_number_of_events_is_given(given, units):
    assert cache_units(settings(**given)) == units
