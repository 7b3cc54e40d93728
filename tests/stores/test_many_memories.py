"""A user with many memories is written to without loading them all, and with the same result."""

import asyncio

import pytest

from memstream.cognition.revising.fitted import FittedJudge
from memstream.schemas.errors import Conflict
from memstream.schemas.ids import User
from memstream.schemas.outlines import Outline
from memstream.sinks.milvus import Space
from memstream.sinks.mongo.memories import Memories
from memstream.sinks.vectors import Encoder
from memstream.streams.memories import cache, indexing, loading
from memstream.streams.memories.repository import MemoryRepository
from support.audit import audit
from support.workload import events_for


def state(rig, user):
    memories = rig.find("memories", user_id=user)
    words = {memory["_id"]: memory["content"] for memory in memories}
    facts = [
        (
            m["content"],
            m["sources"],
            m["status"],
            words.get(m["supersededBy"], ""),
            sorted(map(words.get, m["contradicts"])),
        )
        for m in memories
    ]
    graph = [
        (name, item.get("name", item.get("context_nuance")), item.get("weight"), item["created_at"], item["last_seen"])
        for name in ("Identities", "Tools", "Concepts", "MemoryEdges")
        for item in rig.find(name, user_id=user)
    ]
    return sorted(facts), sorted(graph)


async def test_looking_memories_up_gives_what_having_them_all_at_hand_does(pump, idle, user, monkeypatch):
    monkeypatch.setattr("memstream.sinks.mongo.memories._ROWS_PER_NODE", 3)
    ways = {"all": (500, 500, 2**30), "some": (0, -1, 2**30), "indexed": (0, 500, 0)}
    for way, (few, indexed, row_bytes) in ways.items():
        name = f"{user}-{way}"
        monkeypatch.setattr(loading, "FEW_MEMORIES", few)
        monkeypatch.setattr(indexing, "INDEXED_AT_ONCE", indexed)
        monkeypatch.setattr(cache, "_BYTES_OF_ROWS", row_bytes)
        monkeypatch.setattr(cache.UserCache, "has_room", lambda *_: False)  # so that nothing runs in the background
        sent = events_for([name], 60, 5)
        for number, city in enumerate(["Leeds", "Porto", "Leeds", "Graz"]):
            sent[14 * number]["content"] += f" I live in {city}."
        for start in range(0, len(sent), 12):
            if row_bytes or start == 24:  # otherwise the index and the nodes' times are kept, with no rows
                pump.restart()
            await pump.ingest(sent[start : start + 12])
        audit(idle, sent, pump.messages("chains", "promotions", "facts"))
        latest = next(m for m in idle.find("memories", user_id=name, status="active") if "I live in" in m["content"])
        for command in ("delete", "restore", "delete"):
            pump.restart()
            assert (await pump.command(command, name, memory_id=latest["_id"]))["code"] is None
    assert state(idle, f"{user}-some") == state(idle, f"{user}-all") == state(idle, f"{user}-indexed")
    assert any(status == "superseded" for _, _, status, *_ in state(idle, f"{user}-all")[0])


async def test_a_write_reads_few_of_the_memories(pump, idle, user, monkeypatch):
    await pump.command("remember", user, content="I live in Porto")
    await pump.command("remember", user, content="Parcel 0 was delivered to the depot")
    collection = pump.stores.mongo.memories
    parcel = next(m for m in await collection.of_user(User("default", user)) if "Parcel" in m.content)
    await collection.insert([parcel.model_copy(update={"id": f"{number:032x}"}) for number in range(600)])

    pump.restart()
    parsed, real = [], Memories._parse
    monkeypatch.setattr(Memories, "_parse", lambda self, document: parsed.append(1) or real(self, document))
    await pump.command("remember", user, content="I live in Ghent now")
    assert len(parsed) < 30
    assert [m["content"] for m in idle.find("memories", user_id=user, status="superseded")] == ["I live in Porto"]
    await collection.delete(None, (f"{number:032x}" for number in range(600)))


async def test_what_milvus_finds_near_is_loaded_whole_only_if_the_write_bears_on_it(pump, idle, user, monkeypatch):
    near = {"The train to Graz leaves at noon", "The old town of Graz has a clock tower"}
    for text in ("I live in Porto", *near):
        await pump.command("remember", user, content=text)
    monkeypatch.setattr(loading, "FEW_MEMORIES", 0)
    monkeypatch.setattr(indexing, "INDEXED_AT_ONCE", 0)
    monkeypatch.setattr(cache.UserCache, "has_room", lambda *_: False)
    pump.restart()
    parsed, real = set(), Memories._parse
    monkeypatch.setattr(Memories, "_parse", lambda self, row: parsed.add(row["content"]) or real(self, row))
    await pump.command("remember", user, content="I live in Graz now")
    assert statuses(idle, user)["I live in Porto"] == "superseded"
    assert not parsed & near


