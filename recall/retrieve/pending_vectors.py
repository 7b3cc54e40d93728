"""The rows of an index whose vectors must still be read from Milvus or computed."""

import time
from collections.abc import Callable, Iterable
from itertools import islice

from ...cognition.embedding.embedder import Vector
from ...cognition.ranking.transcript import Vectors
from ...schemas.base import in_parts
from ...sinks.milvus import Passage, Space
from .sources import Sources

GRACE_SECONDS = 10  # a stage writes MongoDB first, so a vector may be on its way
_VECTORS_PER_FETCH, _MISSING_PER_FETCH, _TEXTS_PER_EMBEDDING = 250, 100, 64


class PendingVectors:
    """A row is wanted until its vector is found, or until it is given up as missing."""

    def __init__(self, space: Space, vectors: Vectors, on_found: Callable[[int], None] = lambda _: None) -> None:
        self.wanted: dict[int, Passage] = {}
        self.missing: dict[int, Passage] = {}
        self._space = space
        self._vectors = vectors
        self._on_found = on_found
        self._due: dict[int, float] = {}
        self._to_embed: dict[int, str] = {}

    @property
    def has_work(self) -> bool:
        return bool(self.wanted or self.missing or self._to_embed)

    def want(self, row: int, passage: Passage, *, grace: bool = True) -> None:
        self.missing.pop(row, None)
        self.wanted[row], self._due[row] = passage, time.monotonic() + grace * GRACE_SECONDS

    def want_embedded(self, row: int, text: str) -> None:
        """A short-term memory has no vector in Milvus, so it is embedded here."""
        self._to_embed[row] = text

    def drop(self, row: int) -> None:
        self._to_embed.pop(row, None)
        self._set(row, None)

    def is_late(self, row: int) -> bool:
        return time.monotonic() >= self._due[row]

    def give_up(self, rows: Iterable[int]) -> None:
        self.missing |= {row: self.wanted.pop(row) for row in list(rows)}

    async def fetch(self, sources: Sources) -> None:
        if self.missing and await self._some_are_back(sources):
            self.wanted, self.missing = self.missing | self.wanted, {}
        for part in in_parts(list(self.wanted.items()), _VECTORS_PER_FETCH):
            found = await sources.find(self._space, [passage for _, passage in part])
            for row, passage in part:
                if passage.key in found:
                    self._set(row, found[passage.key])
                    self._on_found(row)

    async def embed(self, sources: Sources) -> None:
        for part in in_parts(list(self._to_embed.items()), _TEXTS_PER_EMBEDDING):
            vectors = await sources.embed([text for _, text in part])
            for row, text in part:
                self._vectors.set_vector(row, vectors[text])
                del self._to_embed[row]

    async def _some_are_back(self, sources: Sources) -> bool:
        """Each read asks for a few of the missing, in turn, so that it costs little until they are repaired."""
        sample = {row: self.missing.pop(row) for row in list(islice(self.missing, _MISSING_PER_FETCH))}
        self.missing |= sample
        return bool(await sources.peek(self._space, list(sample.values())))

    def _set(self, row: int, vector: Vector | None) -> None:
        for rows in (self.wanted, self.missing, self._due):
            rows.pop(row, None)
        self._vectors.set_vector(row, vector)
