"""The documents of paged rows, which a read fetches only if it looks at them."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Generic, TypeVar

K = TypeVar("K")
T = TypeVar("T")

_KEPT_UNITS = 1_500


class Erased(Exception):
    """A paged event is gone, as an erasure has not reached its page yet."""


class Fetched(Generic[K, T]):
    """It is used from a read's thread, which waits while the event loop asks MongoDB."""

    def __init__(self, fetch: Callable[[list[K]], Awaitable[Mapping[K, T]]], units: Callable[[T], int]) -> None:
        self._fetch, self._units_of = fetch, units
        self._loop, self._loops_thread = asyncio.get_running_loop(), threading.get_ident()
        self._held: dict[K, T | None] = {}
        self.units = 0

    def want(self, keys: Iterable[K]) -> None:
        """Fetch these together. `get` would take a round trip for each."""
        if missing := [key for key in dict.fromkeys(keys) if key not in self._held]:
            assert threading.get_ident() != self._loops_thread, "the event loop would wait for itself"
            asyncio.run_coroutine_threadsafe(self._add(missing), self._loop).result()

    def get(self, key: K) -> T | None:
        if key not in self._held:
            self.want([key])
        return self._held[key]

    def trim(self, most: int = _KEPT_UNITS) -> None:
        """Call it between reads. What was fetched first goes first."""
        while self._held and (self.units > most or not most):
            self.units -= self._size(self._held.pop(next(iter(self._held))))

    async def _add(self, keys: list[K]) -> None:
        found = await self._fetch(keys)
        for key in keys:
            self._held[key] = found.get(key)
            self.units += self._size(found.get(key))

    def _size(self, value: T | None) -> int:
        return 1 if value is None else self._units_of(value)
