"""Field types that take what events take: numeric ids, and times in any usual spelling."""

from datetime import UTC, datetime, time
from functools import cache
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from .base import Identifier, Instant
from .errors import BadInput
from .limits import MAX_KEY_CHARS
from .times import parse_time


def _time_reader(time_of_day: time) -> BeforeValidator:
    """A model's `timezone` field applies to the times that are declared after it."""

    def read(value: Any, info: ValidationInfo) -> datetime:
        zone = (info.data or {}).get("timezone")
        try:
            return parse_time(value, "the value", ZoneInfo(zone) if zone else UTC, time_of_day)
        except BadInput as error:
            raise ValueError(error.reason) from None

    return BeforeValidator(read)


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _zone(name: str) -> str:
    if (known := _zone_names().get(name.strip().lower())) is None:
        raise ValueError(f"{name!r:.80} is not a time zone: give an IANA name, such as Europe/Lisbon")
    return known


def _id(value: Any) -> Any:
    if isinstance(value, str) and value.isspace():  # intake would read it as absent, and so as `default`
        raise ValueError("it is blank")
    return str(value) if type(value) is int else value  # as events may have them


AnyTime = Annotated[Instant, _time_reader(time.min)]
EndTime = Annotated[Instant, _time_reader(time.max)]  # a bare date includes the whole of its day
ZoneName = Annotated[str, AfterValidator(_zone)]
AnyId = Annotated[Identifier, BeforeValidator(_id)]
AnyKey = Annotated[str, Field(min_length=1, max_length=MAX_KEY_CHARS), BeforeValidator(_id)]
