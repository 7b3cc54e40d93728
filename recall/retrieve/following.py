"""Keeps one index in step with MongoDB. Every read first takes a stamp, so the index is never stale."""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

from ...cognition.language.caches import clear_text_caches
from ...schemas.base import in_parts
from ...schemas.chains import Chain, Segment
from ...schemas.erasure import Tombstone
from ...schemas.errors import Outage
from ...schemas.events import Event
from ...schemas.memories import Memory
from ...schemas.search_pages import PageKind
from ...sinks.mongo.collection import NEVER, ChangeTracked, Mark
from ...sinks.mongo.search_pages import as_mark
from ...sinks.mongo.stamps import Stamp
from ...sinks.page_contents import page_layout
from ...sinks.search_pages import page_rows
from ...sinks.stores import Stores
from ..touches import Touches
from .fetching import Documents
from .pace import Pace
from .paged import DamagedPage, Paged, Pages, load_pages
from .pending_vectors import GRACE_SECONDS
from .sources import Sources
from .user_index import UserIndex, View

log = logging.getLogger(__name__)

Tracked = TypeVar("Tracked", Chain, Segment, Memory)

_PER_CALL = 50  # documents, so that to parse them holds up no other read for long
_LONG_CHARS = 5_000
_LOAD_ATTEMPTS = 5
_PAGES_BEHIND = 5  # more than that, in all kinds together, and the pages have not been kept up


def erasures_of(tombstones: Iterable[Tombstone]) -> frozenset[tuple[str, int]]:
    """Return a value that changes when a purge starts or ends, even if tombstones are merged or expire meanwhile."""
    return frozenset((tombstone.id, tombstone.progress) for tombstone in tombstones)


