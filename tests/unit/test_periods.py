"""Times as people write them in a query, and in a request's bounds."""

from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from memstream.cognition.ranking.periods import find_period, refers_within, said_within
from memstream.cognition.ranking.query import read_query
from memstream.schemas.api import ContextRequest, SearchRequest

NOW = datetime(2026, 4, 15, 12, tzinfo=UTC)  # a Wednesday


def fits(query, *times, now=NOW):
    milliseconds = np.array(times, dtype="datetime64[ms]").astype(np.int64)
    return said_within(find_period(query, now.date()), now, milliseconds).tolist()


@pytest.mark.parametrize(
    ("query", "first", "last"),
    [
        ("what did we talk about yesterday?", "2026-04-14", "2026-04-14"),
        ("last week's notes", "2026-04-06", "2026-04-12"),
        ("what did I buy in March", "2026-03-01", "2026-03-31"),
        ("the car I rented two months ago", "2026-02-01", "2026-02-28"),
        ("what did I say on Monday", "2026-04-13", "2026-04-13"),
        ("errors in the past three days", "2026-04-12", "2026-04-15"),
        ("over the last month", "2026-03-15", "2026-04-15"),
        ("what has changed since June", "2025-06-01", "2026-04-15"),
        ("what happened on 3 May, 2023?", "2023-05-03", "2023-05-03"),
        ("the week before Oct 21st 2022", "2022-10-21", "2022-10-21"),
        ("the last week of May 2023", "2023-05-01", "2023-05-31"),
        ("the 2024-02-29 outage", "2024-02-29", "2024-02-29"),
        ("the 2024-02 invoice", "2024-02-01", "2024-02-29"),
        ("where did I live in 2019", "2019-01-01", "2019-12-31"),
    ],
)
def test_a_period_is_read_from_a_query(query, first, last):
    assert find_period(query, NOW.date())[:2] == (date.fromisoformat(first), date.fromisoformat(last))


@pytest.mark.parametrize("query", ["may I march on", "on 31 February 2023", "ticket 2023-00", "the last day of school"])
def test_what_only_looks_like_a_date_is_none(query):
    assert find_period(query, NOW.date()) is None


def test_a_time_fits_fully_within_a_period_and_its_fit_falls_faster_before_it():
    within, after, before, far = fits("in May 2023", "2023-05-20", "2023-06-04", "2023-04-28", "2023-11-01")
    assert within == 1 > after > before > 0.01 > far


def test_a_month_with_no_year_is_the_latest_in_which_something_was_said():
    latest, earlier = fits("what did I do in May", "2023-05-20", "2021-05-01")
    assert latest == 1 > earlier > 0


def test_yesterday_is_a_day_of_the_callers_time_zone():
    late, early = "2026-04-15T03:00", "2026-04-14T03:00"
    assert [fit == 1 for fit in fits("yesterday", late, early)] == [False, True]
    in_denver = NOW.astimezone(ZoneInfo("America/Denver"))
    assert [fit == 1 for fit in fits("yesterday", late, early, now=in_denver)] == [True, False]


def test_a_memory_of_a_whole_year_is_hardly_one_of_yesterday():
    ranges = [(date(2026, 4, 14), date(2026, 4, 14)), (date(2026, 1, 1), date(2026, 12, 31))]
    firsts, lasts = np.array([[day.toordinal() for day in days] for days in ranges]).T
    day, year = refers_within(find_period("yesterday", NOW.date()), firsts, lasts)
    assert (day, year < 0.1) == (1, True)


@pytest.mark.parametrize(
    ("query", "subject", "is_only_period"),
    [
        ("what did I cook yesterday", "what did I cook", False),
        ("what did we discuss last week", "what did we discuss", True),
        ("what is due on 29 March", "what is due on 29 March", False),
    ],
)
def test_a_relative_date_is_no_keyword_since_it_meant_other_days_when_it_was_said(query, subject, is_only_period):
    read = read_query(query, {}, NOW)
    assert (read.subject.strip(), read.is_only_period) == (subject, is_only_period)


_WORDS = "since last past the 999 years days ago in May 31 from now next 1900 2099-12 of before yesterday".split()


@given(st.lists(st.sampled_from(_WORDS), max_size=6).map(" ".join), st.sampled_from([1900, 2026, 4999]))
def test_no_date_is_too_far_to_be_read(query, year):
    now = NOW.replace(year=year)
    if period := read_query(query, {}, now).period:
        assert 0 <= said_within(period, now, np.array([0]))[0] <= 1


@pytest.mark.parametrize("day", ["2026-08-14", " 2026-08-14 ", "14 August 2026", "2026/08/14", date(2026, 8, 14)])
def test_a_bare_date_as_a_bound_means_the_whole_of_that_day(day):
    request = SearchRequest(query="q", since=day, until=day, as_of=day)
    assert request.since == datetime(2026, 8, 14, tzinfo=UTC)
    assert request.until == request.as_of == datetime(2026, 8, 14, 23, 59, 59, 999_000, tzinfo=UTC)


def test_a_bound_with_no_zone_is_in_the_requests_time_zone_and_one_with_a_time_is_exact():
    request = ContextRequest(
        since="2026-08-14", until="14 Aug 2026 00:00", as_of="2026-08-14T00:00Z", timezone="asia/tokyo"
    )
    assert request.since == request.until == datetime(2026, 8, 13, 15, tzinfo=UTC)
    assert (request.as_of, request.timezone) == (datetime(2026, 8, 14, tzinfo=UTC), "Asia/Tokyo")


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../../etc/passwd", "+02:00", ""])
def test_an_unknown_time_zone_is_refused_with_an_example(zone):
    with pytest.raises(ValidationError, match="Europe/Lisbon"):
        SearchRequest(query="q", timezone=zone, since="2026-08-14")
