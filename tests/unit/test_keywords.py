import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memstream.cognition.ranking.keywords import query_terms, terms
from memstream.cognition.ranking.observations import Observations
from memstream.cognition.ranking.query import read_query
from memstream.cognition.ranking.ranker import Asked, Ranker, Weights
from memstream.cognition.ranking.transcript import Texts, Transcript
from memstream.ops.evaluation.datasets import Turn, as_events
from support.samples import START


def ranked(texts, query, speakers=None, **weights):
    """By keywords alone, best first, and only those that match."""
    transcript = Transcript(2)
    turns = [
        Turn(content=text, speaker=name) for text, name in zip(texts, speakers or [None] * len(texts), strict=True)
    ]
    for event in as_events(turns):
        transcript.add(event, event.text)
    visible = np.ones(len(texts), dtype=bool)
    asked = Asked(transcript, read_query(query, transcript.speakers, START), visible, Weights(**weights))
    scores, _ = Ranker(asked, None, Texts(2), Observations([], {}.__getitem__)).events()
    return [texts[row] for row in np.argsort(-scores.points) if scores.matched[row]]


CASES = [
    ("我下周去成都出差", "成都"),
    ("我的猫很可爱", "猫"),
    ("来週は東京でラーメンを食べます", "ラーメン"),
    ("ฉันจะไปเชียงใหม่สัปดาห์หน้า", "เชียงใหม่"),
    ("저는 서울에서 살아요", "서울"),
    ("Мой кот любит рыбу", "кот"),
    ("Мы купили ёлку", "елка"),
    ("मुझे किताब पसंद है", "किताब"),
    ("أُحِبُّ القَهْوَة", "القهوة"),
    ("Le café de Łódź", "CAFE lodz"),
    ("Die Straße ist gesperrt", "strasse"),
    ("Η οδός είναι κλειστή", "ΟΔΟΣ"),
    ("My badge is QX-55", "qx55"),
    ("Locker ＡＢ１２ is free", "AB-12"),
    ("We write C++ daily", "c++"),
    ("The payments_service is down", "payments"),
    ("She was running late", "runs"),
    ("To be or not to be", "to be or not"),
]


@pytest.mark.parametrize(("text", "query"), CASES)
def test_keywords_alone_find_the_right_text_in_any_script(text, query):
    others = ["My badge is QX-56", "We write C# daily", "成功的都市"]
    assert ranked([text for text, _ in CASES] + others, query)[0] == text


def test_a_long_text_is_found_by_its_last_word():
    long = "the quarterly report goes on and on " * 3000 + "zeppelin"
    assert ranked(["hello there", long, "thanks a lot", "see you"], "zeppelin")[0] == long


def test_an_answer_is_found_through_the_question_before_it():
    texts = ["Lovely day", "It is", "Bus was late", "Again", "What did you cook on Sunday?", "A mushroom risotto"]
    assert "A mushroom risotto" in ranked(texts, "what was cooked on Sunday")[:2]
    assert ranked(texts, "what was cooked on Sunday", neighbours=0) == ["What did you cook on Sunday?"]


def test_naming_a_speaker_prefers_what_they_said_to_what_was_said_to_them():
    texts = ["Ana, my dog is a pug", "My dog is a collie"]
    assert ranked(texts, "what is ana's dog", ["Ben", "Ana Silva"])[0] == "My dog is a collie"


@given(st.text())
def test_a_text_holds_every_term_of_itself_as_a_query(text):
    assert set(query_terms(text)) <= set(terms(text, keep_stop_words=True))


@pytest.mark.parametrize("query", ["what happened to billing?", "Billing status"])
def test_a_speaker_whose_name_is_a_word_does_not_take_that_word_from_the_query(query):
    texts = ["We moved billing to Postgres", *(f"Here is ferry time number {n}" for n in range(12))]
    assert ranked(texts, query, [None] + ["Billing Assistant"] * 12)[0] == texts[0]
