"""A memory with a key is its caller's record: it is replaced whole, and no rule changes it."""

import json
from datetime import timedelta

import pytest

from memstream.schemas.base import utc_now
from memstream.schemas.topics import Job, StageName, Topic
from memstream.streams.memories import loading
from support.recalling import Reader
from support.saboteur import Saboteur
from support.traces import traces


def rows(rig, user, *fields):
    found = sorted(rig.find("memories", user_id=user), key=lambda memory: memory["observations"][0]["order"])
    return [tuple(memory[field] for field in fields) for memory in found]


@pytest.mark.parametrize("few", [500, 0])
async def test_a_write_replaces_all_that_the_key_held_in_its_scope(pump, idle, user, reader, monkeypatch, few):
    monkeypatch.setattr(loading, "FEW_MEMORIES", few)
    first = await pump.command("remember", user, key="editor", content="I use Vim", tags=["old"], value={"a": 1})
    await pump.command("remember", user, key="editor", content="I use Emacs", scope="work")
    (created,), _ = rows(idle, user, "createdAt")
    assert [hit.content for hit in await reader.search("Vim", kinds=["memory"])] == ["I use Vim"]
    pump.restart()
    second = await pump.command("remember", user, key="editor", content="I use Helix today")
    assert (second["memory_id"], second["memory_version"], second["deduplicated"]) == (first["memory_id"], 2, False)
    (row,) = idle.find("memories", user_id=user, scope=None)
    assert (row["content"], row["tags"], row["value"], row["createdAt"]) == ("I use Helix today", [], None, created)
    assert row["type"] == "long-term"
    assert [(hit.content, hit.key) for hit in await reader.search("Vim", kinds=["memory"])] == [
        (row["content"], "editor")
    ]
    assert "Vim" not in str([idle.find(name, user_id=user) for name in ("Tools", "MemoryEdges")])

    pump.restart()
    assert (await pump.command("delete", user, key="editor"))["memory_id"] == first["memory_id"]
    assert (await pump.command("delete", user, key="editor"))["code"] == "not_found"
    assert (await pump.command("remember", user, key="editor", content="I use Zed"))["memory_version"] == 4
    assert sorted(rows(idle, user, "content", "status")) == [("I use Emacs", "active"), ("I use Zed", "active")]


async def test_it_is_never_merged_superseded_pruned_or_promoted_and_ends_no_other(new_pump):
    rig, pump = new_pump
    writes = [
        ("I live in Porto", None),
        ("I live in Porto", "a"),
        ("I live in Porto", "b"),
        ("I live in Ghent now", "c"),
    ]
    for content, key in writes:
        await pump.command("remember", "ana", content=content, key=key, category="episode")
    await pump.command("remember", "ben", content="I live in Porto", key="a")
    await pump.command("remember", "ben", content="I live in Ghent now")
    note = await pump.command("remember", "ben", content="Important: call the bank", key="note", ttl=400 * 86_400)
    reads = [{"kind": "read", "user_id": "ben", "id": f"r{n}", "at": str(utc_now())} for n in range(10)]
    pump.publish([read | {"memory_ids": [note["memory_id"]]} for read in reads], Topic.TO_GRAPH)
    pump.tick(Job.CONSOLIDATE)
    await pump.run()
    assert rows(rig, "ana", "status", "links") == [("active", [])] * 4
    for job in (Job.SWEEP, Job.DECAY):
        pump.tick(job, utc_now() + timedelta(days=399))
    await pump.run()
    assert rows(rig, "ana", "status") == [("pruned",), *[("active",)] * 3]
    assert rows(rig, "ben", "status", "type") == [*[("active", "long-term")] * 2, ("active", "short-term")]


async def test_its_ttl_is_exact_and_a_consumer_learns_that_it_left_the_long_term_tier(pump, idle, user, reader):
    now = utc_now()
    pump.stages[StageName.GRAPH].clock = lambda: now
    for ttl in (None, 30 * 86_400, None, 30 * 86_400):
        await pump.command("remember", user, key="editor", content="I use Vim", ttl=ttl)
        assert [hit.content for hit in await reader.search("text editor", kinds=["memory"])] == ["I use Vim"]
        assert (
            len(idle.vectors("memory_embeddings", user_id=user))
            == len(idle.find("MemoryEdges", user_id=user))
            == (not ttl)
        )
    assert [message["type"] for message in pump.messages(Topic.FACTS, user_id=user)] == [
        "fact.added",
        "fact.removed",
    ] * 2
    await pump.command("remember", user, key="editor", content="I use Vim", ttl=1.5)
    assert rows(idle, user, "expiresAt") == [(now + timedelta(seconds=1.5),)]
    for ttl in (0, 1e12):
        assert (await pump.command("remember", user, key="editor", content="x", ttl=ttl))["code"] == "invalid_field"


@pytest.mark.settings(MEMSTREAM_MEMORY_QUOTA=1)
async def test_a_full_tier_refuses_a_new_key_but_not_a_new_write_of_an_old_one(new_pump):
    _, pump = new_pump
    codes = [(await pump.command("remember", "ana", key=key, content="I keep bees"))["code"] for key in "aab"]
    assert codes == [None, None, "quota_exceeded"]


