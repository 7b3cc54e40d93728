"""The indexes of the users who were read most recently."""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress

from ...cognition.language.caches import clear_text_caches
from ...schemas.erasure import Tombstone
from ...schemas.errors import Outage
from ...schemas.ids import User
from ...sinks.stores import Stores
from .sources import Sources
from .updating import Updater
from .user_index import UserIndex, View, erasures_of

_ERASURE_CHECK_SECONDS = 30


class IndexCache:
    def __init__(self, stores: Stores, sources: Sources) -> None:
        self._stores = stores
        self._updater = Updater(stores.mongo, sources)
        self._indexes: OrderedDict[View, tuple[UserIndex, int]] = OrderedDict()  # with the size last counted
        self._total_size = 0

    @asynccontextmanager
    async def open(self, user: User, scopes: Collection[str] | None = None) -> AsyncIterator[UserIndex]:
        """Bring the index of these scopes and the unscoped memory up to date, and keep it so until the block ends."""
        view = await self._view_of(user, scopes)
        if view not in self._indexes:
            self._indexes[view] = UserIndex(view, self._stores.settings.embedding_dimensions), 0
        index, _ = self._indexes[view]
        self._indexes.move_to_end(view)
        try:
            async with asyncio.timeout(self._stores.settings.store_timeout_seconds):
                await index.lock.acquire()
        except TimeoutError:  # every other store has a shorter limit
            raise Outage("mongo", "an earlier read for this user has not finished") from None
        try:
            try:
                index.degraded = not await self._updater.update(index)
            finally:
                self._evict_after(index)
            yield index
        finally:
            index.lock.release()

    async def _view_of(self, user: User, scopes: Collection[str] | None) -> View:
        """Empty scopes are left out, or a team would be indexed once for each of its members' own projects."""
        collections = (self._stores.mongo.events, self._stores.mongo.memories)
        found = await asyncio.gather(*(one.scopes_among(user, scopes) for one in collections)) if scopes else ()
        return View(user, frozenset([None]).union(*found))

    async def drop_erased(self) -> None:
        """Keep freeing the indexes that hold erased text, since nobody may read those users again."""
        while True:
            await asyncio.sleep(_ERASURE_CHECK_SECONDS)
            with suppress(Outage):
                views, tombstones = list(self._indexes), defaultdict[User, list[Tombstone]](list)
                for tombstone in await self._stores.mongo.tombstones.of_users(view.user for view in views):
                    tombstones[tombstone.user].append(tombstone)
                for view in views:
                    if view in self._indexes and self._indexes[view][0].erasures != erasures_of(tombstones[view.user]):
                        self._total_size -= self._indexes.pop(view)[1]
                        clear_text_caches()

    def _evict_after(self, index: UserIndex) -> None:
        """Evict the users who were read longest ago. The latest stays, even if larger than the whole budget."""
        held, counted = self._indexes.get(index.view, (None, 0))
        if held is index:
            self._indexes[index.view] = index, index.size
            self._total_size += index.size - counted
        while self._total_size > self._stores.settings.search_cache_events and len(self._indexes) > 1:
            _, (_, size) = self._indexes.popitem(last=False)
            self._total_size -= size
            clear_text_caches()  # they hold sentences of that user, whose erasure would now go unnoticed
