"""The indexes of the users who were read most recently."""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from functools import partial

from cachetools import LRUCache

from ...cognition.language.caches import clear_text_caches
from ...schemas.erasure import Tombstone
from ...schemas.errors import Outage
from ...schemas.ids import User
from ...schemas.settings import Settings
from ...sinks.mongo.stamps import Stamp
from ...sinks.stores import Stores
from ..touches import Touches
from .fetching import Erased
from .following import Follower, erasures_of
from .pace import Pace, Turns
from .sources import Sources
from .updating import Updater
from .user_index import UserIndex, View

_ERASURE_CHECK_SECONDS = 30
_REMEMBERED_REQUESTS = 2_000
_BYTES_PER_UNIT = 7_000  # measured, for a short event or a memory that is held whole

Asked = tuple[User, frozenset[str]]  # with the scopes that a read names


def cache_units(settings: Settings) -> int:
    """A size that was given in events holds, however much RAM it takes."""
    if "search_cache_events" in settings.model_fields_set:
        return settings.search_cache_events
    return settings.search_cache_mb * 10**6 // _BYTES_PER_UNIT


class IndexCache:
    def __init__(self, stores: Stores, sources: Sources, touches: Touches) -> None:
        self._stores, self._sources, self._touches = stores, sources, touches
        self._updater, self._turns = Updater(stores.mongo, sources), Turns()
        self._followers: OrderedDict[View, tuple[Follower, int]] = OrderedDict()  # with the size last counted
        self._views: LRUCache[Asked, tuple[View, Stamp]] = LRUCache(_REMEMBERED_REQUESTS)
        self._total_size = 0
        self._has_evicted = False

    def last_used(self, user: User, scopes: Collection[str] | None) -> Follower | None:
        """Return what last answered for these scopes. Its index may be out of date, or be changing."""
        view, _ = self._views.get((user, frozenset(scopes)), (None, None)) if scopes else (_unscoped(user), None)
        return self._followers[view][0] if view and view in self._followers else None

    @asynccontextmanager
    async def open(self, user: User, scopes: Collection[str] | None = None) -> AsyncIterator[UserIndex]:
        """Bring the index of these scopes and the unscoped memory up to date, and keep it so until the block ends."""
        with self._turns.reading(user):
            likely = self.last_used(user, scopes)
            stamp = await (likely.take_stamp() if likely else self._stores.mongo.stamps.read(user, None))
            follower = await self._locked(await self._view_of(user, scopes, stamp) if scopes else _unscoped(user))
            make_room = partial(self._make_room, follower)  # also during a load, or it would come on top of the budget
            try:
                try:
                    is_whole = await self._updater.update(follower, stamp, Pace(self._turns, user, make_room))
                finally:
                    make_room()
                follower.index.lacks_some = not is_whole
                yield follower.index
            except Erased:
                await follower.hide_erased()
                raise
            finally:
                follower.index.documents.trim()
                follower.lock.release()

    async def _locked(self, view: View) -> Follower:
        if view not in self._followers:
            self._followers[view] = Follower(view, self._stores, self._sources, self._touches), 0
        follower, _ = self._followers[view]
        self._followers.move_to_end(view)
        try:
            async with asyncio.timeout(self._stores.settings.store_timeout_seconds):
                await follower.lock.acquire()
        except TimeoutError:  # every other store has a shorter limit
            raise Outage("mongo", "an earlier read for this user has not finished") from None
        return follower

    async def _view_of(self, user: User, scopes: Collection[str], stamp: Stamp) -> View:
        """Empty scopes are left out, or a team would be indexed once for each of its members' own projects."""
        view, then = self._views.get(asked := (user, frozenset(scopes)), (None, None))
        if not view or then != stamp:
            collections = self._stores.mongo.events, self._stores.mongo.memories
            found = await asyncio.gather(*(one.scopes_among(user, scopes) for one in collections))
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
                views, tombstones = list(self._followers), defaultdict[User, list[Tombstone]](list)
                for tombstone in await self._stores.mongo.tombstones.of_users(view.user for view in views):
                    tombstones[tombstone.user].append(tombstone)
                for view in (view for view in views if view in self._followers):
                    if self._followers[view][0].erasures != erasures_of(tombstones[view.user]):
                        self._total_size -= self._followers.pop(view)[1]
                        clear_text_caches()

    def _make_room(self, follower: Follower) -> None:
        """Evict the users who were read longest ago. One who is being read stays, even if larger than the budget."""
        held, counted = self._followers.get(follower.view, (None, 0))
        if held is follower:
            size = follower.index.size + follower.index.documents.units
            self._followers[follower.view] = follower, size
            self._total_size += size - counted
        while self._total_size > cache_units(self._stores.settings):
            unused = (view for view, (one, _) in self._followers.items() if not one.lock.locked())
            if not (oldest := next(unused, None)):
                break
            self._total_size -= self._followers.pop(oldest)[1]
            self._has_evicted = True


def _unscoped(user: User) -> View:
    return View(user, frozenset([None]))
