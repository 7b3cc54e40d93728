"""Repeats, corrections and statements that stand side by side, on the real embedder and with no store."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pytest

from memstream.cognition.language.caches import clear_text_caches
from memstream.cognition.revising.features import read_statement
from memstream.cognition.revising.fitted import FittedJudge
from memstream.cognition.revising.judge import Comparison, Embedded
from support.samples import HOSTILE_TEXTS


@pytest.fixture(scope="module")
def judge():
    return FittedJudge("Xenova/all-MiniLM-L6-v2")


@pytest.fixture(scope="module")
def embedded(embedder):
    return lambda text: Embedded(text, embedder.embed([text])[0])


@pytest.fixture(scope="module")
def compare(judge, embedded):
    return lambda earlier, later: judge.compare([(embedded(earlier), embedded(later))])[0]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I live in Leeds.", "I moved to Lisbon."),
        ("I live in Porto", "I live in Ghent now"),
        ("I live in Porto", "I live in Ghent"),
        ("I live in Ghent", "I live in Porto"),
        ("I live in Tallinn.", "I live in Bilbao now."),
        ("I work at Alto", "I work at Brio"),
        ("My editor is Emacs", "My editor is Helix"),
        ("I take 10 mg of lisinopril.", "The doctor doubled my lisinopril to 20 mg."),
        ("I'm vegetarian.", "I started eating fish again."),
        ("My rent is 900 a month", "My rent is 950 a month"),
        ("I own a kayak", "I no longer own a kayak"),
        ("I love running", "I hate running"),
        ("I use Trello for planning", "I switched to Linear for planning"),
    ],
)
def test_a_correction_supersedes_however_close_its_wording_is(compare, earlier, later):
    assert compare(earlier, later) is Comparison.SUPERSEDES


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I live in Porto", "We have just moved to Ghent"),
        ("The review is on Tuesday", "The review has moved to Friday"),
        ("I am engaged to Marit", "Marit and I got married"),
    ],
)
def test_a_correction_near_the_threshold_is_at_least_flagged(compare, earlier, later):
    assert compare(earlier, later) in (Comparison.SUPERSEDES, Comparison.UNSURE)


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
        ("I love oolong", "My sister loves oolong"),
        ("Ines works at Halden", "Ines runs Halden's book club"),
        ("I use Rust.", "I use Redis."),
        ("I am a teacher", "I am a musician"),
        ("Ines uses Rust", "Ines uses Go"),
        ("I have a cat allergy.", "I have a cat."),
        ("Ana reports to Ben", "Ben reports to Cy"),
        ("Order 1001 shipped", "Order 1002 shipped"),
    ],
)
def test_statements_that_can_both_be_true_stand(compare, earlier, later):
    assert compare(earlier, later) is Comparison.COMPATIBLE


def test_a_change_of_one_thing_leaves_the_others(judge, embedded):
    facts = ["I work at Siemens.", "I'm a nurse.", "I smoke.", "I'm 34.", "I keep bees.", "I drive a Skoda to work."]
    changes = ["I live in Ghent now.", "I'm vegan now.", "I don't swim anymore.", "Call me Samira from now on."]
    found = judge.compare([(embedded(fact), embedded(change)) for fact in facts for change in changes])
    assert set(found) == {Comparison.COMPATIBLE}


def test_a_partly_outdated_statement_is_flagged_and_not_retired(compare):
    assert compare("I live in Porto and I keep bees in the garden", "I live in Ghent now") is Comparison.UNSURE


@pytest.mark.parametrize("text", HOSTILE_TEXTS.values(), ids=HOSTILE_TEXTS)
def test_no_text_makes_it_slow(compare, text):
    started = time.process_time()
    compare(text[:600], text[7:600])
    assert time.process_time() - started < 5


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("我下周去成都出差", "我下周去北京出差"),
        ("Ich bin in Berlin", "Ich bin in Hamburg"),
        ("Vivo en Madrid", "Ahora vivo en Sevilla"),
        ("Я живу в Казани", "Я живу в Казани."),
        ("I live in Porto", "Agora moro em Braga"),
        ("", "..."),
        ("I live in Porto. " * 40, "I live in Porto. " * 40),
    ],
)
def test_other_languages_and_documents_are_left_alone(compare, earlier, later):
    assert compare(earlier, later) is Comparison.COMPATIBLE


@pytest.mark.parametrize(("model", "size"), [("text-embedding-3-small", 1536), ("e5-small-v2", 384)])
def test_the_vectors_of_another_embedder_are_ignored(model, size):
    pairs = [
        ("I live in Porto", "I live in Ghent now"),
        ("Odile is my manager", "My manager is Odile"),
        ("I love oolong", "My sister loves oolong"),
    ]
    nonsense = np.full(size, np.nan, np.float32)
    found = FittedJudge(model).compare([(Embedded(one, nonsense), Embedded(other, nonsense)) for one, other in pairs])
    assert found == [Comparison.SUPERSEDES, Comparison.DUPLICATE, Comparison.COMPATIBLE]


def test_an_answer_depends_on_neither_the_other_pairs_nor_other_threads(judge, embedded):
    texts = ["I own a kayak", "I no longer own a kayak", "I have a kayak", "成都", "I live in Ghent", "I live in Porto"]
    texts += [f"On day {day} we took the kayak down the river, and my arms still ache from it" for day in range(6)]
    pairs = list(permutations(map(embedded, texts), 2))
    with ThreadPoolExecutor(4) as threads:
        alone = list(threads.map(lambda pair: judge.compare([pair])[0], pairs))
    assert judge.compare(pairs) == alone
    assert judge.compare([]) == []


@pytest.mark.parametrize(
    ("keeper", "other", "expected"),
    [
        ("My manager is Odile", "Odile is my manager", True),
        ("The billing service uses Postgres for its audit logs", "The billing service uses Postgres", True),
        ("The billing service uses Postgres", "The billing service uses Postgres for its audit logs", False),
        ("The billing service uses Postgres for its audit logs", "The search service uses Postgres", False),
        ("I have a cat allergy", "I have a cat", False),
        ("I no longer own a kayak", "I own a kayak", False),
        ("My sister loves oolong", "I love oolong", False),
    ],
)
def test_a_keeper_covers_only_what_it_says_too(judge, embedded, keeper, other, expected):
    assert judge.covers(embedded(keeper), embedded(other)) is expected


def test_an_erasure_leaves_no_statement_cached():
    before = read_statement("I live in Porto")
    clear_text_caches()
    assert read_statement("I live in Porto").words[-1] is not before.words[-1]
