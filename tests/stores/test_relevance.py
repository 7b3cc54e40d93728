"""What bears on a query, by its subject and by the time that it names."""

import pytest

from support.conversations import say

HABITS = ["I drink espresso every morning.", "I enjoy crime novels at night.", "I own a folding bicycle."]
NOW = "2026-06-10T12:00Z"


def dated(user, said):
    events = zip(say(user, *said.values()), said, strict=True)
    return [event | {"timestamp": time, "session_id": time} for event, time in events]


async def test_a_question_about_what_was_never_said_can_be_answered_with_nothing(pump, reader, user):
    await pump.ingest(say(user, *HABITS, "Which ferry goes to Arran?"))
    query = "what is my passport number?"
    assert {hit.relevant for hit in await reader.search(query)} == {False}
    assert await reader.search(query, only_relevant=True) == []
    found = await reader.context(query)
    assert (found.events, found.chains, found.facts) == ([], [], found.profile)


@pytest.mark.parametrize(("query", "answer"), [("how do I take my coffee?", "e-0"), ("do I have a bike?", "e-2")])
async def test_a_paraphrase_is_relevant_and_its_neighbours_are_not(pump, reader, user, query, answer):
    await pump.ingest(say(user, *HABITS))
    hits = await reader.search(query, only_relevant=True, kinds=["event", "memory", "edge"])
    assert {source for hit in hits for source in hit.sources} == {answer}
    assert all(hit.relevant for hit in hits)


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("what did we talk about yesterday?", "ferry"),
        ("what did we discuss last week?", "boiler"),
        ("what did we talk about two months ago?", "hallway"),
        ("what did we talk about in December?", "piano"),
    ],
)
async def test_a_time_in_the_query_is_read_against_now(pump, reader, user, query, first):
    said = {
        "2025-12-20T10:00Z": "We talked about the piano tuning quote.",
        "2026-04-11T10:00Z": "We talked about repainting the hallway.",
        "2026-06-03T10:00Z": "The boiler service is booked.",
        "2026-06-09T10:00Z": "We talked about the ferry booking and the cabin upgrade.",
        "2026-06-10T09:00Z": "We talked about the greenhouse heater.",
    }
    await pump.ingest(dated(user, said))
    assert first in (await reader.search(query, now=NOW))[0].content
    (only,) = await reader.search(query, now=NOW, only_relevant=True, kinds=["event"])
    assert first in only.content
    assert [hit.id for hit in (await reader.context(query, now=NOW, max_tokens=300)).events] in ([only.id], [])
    assert first in (await reader.context(query, now=NOW, max_tokens=300)).text


async def test_yesterday_and_a_lines_date_are_in_the_callers_time_zone(pump, reader, user):
    await pump.ingest(dated(user, {"2026-06-09T03:00Z": "The tiles are blue.", "2026-06-10T03:00Z": "The van is red."}))
    query = "what did we talk about yesterday?"
    assert (await reader.search(query, now=NOW))[0].sources == ["e-0"]
    assert (await reader.search(query, now=NOW, timezone="America/Denver"))[0].sources == ["e-1"]
    assert "[2026-06-09] user: The van" in (await reader.context(query, now=NOW, timezone="America/Denver")).text


async def test_a_time_matches_the_days_that_a_memory_names_as_well_as_when_it_was_said(pump, reader, user):
    said = {
        "2026-01-10T10:00Z": "I will run the Lisbon marathon on 12 April.",
        "2026-02-20T10:00Z": "I ran the Seville marathon yesterday.",
    }
    await pump.ingest(dated(user, said))
    for month, source in (("April", "e-0"), ("February", "e-1")):
        for kind in ("event", "memory"):
            assert (await reader.search(f"which marathon did I run in {month}?", now=NOW, kinds=[kind]))[0].sources == [
                source
            ]


async def test_the_users_words_outrank_an_assistants_echo_unless_the_assistants_are_asked_for(pump, reader, user):
    own, echo = say(user, "The budget for the roof is 9,000.", "For the roof, I suggest a budget of 12,000.")
    await pump.ingest([own, echo | {"role": "agent"}])
    assert (await reader.search("what is the roof budget?", kinds=["event"]))[0].id == "e-0"
    assert (await reader.search("what roof budget did you suggest?", kinds=["event"]))[0].id == "e-1"
