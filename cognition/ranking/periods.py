"""The days that a query asks about, and how well a time fits them."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

import numpy as np
from dateutil.relativedelta import relativedelta
from numpy.typing import NDArray

from ..language.dates import MONTHS, YEAR, Days, find_days, stretch_back

_ISO_MONTH = re.compile(rf"\b({YEAR})-(0[1-9]|1[0-2])\b(?!-)")
_OF_YEAR = re.compile(rf"\b(?:during|of) ({YEAR})\b")
# In a memory, "the week before 3 May" gets no date, as a wrong one is worse than none. In a query, a near one helps.
_COUNTED_FROM = re.compile(r"\b(?:day|week|month)s? (?=(?:before|after) (?!yesterday|tomorrow))")
_MONTH_NAME = re.compile(rf"\b(?:{'|'.join(name[:3] for name in MONTHS)})")
_FIXES_YEAR = re.compile(rf"\b(?:{YEAR}|last|past|this|coming|next)\b")

# People tell of things for some days after they happen, and for a day or two before.
_DAYS_AFTER, _DAYS_BEFORE = 7, 2
_JUST_OUTSIDE, _OTHER_YEAR = 0.7, 0.4
_EARLIER_YEARS = 10
_DAY_MS = 86_400_000

Numbers = NDArray[np.float64]


class Period(NamedTuple):
    first: date
    last: date
    phrase: str  # the words that name it, in lower case
    is_relative: bool = False  # as "last week" is: in a text of another day, those words mean other days
    any_year: bool = False  # a month was named without its year, so these days are only the likeliest


def find_period(query: str, today: date) -> Period | None:
    text = _COUNTED_FROM.sub("", " ".join(query.lower().split()))
    if stretch := stretch_back(text, today):
        return Period(*stretch.days, stretch.phrase, is_relative=True)
    if named := find_days(text, today):
        (first, last), phrase = named
        is_relative = not (_MONTH_NAME.search(phrase) or re.search(YEAR, phrase))
        if re.search(rf"\bsince (?:the )?{re.escape(phrase.removeprefix('since '))}", text):
            first -= relativedelta(years=first > today)
            return Period(first, max(first, today), phrase, is_relative)
        return Period(first, last, phrase, is_relative, any_year=not (is_relative or _FIXES_YEAR.search(phrase)))
    if match := _ISO_MONTH.search(text):
        first = date(int(match[1]), int(match[2]), 1)
        return Period(first, first + relativedelta(day=31), match[0])
    if match := _OF_YEAR.search(text):
        return Period(date(int(match[1]), 1, 1), date(int(match[1]), 12, 31), match[0])
    return None


def said_within(period: Period, now: datetime, milliseconds: NDArray[np.int64]) -> Numbers:
    """1 for a time within the period, and less the further it lies outside. Days are those of `now`'s time zone."""

    def fit(days: Days) -> Numbers:
        start, last = (datetime.combine(day, time.min, now.tzinfo) for day in days)
        after = (milliseconds - (last + timedelta(days=1)).timestamp() * 1000) / _DAY_MS
        before = (start.timestamp() * 1000 - milliseconds) / _DAY_MS
        outside = np.exp(-np.maximum(0, after) / _DAYS_AFTER - np.maximum(0, before) / _DAYS_BEFORE)
        return np.where((after < 0) & (before <= 0), 1, _JUST_OUTSIDE * outside)

    return _best_year([fit(days) for days in _in_each_year(period)])


def roughly_within(period: Period, now: datetime, milliseconds: NDArray[np.int64]) -> NDArray[np.float32]:
    """As `said_within`, in a few steps, which is quick enough for a whole history."""
    fits, share = np.zeros(len(milliseconds), dtype=np.float32), 1.0
    earliest = milliseconds.min(initial=np.iinfo(np.int64).max)
    for days in _in_each_year(period):
        start, last = (int(datetime.combine(day, time.min, now.tzinfo).timestamp() * 1000) for day in days)
        end = last + _DAY_MS
        if end + _DAYS_AFTER * _DAY_MS <= earliest:
            break
        is_near = (milliseconds >= start - _DAYS_BEFORE * _DAY_MS) & (milliseconds < end + _DAYS_AFTER * _DAY_MS)
        near = milliseconds[is_near]
        is_inside = (near >= start) & (near < end)
        fits[is_near] = np.maximum(fits[is_near], share * np.where(is_inside, 1, _JUST_OUTSIDE * _JUST_OUTSIDE))
        share = _OTHER_YEAR if is_inside.any() else share
    return fits


def refers_within(period: Period, firsts: NDArray[np.int64], lasts: NDArray[np.int64]) -> Numbers:
    """How much of each range of days, given as ordinals, lies within the period. "Last year" is not "yesterday"."""

    def fit(days: Days) -> Numbers:
        shared = np.minimum(lasts, days[1].toordinal()) - np.maximum(firsts, days[0].toordinal()) + 1
        return np.sqrt(np.maximum(0, shared) / (lasts - firsts + 1))

    return _best_year([fit(days) for days in _in_each_year(period)])


def _in_each_year(period: Period) -> Iterator[Days]:
    for back in range(1 + _EARLIER_YEARS * period.any_year):
        yield period.first - relativedelta(years=back), period.last - relativedelta(years=back)


def _best_year(fits: list[Numbers]) -> Numbers:
    """The latest year that has something in the period counts in full, and the others count less."""
    latest = next((place for place, fit in enumerate(fits) if (fit == 1).any()), 0)
    return np.max([fit * (1 if place == latest else _OTHER_YEAR) for place, fit in enumerate(fits)], axis=0)
