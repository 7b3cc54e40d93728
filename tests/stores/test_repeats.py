"""Saying a fact again costs the same each time, and the audit trail still shows every version whole."""

import bson

from memstream.schemas.ids import User
from memstream.schemas.memories import PERIODS_IN_A_CHANGE, SOURCES_IN_A_CHANGE
from memstream.schemas.topics import Topic
from memstream.sinks.export import export
from support.conversations import say


def stored_bytes(rig, user):
    names = rig.mongo.list_collection_names()
    return {name: sum(len(bson.encode(row)) for row in rig.mongo[name].find({"user_id": user})) for name in names}


def announced(pump, user):
    return [message | {"occurred_at": None} for message in pump.messages(Topic.FACTS, user_id=user)]


async def remember(pump, user, numbers, fields=lambda _: {}):
    scope = {"type": "remember", "user_id": user, "content": "I use Postgres"}
    pump.publish([scope | {"command_id": f"said-{n}"} | fields(n) for n in numbers], Topic.COMMANDS)
    await pump.run()


async def trail(pump, user, memory, below=None, limit=1_000):
    return await pump.stores.mongo.audits.of_memory(User("default", user), memory["_id"], below, limit)


async def test_after_600_repeats_mongodb_holds_at_most_four_times_the_events(pump, idle):
    user = "rep"  # a long id would pad the events, and make the target easier
    await pump.ingest(say(user, *["I use Postgres."] * 600))
    held, ids = stored_bytes(idle, user), [f"e-{n}" for n in range(600)]
    assert sum(held.values()) <= 4 * held["cognitive_events"], held

    (memory,), (edge,) = idle.find("memories", user_id=user), idle.find("MemoryEdges", user_id=user)
    assert (memory["sources"], edge["weight"]) == (ids, 600)
    assert [(m["version"], m["data"]["observation_count"], m["data"]["sources"]) for m in announced(pump, user)] == [
        (n, n, ids[:n][-SOURCES_IN_A_CHANGE:]) for n in range(1, 601)
    ]
    for below in (601, 130, 8):
        page = await trail(pump, user, memory, below, 5)
        assert [change.after.sources for change in page] == [ids[:n][-500:] for n in range(below - 1, below - 6, -1)]


async def test_a_fact_that_comes_and_goes_keeps_every_period_and_announces_the_latest(pump, idle, user):
    def move(n):
        return {"content": f"I live in {('Porto', 'Ghent')[n % 2]}", "timestamp": 1_600_000_000 + 3600 * n}

    await remember(pump, user, range(60), move)
    (porto,) = idle.find("memories", user_id=user, content="I live in Porto")
    last = (await trail(pump, user, porto))[0].after.model_dump()
    assert (len(porto["periods"]), last["periods"]) == (30, porto["periods"][-PERIODS_IN_A_CHANGE:])
    short = idle.find("memory_audits", memoryId=porto["_id"], after=None)
    sizes = [len(bson.encode(row)) for row in short]
    assert (len(sizes), max(sizes) < 1.3 * min(sizes)) == (58, True)


async def test_stored_changes_open_as_they_were_made_and_a_replay_sends_the_same(pump, idle, user, monkeypatch):
    audits, made = pump.stores.mongo.audits, {}
    add = audits.add

    async def watched(changes):
        new = {change.id: change for change in changes}
        made.update(new)
        return await add(new.values())

    def varied(n):
        city = "Ghent" if n % 7 == 3 else "Porto"
        given = {"tags": [f"t{n % 9}"], "metadata": {f"k.{n % 11}": str(n)}, "pinned": n == 60}
        return given | {"content": f"I live in {city}", "timestamp": 1_600_000_000 + 3600 * (n * 37 % 70)}

    monkeypatch.setattr(audits, "add", watched)
    for start in range(0, 70, 14):
        await remember(pump, user, range(start, start + 14), varied)
    exported = [
        record["data"] async for record in export(pump.stores, User("default", user)) if record["kind"] == "audit"
    ]
    assert len(idle.find("memory_audits", user_id=user, after=None)) > 60
    assert {row["id"]: row for row in exported} == {key: change.model_dump(mode="json") for key, change in made.items()}

    first = announced(pump, user)
    pump.topics[Topic.FACTS].clear()
    pump.rewind()
    await pump.run(lambda: 33)
    assert {m["id"]: m for m in announced(pump, user)} == {m["id"]: m for m in first}


async def test_erasing_one_repeat_leaves_no_trace_of_it_and_the_trail_goes_on(pump, idle, user):
    await remember(pump, user, range(30), lambda n: {"command_id": "Zqxrepeat", "tags": ["Zqxtag"]} if n == 4 else {})
    assert all(word in str(idle.find("memory_audits", user_id=user)) for word in ("Zqxrepeat", "Zqxtag"))
    await pump.command("erase", user, event_id="Zqxrepeat")
    await remember(pump, user, [30])
    assert "Zqx" not in str(idle.find("memory_audits", user_id=user))
    (memory,) = idle.find("memories", user_id=user)
    changes = await trail(pump, user, memory)
    assert [change.version for change in changes] == [32, 31, 4, 3, 2, 1]
    assert changes[0].after.sources == [f"said-{n}" for n in range(31) if n != 4]


async def test_a_repeat_is_announced_though_an_unfinished_erasure_took_the_row_before_it(pump, idle, user):
    await remember(pump, user, range(3))
    idle.mongo.memory_audits.delete_many({"user_id": user, "version": {"$gte": 2}})
    await remember(pump, user, [3])
    assert announced(pump, user)[-1]["data"]["sources"] == [f"said-{n}" for n in range(4)]


async def test_a_repeat_follows_on_from_a_row_of_the_release(pump, idle, user):
    """Such a row is whole, has every source, and lacks the newer fields."""
    await remember(pump, user, range(30))
    (memory,) = idle.find("memories", user_id=user)
    old = (await trail(pump, user, memory))[0].after.model_dump(exclude={"category", "speaker", "refers_to"})
    last = {"memoryId": memory["_id"], "version": 30}
    idle.mongo.memory_audits.update_one(last, {"$set": {"after": old}, "$unset": {"difference": ""}})
    await remember(pump, user, [30])
    new, before = await trail(pump, user, memory, limit=2)
    assert (new.after.sources, new.after.category) == ([*old["sources"], "said-30"], "profile")
    assert (len(before.after.sources), before.after.category) == (30, None)
