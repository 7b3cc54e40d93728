"""Lets a long load give way to other users' reads. A thread would not do, as it would hold the interpreter's lock."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ...schemas.ids import User

_FIRST_SECONDS, _SLICE_SECONDS, _WAIT_SECONDS = 0.01, 0.002, 0.012
_LOOP_TURNS = 6  # that a request takes from its socket to its read, or back


class Turns:
    """The reads that are in progress."""

    def __init__(self) -> None:
        self._reads = Counter[User]()
        self._loading: set[User] = set()
        self._none_is_quick = asyncio.Event()

    @contextmanager
    def reading(self, user: User) -> Iterator[None]:
        self._reads[user] += 1
        try:
            yield
        finally:
            self._reads[user] -= 1
            if not self._reads[user]:
                del self._reads[user]
                self._loading.discard(user)
            if self._loading and self._reads.keys() <= self._loading:
                self._none_is_quick.set()

    async def give_way(self, user: User) -> None:
        """The wait is short, so that a load ends however many others read."""
        self._loading.add(user)
        for _ in range(_LOOP_TURNS):
            await asyncio.sleep(0)
        if self._reads.keys() - self._loading:
            self._none_is_quick.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(_WAIT_SECONDS):
                    await self._none_is_quick.wait()


class Pace:
    """One read's. It calls `step` between small pieces of work."""

    def __init__(self, turns: Turns, user: User, at_each_pause: Callable[[], None]) -> None:
        self._turns, self._user, self._at_each_pause = turns, user, at_each_pause
        self._until = time.monotonic() + _FIRST_SECONDS

    async def step(self) -> None:
        if time.monotonic() >= self._until:
            self._at_each_pause()
            await self._turns.give_way(self._user)
            self._until = time.monotonic() + _SLICE_SECONDS
