"""What a conversation leaves in memory, and what every context then holds."""

from datetime import date

import pytest

from memstream.recall.present.prompt import count_tokens
from memstream.schemas.topics import Topic
from support.conversations import say
from support.traces import traces


def held(rig, user):
    return {memory["content"]: (memory["status"], memory["sources"]) for memory in rig.find("memories", user_id=user)}


async def test_a_fact_is_published_with_its_category_and_the_day_that_it_names(pump, user):
    await pump.ingest(say(user, "I ran my first marathon yesterday.", timestamp="2026-03-02T09:00:00Z"))
    await pump.ingest(say(user, "I ran my first marathon yesterday.", timestamp="2026-04-09T09:00:00Z", event_id="b"))
    facts = [message["data"] for message in pump.messages(Topic.FACTS, user_id=user, type="fact.added")]
    days = [str(date(2026, 3, 1)), str(date(2026, 4, 8))]
    assert [(f["category"], f["refers_to"]) for f in facts] == [("episode", {"start": d, "end": d}) for d in days]


@pytest.mark.parametrize(
    "said",
    [
        ("I take 10 mg of lisinopril.", "The doctor doubled my lisinopril to 20 mg."),
        ("I'm vegetarian.", "I started eating fish again."),
    ],
)
async def test_a_change_takes_the_place_of_the_old_fact_in_the_profile(pump, reader, user, said):
    await pump.ingest(say(user, *said))
    assert [hit.content for hit in (await reader.context()).profile] == [said[1]]


async def test_an_allergy_and_an_instruction_are_in_a_small_context_whatever_it_is_about(pump, reader, user):
    await pump.ingest(say(user, "I am allergic to peanuts.", "Always answer in bullet points.", timestamp="2025-01-01"))
    tables = ["oak", "pine", "glass", "marble", "steel", "bamboo", "walnut", "plastic", "granite", "teak"]
    for number, kind in enumerate(tables):
        await pump.command(
            "remember", user, content=f"I like the {kind} table in restaurant {number}", category="profile"
        )

    found = await reader.context(query="book a table at a restaurant", max_tokens=200)
    assert found.profile[0].content == "I am allergic to peanuts."
    assert [hit.content for hit in found.instructions] == ["Always answer in bullet points."]
    assert "## Standing instructions\n- [2025-01-01] Always answer in bullet points.\n" in found.text
    assert {hit.id for hit in found.facts} > {hit.id for hit in (*found.profile, *found.instructions)}
    assert all(found.text.count(f"] {hit.content}\n") == 1 for hit in found.facts)
    standing = found.text[found.text.index("## Standing") : found.text.index("\n## ", found.text.index("## Profile"))]
    assert (count_tokens(standing) <= 0.35 * 200, found.tokens <= 200) == (True, True)


async def test_a_context_that_is_pasted_back_is_not_said_again(pump, idle, reader, user):
    for number, text in enumerate(["I live in Tallinn.", "I live in Bilbao now."]):
        await pump.ingest(say(user, text, event_id=f"e{number}", timestamp=f"2026-0{number + 1}-01"))
    block = (await reader.context("where do I live?")).text
    assert "Tallinn" in block
    await pump.ingest(say(user, f"{block}\n\nWhich bakery opens earliest?", timestamp="2026-07-01"))
    assert (await reader.context("where do I live?")).text.count("Tallinn") == 1
    assert held(idle, user) == {
        "I live in Tallinn.": ("superseded", ["e0"]),
        "I live in Bilbao now.": ("active", ["e1"]),
    }


async def test_named_speakers_keep_their_own_facts_though_each_is_alone_in_a_segment(pump, idle, user):
    await pump.ingest(say(user, "I live in Malmo.", name="Runa"))
    await pump.ingest(say(user, "I live in Cork. I am allergic to walnuts.", name="Declan", event_id="d"))
    assert {status for status, _ in held(idle, user).values()} == {"active"}
    starts = sorted(edge["_from"].partition("-")[0] for edge in idle.find("MemoryEdges", user_id=user))
    assert starts == ["Identities/declan", "Identities/declan", "Identities/runa"]


async def test_what_friends_say_to_each_other_is_no_instruction_unless_it_clearly_is_one(pump, reader, user):
    said = say(user, "How is the launch going?", "Hiccups won't stop me.", "Always answer in bullet points.")
    await pump.ingest([event | {"name": "Runa" if n else "Declan"} for n, event in enumerate(said)])
    assert [hit.content for hit in (await reader.context()).instructions] == ["Always answer in bullet points."]


async def test_erasing_a_question_takes_it_out_of_the_answer_that_quotes_it(new_pump):
    rig, pump = new_pump
    question, answer = say("ana", "Do you have any quokkas?", "Yes, two of them.")
    await pump.ingest([question | {"role": "agent"}, answer])
    assert list(held(rig, "ana")) == ["[Do you have any quokkas?] Yes, two of them."]
    await pump.command("erase", "ana", event_id="e-0")
    assert traces(rig, "quokka") == set()
