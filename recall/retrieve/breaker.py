"""Keeps a store that hangs from slowing every read."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ...schemas.errors import Outage

T = TypeVar("T")

_PAUSE_SECONDS = 3
_SLOW_FAILURE_SECONDS = 1


class Breaker:
    """After a time-out, the store is not asked for a few seconds. Then one read tries it, while the others go on."""

    def __init__(self, store: str, seconds: float) -> None:
        self._store, self._seconds = store, seconds
        self._paused_until: float | None = None

    @property
    def timed_out(self) -> bool:
        return self._paused_until is not None

    async def call(self, work: Callable[[], Awaitable[T]]) -> T:
        started = time.monotonic()
        if is_trial := self._paused_until is not None:
            if started < self._paused_until:
                raise Outage(self._store, "it timed out a moment ago")
            self._paused_until = started + self._seconds + _PAUSE_SECONDS
        hangs = False
        try:
            async with asyncio.timeout(self._seconds):
                return await work()
        except TimeoutError as error:
            hangs = True
            raise Outage(self._store, f"no answer in {self._seconds:g} seconds") from error
        except Outage:
            hangs = time.monotonic() - started >= _SLOW_FAILURE_SECONDS  # the driver's own time-out
            raise
        finally:
            if hangs:
                self._paused_until = time.monotonic() + _PAUSE_SECONDS
            elif is_trial:
                self._paused_until = None
