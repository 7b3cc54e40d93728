"""Which of a user's memories a statement could repeat or contradict."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from ....schemas.memories import Memory, wording_key
from ...embedding.embedder import Vector


class Neighbours:
    """An index that only grows. What it returns may since have changed or gone, so callers check the row."""

    def __init__(self, vector_of: Callable[[str], Vector], dimensions: int) -> None:
        self._vector_of = vector_of
        self._ids: list[str] = []
        self._places: dict[str, tuple[int, str]] = {}  # by id: the row of the matrix, and the text that it is for
        self._matrix = np.zeros((4, dimensions), dtype=np.float32)
        self._by_wording: dict[str, dict[str, None]] = defaultdict(dict)  # ordered sets of ids
        self.known: set[str] = set()  # the ids of all that was added, whether or not it has a vector

    def add(self, memory: Memory, vector: Vector | None = None) -> None:
        self.known.add(memory.id)
        if memory.type != "long-term":
            return
        for key in memory.wordings:
            self._by_wording[key][memory.id] = None
        place, text = self._places.get(memory.id, (len(self._ids), None))
        if not memory.has_vector or text == memory.content:
            return
        if place == len(self._ids):
            self._ids.append(memory.id)
        if place == len(self._matrix):
            self._matrix = np.concatenate([self._matrix, np.zeros_like(self._matrix)])
        self._matrix[place] = self._vector_of(memory.content) if vector is None else vector
        self._places[memory.id] = place, memory.content

    def vector(self, memory: Memory) -> Vector:
        return self._matrix[self._places[memory.id][0]]

    def worded(self, text: str) -> list[str]:
        """Return the ids of memories that were once said in these words."""
        return list(self._by_wording.get(wording_key(text), ()))

    def nearest(self, vector: Vector, rows: Mapping[str, Memory], floor: float) -> Iterator[tuple[Memory, float]]:
        """Yield the memories whose cosine with `vector` is at least `floor`, each with that cosine, nearest first."""
        cosines = np.einsum("nd,d->n", self._matrix[: len(self._ids)], vector)
        near = np.flatnonzero(cosines >= floor)
        for place in near[np.argsort(-cosines[near], kind="stable")]:
            if (memory := rows.get(self._ids[place])) and memory.has_vector:
                yield memory, float(cosines[place])