def statuses(rig, user):
    return {memory["content"]: memory["status"] for memory in rig.find("memories", user_id=user)}


async def test_an_index_that_is_read_in_the_background_misses_no_change(pump, idle, user, monkeypatch):
    said = ["I live in Porto", "My editor is Emacs", "I drive a Volvo"]
    _, editor, car = [(await pump.command("remember", user, content=text))["memory_id"] for text in said]
    await pump.stores.milvus.delete(Space.MEMORIES, [car])
    monkeypatch.setattr(loading, "FEW_MEMORIES", 0)
    monkeypatch.setattr(indexing, "INDEXED_AT_ONCE", 0)
    monkeypatch.setattr(cache, "_BYTES_OF_ROWS", 0)
    read, readers, has_read, may_end = indexing.Indexer._read, [], asyncio.Event(), asyncio.Event()

    async def read_and_wait(self, owner):
        readers.append(asyncio.current_task())
        stored = await read(self, owner)
        has_read.set()
        await may_end.wait()
        return stored

    monkeypatch.setattr(indexing.Indexer, "_read", read_and_wait)
    pump.restart()
    await pump.command("remember", user, content="I keep bees")
    await has_read.wait()
    await pump.command("update", user, memory_id=editor, version=1, content="My shell is bash")
    await pump.command("remember", user, content="I work at Siemens")
    may_end.set()
    await asyncio.gather(*readers)

    monkeypatch.setattr(pump.stores.milvus, "nearest_memories", None)
    changes = ["I live in Ghent now", "My shell is zsh now", "I work at Bosch now", "I drive a Skoda now"]
    for text in changes:
        await pump.command("remember", user, content=text)
    current = {text for text, status in statuses(idle, user).items() if status == "active"}
    assert (current, len(readers)) == ({"I keep bees", *changes}, 1)


async def test_a_stored_outline_is_that_of_its_memory(pump, user):
    imported = {"imported": {"id": "x", "updated_at": "2026-01-01"}, "memory_type": "long-term"}
    await pump.ingest([{"user_id": user, "name": "Ana", "content": "I live in Porto."}])
    await pump.command("remember", user, content="I live in Ghent now")
    await pump.command("remember", user, content="I am living in Ghent now")
    await pump.command("remember", user, content="Run the tests first", category="lesson", scope="work", key="k")
    await pump.command("remember", user, content="I keep bees", **imported)
    await pump.command("remember", user, content="The build is red today")
    collection, owner = pump.stores.mongo.memories, User("default", user)
    stored = {outline async for page in collection.outlines(owner) for outline in page.outlines}
    assert stored == {Outline.of(memory) for memory in await collection.of_user(owner) if memory.has_vector}
    assert all(len(set(values)) > 1 for values in zip(*stored, strict=True))  # so each field was tried


async def test_a_writer_that_waits_for_rows_gives_up_with_its_batch(stores, steady, user, monkeypatch):
    repository, owner = MemoryRepository(stores, Encoder(steady), FittedJudge("")), User("default", user)
    is_waiting = asyncio.Event()

    async def hang(*_, **__):
        is_waiting.set()
        await asyncio.Event().wait()

    monkeypatch.setattr(stores.mongo.memories, "with_links", hang)
    async with repository.writers({owner: loading.Needs()}) as writers:
        fetching = asyncio.create_task(asyncio.to_thread(writers[owner].fetch, ["absent"]))
        await is_waiting.wait()
    with pytest.raises(Conflict, match="abandoned"):
        await fetching


async def test_an_erasure_spares_the_rest_of_a_user_who_is_too_large_to_cache(pump, idle, user, monkeypatch):
    monkeypatch.setattr(cache, "_BYTES_OF_ROWS", 0)
    await pump.command("remember", user, content="I live in Porto")
    await pump.command("remember", user, content="I use Postgres", command_id="gone")
    await pump.command("erase", user, event_id="gone")
    assert [edge["context_nuance"] for edge in idle.find("MemoryEdges", user_id=user)] == ["I live in Porto"]
    assert [change["after"]["content"] for change in idle.find("memory_audits", user_id=user)] == ["I live in Porto"]
