"""The rows of an index whose vectors must still be read from Milvus or computed."""

import asyncio
from collections.abc import Callable

from ...cognition.ranking.transcript import Vectors
from ...schemas.base import in_parts
from ...sinks.milvus import Passage, Space
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder

FETCH_SECONDS = 3
_VECTORS_PER_FETCH, _TEXTS_PER_EMBEDDING = 1_000, 64


class PendingVectors:
    def __init__(self, space: Space, vectors: Vectors) -> None:
        self._space = space
        self._vectors = vectors
        self._wanted: dict[int, Passage] = {}
        self._to_embed: dict[int, str] = {}

    def want(self, row: int, passage: Passage) -> None:
        self._wanted[row] = passage

    def want_embedded(self, row: int, text: str) -> None:
        """A short-term memory has no vector in Milvus, so it is embedded here."""
        self._to_embed[row] = text

    def drop(self, row: int) -> None:
        self._wanted.pop(row, None)
        self._to_embed.pop(row, None)
        self._vectors.set_vector(row, None)

    async def fetch(self, stores: Stores, on_found: Callable[[int], None] = lambda _: None) -> None:
        """A stage writes MongoDB before Milvus, so a vector that is not there yet stays wanted."""
        for part in in_parts(list(self._wanted.items()), _VECTORS_PER_FETCH):
            found = await asyncio.wait_for(stores.milvus.get(self._space, [p for _, p in part]), FETCH_SECONDS)
            for row, passage in part:
                if passage.key in found:
                    self._vectors.set_vector(row, found[passage.key])
                    del self._wanted[row]
                    on_found(row)

    async def embed(self, encoder: Encoder) -> None:
        for part in in_parts(list(self._to_embed.items()), _TEXTS_PER_EMBEDDING):
            vectors = await encoder.embed(text for _, text in part)
            for row, text in part:
                self._vectors.set_vector(row, vectors[text])
                del self._to_embed[row]


class PendingPassages(PendingVectors):
    """Release 0.1.0 stored no passages. Until `reindex` adds them, a read asks for one of them, and not for all."""

    def __init__(self, space: Space, vectors: Vectors) -> None:
        super().__init__(space, vectors)
        self._absent: dict[int, Passage] = {}

    def drop(self, row: int) -> None:
        self._absent.pop(row, None)
        super().drop(row)

    async def fetch(self, stores: Stores, on_found: Callable[[int], None] = lambda _: None) -> None:
        sample = next(iter(self._absent.values()), None)
        if sample and await asyncio.wait_for(stores.milvus.get(self._space, [sample]), FETCH_SECONDS):
            self._wanted, self._absent = self._absent | self._wanted, {}
        await super().fetch(stores, on_found)
        self._absent |= self._wanted
        self._wanted = {}
