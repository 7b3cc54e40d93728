"""The documents of paged rows, which a read fetches only if it looks at them."""

import asyncio
import threading
import weakref
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import Generic, TypeVar

from ...schemas.chains import Chain
from ...schemas.errors import Outage
from ...schemas.events import Event
from ...schemas.ids import User
from ...schemas.memories import Memory
from ...sinks.mongo import Mongo
from .sources import Sources

K = TypeVar("K")
T = TypeVar("T")

_CHARS_PER_UNIT = 500  # a text counts as one event in the cache's size, and one more for each of these
_KEPT_UNITS = 1_000  # of each kind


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


class Documents:
    """Where the documents of an index's paged rows come from."""

    def __init__(self, user: User, mongo: Mongo, sources: Sources) -> None:
        self._user, self._mongo, self._sources = user, mongo, sources
        fetch_events = partial(Documents._events, weakref.proxy(self))  # a cycle would keep what was fetched
        self.events = Fetched[int, tuple[Event, str]](fetch_events, lambda both: event_units(*both))  # by `seq`
        self.chains = Fetched[str, Chain](lambda ids: mongo.chains.get(user, ids), lambda _: 1)
        self.memories = Fetched[str, Memory](lambda ids: mongo.memories.get(user, ids), memory_units)
        self.is_cut_short = False  # the present read has only the start of a text

    @property
    def units(self) -> int:
        return self.events.units + self.chains.units + self.memories.units

    def trim(self) -> None:
        if self.is_cut_short:
            self.is_cut_short = False
            self.events.trim(0)
        for fetched in (self.events, self.chains, self.memories):
            fetched.trim()

    async def _events(self, seqs: list[int]) -> dict[int, tuple[Event, str]]:
        return {
            event.seq: (event, await self._text_of(event)) for event in await self._mongo.events.at(self._user, seqs)
        }

    async def _text_of(self, event: Event) -> str:
        try:
            return await self._sources.whole_text(event)
        except Outage:
            self.is_cut_short = True
            return event.text


def event_units(event: Event, text: str) -> int:
    return 1 + (len(text) + len(str(event.metadata))) // _CHARS_PER_UNIT


def memory_units(memory: Memory) -> int:
    return 1 + (len(memory.content) + len(memory.value or "")) // _CHARS_PER_UNIT + len(memory.observations) // 4
