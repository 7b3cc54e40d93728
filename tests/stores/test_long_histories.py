"""A long history is read from search pages, and answers as it would if it were held whole."""

import gc
from datetime import timedelta

import pytest

from memstream.cognition.ranking import shortlist
from memstream.ops.reindex import reindex
from memstream.ops.verifying.run import verify
from memstream.recall.retrieve.retriever import Retriever
from memstream.schemas.base import utc_now
from memstream.schemas.ids import User
from memstream.schemas.topics import Job, StageName, Topic
from memstream.sinks.mongo import search_pages
from memstream.sinks.search_pages import PageWriter
from memstream.sinks.vectors import Encoder
from support.audit import audit_pages
from support.conversations import numbered, say
from support.documents import handbook
from support.recalling import Reader

pytestmark = pytest.mark.settings(MEMSTREAM_SEARCH_WHOLE_EVENTS=100)

ANA = User("default", "ana")
EARLY = [
    *say(
        "ana",
        "I am allergic to sesame.",
        "Always answer in bullet points.",
        "I live in Porto.",
        "What did you cook on Sunday?",
        "A mushroom risotto",
        "The locker code is QX-5512",
        "My violin teacher retired last spring.",
        f"{handbook(3)}\n\nThe zeppelin leaves from the north pier.",
        session_id="old",
        timestamp="2024-03-05T10:00:00Z",
        metadata={"channel": "mail"},
    ),
    {"user_id": "ana", "event_id": "moved", "content": "I live in Ghent.", "timestamp": "2025-01-05T10:00:00Z"},
    {"user_id": "ana", "event_id": "secret", "content": "The vault word is marzipan.", "scope": "work"},
]


async def caught_up():
    return True


@pytest.fixture
async def history(new_pump, monkeypatch):
    """The choice of events is made as narrow, for its size, as in a history of many thousands."""
    for name, value in {"ALL_UP_TO": 20, "NEAREST": 20, "PER_SIGNAL": 5, "SAMPLED": 20}.items():
        monkeypatch.setattr(shortlist, name, value)
    rig, pump = new_pump
    await pump.ingest(EARLY)
    for number in range(5):
        await pump.command("remember", "ana", content=f"Shelf {number} is oak", key=f"shelf/{number}", tags=["home"])
    await pump.ingest(numbered(["ana"], 110))
    assert {page["kind"] for page in rig.find("search_pages")} == {"events", "chains", "memories"}
    return rig, pump


async def first(reader, query, **fields):
    return (await reader.search(query, **{"kinds": ["event"]} | fields))[0]


async def test_old_things_are_found_and_only_they_are_fetched(history, steady):
    rig, pump = history
    reader = Reader(pump, steady, "ana")
    assert (await first(reader, "qx5512", limit=1)).id == "e-5"
    async with reader.retriever.indexes.open(ANA) as index:
        assert len(index.transcript) == 119
        assert len(index.transcript.events.held) + index.documents.events.units < 25

    assert (await first(reader, "who gave me music lessons?")).id == "e-6"
    assert "north pier" in (await first(reader, "zeppelin")).snippet
    assert "e-4" in [hit.id for hit in await reader.search("what was cooked on Sunday", kinds=["event"], limit=2)]
    assert (await first(reader, "what did we talk about in March 2024?")).session_id == "old"
    for only in (
        {"session_id": "old"},
        {"metadata": {"channel": "mail"}},
        {"since": "2024-01-01", "until": "2024-12-31"},
    ):
        assert {hit.session_id for hit in await reader.search("Postgres", limit=50, **only)} == {"old"}
    assert "marzipan" not in str(await reader.search("vault word marzipan", limit=50))
    assert (await first(reader, "vault word", scopes=["work"])).id == "secret"
    assert (await first(reader, "home town", kinds=["memory"], as_of="2024-06-01")).content == "I live in Porto."
    for only in ({"key_prefix": "shelf/"}, {"tags": ["home"]}):
        assert sorted(hit.key for hit in await reader.search("bees", **only)) == [f"shelf/{n}" for n in range(5)]
    assert "Postgres" in (await first(reader, "Postgres", kinds=["edge"])).content
    chain = await first(reader, "Welsh grammar", kinds=["chain"])
    assert chain.sources == [event["event_id"] for event in rig.events("ana", chainId=chain.id)]

    context = await reader.context("Where do I live?", max_tokens=400)
    assert "sesame" in str(context.profile)
    assert [hit.content for hit in context.instructions] == ["Always answer in bullet points."]
    assert "I live in Porto. (true until 2025-01-05)" in context.text
    assert (await reader.context(window=0)).chains

    await pump.command("remember", "ana", content="Shelf 0 is walnut", key="shelf/0")
    await pump.command("delete", "ana", key="shelf/1")
    await pump.ingest([{"user_id": "ana", "event_id": "new", "content": "The ferry leaves at noon"}])
    for one in (reader, Reader(pump, steady, "ana")):
        assert (await first(one, "ferry")).id == "new"
        shelves = sorted(hit.content for hit in await one.search("shelf", key_prefix="shelf/"))
        assert shelves == ["Shelf 0 is walnut", *(f"Shelf {n} is oak" for n in (2, 3, 4))]


