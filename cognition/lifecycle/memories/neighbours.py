"""Which of a user's memories a statement could repeat or contradict."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from ....schemas.memories import Memory, Wording, wording_key
from ...embedding.embedder import Vector
from ...revising.claims import topics

_TOPIC_BONUS = 0.3  # "I am single" and "I got married" have vectors far apart


class Neighbours:
    """An index that only grows. What it returns may since have changed or gone, so callers check the row."""

    def __init__(self, vector_of: Callable[[str], Vector], dimensions: int) -> None:
        self._vector_of = vector_of
        self._ids: list[str] = []
        self._places: dict[str, tuple[int, str]] = {}  # by id: the row of the matrix, and the text that it is for
        self._matrix = np.zeros((4, dimensions), dtype=np.float32)
        self._by_key: dict[str, dict[str, None]] = defaultdict(dict)  # ordered sets of ids

    def add(self, memory: Memory, vector: Vector | None = None) -> None:
        if memory.type != "long-term":
            return
        for key, wording in memory.wordings.items():
            for name in (key, *triple_keys(wording), *topics(wording.content)):
                self._by_key[name][memory.id] = None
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

    def alike(self, wording: Wording) -> list[str]:
        """Return the ids of memories that were once said in the same words, or with the same triple."""
        return [
            key for name in (wording_key(wording.content), *triple_keys(wording)) for key in self._by_key.get(name, ())
        ]

    def nearest(self, text: str, vector: Vector, rows: Mapping[str, Memory]) -> Iterator[tuple[Memory, float]]:
        """Yield every memory that has a vector, with its cosine, the likeliest first."""
        cosines = np.einsum("nd,d->n", self._matrix[: len(self._ids)], vector)
        on_topic = {key for topic in topics(text) for key in self._by_key.get(topic, ()) if key in self._places}
        scores = cosines.copy()
        scores[[self._places[key][0] for key in on_topic]] += _TOPIC_BONUS
        for place in np.argsort(-scores, kind="stable"):
            if (memory := rows.get(self._ids[place])) and memory.has_vector:
                yield memory, float(cosines[place])


def triple_keys(wording: Wording) -> list[str]:
    """Return at most one key, since a text that states several things is not the same as any single fact."""
    return [f"{t.predicate} {t.subject_key} {t.object_key}" for t in wording.triples if len(wording.triples) == 1]
