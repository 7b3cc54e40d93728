"""Gives a user's memories their `neighbours`, so that a write finds its candidates without asking a store.

For a user with many memories, that is done in the background. Until it ends, Milvus finds the nearest ones.
"""

import asyncio
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from ...cognition.embedding.embedder import Vector
from ...cognition.lifecycle.memories.candidates import LEAST_SIMILARITY
from ...cognition.lifecycle.memories.neighbours import Neighbours
from ...cognition.lifecycle.memories.user_memories import UserMemories
from ...schemas.base import utc_now
from ...schemas.ids import User
from ...schemas.outlines import Outline
from ...sinks.milvus import Passage, Space
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder, VectorIndex
from .cache import UserCache
from .loading import Draft, add_with_links

log = logging.getLogger(__name__)

INDEXED_AT_ONCE = 500  # a write waits for the index of a user with up to this many memories
_MENDED_AT_ONCE = 500
_NEAREST = 24
_LARGEST_PART = 2_000  # of an index that is not whole, and that nothing is completing


class _Stored(NamedTuple):
    neighbours: Neighbours
    last_order: int


class _Reading(NamedTuple):
    memories: UserMemories
    task: asyncio.Task[_Stored | None]


class Indexer:
    def __init__(self, stores: Stores, encoder: Encoder, cache: UserCache) -> None:
        self._stores = stores
        self._encoder = encoder
        self._cache = cache
        self._reading: _Reading | None = None  # one at a time, so that the stores stay free for the batches

    async def prepare(self, memories: UserMemories, *, will_compare: bool) -> None:
        """Afterwards the memories have an index, which may lack anything until `add_rows` is called."""
        dimensions, count = self._stores.settings.embedding_dimensions, memories.held["long-term"]
        is_read = self._reading is not None and self._reading.memories is memories
        index = memories.neighbours
        if index is None or (not (index.is_whole or is_read) and index.count > _LARGEST_PART):
            index = memories.neighbours = Neighbours(dimensions)
        index.is_whole |= memories.is_complete
        if index.is_whole:  # otherwise what is hidden must still hide what is being read
            index.compact()
        if not will_compare:
            return
        if not index.is_whole and count <= INDEXED_AT_ONCE:
            index = _adopt(memories, await self._read(memories.user))
        elif not (index.is_whole or self._reading) and self._cache.has_room(Neighbours.usual_size(count, dimensions)):
            self._reading = _Reading(memories, asyncio.create_task(self._read_if_possible(memories.user)))
        await self._mend(memories, index)

    async def add_nearest(self, memories: UserMemories, drafts: Sequence[Draft], vectors: Mapping[str, Vector]) -> None:
        """Give an index that is not whole the memories that Milvus finds nearest to the drafts."""
        index, user, near = memories.neighbours, memories.user, set[str]()
        assert index is not None
        if index.is_whole:
            return
        # Each scope is searched alone, or the like-worded memories of many others would crowd out its own.
        for scope in {draft.scope for draft in drafts}:
            own = [vectors[text] for text in {draft.said.content for draft in drafts if draft.scope == scope}]
            cosines = await self._stores.milvus.nearest_memories(user, scope, own, _NEAREST)
            near.update(key for key, cosine in cosines.items() if cosine >= LEAST_SIMILARITY)
        # What is at hand, or was removed by this batch, may be newer than what is stored.
        if unknown := [key for key in near if not (key in index or key in memories.rows or key in memories.stored)]:
            memories.last_order = max(memories.last_order, await self._fill(index, user, unknown))
            await self._mend(memories, index)

    async def add_rows(self, memories: UserMemories) -> None:
        """Index the rows at hand. A vector that Milvus lacks is stored."""
        index = memories.neighbours
        assert index is not None
        if rows := [row for key, row in memories.rows.items() if key not in index and row.has_vector]:
            vectors = await VectorIndex(Space.MEMORIES, self._stores, self._encoder).ensure(list(map(Passage.of, rows)))
            await asyncio.to_thread(lambda: [index.add(Outline.of(row), vectors[row.id]) for row in rows])

    def adopt_finished(self) -> None:
        """Call it between batches. Whatever has changed since the reading began is in the user's present index."""
        if self._reading and self._reading.task.done():
            (memories, task), self._reading = self._reading, None
            if self._cache.holds(memories) and not task.cancelled() and (stored := task.result()):
                _adopt(memories, stored)
                self._cache.put(memories)

    def stop(self, user: User | None) -> None:
        if self._reading and user in (None, self._reading.memories.user):
            self._reading.task.cancel()
            self._reading = None

    async def _mend(self, memories: UserMemories, index: Neighbours) -> None:
        """Load memories whose vectors Milvus lacks, so that `add_rows` stores those."""
        lacking, index.lacking = index.lacking[:_MENDED_AT_ONCE], index.lacking[_MENDED_AT_ONCE:]
        await add_with_links(memories, [], lacking, self._stores)

    async def _read_if_possible(self, user: User) -> _Stored | None:
        try:
            return await self._read(user)
        except Exception as error:  # no record is at fault, and the user's next write tries again
            log.warning("a user's memories were not indexed: %s", type(error).__name__)
            return None

    async def _read(self, user: User) -> _Stored:
        index = Neighbours(self._stores.settings.embedding_dimensions)
        return _Stored(index, await self._fill(index, user))

    async def _fill(self, index: Neighbours, user: User, ids: Collection[str] | None = None) -> int:
        """Add these stored memories, or else all of them. Return the last order of their observations."""
        last_order = 0
        async for page in self._stores.mongo.memories.outlines(user, ids):
            vectors = await self._stores.milvus.get(Space.MEMORIES, _passages(user, page.outlines))
            last_order = max(last_order, page.last_order)
            for outline in page.outlines:
                if outline.id in vectors:
                    index.add(outline, vectors[outline.id])
                else:
                    index.lacking.append(outline.id)
        return last_order


def _passages(user: User, outlines: Iterable[Outline]) -> list[Passage]:
    """A look-up reads only the key and the text."""
    now = utc_now()
    return [Passage(outline.id, outline.content, user, "", outline.id, now) for outline in outlines]


def _adopt(memories: UserMemories, stored: _Stored) -> Neighbours:
    if memories.neighbours is not None:
        stored.neighbours.overlay(memories.neighbours)
    stored.neighbours.is_whole = True
    memories.neighbours, memories.last_order = stored.neighbours, max(memories.last_order, stored.last_order)
    return stored.neighbours
