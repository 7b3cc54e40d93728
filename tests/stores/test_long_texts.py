"""Passages: how they are found and quoted, and that they live and die with their events."""

import json
import re
from datetime import timedelta

import pytest

from memstream.ops.reindex import reindex
from memstream.schemas.base import utc_now
from memstream.schemas.ids import User
from memstream.schemas.limits import INLINE_TEXT_CHARS
from memstream.schemas.topics import Job, Topic
from memstream.sinks.milvus import Space
from memstream.sinks.stores import Stores
from memstream.sinks.vectors import Encoder, restore_vectors
from support.conversations import say
from support.documents import ERROR, RULE, build_log, handbook
from support.pump import Pump
from support.recalling import Reader

PASSAGES = "passage_embeddings"
PARAPHRASE = "can I take my puppy to work?"


def with_chat(user, text, **fields):
    *chat, long = say(user, "I keep bees.", "Which ferry goes to Arran?", "The gutter leaks when it rains.", text)
    return [*chat, long | {"event_id": "long", "session_id": "paste"} | fields]


@pytest.mark.parametrize("query", ["why did the build fail?", "did we run out of disk?"])
async def test_the_error_at_the_end_of_a_log_is_the_snippet_and_is_quoted(pump, reader, user, query):
    log = build_log(INLINE_TEXT_CHARS // 30)  # so that its end is in the blob store only
    await pump.ingest(with_chat(user, log, role="tool"))
    hit = (await reader.search(query, kinds=["event"]))[0]
    assert (hit.id, ERROR in hit.snippet, hit.content.startswith(log[:200])) == ("long", True, True)
    assert ERROR in (await reader.context(query, max_tokens=300)).text


async def test_one_rule_deep_in_a_handbook_is_found_by_a_paraphrase(pump, reader, user):
    await pump.ingest(with_chat(user, text := handbook()))
    hit = (await reader.search(PARAPHRASE, only_relevant=True))[0]
    assert (hit.content, RULE in hit.snippet, len(hit.snippet) <= 450) == (text, True, True)
    found = await reader.context(PARAPHRASE, max_tokens=200)
    assert (RULE in found.text, RULE in found.events[0].snippet) == (True, True), found.text
    assert [hit.snippet for hit in await reader.search("bees", kinds=["event"], limit=1)] == [None]


async def test_a_long_memory_has_a_snippet_too(pump, reader, user):
    await pump.command("remember", user, content=handbook(30))
    assert RULE in (await reader.search("dog in the office"))[0].snippet
    assert RULE in (await reader.context("dog in the office", max_tokens=200)).text


@pytest.mark.parametrize("erased", [{}, {"session_id": "paste"}, {"event_id": "long"}])
async def test_an_erasure_reaches_the_passages(pump, idle, user, erased):
    await pump.ingest(with_chat(user, handbook(8)))
    assert set(idle.vectors(PASSAGES, user_id=user)) == {"long"}
    await pump.command("erase", user, **erased)
    assert idle.vectors(PASSAGES, user_id=user) == {}


async def test_passages_are_archived_and_revived_with_their_chain_and_a_replay_changes_nothing(new_pump, steady):
    rig, pump = new_pump
    await pump.ingest(say("ana", f"I keep bees behind the shed.\n\n{handbook(8)}"))
    before = rig.vectors(PASSAGES)
    pump.tick(Job.ARCHIVE, utc_now() + timedelta(days=30))
    await pump.run()
    pump.rewind()
    await pump.run()
    assert (bool(before), rig.vectors(PASSAGES)) == (True, {})
    assert RULE in (await Reader(pump, steady, "ana").search("dog on a lead", kinds=["event"]))[0].snippet

    (chain,) = await pump.stores.mongo.chains.of_user(User("default", "ana"))
    await restore_vectors(chain, pump.stores, Encoder(steady))
    assert rig.vectors(PASSAGES).keys() == before.keys()


async def test_data_with_no_passages_is_searched_as_it_is_and_gains_them_from_reindex(new_pump, steady):
    rig, pump = new_pump
    await pump.ingest(with_chat("ana", handbook(40)))
    rig.milvus.drop_collection(PASSAGES)
    async with Stores(rig.settings) as stores:
        await stores.milvus.check_embedder()
        reader = Reader(Pump(stores, steady), steady, "ana")
        assert RULE in (await reader.search("dog on a lead", kinds=["event"]))[0].snippet
        assert await reader.search(PARAPHRASE, only_relevant=True) == []
        await reindex(stores, Encoder(steady))
        assert RULE in (await reader.search(PARAPHRASE, only_relevant=True))[0].snippet


@pytest.mark.parametrize("indent", [None, 2])
async def test_a_record_of_json_is_quoted_with_the_fields_that_other_records_repeat(pump, reader, user, indent):
    subjects = ["export drops the last row", "login loops on tablets", "search ignores accents in surnames"]
    subjects += ["invoices print twice", "calendar shifts by an hour", "uploads stall at half"]
    tickets = [
        {
            "id": n,
            "title": title,
            "owner": "support team",
            "resolution": ("will not fix", "fixed in the next release")[n % 2],
        }
        for n, title in enumerate(subjects)
    ]
    await pump.ingest(with_chat(user, json.dumps(tickets, indent=indent), role="tool"))
    text = (await reader.context("the ticket about accents in surnames", max_tokens=200)).text
    assert re.search(r'surnames",\s+"owner": "support team",\s+"resolution": "will not fix"', text), text


async def test_passages_are_stored_though_a_replay_closes_their_event_before_it_gets_there(
    pump, idle, user, monkeypatch
):
    class Died(Exception):
        pass

    async def die(*_):
        raise Died

    pump.publish([{"user_id": user, "content": "Here is the handbook."}, {"user_id": user, "content": handbook(2)}])
    with monkeypatch.context() as patch, pytest.raises(Died):
        patch.setattr(pump.stores.milvus, "upsert", die)
        await pump.run()
    pump.restart()
    waiting, place = pump.topics[Topic.TO_CHAIN_BREAK], pump.committed[Topic.TO_CHAIN_BREAK]
    again = waiting[place:]
    del waiting[place:]
    pump.tick(Job.CLOSE)  # as one that lay before the events, and is replayed too
    waiting += again
    await pump.run()
    assert [bool(event["segmentId"]) for event in idle.events(user)] == [True, True]
    assert len(await pump.stores.milvus.digests_of(Space.PASSAGES, User("default", user))) > 1
