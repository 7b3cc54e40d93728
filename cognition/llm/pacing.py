"""When the next call may go: the rate limit, `Retry-After`, and how long an outage is waited out."""

import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
_LONGEST_RETRY_AFTER = 3_600


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the wait in seconds. Azure also sends it in milliseconds, and HTTP allows a date."""
    for name, read in (
        ("retry-after-ms", lambda value: float(value) / 1000),
        ("retry-after", float),
        ("retry-after", lambda value: parsedate_to_datetime(value).timestamp() - time.time()),
    ):
        with suppress(KeyError, ValueError):
            if (seconds := read(headers[name])) > 0:
                return min(seconds, _LONGEST_RETRY_AFTER)
    return None


class Pacer:
    """All of a worker's calls share one pacer, so that an outage is waited out once and not for each segment."""

    def __init__(self, calls_per_minute: int, patience_seconds: float) -> None:
        self._starts: deque[float] = deque(maxlen=calls_per_minute)
        self._patience = patience_seconds
        self._down_since: float | None = None
        self._paused_until = 0.0

    def take_turn(self, now: float) -> float | None:
        """Return 0 and count the call if it may start now, or the seconds to wait, or None if it should give up."""
        if now < self._paused_until:
            out_of_patience = self._down_since is not None and self._paused_until > self._down_since + self._patience
            return None if out_of_patience else self._paused_until - now
        if len(self._starts) == self._starts.maxlen and now < self._starts[0] + 60:
            return self._starts[0] + 60 - now
        self._starts.append(now)
        return 0

    def failed(self, started: float, now: float, asked_to_wait: float | None) -> None:
        if self._down_since is None or started - self._paused_until > self._patience + _LONGEST_PAUSE:
            self._down_since = started  # a new outage; after a long quiet time, the last one counts as over
        # The pause grows with the outage, and not with the number of calls that met it.
        pause = min(_LONGEST_PAUSE, max(_FIRST_PAUSE, (now - self._down_since) / 4))
        self._paused_until = max(self._paused_until, now + (asked_to_wait or pause))

    def answered(self) -> None:
        self._down_since = None
