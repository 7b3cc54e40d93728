"""Loads, caches and stores users' memories.

A changed row is saved with its changes in `pending`. The audit trail, Milvus and the graph are written after it, and
only then is `pending` emptied. So whoever loads a row that still has some finishes the work of a worker that died.
"""

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager

from cachetools import LRUCache

from ...cognition.embedding.embedder import Vector
from ...cognition.lifecycle.memories.neighbours import Neighbours
from ...cognition.lifecycle.memories.user_memories import Cause, UserMemories
from ...cognition.lifecycle.memories.writing import Writer
from ...cognition.revising.judge import Judge
from ...schemas.ids import User
from ...schemas.memories import Memory
from ...sinks.kafka.publisher import Outgoing
from ...sinks.milvus import Passage, Space
from ...sinks.mongo.collection import Owners
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder, VectorIndex
from ..results import change_results
from . import loading
from .graph import rebuild_graph, update_graph
from .loading import Draft, Needs

_CACHED_ROWS, _CACHED_ROWS_OF_A_USER = 30_000, 5_000
_ROWS_PER_USER = 5  # what a user with no memories costs in the cache


class MemoryRepository:
    def __init__(self, stores: Stores, encoder: Encoder, judge: Judge) -> None:
        self._stores = stores
        self.mongo = stores.mongo
        self._encoder = encoder
        self._judge = judge
        self._embedded: dict[str, Vector] = {}
        self._cache: LRUCache[User, UserMemories] = LRUCache(
            _CACHED_ROWS, lambda memories: len(memories.rows) + _ROWS_PER_USER
        )

    def drop_caches(self, user: User | None = None) -> None:
        self._embedded = {}
        if user:
            self._cache.pop(user, None)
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
        """Changes are stored at the end. Until then the users are out of the cache, so none stays half changed."""
        loaded = {}
        for user, own in needs.items():
            cached = self._cache.pop(user, None)
            is_enough = cached and (cached.is_complete or not everything)
            loaded[user] = cached if cached and is_enough else await self._load(user, everything)
            await loading.add_named(loaded[user], own, self._stores)
        yield loaded
        await self._commit(loaded.values())
        for user, memories in loaded.items():
            memories.is_complete &= len(memories.rows) <= loading.FEW_MEMORIES
            if len(memories.rows) <= _CACHED_ROWS_OF_A_USER:
                self._cache[user] = memories

    @asynccontextmanager
    async def open_all(self, user: User) -> AsyncIterator[UserMemories]:
        """Open every memory of the user, which only an erasure, a repair and a job need."""
        async with self.open({user: Needs()}, everything=True) as loaded:
            yield loaded[user]

    @asynccontextmanager
    async def writers(self, needs: Mapping[User, Needs]) -> AsyncIterator[dict[User, Writer]]:
        """Work as `open` does, and load what writing needs besides."""
        async with self.open(needs) as loaded:
            yield {user: await self.writer(loaded[user], own.drafts) for user, own in needs.items()}

    async def writer(self, memories: UserMemories, drafts: Sequence[Draft] = ()) -> Writer:
        """Return a writer that can write the drafts."""
        texts = {draft.said.content for draft in drafts}
        self._embedded |= await self._encoder.embed(texts - self._embedded.keys())
        if texts:
            await loading.add_related(memories, drafts, {text: self._embedded[text] for text in texts}, self._stores)
        neighbours = memories.neighbours or Neighbours(self._vector_of, self._stores.settings.embedding_dimensions)
        if rows := [row for key, row in memories.rows.items() if key not in neighbours.known]:
            vectors = await self._index().ensure([Passage.of(row) for row in rows if row.has_vector])
            await asyncio.to_thread(lambda: [neighbours.add(row, vectors.get(row.id)) for row in rows])
        memories.neighbours = neighbours
        return Writer(memories, self._judge, self._vector_of)

    async def announce(self, owners: Owners, causes: Sequence[str]) -> list[Outgoing]:
        """Build the messages from the audit trail, so that a replay sends what the first run would have."""
        order = {cause: place for place, cause in enumerate(dict.fromkeys(causes))}
        changes = await self.mongo.audits.caused_by(owners, order)
        changes.sort(key=lambda change: (order[change.cause], change.version, change.memory_id))
        return [message for change in changes for message in change_results(change)]

    async def reconcile(self, memories: UserMemories) -> None:
        """Make Milvus and the graph agree with memories whose changes have been saved."""
        await self._index().reconcile(memories.user)
        await rebuild_graph(memories.user, memories.rows.values(), self._stores)

    async def repair(self, user: User) -> None:
        async with self.open_all(user) as memories:
            await self.reconcile(memories)

    def _index(self) -> VectorIndex:
        return VectorIndex(Space.MEMORIES, self._stores, self._encoder)

    def _vector_of(self, text: str) -> Vector:
        embedded = self._embedded
        if text not in embedded:
            embedded[text] = self._encoder.embed_blocking([text])[0]
        return embedded[text]

    async def _load(self, user: User, everything: bool) -> UserMemories:
        memories = await loading.load(user, self._stores, everything=everything)
        if unfinished := [row for row in memories.rows.values() if row.pending]:
            last = unfinished[-1].pending[-1]
            # The worker may have died before it saved the memories that these changes affect.
            memories.rederive(set(memories.rows), Cause(last.cause, last.created_at, last.actor))
            await self._save([memories])
            await self.reconcile(memories)
            await self._finish([memories], [row for row in memories.rows.values() if row.pending])
        return memories

    async def _commit(self, loaded: Collection[UserMemories]) -> None:
        await self._save(loaded)
        changed = [(held, before, held.rows.get(key)) for held in loaded for key, before in held.stored.items()]
        embedded, passages, gone = {}, [], []
        for memories, before, row in changed:
            had_vector = before is not None and before.has_vector
            if row and row.has_vector and not (before and had_vector and before.content == row.content):
                passages.append(Passage.of(row))
                embedded |= {row.content: memories.neighbours.vector(row)} if memories.neighbours else {}
            elif before and had_vector and not (row and row.has_vector):
                gone.append(before.id)
        await self._index().ensure(passages, new={passage.key for passage in passages}, embedded=embedded)
        await self._stores.milvus.delete(Space.MEMORIES, gone)
        await update_graph(loaded, self._stores)
        await self._finish(loaded, [row for *_, row in changed if row and row.pending])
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
        await self.mongo.audits.keep_first(change for row in rows for change in row.pending)
        await self.mongo.memories.clear_pending(rows)
        by_user = {memories.user: memories for memories in loaded}
        for row in rows:
            by_user[row.user].rows[row.id] = row.model_copy(update={"pending": []})
        for memories in loaded:
            memories.stored.clear()
