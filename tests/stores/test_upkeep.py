"""What time and the jobs do to memories."""

from datetime import timedelta

import pytest

from memstream.ops.consolidation import planned_merges
from memstream.schemas.base import utc_now
from memstream.schemas.internal import MemoriesRead
from memstream.schemas.topics import Job, Topic
from memstream.sinks.kafka.publisher import Outgoing
from memstream.sinks.vectors import Encoder
from support.conversations import say
from support.pump import Crash
from support.saboteur import Saboteur


async def after(pump, job, **time):
    pump.tick(job, utc_now() + timedelta(**time))
    await pump.run()


def statuses(rig):
    return {memory["content"]: memory["status"] for memory in rig.find("memories")}


async def test_the_sweep_deletes_only_what_has_expired(new_pump):
    rig, pump = new_pump
    for content, ttl in (("brief", 60), ("longer", 3_600), ("The kiln is electric", None)):
        await pump.command("remember", "ana", content=content, ttl=ttl)
    await after(pump, Job.SWEEP, minutes=2)
    assert set(statuses(rig)) == {"longer", "The kiln is electric"}
    assert {change["after"]["content"] for change in rig.find("memory_audits")} == set(statuses(rig))


async def test_an_unread_memory_goes_stale_is_pruned_and_can_be_restored(new_pump):
    rig, pump = new_pump
    trivia = "The canteen closes early on Fridays"
    key = (await pump.command("remember", "ana", content=trivia))["memory_id"]
    await pump.command("remember", "ana", content="The fire exit is on the left", pinned=True)
    for content in (
        "I am allergic to sesame",
        "I live in Porto",
        "I live in Ghent now",
        "Always answer in bullet points",
    ):
        await pump.command("remember", "ana", content=content)
    await after(pump, Job.DECAY, days=10)
    assert statuses(rig)[trivia] == "stale"

    await after(pump, Job.DECAY, days=400)
    assert statuses(rig) == {
        trivia: "pruned",
        "The fire exit is on the left": "active",
        "I am allergic to sesame": "active",
        "I live in Porto": "superseded",
        "I live in Ghent now": "active",
        "Always answer in bullet points": "active",
    }
    assert key not in rig.vectors("memory_embeddings")
    assert [m["data"]["reason"] for m in pump.messages(Topic.FACTS, type="fact.removed")] == ["pruned"]

    await pump.command("restore", "ana", memory_id=key)
    await after(pump, Job.DECAY, days=1)
    assert (statuses(rig)[trivia], key in rig.vectors("memory_embeddings")) == ("active", True)


async def test_a_read_counts_once_however_often_it_is_delivered_and_revives_a_stale_memory(new_pump):
    rig, pump = new_pump
    key = (await pump.command("remember", "ana", content="The kiln is electric"))["memory_id"]
    await after(pump, Job.DECAY, days=10)
    read = MemoriesRead(user_id="ana", id="r", memory_ids=[key], at=utc_now() + timedelta(days=11))
    pump.send([Outgoing(Topic.TO_GRAPH, read)] * 3)
    await pump.run()
    assert [(memory["status"], memory["accessCount"]) for memory in rig.find("memories")] == [("active", 1)]


@pytest.mark.settings(MEMORY_CONSOLIDATION_MERGE_THRESHOLD=0.7)
async def test_consolidation_merges_what_its_dry_run_names_and_loses_no_detail(new_pump, steady):
    rig, pump = new_pump
    brief, full = "The billing service uses Postgres", "The billing service uses Postgres for its audit logs"
    for content in (brief, full, "The search service uses Postgres"):
        await pump.command("remember", "ana", content=content)
    before = rig.find("memories")
    planned = await planned_merges(pump.stores, Encoder(steady))
    assert [(merge.keeper.content, merge.other.content) for merge in planned] == [(full, brief)]
    assert rig.find("memories") == before

    await after(pump, Job.CONSOLIDATE)
    assert [content for content, status in statuses(rig).items() if status != "active"] == [brief]
    await pump.command("delete", "ana", memory_id=planned[0].keeper.id)
    assert statuses(rig)[brief] == "active"