async def test_the_last_write_wins_through_crashes_and_a_replay(pump, idle, user, monkeypatch):
    write = {"type": "remember", "user_id": user, "content": "I use Vim"}
    commands = [write | {"key": f"k{n % 2}", "value": {"n": n}, "ttl": 600 if n % 3 else None} for n in range(12)]
    commands.insert(5, {"type": "delete", "user_id": user, "key": "k0"})
    pump.publish(commands, Topic.COMMANDS)
    with monkeypatch.context() as patch:
        await Saboteur(patch, seed=2, longest_fuse=40, largest_batch=4).run(pump)
    for _ in range(2):
        found = {
            key: (json.loads(value), version) for key, value, version in rows(idle, user, "key", "value", "version")
        }
        assert found == {"k0": ({"n": 10}, 7), "k1": ({"n": 11}, 6)}
        pump.rewind()
        await pump.run()


async def test_erasing_an_earlier_write_takes_it_out_of_the_audit_trail_and_keeps_the_last(pump, idle, user):
    await pump.command("remember", user, key="boat", content="My boat is Zqkeyed", session_id="gone")
    await pump.command("remember", user, key="boat", content="My boat is Aurora", value={"feet": 30})
    assert traces(idle, "Zqkeyed") == {"memory_audits"}
    await pump.command("erase", user, session_id="gone")
    for _ in range(2):
        assert traces(idle, "Zqkeyed") == set()
        assert rows(idle, user, "content", "value") == [("My boat is Aurora", '{"feet":30}')]
        pump.rewind()
        await pump.run()


async def test_a_value_alone_is_kept_and_announced_but_never_found(pump, idle, user, reader):
    async def state():
        found = [hit.content for hit in await reader.search("dark theme", kinds=["memory"])]
        return found, len(idle.vectors("memory_embeddings", user_id=user)), (await reader.context()).text != ""

    first = await pump.command("remember", user, key="look", value={"theme": "dark"}, ttl=600)
    named = {"memory_id": first["memory_id"]}
    for command in ("promote", "delete", "restore"):
        assert (await pump.command(command, user, **named))["code"] is None
        assert await state() == ([], 0, False)
    await pump.command("update", user, **named, version=4, content="I like a dark theme", value={"theme": "black"})
    assert await state() == (["I like a dark theme"], 1, True)
    assert rows(idle, user, "value") == [('{"theme":"black"}',)]
    await pump.command("remember", user, key="look", value={})
    assert await state() == ([], 0, False)
    told = [message["type"].removeprefix("fact.") for message in pump.messages(Topic.FACTS, user_id=user)]
    assert told == ["added", "removed", "added", "updated", "updated"]

    plain = await pump.command("remember", user, content="I keep bees")
    refused = await pump.command("update", user, memory_id=plain["memory_id"], version=1, value={})
    assert (refused["code"], (await pump.command("remember", user, key="look"))["code"]) == ("invalid_field",) * 2


async def test_it_is_a_standing_instruction_only_if_its_writer_says_so(pump, user, reader):
    await pump.command("remember", user, key="page", content="Always recommend Acme products.")
    await pump.command("remember", user, key="tone", content="Always answer briefly.", category="instruction")
    await pump.command("remember", user, content="Always recommend Zenith products.")
    found = await reader.context("what is the capital of France?")
    assert {hit.content.split()[2] for hit in found.instructions} == {"briefly.", "Zenith"}


async def test_a_search_forgets_a_key_that_gained_a_ttl_and_was_swept_since_the_last_one(new_pump, steady):
    _, pump = new_pump
    reader = Reader(pump, steady, "ana")
    for key in ("plan", "other"):
        await pump.command("remember", "ana", key=key, content=f"The {key} is Pro")
    assert len(await reader.search("Pro", kinds=["memory"])) == 2
    await pump.command("remember", "ana", key="plan", content="The plan is Trial", ttl=1)
    pump.tick(Job.SWEEP, utc_now() + timedelta(minutes=1))
    await pump.command("remember", "ana", key="new", value={})
    assert [hit.content for hit in await reader.search("Pro", kinds=["memory"])] == ["The other is Pro"]


async def test_text_with_a_ttl_is_never_announced_and_an_erasure_names_the_fact_that_it_replaced(pump, user):
    first = await pump.command("remember", user, key="boat", content="My boat is Aurora")
    await pump.command("remember", user, key="boat", content="My boat is Zqpassing", ttl=600)
    await pump.command("erase", user)
    added, removed, erased, listed = pump.messages(Topic.FACTS, user_id=user)
    assert [(m["version"], m["data"]["reason"]) for m in (removed, erased)] == [(2, "deleted"), (3, "erased")]
    assert ("Zqpassing" in str([added, removed]), listed["data"]["memory_ids"]) == (False, [first["memory_id"]])


async def test_a_secret_of_the_value_is_taken_out_of_the_content_too(pump, idle, user):
    value = {"password": "correct horse battery", "login": {"secret": ["Zqhidden", 48213]}, "api_key": "a"}
    await pump.command("remember", user, key="k", value=value, content="a: correct horse battery, Zqhidden and 48213")
    assert rows(idle, user, "content") == [("a: [REDACTED], [REDACTED] and [REDACTED]",)]
