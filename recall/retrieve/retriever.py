"""A read's access to the stores. Only MongoDB is essential: without the others, a read is degraded."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from ...cognition.embedding.embedder import Vector
from ...schemas.errors import Outage
from ...schemas.facts import Edge
from ...schemas.ids import User
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder
from ..touches import Touches
from .fetching import Erased
from .index_cache import IndexCache
from .sources import Sources
from .user_index import UserIndex

T = TypeVar("T")

_ATTEMPTS = 3
_THREADS = 16  # most wait for the documents of paged rows


class Retriever:
    def __init__(self, stores: Stores, encoder: Encoder) -> None:
        self.stores, self.encoder = stores, encoder
        self._sources = Sources(stores, encoder)
        self._threads = ThreadPoolExecutor(_THREADS, "reads")
        self.touches = Touches(stores.publisher)
        self.indexes = IndexCache(stores, self._sources, self.touches)

    async def read(self, user: User, scopes: Collection[str] | None, work: Callable[[UserIndex], Awaitable[T]]) -> T:
        """Run `work` on the user's index, and again if it comes upon an event that has just been erased."""
        for _ in range(_ATTEMPTS):
            with suppress(Erased):
                async with self.indexes.open(user, scopes) as index:
                    return await work(index)
        raise Outage("mongo", "this user's events are being erased")

    async def compute(self, index: UserIndex, work: Callable[[], T], *, is_brief: bool = True) -> T:
        """Run what looks at an index's documents. Those of paged rows can be fetched only from a thread."""
        if is_brief and index.is_small:
            return work()
        return await asyncio.get_running_loop().run_in_executor(self._threads, work)

    async def embed(self, text: str) -> Vector | None:
        try:
            return (await self._sources.embed([text]))[text]
        except Outage:
            return None

    async def edges_around(self, user: User, node_ids: list[str]) -> list[Edge] | None:
        try:
            return await self._sources.edges_around(user, node_ids)
        except Outage:
            return None
