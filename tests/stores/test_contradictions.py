"""Doubtful pairs, and what the order of arrival may not change."""

from itertools import permutations

import pytest

from memstream.cognition.revising.fitted import FittedJudge
from memstream.cognition.revising.judge import Comparison
from memstream.recall.present.context import build_context
from memstream.recall.present.search import search
from memstream.recall.retrieve.retriever import Retriever
from memstream.schemas.api import ContextRequest, SearchRequest
from memstream.schemas.base import utc_now
from memstream.schemas.ids import User
from memstream.schemas.settings import Settings
from memstream.schemas.topics import Topic
from memstream.sinks.stores import Stores
from memstream.sinks.vectors import Encoder
from support.model_server import says
from support.pump import Pump

TEACHER, MUSICIAN = "I am a teacher", "I am a musician"


@pytest.fixture(autouse=True)
def _unsure_of_the_two_jobs(monkeypatch):
    """Where the model is unsure moves with each fit, and these tests are about what follows from it."""
    real = FittedJudge.compare

    def compare(self, pairs):
        doubted = [{earlier.text, later.text} == {TEACHER, MUSICIAN} for earlier, later in pairs]
        return [Comparison.UNSURE if doubt else said for doubt, said in zip(doubted, real(self, pairs), strict=True)]

    monkeypatch.setattr(FittedJudge, "compare", compare)


async def tell_both(pump, user):
    return [(await pump.command("remember", user, content=text))["memory_id"] for text in (TEACHER, MUSICIAN)]


def standing(rig, user):
    return {m["content"]: (m["status"], len(m["contradicts"])) for m in rig.find("memories", user_id=user)}


async def test_a_doubtful_pair_stays_current_and_flagged_until_it_is_resolved(pump, idle, user):
    first, second = await tell_both(pump, user)
    assert standing(idle, user) == {TEACHER: ("active", 1), MUSICIAN: ("active", 1)}
    assert pump.messages(Topic.FACTS, user_id=user, type="fact.flagged")

    ruling = {"memory_id": first, "other_id": second, "verdict": "compatible"}
    assert (await pump.command("resolve", user, **ruling))["code"] is None
    assert standing(idle, user) == {TEACHER: ("active", 0), MUSICIAN: ("active", 0)}
    assert (await pump.command("resolve", user, **ruling))["code"] == "not_flagged"


async def test_an_llm_settles_a_flagged_pair_by_a_command(idle, model, steady, user):
    model.script(says({"verdict": "supersedes"}))
    async with Stores(Settings.load(idle.environment | model.settings)) as stores:
        await tell_both(Pump(stores, steady), user)
    assert standing(idle, user) == {TEACHER: ("superseded", 0), MUSICIAN: ("active", 0)}
    assert [change["actor"] for change in idle.find("memory_audits", user_id=user, action="resolve")] == ["llm"]


async def test_periods_and_edge_weights_are_the_same_in_every_order_of_arrival(pump, idle, user):
    story = ["I live in Porto", "I live in Ghent", "I live in Porto", "I live in Porto"]
    outcomes = []
    for number, order in enumerate(permutations(range(len(story)))):
        name = f"{user}-{number}"
        for month in order:
            await pump.command("remember", name, content=story[month], timestamp=f"2026-0{month + 1}-01")
        periods = {
            m["content"]: [(p["valid_from"].month, p["valid_to"] and p["valid_to"].month) for p in m["periods"]]
            for m in idle.find("memories", user_id=name)
        }
        outcomes.append((periods, [edge["weight"] for edge in idle.find("MemoryEdges", user_id=name)]))
    assert outcomes == [({story[0]: [(1, 2), (3, None)], story[1]: [(2, 3)]}, [3])] * 24


async def test_a_doubtful_pair_is_always_shown_together_with_its_dates(pump, steady, user):
    await pump.command("remember", user, content=TEACHER, timestamp="2026-01-05")
    await pump.command("remember", user, content=MUSICIAN, timestamp="2026-04-05")
    retriever, scope = Retriever(pump.stores, Encoder(steady)), User("default", user)
    found = await search(retriever, scope, SearchRequest(query="musician", kinds=["memory"], limit=2, touch=False))
    assert [hit.content for hit in found.results] == [TEACHER, MUSICIAN]
    for budget in range(30, 130, 5):
        text = (await build_context(retriever, scope, ContextRequest(query="musician", max_tokens=budget))).text
        assert text.count("musician") == text.count(f"- [2026-01-05] {TEACHER}\n- [2026-04-05] {MUSICIAN} (may")
    assert text.count("musician") == 1


async def test_only_a_person_retires_a_pinned_memory(idle, model, steady, user):
    model.script(says({"verdict": "supersedes"}))
    emacs, helix = "My editor is Emacs", "My editor is Helix"
    async with Stores(Settings.load(idle.environment | model.settings)) as stores:
        pump = Pump(stores, steady)
        pinned = await pump.command("remember", user, content=emacs, pinned=True)
        later = await pump.command("remember", user, content=helix)
        assert standing(idle, user) == {emacs: ("active", 1), helix: ("active", 1)}

        ruling = {"memory_id": pinned["memory_id"], "other_id": later["memory_id"], "verdict": "supersedes"}
        await pump.command("resolve", user, **ruling)
    assert standing(idle, user) == {emacs: ("superseded", 0), helix: ("active", 0)}


@pytest.mark.parametrize("route", ["chat", "remember"])
@pytest.mark.parametrize("since", ["2026-03-01", None], ids=["imported", "live"])
async def test_a_statement_from_a_wrong_clock_does_not_outrank_what_is_said_since(pump, idle, user, route, since):
    story = {
        "I live in Porto": "2026-01-01",
        "I live in Ghent": "2062-02-01",
        "I live in Leeds": since or str(utc_now()),
    }
    for count, (content, time) in enumerate(story.items(), 1):
        if route == "chat":
            await pump.ingest([{"user_id": user, "content": content, "timestamp": time}])
        else:
            await pump.command("remember", user, content=content, timestamp=time)
        assert standing(idle, user) == dict.fromkeys(list(story)[:count], ("superseded", 0)) | {content: ("active", 0)}
    assert all(memory["valid_from"] <= utc_now() for memory in idle.find("memories", user_id=user))