@pytest.mark.settings(MEMSTREAM_MEMORY_QUOTA=1)
async def test_past_the_quota_a_new_memory_is_refused_and_a_repeat_is_not(new_pump):
    _, pump = new_pump
    said = ["I keep bees", "I use Vim", "I keep bees"]
    assert [(await pump.command("remember", "ana", content=text))["code"] for text in said] == [
        None,
        "quota_exceeded",
        None,
    ]


@pytest.mark.settings(MEMSTREAM_MEMORY_QUOTA=2)
@pytest.mark.parametrize("few", [500, 0], ids=["all at hand", "looked up"])
async def test_at_the_quota_an_episode_gives_way_and_nothing_said_is_dropped(new_pump, monkeypatch, few):
    monkeypatch.setattr("memstream.streams.memories.loading.FEW_MEMORIES", few)
    rig, pump = new_pump
    said = ["I ran a marathon in Graz last Sunday.", "I keep bees.", "I am allergic to sesame.", "I speak Welsh."]
    for event in say("ana", *said):
        pump.restart()
        await pump.ingest([event])
    assert statuses(rig) == dict.fromkeys(said, "active") | {said[0]: "pruned"}
    assert [m["data"]["content"] for m in pump.messages(Topic.FACTS, type="fact.removed")] == said[:1]
    assert (await pump.command("remember", "ana", content="I use Vim"))["code"] == "quota_exceeded"


@pytest.mark.settings(MEMSTREAM_MEMORY_QUOTA=1)
async def test_a_crash_after_making_room_does_not_lose_the_write(new_pump, monkeypatch):
    rig, pump = new_pump
    await pump.ingest(say("ana", "I ran a marathon in Graz last Sunday."))
    save = pump.stores.mongo.memories.save

    async def save_only_the_first(rows, revisions):
        await save(dict(list(rows.items())[:1]), revisions)
        raise Crash

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(pump.stores.mongo.memories, "save", save_only_the_first)
        await pump.command("remember", "ana", content="I am allergic to peanuts")
    pump.restart()
    await pump.run()
    assert statuses(rig) == {"I ran a marathon in Graz last Sunday.": "pruned", "I am allergic to peanuts": "active"}


async def test_a_plan_does_not_fade_before_its_day(new_pump):
    rig, pump = new_pump
    plan = f"I fly to Oslo on {utc_now() + timedelta(days=200):%d %B %Y}."
    await pump.command("remember", "ana", content=plan, category="episode")
    for days, status in ((199, "active"), (240, "pruned")):
        await after(pump, Job.DECAY, days=days)
        assert statuses(rig) == {plan: status}


@pytest.mark.parametrize("seed", range(3))
async def test_commands_take_effect_once_through_crashes(pump, idle, user, monkeypatch, seed):
    said = ["I live in Porto", "I keep bees", "I live in Ghent", "I keep bees", "I use Vim", "I live in Porto"] * 2
    commands = [{"type": "remember", "user_id": user, "command_id": f"c{n}", "content": c} for n, c in enumerate(said)]
    pump.publish(commands, Topic.COMMANDS)
    saboteur = Saboteur(monkeypatch, seed, largest_batch=3)
    await saboteur.run(pump)

    memories = idle.find("memories", user_id=user)
    assert saboteur.crashes > 1
    assert {m["content"]: (m["status"], len(m["sources"])) for m in memories} == {
        "I live in Porto": ("active", 4),
        "I live in Ghent": ("superseded", 2),
        "I keep bees": ("active", 4),
        "I use Vim": ("active", 2),
    }
    assert sorted(edge["weight"] for edge in idle.find("MemoryEdges", user_id=user)) == [2, 4, 4]
    assert set(idle.vectors("memory_embeddings", user_id=user)) == {memory["_id"] for memory in memories}
    versions = {(memory["_id"], version + 1) for memory in memories for version in range(memory["version"])}
    assert {(m["subject_id"], m["version"]) for m in pump.messages(Topic.FACTS, user_id=user)} == versions
    answered = {(m["subject_id"], m["type"]) for m in pump.messages(Topic.RESULTS, user_id=user)}
    assert answered == {(command["command_id"], "command.succeeded") for command in commands}
