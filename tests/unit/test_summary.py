import time

import pytest

from memstream.cognition.reading.summary import MAX_SUMMARY_CHARS, condense, find_entities, summarise
from memstream.cognition.reading.titles import name_topic
from memstream.schemas.events import ToolCall
from support.samples import HOSTILE_TEXTS, conversation, event

BOILER = (
    "Hi there!",
    "Hello! How are you today?",
    "Well, the gas boiler loses pressure every night.",
    "A gas boiler that loses pressure usually has a leaking relief valve.",
    "Thanks so much!",
    "You're welcome!",
)


def topic_of(events):
    return name_topic(events, summarise(events))


def test_a_summary_keeps_the_substance_in_order_and_drops_the_pleasantries():
    assert summarise(conversation(*BOILER)) == f"The gas boiler loses pressure every night. {BOILER[3]}"


def test_named_speakers_are_credited():
    summary = summarise(conversation(*BOILER, names=("Ana", "Ben")))
    assert summary == f"Ana: The gas boiler loses pressure every night. Ben: {BOILER[3]}"


def test_a_fact_about_the_user_wins_a_place():
    events = conversation(
        "Suggest a picnic menu.",
        "A picnic menu needs sandwiches. Cucumber sandwiches suit a picnic. Pack the sandwiches in paper.",
        "I am allergic to walnuts.",
    )
    assert "I am allergic to walnuts." in summarise(events)


def test_system_prompts_and_code_stay_out_of_a_summary():
    events = [
        event("You are a meticulous plumbing assistant.", 0, role="system"),
        event("The parser crashes on empty files.\n```\nraise TokenError(parser, files)\n```", 1),
    ]
    assert summarise(events) == "The parser crashes on empty files."


def test_a_tool_call_with_no_text_has_a_summary_and_a_topic():
    events = [event("", role="agent", type="action", tool_calls=[ToolCall(name="track_parcel", arguments="88")])]
    assert summarise(events) == "track_parcel(88)"
    assert topic_of(events) == "Track_parcel"


def test_merged_summaries_stay_bounded_and_end_on_a_whole_sentence():
    summaries = [f"Shipment {n} of {'very ' * n}heavy granite left quarry Q{n} on a barge." for n in range(25)]
    merged = condense(summaries)
    assert len(merged) <= MAX_SUMMARY_CHARS
    assert merged.endswith("on a barge.")
    assert condense([summaries[0]] * 25) == summaries[0]


def test_merging_keeps_each_sentence_with_its_speaker():
    merged = condense(["Ana: Thanks. The kiln cracked.", "Ben: Order new firebricks."])
    assert merged == "Ana: The kiln cracked. Ben: Order new firebricks."


@pytest.mark.parametrize(
    ("turns", "topic"),
    [
        (BOILER, "Gas boiler"),
        (("Hi Marta, I lost my passport.", "Report the passport to the consulate."), "Passport"),
        (("Hi!", "Hello, how are you?"), "Small talk"),
        (("Mein Fahrrad ist kaputt.", "Bring das Fahrrad zur Werkstatt."), "Fahrrad"),
        (("我下周去成都出差。",), "我下周去成都出差"),
    ],
)
def test_a_topic_reads_as_a_title(turns, topic):
    assert topic_of(conversation(*turns)) == topic


def test_entities_are_names_and_not_the_first_words_of_sentences():
    assert find_entities(conversation("Yesterday badge QX-55 failed in New Delhi.")) == ["QX-55", "New Delhi"]


@pytest.mark.parametrize("name", HOSTILE_TEXTS)
def test_hostile_text_gives_a_bounded_summary_and_topic_quickly(name):
    events, started = conversation(HOSTILE_TEXTS[name], HOSTILE_TEXTS[name]), time.process_time()
    summary = summarise(events)
    assert len(summary) <= MAX_SUMMARY_CHARS
    assert 0 < len(name_topic(events, summary)) <= 80
    assert time.process_time() - started < 2