class Follower:
    def __init__(self, view: View, stores: Stores, sources: Sources, touches: Touches) -> None:
        self.view, self.user = view, view.user
        self.lock = asyncio.Lock()  # held from the refresh to the end of the read
        self.erasures = erasures_of([])  # as they were when the index was last emptied
        self._mongo, self._settings, self._sources, self._touches = stores.mongo, stores.settings, sources, touches
        self._damaged: set[str] = set()  # the ids of pages
        self._empty()

    def _empty(self) -> None:
        self.index = UserIndex(self.view, self._settings.embedding_dimensions, self._documents(), {})
        self.cut_short: Event | None = None  # an event that is indexed by its start, as the blob store gave no answer
        self._stamp: Stamp | None = None  # while MongoDB gives this one, nothing has changed
        self._is_loaded, self._refreshed_at = False, 0.0
        self._short_term: set[str] = set()
        self._paged_upto: dict[PageKind, int] = {}
        self._next_look = self._settings.search_whole_events  # when so many documents are held, for newer pages
        self._seq = self._stamped_seq = 0  # of the last event that was read, and of the last in any scope
        self._chain_mark, self._memory_mark, self._segment_mark = NEVER, NEVER, NEVER

    def _documents(self) -> Documents:
        return Documents(self.user, self._mongo, self._sources)

    async def take_stamp(self) -> Stamp:
        counted = {"short_term": bool(self._short_term), "keyed": bool(self.index.memories.keyed)}
        return await self._mongo.stamps.read(self.user, self._stamp, **counted)

    async def refresh(self, stamp: Stamp, pace: Pace) -> None:
        """`stamp` was taken for this read. What it shows to be unchanged is not asked for."""
        started = time.time()
        if self.cut_short:
            with suppress(Outage):
                await self._sources.whole_text(self.cut_short)
                self._empty()
        if stamp != self._stamp:
            earlier, self._stamp = self._stamp, None
            if not earlier or stamp.erasures != earlier.erasures:
                await self._notice_erasures(stamp)
            if not self._is_loaded or await self._has_outgrown(stamp):
                await self._start(stamp, pace)
            memory_mark = self._memory_mark
            await self._read_changes(stamp, pace)
            # A memory that is later than the stamp could be swept, which would make the stamp come true again.
            self._stamp = stamp if self._memory_mark <= max(memory_mark, stamp.memories) else None
        self._refreshed_at = started

    async def hide_erased(self) -> None:
        await asyncio.to_thread(self.index.keep_only, await self._mongo.events.ids_by_seq(self.user))

    async def _notice_erasures(self, stamp: Stamp) -> None:
        tombstones = await self._mongo.tombstones.of_users([self.user]) if stamp.erasures or self.erasures else []
        if erasures_of(tombstones) != self.erasures:
            self.erasures = erasures_of(tombstones)
            if self._is_loaded or self.index.is_paged or len(self.index.transcript):
                clear_text_caches()
            self._empty()

    async def _pages(self) -> Pages:
        pages = self._mongo.search_pages
        sound = [head for head in await pages.heads(self.user) if head.id not in self._damaged]
        return await pages.usable(sound, page_layout(self._settings))

    async def _has_outgrown(self, stamp: Stamp) -> bool:
        """Return whether much would be held whole that pages now cover."""
        held, most = self._held() + stamp.seq - self._stamped_seq, self._settings.search_whole_events
        if self.index.is_paged and time.time() - self._refreshed_at > GRACE_SECONDS:  # a job may have saved them all
            held += await self._mongo.chains.count_changed(self.user, self._chain_mark, most)
            held += await self._mongo.memories.count_changed(self.user, self._memory_mark, most)
        if held <= self._next_look:
            return False
        self._next_look = held + 2 * page_rows(self._settings)
        return any(own[-1].upto > self._paged_upto.get(kind, 0) for kind, own in (await self._pages()).items() if own)

    def _held(self) -> int:
        index = self.index
        return len(index.transcript.events.held) + len(index.chains.held) + len(index.memories.held)

    async def _start(self, stamp: Stamp, pace: Pace) -> None:
        """Begin anew, from the user's pages if there are any."""
        self._empty()
        paged, dimensions = None, self._settings.embedding_dimensions
        for _ in range(_LOAD_ATTEMPTS):
            try:
                paged = await load_pages(*self.view, await self._pages(), self._mongo, dimensions, pace)
            except DamagedPage as damaged:
                log.warning("a search page is damaged, so reads load more slowly: run `memstream verify --repair`")
                self._damaged.add(damaged.page_id)
            if paged is not None:
                break
        if paged is None:
            raise Outage("mongo", "this user's search pages are being replaced")
        if paged:
            self.index = await asyncio.to_thread(UserIndex, self.view, dimensions, self._documents(), paged)
            self._take_marks(paged, stamp)

    def _take_marks(self, paged: dict[PageKind, Paged], stamp: Stamp) -> None:
        upto = self._paged_upto = {kind: own.upto for kind, own in paged.items()}
        self._chain_mark, self._memory_mark = as_mark(upto.get("chains", 0)), as_mark(upto.get("memories", 0))
        self._seq = upto.get("events", 0)
        if self._seq:  # the earlier segments that matter are found through their events and their chains
            self._segment_mark = stamp.segments

    async def _read_changes(self, stamp: Stamp, pace: Pace) -> None:
        mongo, index, is_first = self._mongo, self.index, not self._is_loaded
        keyed_count = await mongo.memories.count_keyed(*self.view) if index.memories.keyed else None
        # These are read in the reverse order of writing, so whatever a document refers to is found too.
        (chains, chain_mark), (memories, memory_mark) = ([], self._chain_mark), ([], self._memory_mark)
        if is_first:
            chains = await self._by_id(mongo.chains, index.chains.apart, pace)
            memories = await self._by_id(mongo.memories, index.memories.apart, pace)
        if stamp.chains > chain_mark:
            chain_mark = await self._changed(mongo.chains, chain_mark, chains, pace)
        if stamp.memories > memory_mark:
            memory_mark = await self._changed(mongo.memories, memory_mark, memories, pace)
        segment_mark = await self._changed(mongo.segments, self._segment_mark, segments := [], pace)
        await self._add_events(pace)
        if self._paged_upto.get("events"):
            ids = {key for chain in chains for key in index.memberships.unknown_segments(chain)}
            ids |= (
                {event.segment_id for event in index.transcript.events.held if event.segment_id} if is_first else set()
            )
            segments[:0] = await self._by_id(mongo.segments, sorted(ids - {one.id for one in segments}), pace)
        if is_first and index.is_paged:
            await asyncio.to_thread(index.link_pages)
        for add, items in ((index.add_segment, segments), (index.put_chain, chains), (index.put_memory, memories)):
            for item in items:
                add(item)  # pyright: ignore[reportArgumentType]
                await pace.step()
        self._chain_mark, self._memory_mark, self._segment_mark = chain_mark, memory_mark, segment_mark
        # `_seq` does not follow the stamp, whose last events may be erased by now, and their numbers given again.
        self._stamped_seq, self._is_loaded, index.chains_changed_at = stamp.seq, True, chain_mark.time
        await self._drop_swept(keyed_too=keyed_count not in (None, len(index.memories.keyed)))
        most = _PAGES_BEHIND * page_rows(self._settings) if is_first else self._settings.search_whole_events
        if self._held() > most and self._is_long(stamp):
            self._touches.ask_for_pages(self.user)

    def _is_long(self, stamp: Stamp) -> bool:
        return self.index.is_paged or max(stamp.seq, len(self.index.memories.held)) > self._settings.search_whole_events

    async def _changed(self, collection: ChangeTracked[Tracked], mark: Mark, found: list[Tracked], pace: Pace) -> Mark:
        """Add to `found` what has changed since `mark`, and return the next mark."""
        while True:
            items, later, is_all = await collection.changed(*self.view, mark, _PER_CALL)
            found += items
            if is_all:
                return later
            mark = later
            await pace.step()

    async def _by_id(self, collection: ChangeTracked[Tracked], ids: list[str], pace: Pace) -> list[Tracked]:
        found: list[Tracked] = []
        for part in in_parts(ids, _PER_CALL):
            found += (
                item for item in (await collection.get(self.user, part)).values() if item.scope in self.view.scopes
            )
            await pace.step()
        return found

    async def _add_events(self, pace: Pace) -> None:
        just_stored = time.time() - self._refreshed_at < GRACE_SECONDS  # even if a backlog held them up for long
        while events := await self._mongo.events.in_scopes_after(*self.view, self._seq, _PER_CALL):
            for event in events:
                if len(text := await self._text_of(event)) > _LONG_CHARS:
                    await asyncio.to_thread(self.index.add_event, event, text, just_stored=just_stored)
                else:
                    self.index.add_event(event, text, just_stored=just_stored)
                self._seq = event.seq
                await pace.step()
            if len(events) < _PER_CALL:
                break

    async def _text_of(self, event: Event) -> str:
        if not self.cut_short:
            try:
                return await self._sources.whole_text(event)
            except Outage:
                self.cut_short = event
        return event.text

    async def _drop_swept(self, *, keyed_too: bool) -> None:
        """A sweep leaves no change to find. A key can have gained its `ttl`, and been swept, since the last read."""
        self._short_term = {key for key, memory in self.index.memories.held.items() if memory.type == "short-term"}
        if doubtful := self._short_term | self.index.memories.keyed if keyed_too else self._short_term:
            for key in doubtful - await self._mongo.memories.existing(self.user, doubtful):
                self.index.memories.drop_swept(key)
