"""A cursor names the last item of a page, by the time that the list is sorted on and by its id."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import Query

from .errors import ApiError

Cursor = Annotated[str | None, Query(description="The `next_cursor` of the page before.")]

_EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)


def cursor_at(time: datetime, item_id: str) -> str:
    return f"{(time - _EPOCH) // _MILLISECOND}-{item_id}"


def parse_cursor(cursor: str | None) -> tuple[datetime, str] | None:
    if cursor is None:
        return None
    if parts := re.fullmatch(r"(-?[0-9]{1,15})-([0-9a-f]{32})", cursor):
        with suppress(OverflowError):
            return _EPOCH + int(parts[1]) * _MILLISECOND, parts[2]
    raise ApiError(400, "invalid_field", "cursor: it must be the `next_cursor` of a page", "cursor")
