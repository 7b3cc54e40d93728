"""What a context holds, and how it says it."""

import pytest

from memstream.recall.present.prompt import count_tokens
from support.conversations import say

ERRANDS = [
    "The gutter above the porch leaks when it rains.",
    "I ordered a new kettle for the office kitchen.",
    "Our choir rehearses in the school hall.",
    "The printer on the second floor jams on thick paper.",
    "I planted garlic along the south wall.",
    "My cousin restores old clocks.",
]


def on_days(user, *texts, month="2026-03", **fields):
    """Each text has a day, and a session, of its own."""
    events = say(user, *texts, **fields)
    return [e | {"session_id": f"s{n}", "timestamp": f"{month}-{n + 1:02}T10:00Z"} for n, e in enumerate(events)]


def lines_with(found, word):
    return [line for line in found.text.splitlines() if word in line]


async def test_a_fact_is_said_once_though_it_is_a_message_a_memory_and_a_summary(pump, reader, user):
    await pump.ingest(on_days(user, "I am allergic to sesame.", *ERRANDS))
    await pump.command("remember", user, content="I am allergic to sesame")
    for fields in ({"query": "sesame allergy"}, {}, {"query": "sesame", "session_id": None}, {"session_id": "s0"}):
        found = await reader.context(**fields)
        assert found.text.count("allergic to sesame") == 1, found.text
        assert [hit.content for hit in found.profile][:1] == ["I am allergic to sesame."]


async def test_the_sentence_that_answers_is_quoted_with_its_date_and_speaker(pump, reader, user):
    told = "Hi Ben! Good to hear from you. I left the spare key with Mrs Okafor at number 12. How are you?"
    first, *others = on_days(user, told, *ERRANDS, name="Ben")
    await pump.ingest([first | {"name": "Ana"}, *others])
    found = await reader.context("who has the spare key?", max_tokens=100)
    assert lines_with(found, "Okafor") == ["- [2026-03-01] Ana: I left the spare key with Mrs Okafor at number 12."]


async def test_a_bare_answer_comes_with_its_question(pump, reader, user):
    question, answer = say(user, "Which port does the staging database listen on?", "6543.", session_id="db")
    await pump.ingest(
        [question, answer | {"role": "agent"}, *(e | {"event_id": e["content"]} for e in say(user, *ERRANDS))]
    )
    text = (await reader.context("staging database port", max_tokens=120)).text
    assert text.index("user: Which port") < text.index("agent: 6543.")


@pytest.mark.parametrize("query", ["where do I live?", "Porto", "Ghent"])
async def test_a_changed_fact_is_shown_with_its_history_whichever_value_matches(pump, reader, user, query):
    await pump.ingest(on_days(user, "I live in Porto.", *ERRANDS, "I live in Ghent now."))
    found = await reader.context(query)
    old, new = lines_with(found, "I live in")
    assert f"{old}\n{new}" in found.text
    assert (old[:14], old.endswith("I live in Porto. (true until 2026-03-08)")) == ("- [2026-03-01]", True)
    assert (new[:14], new.endswith("I live in Ghent now.")) == ("- [2026-03-08]", True)
    assert [hit.content for hit in found.facts if "I live" in hit.content] == ["I live in Ghent now."]


async def test_a_context_as_of_a_day_gives_away_nothing_later(pump, reader, user):
    await pump.ingest(on_days(user, "I live in Porto.", "I live in Ghent now."))
    for query in ("where do I live?", None):
        text = (await reader.context(query, as_of="2026-03-01", session_id=None)).text
        assert ("Porto" in text, "Ghent" in text, "until" in text) == (True, False, False)


async def test_an_instruction_that_has_been_replaced_is_not_under_the_heading_that_is_followed(
    pump, idle, reader, user
):
    await pump.ingest(on_days(user, "Always answer in French.", "From now on, always answer in German, not French."))
    assert [memory["status"] for memory in idle.find("memories", user_id=user)].count("superseded") == 1
    sections = (await reader.context("which language should you answer in?")).text.split("\n## ")
    assert ("German" in sections[1], "Always answer in French" in sections[1]) == (True, False)


async def test_the_window_has_as_many_events_as_asked_for_and_loses_its_oldest_first(pump, reader, user):
    turns = [f"This is turn number {number} of our talk." for number in range(20)]
    await pump.ingest(say(user, *turns))

    async def window(**fields):
        return [hit.content for hit in (await reader.context(session_id="default", **fields)).window]

    assert [await window(), await window(window=0), await window(window=15)] == [turns[-10:], [], turns[-15:]]
    tight = await window(max_tokens=100)
    assert (1 < len(tight) < 10, tight) == (True, turns[-len(tight) :])


async def test_one_huge_recent_message_is_cut_and_leaves_room_for_others(pump, reader, user):
    await pump.ingest(say(user, "An earlier turn.", "log line " * 5_000 + "Why did it stop?"))
    found = await reader.context(session_id="default", max_tokens=300)
    assert [hit.snippet is None for hit in found.window] == [True, False]
    assert (" … " in found.text, "Why did it stop?" in found.text) == (True, True)


