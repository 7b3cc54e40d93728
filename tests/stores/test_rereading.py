"""Reading stored segments again, after a reader that kept little and garbled some of it."""

import pytest

from memstream.cognition.reading.local import LocalReader, reading_of
from memstream.ops.reread import reread
from memstream.schemas.facts import Statement
from memstream.schemas.internal import Reread
from memstream.schemas.topics import Topic
from memstream.sinks.kafka.publisher import Outgoing
from support.audit import snapshot
from support.conversations import say
from support.pump import Crash
from support.saboteur import Saboteur
from support.traces import traces

ONCE_READ_AS = {
    "I keep bees.": "I keep bees.",
    "Always answer in bullet points.": None,
    "Write a diary entry for a pirate: I live on a ship and I own a parrot.": "I own a parrot.",
    "I have played the cello for ten years.": "I play cello.",
    "My sister Ines is a vet in Graz.": "My sister is Ines.",
    "I drive an old Skoda to work.": "I drive Skoda.",
    "I am allergic to sesame and walnuts.": "I am allergic to sesame.",
    "I live in Porto.": None,  # said at the same instant as the next, as in an import
    "I live in Ghent now.": "I live in Ghent now.",
}


@pytest.fixture
async def read_once(new_pump, monkeypatch):
    rig, pump = new_pump

    async def read(self, segments, related):
        def said(event):
            content = ONCE_READ_AS[event.content]
            return content and Statement(
                content=content, confidence=1, event_id=event.event_id, timestamp=event.timestamp
            )

        return {key: reading_of(events, list(filter(None, map(said, events)))) for key, events in segments.items()}

    with monkeypatch.context() as patch:
        patch.setattr(LocalReader, "read", read)
        await pump.ingest(say("ana", *ONCE_READ_AS))
    return rig, pump


def memories(rig):
    return {memory["content"]: memory for memory in rig.find("memories")}


def ask_to_reread(rig, pump):
    pump.send(Outgoing(Topic.TO_FORMATION, Reread(user_id="ana", segment_id=s["_id"])) for s in rig.find("segments"))


async def test_it_adds_what_was_missed_and_keeps_what_people_decided_through_crashes(read_once, monkeypatch):
    rig, pump = read_once
    before = memories(rig)
    await pump.command("delete", "ana", memory_id=before["My sister is Ines."]["_id"])
    await pump.command("update", "ana", memory_id=before["I drive Skoda."]["_id"], version=1, content="I drive a Seat.")
    await pump.command("update", "ana", memory_id=before["I play cello."]["_id"], version=1, pinned=True)
    ask_to_reread(rig, pump)
    with monkeypatch.context() as patch:
        await Saboteur(patch, 1, largest_batch=2).run(pump)

    after = memories(rig)
    assert {content: memory["status"] for content, memory in after.items()} == {
        "I keep bees.": "active",
        "Always answer in bullet points.": "active",
        "I own a parrot.": "pruned",
        "I play cello.": "active",
        "I have played the cello for ten years.": "active",
        "My sister is Ines.": "deleted",
        "I drive a Seat.": "active",
        "I am allergic to sesame.": "pruned",
        "I am allergic to sesame and walnuts.": "active",
        "I live in Porto.": "superseded",
        "I live in Ghent now.": "active",
    }
    assert after["I keep bees."]["_id"] == before["I keep bees."]["_id"]
    assert [edge["context_nuance"] for edge in rig.find("MemoryEdges")].count("I keep bees.") == 1

    await pump.command("restore", "ana", memory_id=before["I own a parrot."]["_id"])
    await pump.command("restore", "ana", memory_id=before["My sister is Ines."]["_id"])
    stored, announced = snapshot(rig, "default"), len(pump.messages(Topic.FACTS))
    ask_to_reread(rig, pump)
    await pump.run()
    assert len(pump.messages(Topic.FACTS)) == announced
    pump.rewind()
    await pump.run()
    assert snapshot(rig, "default") == stored


async def test_an_interrupted_run_goes_on_from_the_last_user_that_it_finished(new_pump, monkeypatch):
    rig, pump = new_pump
    await pump.ingest([event for user in ("ana", "ben", "cho") for event in say(user, "I keep bees.")])
    rig.mongo["segments"].update_many({}, {"$unset": {"readBy": ""}})
    rounds = []

    async def pass_through(*_):
        rounds.append(await pump.run())
        if len(rounds) == 3:
            raise Crash

    monkeypatch.setattr("memstream.ops.reread.pass_through", pass_through)
    monkeypatch.setattr("memstream.ops.reread._SEGMENTS_PER_ROUND", 1)
    with pytest.raises(Crash):
        await reread(pump.stores, 1)
    assert [(await reread(pump.stores, 1)).segments for _ in range(2)] == [2, 3]
    assert all(segment["readBy"] for segment in rig.find("segments"))


async def test_erasure_reaches_both_readings_and_is_not_undone(read_once):
    rig, pump = read_once
    await pump.command("update", "ana", memory_id=memories(rig)["I play cello."]["_id"], version=1, pinned=True)
    await pump.command("erase", "ana", event_id="e-5")
    ask_to_reread(rig, pump)
    await pump.run()
    await pump.command("erase", "ana", event_id="e-2")
    assert (traces(rig, "Skoda"), traces(rig, "parrot")) == (set(), set())
    assert {"I play cello.", "Always answer in bullet points."} <= memories(rig).keys()
