"""The indexes of the users who were read most recently."""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress

from cachetools import LRUCache

from ...cognition.language.caches import clear_text_caches
from ...schemas.erasure import Tombstone
from ...schemas.errors import Outage
from ...schemas.ids import User
from ...sinks.mongo.stamps import Stamp
from ...sinks.stores import Stores
from .sources import Sources
from .updating import Updater
from .user_index import UserIndex, View, erasures_of

_ERASURE_CHECK_SECONDS = 30
_REMEMBERED_REQUESTS = 2_000

Asked = tuple[User, frozenset[str]]  # with the scopes that a read names


class IndexCache:
    def __init__(self, stores: Stores, sources: Sources) -> None:
        self._stores = stores
        self._updater = Updater(stores.mongo, sources)
        self._indexes: OrderedDict[View, tuple[UserIndex, int]] = OrderedDict()  # with the size last counted
        self._views: LRUCache[Asked, tuple[View, Stamp]] = LRUCache(_REMEMBERED_REQUESTS)
        self._total_size = 0
        self._has_evicted = False

    def last_used(self, user: User, scopes: Collection[str] | None) -> UserIndex | None:
        """Return the index that last answered for these scopes. It may be out of date, or be changing."""
        view, _ = self._views.get((user, frozenset(scopes)), (None, None)) if scopes else (_unscoped(user), None)
        return self._indexes[view][0] if view in self._indexes else None

    @asynccontextmanager
    async def open(self, user: User, scopes: Collection[str] | None = None) -> AsyncIterator[UserIndex]:
        """Bring the index of these scopes and the unscoped memory up to date, and keep it so until the block ends."""
        mongo, likely = self._stores.mongo, self.last_used(user, scopes)
        stamp = await (likely.take_stamp(mongo) if likely else mongo.stamps.read(user, None))
        view = await self._view_of((user, frozenset(scopes)), stamp) if scopes else _unscoped(user)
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
                index.degraded = not await self._updater.update(index, stamp)
            finally:
                self._evict_after(index)
            yield index
        finally:
            index.lock.release()

    async def _view_of(self, asked: Asked, stamp: Stamp) -> View:
        """Empty scopes are left out, or a team would be indexed once for each of its members' own projects."""
        view, then = self._views.get(asked, (None, None))
        if not view or then != stamp:
            (user, scopes), mongo = asked, self._stores.mongo
            found = await asyncio.gather(*(one.scopes_among(user, scopes) for one in (mongo.events, mongo.memories)))
            view = View(user, frozenset([None]).union(*found))
            self._views[asked] = view, stamp
        return view

    async def drop_erased(self) -> None:
        """Keep freeing the indexes that hold erased text, since nobody may read those users again."""
        while True:
            await asyncio.sleep(_ERASURE_CHECK_SECONDS)
            if self._has_evicted:  # the caches hold sentences of that user, whose erasure would now go unnoticed
                self._has_evicted = False
                clear_text_caches()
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
            self._has_evicted = True


def _unscoped(user: User) -> View:
    return View(user, frozenset([None]))
