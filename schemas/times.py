"""Times as producers and people write them."""

import math
import re
import warnings
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from .base import as_instant
from .errors import BadInput

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_HOW = "use ISO 8601, such as 2026-03-02T09:30:00Z, or epoch seconds or milliseconds"


def parse_time(value: object, field: str = "timestamp", zone: tzinfo = UTC, time_of_day: time = time.min) -> datetime:
    """A time with no zone is in `zone`, and a bare date is at `time_of_day`. One with two readings is refused."""
    try:
        written = _read(value)
        if not isinstance(written, datetime):
            written = datetime.combine(written, time_of_day)
        instant = as_instant(written.replace(tzinfo=written.tzinfo or zone))
        if instant.year < 1900:
            raise ValueError("it is before 1900")
    except (ValueError, ArithmeticError, RuntimeWarning) as error:
        why = f" ({error})" if type(error) is ValueError else ""
        raise BadInput("bad_timestamp", f"{field} {value!r:.80} is not a usable time{why}: {_HOW}") from None
    return instant


def _read(value: object) -> datetime | date:
    if isinstance(value, date):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _from_epoch(value)
    if not isinstance(value, str) or len(value) > 100:
        raise ValueError("it is neither a number nor a short text")
    value = value.strip()
    if re.fullmatch(r"(19|20)\d{12}", value):  # as milliseconds, this would be the 26th century
        return datetime.fromisoformat(f"{value[:8]}T{value[8:]}")
    if re.fullmatch(r"\d{9,}(\.\d+)?", value):
        return _from_epoch(float(value))
    for kind in (date, datetime):
        with suppress(ValueError):
            return kind.fromisoformat(value)
    return _from_words(value)


def _from_epoch(number: float) -> datetime:
    if not math.isfinite(number):
        raise ValueError("it is not finite")
    # 1e11 is the year 5138 in seconds and 1973 in milliseconds, so the size gives the unit, down to nanoseconds.
    for unit in (1, 1e3, 1e6, 1e9):
        if abs(number) < 1e11 * unit:
            return _EPOCH + timedelta(seconds=number / unit)
    raise ValueError("it is too large")


def _from_words(text: str) -> datetime | date:
    from dateutil import parser  # the small install of the client imports this module, and has no dateutil

    # dateutil reads GMT+2 the POSIX way, as two hours west; people and JavaScript mean east.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", re.sub(r"\s*\(.*\)$", "", text))
    year_first = bool(re.match(r"\d{4}\D", text))
    with warnings.catch_warnings():
        warnings.simplefilter("error", parser.UnknownTimezoneWarning)  # a RuntimeWarning
        # Whatever the text leaves open comes out differently in the two readings.
        one = parser.parse(text, default=datetime(2000, 1, 1), dayfirst=False)
        other = parser.parse(text, default=datetime(2004, 3, 3, 3), dayfirst=not year_first)
    if one.date() != other.date():
        raise ValueError(f"it could be {one:%Y-%m-%d} or {other:%Y-%m-%d}")
    return one if one == other else one.date()
