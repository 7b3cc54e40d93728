import time
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memstream.cognition.ranking.passages import (
    MAX_EMBEDDED_PASSAGES,
    embedded_passages,
    passage_spans,
    sentence_spans,
)
from support.documents import ERROR, RULE, build_log, handbook

_PARTS = [
    "A sentence ends. ",
    "no mark ",
    "\n",
    "\n\n",
    "\r\n",
    "成都很好。",
    "1. ",
    " ",
    "\u2028",
    '{"a":1},',
    "x" * 90,
]
_TEXTS = st.text() | st.lists(st.builds(str.__mul__, st.sampled_from(_PARTS), st.integers(1, 60))).map("".join)


@given(_TEXTS)
def test_sentences_and_passages_hold_the_whole_text_in_order_and_are_short(text):
    for spans in filter(None, (sentence_spans(text), list(passage_spans(text)))):
        assert "".join("".join(span.of(text) for span in spans).split()) == "".join(text.split())
        assert all(one.end <= following.start for one, following in pairwise(spans))
        assert all(0 < len(span.of(text).strip()) <= 450 for span in spans)


def test_a_short_text_has_no_passages():
    assert passage_spans("I keep bees. They swarmed in May.") == {}


def test_the_number_of_an_item_stays_with_the_item():
    text = "1. Drain the pool.\n2. Patch it. Then wait."
    assert [span.of(text) for span in sentence_spans(text)] == ["1. Drain the pool.", "2. Patch it.", "Then wait."]


def test_lines_that_differ_only_in_their_numbers_are_embedded_once():
    passages = embedded_passages(build_log(5_000))
    assert (len(passages), passages[-1].startswith(ERROR)) == (2, True)


def test_past_the_cap_the_passages_with_the_rarest_words_are_embedded():
    text = "\n\n".join(
        f"{part} {'abcdefghijklmnopqrstuvwxyz'[n % 23]} {'abcdefghijklmnopqrstuvwxyz'[n % 19]}"
        for n, part in enumerate(handbook(3_000).split("\n\n"))
    )
    passages = embedded_passages(text)
    assert (len(passages), any(RULE in passage for passage in passages)) == (MAX_EMBEDDED_PASSAGES, True)


@pytest.mark.parametrize("unit", ["a", " ", ".", "a. ", "1", "成", "a" + " " * 999])
def test_a_long_text_of_any_shape_is_cut_quickly(unit):
    started = time.process_time()
    embedded_passages("a" + unit * (200_000 // len(unit)) + "a")
    assert time.process_time() - started < 3