async def test_no_budget_is_passed_and_the_lists_hold_only_what_the_text_does(pump, reader, user):
    await pump.ingest(on_days(user, "Always answer briefly.", "I live in Porto.", *ERRANDS, "I live in Ghent now."))
    for budget in range(1, 260, 7):
        for fields in ({"query": "where do I live, and what did I plant?"}, {"session_id": None}):
            found = await reader.context(max_tokens=budget, **fields)
            assert count_tokens(found.text) == found.tokens <= budget
            assert all(
                (hit.snippet or hit.content) in found.text for hit in (*found.facts, *found.events, *found.window)
            )


async def test_what_another_agent_heard_is_shown_only_as_a_memory(pump, reader, user):
    await pump.ingest(say(user, "I am allergic to sesame. Is the harbour restaurant open late?", agent_id="chef"))
    found = await reader.context("sesame at the harbour restaurant", agent_id="coach", session_id=None)
    assert ("allergic to sesame" in found.text, "harbour" in found.text, found.events) == (True, False, [])


@pytest.mark.parametrize("query", ["any quokkas?", "how many quokkas do I have, two?"])
async def test_a_question_is_said_once_though_the_memory_of_its_answer_holds_it(pump, reader, user, query):
    question, answer = say(user, "Do you have any quokkas?", "Yes, two of them.")
    await pump.ingest([question | {"role": "agent"}, answer])
    text = (await reader.context(query)).text
    assert (text.count("any quokkas"), text.count("two of them")) == (1, 1), text


async def test_a_fact_that_comes_back_is_shown_as_true_again(pump, reader, user):
    health = [f"I am severely allergic to {food} and always carry an adrenaline pen." for food in ("sesame", "eggs")]
    await pump.ingest(on_days(user, "I live in Lisbon.", "I live in Berlin now.", "I live in Lisbon.", *health))
    lines = lines_with(await reader.context("where do I live?", max_tokens=300), "I live in")
    assert [(line[3:13], "until" in line) for line in lines] == [
        ("2026-03-01", True),
        ("2026-03-02", True),
        ("2026-03-03", False),
    ]


async def test_an_edited_memory_takes_the_place_of_the_words_that_it_corrected(pump, idle, reader, user):
    await pump.ingest(say(user, "My locker code is 4471."))
    (memory,) = idle.find("memories", user_id=user)
    await pump.command(
        "update", user, memory_id=memory["_id"], version=memory["version"], content="My locker code is 9902."
    )
    for query in ("locker code", None):
        text = (await reader.context(query)).text
        assert (text.count("9902. (corrected)"), "4471" in text) == (1, False), text
        assert "9902. (corrected)" in (await reader.context(query, session_id="default")).text


async def test_a_summary_does_not_bring_back_a_fact_that_has_ended(pump, reader, user):
    await pump.ingest(say(user, "I live in Lisbon.", "The bakery by the gym opens at six.", timestamp="2026-01-05"))
    await pump.ingest(say(user, "I live in Berlin now.", event_id="b", session_id="b", timestamp="2026-03-05"))
    for query in ("bakery and gym", None):
        assert all("true until" in line for line in lines_with(await reader.context(query), "live in Lisbon"))


async def test_each_question_keeps_its_answer_however_often_that_was_given(pump, reader, user):
    days = {"monday": "No", "tuesday": "Yes", "wednesday": "No", "thursday": "Yes"}
    turns = say(user, *(text for day, answer in days.items() for text in (f"is the museum open on {day}?", answer)))
    await pump.ingest([turn | {"role": ("user", "agent")[n % 2]} for n, turn in enumerate(turns)])
    lines = lines_with(await reader.context("when is the museum open?"), ": ")
    assert [line.partition(": ")[2] for line in lines] == [turn["content"] for turn in turns]


async def test_of_the_same_words_the_latest_are_shown_and_a_sign_makes_them_others(pump, reader, user):
    amounts = [f"Your account balance is {amount} euros." for amount in (50, -50, 50)]
    await pump.ingest(on_days(user, *amounts, role="tool"))
    lines = lines_with(await reader.context("account balance"), "balance")
    assert [(line[3:13], line.split()[-2]) for line in lines] == [("2026-03-02", "-50"), ("2026-03-03", "50")]


async def test_a_reply_that_tells_nothing_is_left_out(pump, reader, user):
    told, reply = say(user, "The kiln must cool for fourteen hours.", "OK")
    await pump.ingest([told, reply | {"role": "agent"}])
    assert [hit.id for hit in (await reader.context("how long does the kiln cool?")).events] == ["e-0"]


async def test_instructions_stand_oldest_first_so_that_the_last_word_is_the_latest(pump, reader, user):
    await pump.ingest(on_days(user, "Always answer in bullet points.", "Always keep your answers short."))
    for query in ("bullet points", "short"):
        text = (await reader.context(query)).text
        assert text.index("bullet points") < text.index("answers short")


async def test_the_day_that_a_memory_names_is_counted_in_the_callers_time_zone(pump, reader, user):
    await pump.ingest(say(user, "I ran my first marathon yesterday.", timestamp="2026-03-10T23:00Z"))
    (line,) = lines_with(await reader.context("marathon", timezone="Asia/Tokyo"), "marathon")
    assert (line[:14], line.endswith("(refers to 2026-03-10)")) == ("- [2026-03-11]", True)
