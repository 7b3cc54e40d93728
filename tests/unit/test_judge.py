"""Repeats, corrections and statements that stand side by side, on the real embedder and with no store."""

import time

import pytest

from memstream.cognition.reading.local import read_locally
from memstream.cognition.revising.judge import Comparison
from memstream.cognition.revising.rules import RuleJudge
from memstream.schemas.facts import TripleStatement
from support.samples import HOSTILE_TEXTS, event


@pytest.fixture(scope="module")
def compare(embedder):
    judge = RuleJudge(embedder.embed)

    def ask(earlier, later):
        return judge.compare(earlier, later, float(embedder.embed([earlier])[0] @ embedder.embed([later])[0]))

    return ask


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I live in Porto", "We have just moved to Ghent"),
        ("My rent is 900 a month", "My rent is 950 a month"),
        ("I own a kayak", "I no longer own a kayak"),
        ("I love running", "I hate running"),
        ("The review is on Tuesday", "The review has moved to Friday"),
        ("I use Trello for planning", "I switched to Linear for planning"),
        ("I am engaged to Marit", "Marit and I got married"),
    ],
)
def test_a_correction_supersedes_however_close_its_wording_is(compare, earlier, later):
    assert compare(earlier, later) is Comparison.SUPERSEDES


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I love oolong", "I really love oolong tea"),
        ("Odile is my manager", "My manager is Odile"),
        ("I am allergic to walnuts", "I have a walnut allergy"),
    ],
)
def test_a_rewording_is_a_duplicate(compare, earlier, later):
    assert compare(earlier, later) is Comparison.DUPLICATE


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I live in Porto", "My brother lives in Ghent"),
        ("I live in Porto", "I live in Portugal"),
        ("I live in Porto", "I might move to Ghent"),
        ("Ines uses Rust", "Ines uses Go"),
        ("I drink coffee every morning", "I don't drink coffee in the evening"),
        ("Ana reports to Ben", "Ben reports to Cy"),
        ("Odile reviews my code", "I review Odile's code"),
        ("Order 1001 shipped", "Order 1002 shipped"),
        ("我下周去成都出差", "我下周去北京出差"),
    ],
)
def test_statements_that_can_both_be_true_stand(compare, earlier, later):
    assert compare(earlier, later) is Comparison.COMPATIBLE


@pytest.mark.parametrize(
    ("earlier", "later"),
    [("I am a teacher", "I am a musician"), ("I live in Porto and I keep bees in the garden", "I live in Ghent now")],
)
def test_a_doubt_retires_nothing(compare, earlier, later):
    assert compare(earlier, later) is Comparison.UNSURE


@pytest.mark.parametrize("text", HOSTILE_TEXTS.values(), ids=HOSTILE_TEXTS)
def test_no_text_makes_it_slow(compare, text):
    started = time.process_time()
    compare(text[:600], text[7:600])
    assert time.process_time() - started < 5


def statements(text, **fields):
    return [
        fact.content
        for fact in read_locally([event(text, **fields)]).statements
        if not isinstance(fact, TripleStatement)
    ]


@pytest.mark.parametrize("text", ["I no longer own a kayak", "My deadline is 4 May", "I don't eat meat"])
def test_chat_keeps_endings_denials_and_attributes_that_no_triple_holds(text):
    assert statements(text) == [text]
    assert statements(text, role="agent") == []


@pytest.mark.parametrize("text", ["I don't know", "Is my deadline 4 May?", "I might sell the kayak", "That is fine"])
def test_passing_remarks_give_no_statement(text):
    assert statements(text) == []
