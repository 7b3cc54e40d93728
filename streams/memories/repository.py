"""Loads, caches and stores users' memories.

A changed row is saved with its changes in `pending`. The audit trail, Milvus and the graph are written after it, and
only then is `pending` emptied. So whoever loads a row that still has some finishes the work of a worker that died.
"""

import asyncio
import concurrent.futures
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial

from ...cognition.embedding.embedder import Vector
from ...cognition.lifecycle.memories.candidates import Candidates
from ...cognition.lifecycle.memories.user_memories import Cause, UserMemories
from ...cognition.lifecycle.memories.writing import Writer
from ...cognition.revising.judge import Judge
from ...schemas.errors import Conflict
from ...schemas.ids import User
from ...schemas.memories import Change, Memory
from ...sinks.kafka.publisher import Outgoing
from ...sinks.milvus import Passage, Space
from ...sinks.mongo.collection import Owners
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder, VectorIndex
from ..results import change_results
from . import loading
from .cache import UserCache
from .graph import rebuild_graph, update_graph
from .indexing import Indexer
from .loading import Draft, Needs

_CHECK_SECONDS = 0.1
_KEPT_CHANGES = 2_000


class MemoryRepository:
    def __init__(self, stores: Stores, encoder: Encoder, judge: Judge) -> None:
        self._stores = stores
        self.mongo = stores.mongo
        self._encoder = encoder
        self._judge = judge
        self._embedded: dict[str, Vector] = {}
        self._cache = UserCache(stores.settings.memory_index_cache_mb * 10**6)
        self._indexer = Indexer(stores, encoder, self._cache)
        self._opened: set[UserMemories] = set()
        self._audited: list[Change] = []  # since the last `announce`, which need not read these back

    def drop_caches(self, user: User | None = None) -> None:
        self._embedded, self._audited = {}, []
        self._indexer.stop(user)
        if user:
            self._cache.take(user)
        else:
            self._cache.clear()

    async def embed(self, texts: Iterable[str]) -> dict[str, Vector]:
        """Embed in one call what is about to be written. The writers that are opened next use these vectors."""
        self._embedded = await self._encoder.embed(texts)
        return self._embedded

    @asynccontextmanager
    async def open(
        self, needs: Mapping[User, Needs], *, everything: bool = False
    ) -> AsyncIterator[dict[User, UserMemories]]:
        """Changes are stored at the end. Until then the users are out of the cache, so none stays half changed.

        Afterwards the cache may empty their `rows`. A caller who needs them then must keep the dict itself.
        """
        self._indexer.adopt_finished()
        loaded = {user: await self._take(user, everything) for user in needs}
        await loading.add_named({loaded[user]: own for user, own in needs.items()}, self._stores)
        self._opened.update(loaded.values())
        try:
            yield loaded
        finally:
            self._opened.difference_update(loaded.values())
        await self._commit(loaded.values())
        for memories in loaded.values():
            self._cache.put(memories)

    @asynccontextmanager
    async def open_all(self, user: User) -> AsyncIterator[UserMemories]:
        """Open every memory of the user, which only an erasure, a repair and a job need."""
        async with self.open({user: Needs()}, everything=True) as loaded:
            yield loaded[user]

    @asynccontextmanager
    async def writers(self, needs: Mapping[User, Needs]) -> AsyncIterator[dict[User, Writer]]:
        """Work as `open` does, and load what writing needs besides."""
        async with self.open(needs) as loaded:
            yield await self.writers_for({loaded[user]: own.drafts for user, own in needs.items()})

    async def writer(self, memories: UserMemories, drafts: Sequence[Draft] = ()) -> Writer:
        return (await self.writers_for({memories: drafts}))[memories.user]

    async def writers_for(self, drafts: Mapping[UserMemories, Sequence[Draft]]) -> dict[User, Writer]:
        """Return writers that can write the drafts. They block, so they must be used in a thread."""
        texts = (said.content for own in drafts.values() for said, _ in own)
        self._embedded |= await self._encoder.embed(text for text in texts if text not in self._embedded)
        for memories, own in drafts.items():
            await self._indexer.prepare(memories, will_compare=bool(own))
        await loading.add_related(drafts, self._stores)
        writers = {}
        for memories, own in drafts.items():
            await self._indexer.add_nearest(memories, own, self._embedded)
            await self._indexer.add_rows(memories)
            assert memories.neighbours is not None
            memories.vector_of = self._vector_of
            fetch = partial(self._fetch_blocking, asyncio.get_running_loop(), memories)
            candidates = Candidates(memories.neighbours, self._judge, self._vector_of)
            writers[memories.user] = Writer(memories, candidates, fetch)
        return writers

    async def announce(self, owners: Owners, causes: Sequence[str]) -> list[Outgoing]:
        """Build the messages from the audit trail, so that a replay sends what the first run would have."""
        order = {cause: place for place, cause in enumerate(dict.fromkeys(causes))}
        changes, self._audited = [change for change in self._audited if change.cause in order], []
        changes += await self.mongo.audits.caused_by(owners, order, apart_from=[change.id for change in changes])
        changes.sort(key=lambda change: (order[change.cause], change.version, change.memory_id))
        return [message for change in changes for message in change_results(change)]

    async def reconcile(self, user: User, rows: Iterable[Memory]) -> None:
        """Make Milvus and the graph agree with `rows`, which are all of the user's memories as they are saved."""
        await self._index().reconcile(user)
        await rebuild_graph(user, rows, self._stores)

    async def repair(self, user: User) -> None:
        async with self.open_all(user) as memories:
            await self.reconcile(user, memories.rows.values())

    def _index(self) -> VectorIndex:
        return VectorIndex(Space.MEMORIES, self._stores, self._encoder)

    def _vector_of(self, text: str) -> Vector:
        embedded = self._embedded
        if text not in embedded:
            embedded[text] = self._encoder.embed_blocking([text])[0]
        return embedded[text]

    def _fetch_blocking(self, loop: asyncio.AbstractEventLoop, memories: UserMemories, ids: Collection[str]) -> None:
        """A thread cannot be cancelled, so it must notice by itself that its batch was."""

        async def fetch() -> None:
            await loading.add_with_links(memories, [], ids, self._stores)
            await self._indexer.add_rows(memories)

        if memories in self._opened:
            fetching = asyncio.run_coroutine_threadsafe(fetch(), loop)
            while memories in self._opened:
                if concurrent.futures.wait([fetching], _CHECK_SECONDS).done:
                    return fetching.result()
            fetching.cancel()
        raise Conflict("the batch was abandoned")

    async def _take(self, user: User, everything: bool) -> UserMemories:
        cached = self._cache.take(user)
        if cached and (cached.is_complete or not everything):
            return cached
        return await self._load(user, everything, cached)

    async def _load(self, user: User, everything: bool, cached: UserMemories | None) -> UserMemories:
        memories = await loading.load(user, self._stores, everything=everything)
        if unfinished := [row for row in memories.rows.values() if row.pending]:
            last = unfinished[-1].pending[-1]
            # The worker may have died before it saved the memories that these changes affect.
            memories.rederive(set(memories.rows), Cause(last.cause, last.created_at, last.actor))
            await self._save([memories])
            await self.reconcile(user, memories.rows.values())
            await self._finish([memories], [row for row in memories.rows.values() if row.pending])
        elif cached and cached.neighbours is not None and cached.neighbours.is_whole:  # a job need not cost the index
            memories.neighbours, memories.vector_of = cached.neighbours, cached.vector_of
        return memories

    async def _commit(self, loaded: Collection[UserMemories]) -> None:
        await self._save(loaded)
        changed = [(before, held.rows.get(key)) for held in loaded for key, before in held.stored.items()]
        passages, gone = [], []
        for before, row in changed:
            had_vector = before is not None and before.has_vector
            if row and row.has_vector and not (before and had_vector and before.content == row.content):
                passages.append(Passage.of(row))
            elif before and had_vector and not (row and row.has_vector):
                gone.append(before.id)
        await self._index().ensure(passages, new={passage.key for passage in passages}, embedded=self._embedded)
        await self._stores.milvus.delete(Space.MEMORIES, gone)
        await update_graph(loaded, self._stores)
        await self._finish(loaded, [row for _, row in changed if row and row.pending])
        self._embedded = {}

    async def _save(self, loaded: Collection[UserMemories]) -> None:
        rows, revisions, removed = {}, {}, []
        for memories in loaded:
            for key, before in memories.stored.items():
                if before:
                    revisions[key] = before.revision
                if row := memories.rows.get(key):
                    rows[key] = memories.rows[key] = row.model_copy(update={"revision": revisions.get(key, 0) + 1})
                else:
                    removed.append(key)
        await self.mongo.memories.save(rows, revisions)
        await self.mongo.memories.delete((memories.user for memories in loaded), removed)

    async def _finish(self, loaded: Collection[UserMemories], rows: Sequence[Memory]) -> None:
        changes = [change for row in rows for change in row.pending]
        if await self.mongo.audits.add(changes) and len(self._audited) + len(changes) <= _KEPT_CHANGES:
            self._audited += changes
        await self.mongo.memories.clear_pending(rows)
        by_user = {memories.user: memories for memories in loaded}
        for row in rows:
            by_user[row.user].rows[row.id] = row.model_copy(update={"pending": []})
        for memories in loaded:
            memories.stored.clear()
