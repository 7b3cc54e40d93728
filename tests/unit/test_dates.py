import time
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.cognition.language.dates import days_named

WEDNESDAY = date(2026, 4, 15)


def days(written):
    """Read "04-03", "04-03 04-07" or the same with years."""
    ends = [date.fromisoformat(end if len(end) > 5 else f"2026-{end}") for end in written.split()]
    return ends[0], ends[-1]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I ran last Sunday", "04-12"),
        ("last Wednesday", "04-08"),
        ("next Friday", "04-24"),
        ("this Friday", "04-17"),
        ("on Tuesday last week", "04-07"),
        ("It is due by Friday", "04-17"),
        ("We met on Friday", "04-10"),
        ("Yesterday was hard", "04-14"),
        ("the day after tomorrow", "04-17"),
        ("tonight", "04-15"),
        ("next week", "04-20 04-26"),
        ("last weekend", "04-11 04-12"),
        ("this weekend", "04-18 04-19"),
        ("last year", "2025-01-01 2025-12-31"),
        ("two months ago", "02-01 02-28"),
        ("The exam is in 3 days", "04-18"),
        ("a couple of weeks ago", "03-22 04-04"),
        ("on March 3rd", "03-03"),
        ("I got tickets for 3 May", "05-03"),
        ("3 May 2027", "2027-05-03"),
        ("Friday, May 8", "05-08"),
        ("2026-04-15T10:00", "04-15"),
        ("in March", "03-01 03-31"),
        ("last April", "2025-04-01 2025-04-30"),
        ("in May of last year", "2025-05-01 2025-05-31"),
        ("in 2019", "2019-01-01 2019-12-31"),
        ("from 3 to 7 June", "06-03 06-07"),
        ("between 3 and 7 June", "06-03 06-07"),
        ("May 10 suits me", "05-10"),
        ("By the way, I met her on January 10th", "01-10"),
        ("He came in March and she in February", "03-01 03-31"),
        ("June 3-7", "06-03 06-07"),
        ("from Friday to Monday", "04-17 04-20"),
        ("between June 3 and July 2", "06-03 07-02"),
        ("from December 28 to January 3, 2020", "2019-12-28 2020-01-03"),
        ("It moved from May 3 to May 10", "05-10"),
        ("Last year we chose June 5 and then June 9", "06-05"),
        ("Ich fange am 1. Oktober an", "10-01"),
        ("le 1er mars 2027", "2027-03-01"),
        ("el 3 de mayo", "05-03"),
    ],
)
def test_a_date_is_counted_from_the_day_it_was_said(text, expected):
    assert days_named(text, WEDNESDAY) == days(expected)


@pytest.mark.parametrize(
    ("text", "ahead", "expected"),
    [
        ("on Monday", True, "04-20"),
        ("on Friday", False, "04-10"),
        ("on March 3rd", True, "2027-03-03"),
        ("in June", False, "2025-06-01 2025-06-30"),
        ("last Sunday", True, "04-12"),
    ],
)
def test_the_hint_decides_only_what_the_words_leave_open(text, ahead, expected):
    assert days_named(text, WEDNESDAY, ahead=ahead) == days(expected)


@pytest.mark.parametrize(
    "text",
    [
        *["I swim on Mondays", "every Friday", "I usually rest on Sunday", "I was born on March 3"],
        *["for 3 years", "58 minutes", "I finished it in 3 days", "over the last year", "my last week at work"],
        *["These 3 may fail", "this may help", "we march 5 miles", "April and June came", "in June's car"],
        *["version 3.12", "in 2000 users", "$1999", "on 03/04", "last summer", "31 February", "2026-13-01"],
        *["two days before March 3", "twenty-two years ago", "1.5 years ago", "a quiet weekend", "Monday to Friday"],
    ],
)
def test_what_names_no_certain_day_has_no_date(text):
    assert days_named(text, WEDNESDAY) is None


@pytest.mark.parametrize("piece", ["1", "1 ", "may 3 to ", "in a ", "next "])
def test_hostile_text_is_read_quickly(piece):
    start = time.process_time()
    days_named("today " + piece * 5_000, WEDNESDAY)
    assert time.process_time() - start < 2


WORDS = "last next in from to ago 0 29 31 999 2019 February may Friday weekend week years tomorrow - İ".split()


@settings(max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(WORDS)), st.dates() | st.sampled_from([date.min, date.max]), st.none() | st.booleans())
def test_any_words_on_any_day_give_an_ordered_range_or_nothing(words, said_on, ahead):
    found = days_named(" ".join(words), said_on, ahead=ahead)
    assert found is None or found[0] <= found[1]