async def test_an_erasure_is_obeyed_before_it_reaches_the_pages_and_then_reaches_them(history, steady):
    rig, pump = history
    erasures = [{"session_id": "old"}, *({"event_id": f"n-{number}"} for number in range(104, 110))]
    pump.publish([{"type": "erase", "user_id": "ana"} | only for only in erasures], Topic.COMMANDS)
    await pump.run(skip=[StageName.BLOBS])
    # These take the numbers of erased events, which a page still covers.
    pump.publish([{"user_id": "ana", "event_id": f"new-{n}", "content": f"Ferry {n} leaves"} for n in range(2)])
    await pump.run(skip=[StageName.BLOBS])
    reader, before = Reader(pump, steady, "ana"), {page["_id"] for page in rig.find("search_pages", after=0)}
    for _ in range(2):
        assert "QX" not in str(await reader.search("locker code qx5512", limit=50))
        assert "sesame" not in (await reader.context("allergic to sesame")).text
        assert {hit.id for hit in await reader.search("ferry", kinds=["event"], limit=2)} == {"new-0", "new-1"}
        await pump.run()
    assert not before & {page["_id"] for page in rig.find("search_pages", kind={"$ne": "chains"})}
    audit_pages(rig, "ana")
    assert not (await verify(pump.stores, Encoder(None), caught_up)).differences

    pages = list(rig.mongo.search_pages.find())
    await pump.command("erase", "ana")
    assert (rig.find("search_pages"), await reader.search("Postgres")) == ([], [])

    rig.mongo.search_pages.insert_many(pages)  # as a former owner might have, late
    report = await verify(pump.stores, Encoder(steady), caught_up, repair=True)
    assert ({(tally.store, tally.kind) for tally in report.repaired}, report.differences) == ({("pages", "stray")}, [])
    assert rig.find("search_pages") == []


async def test_a_page_loses_a_swept_key_and_keeps_the_meaning_of_what_is_archived(history, steady):
    rig, pump = history
    await pump.command("remember", "ana", content="The spare is under the mat", key="spare-key", ttl=60)
    for number in range(5):
        await pump.command("remember", "ana", content=f"Drawer {number} is pine", key=f"drawer/{number}")
    pump.tick(Job.ARCHIVE, utc_now() + timedelta(days=400))
    await pump.run()
    await reindex(pump.stores, Encoder(steady))
    assert any(b"spare-key" in page["data"] for page in rig.find("search_pages"))
    assert (await first(Reader(pump, steady, "ana"), "who gave me music lessons?")).id == "e-6"

    pump.tick(Job.SWEEP, utc_now() + timedelta(days=1))
    await pump.run()
    assert not any(b"spare-key" in page["data"] for page in rig.find("search_pages"))


async def test_pages_outlast_a_replay_and_are_verified_and_rebuilt(history, steady, monkeypatch):
    rig, pump = history
    await PageWriter(ANA, pump.stores, Encoder(steady)).extend()
    stored = rig.find("search_pages")
    pump.committed[Topic.TO_BLOBS] = 0
    await pump.run()
    assert rig.find("search_pages") == stored

    rig.mongo.search_pages.update_one({"kind": "events", "after": 5}, {"$set": {"data": b"damaged"}})
    assert (await first(Reader(pump, steady, "ana"), "qx5512")).id == "e-5"
    monkeypatch.setattr(search_pages, "_PIECE_BYTES", 1_500)
    report = await verify(pump.stores, Encoder(steady), caught_up, repair=True)
    assert ([(tally.store, tally.kind) for tally in report.repaired], report.differences) == ([("pages", "wrong")], [])
    assert rig.find("search_pages", piece=1)
    assert (await first(Reader(pump, steady, "ana"), "qx5512")).id == "e-5"

    rig.mongo.search_pages.drop()  # as an earlier release left it
    reader = Reader(pump, steady, "ana")
    assert (await first(reader, "qx5512")).id == "e-5"
    await reader.retriever.touches.close()
    assert pump.messages(Topic.TO_BLOBS)[-1]["kind"] == "pages"
    assert len(pump.topics[Topic.TO_BLOBS]) > pump.committed[Topic.TO_BLOBS]
    await reindex(pump.stores, Encoder(steady))
    async with Retriever(pump.stores, Encoder(steady)).indexes.open(ANA) as index:
        assert not index.transcript.events.held


async def test_reads_and_dropped_indexes_leave_no_columns_to_the_collector(history, steady):
    """The API collects rarely, and a long history's columns take megabytes for each read."""
    _, pump = history
    reader = Reader(pump, steady, "ana")
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        await reader.search("Postgres")
        await reader.search("Where do I live?", kinds=["memory", "edge"], tags=["home"])
        await reader.context("Where do I live?")
        await reader.context()
        await pump.command("erase", "ana", event_id="n-3")
        await reader.search("Postgres")
        gc.collect()
        modules = {type(one).__module__ + "." + type(one).__name__ for one in gc.garbage}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert not " ".join(
        name for name in modules if name.startswith(("memstream.recall", "memstream.cognition.ranking"))
    )
