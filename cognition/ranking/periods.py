"""The day, month or year that a query names."""

import re
from datetime import date
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..language.dates import MONTHS, YEAR

_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS)
_DAY = r"\d{1,2}(?=(?:st|nd|rd|th)?\b)"
_ISO = re.compile(rf"\b(?P<year>{YEAR})-(?P<month>\d\d)(?:-(?P<day>\d\d))?\b")
_WORDS = re.compile(
    rf"(?:\b(?P<cue>in|during|of|early|late|mid) )?(?:\b(?P<day>{_DAY})\w* (?:of )?)?\b(?P<month>{_MONTH})\b[.,]?"
    rf"(?: (?P<day_after>{_DAY})\w*)?(?:,? ?(?P<year>{YEAR})\b)?",
    re.IGNORECASE,
)
_BARE_YEAR = re.compile(rf"\b(?:in|during|of) ({YEAR})\b", re.IGNORECASE)

# People tell of things for some days after they happen, and for a day or two before.
_DAYS_AFTER, _DAYS_BEFORE = 7, 2


class Period(NamedTuple):
    year: int | None = None  # None: that month of any year
    month: int | None = None
    day: int | None = None


def find_period(query: str) -> Period | None:
    """Read ISO dates and English month names. A month alone needs a word such as "in", since "may" is also a verb."""
    found = []
    if match := _ISO.search(query):
        found.append(Period(*(int(part) if part else None for part in match.groups())))
    for match in _WORDS.finditer(query):
        day, year = match["day"] or match["day_after"], match["year"]
        if match["cue"] or day or year:
            month = [name[:3] for name in MONTHS].index(match["month"][:3].casefold()) + 1
            found.append(Period(int(year) if year else None, month, int(day) if day else None))
    if match := _BARE_YEAR.search(query):
        found.append(Period(int(match[1])))
    return next((period for period in found if _exists(period)), None)


def _exists(period: Period) -> bool:
    try:
        date(period.year or 2000, 1 if period.month is None else period.month, period.day or 1)
    except ValueError:
        return False
    return True


def closeness(period: Period, times: NDArray[np.datetime64]) -> NDArray[np.float64]:
    """1 for a time within the period, falling towards 0 outside it."""
    years: Any = np.datetime64(str(period.year), "Y") if period.year else times.astype("datetime64[Y]")
    start = years + np.timedelta64((period.month or 1) - 1, "M")
    end = start + np.timedelta64(1 if period.month else 12, "M")
    if period.day:
        start = start + np.timedelta64(period.day - 1, "D")
        end = start + np.timedelta64(1, "D")
    day = np.timedelta64(1, "D")
    return np.exp(
        -np.maximum(0, (times - end) / day) / _DAYS_AFTER - np.maximum(0, (start - times) / day) / _DAYS_BEFORE
    )
