"""Which of a user's memories lie nearest to a statement."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ....schemas.outlines import Outline
from ...embedding.embedder import Vector

_EXACT_VECTORS = 512  # past this many, a vector takes a byte for each dimension, and its cosines are off by about 0.001
_ROWS_PER_PRODUCT = 256  # so that the bytes are still in the processor's cache once they are floats
_FEW_HIDDEN = 100
_OUTLINE_BYTES = 420  # apart from its texts
_KEYED, _HIDDEN = -1, -2  # in place of a group


class Neighbours:
    """The outlines and vectors of a user's memories. Only `compact` moves a vector, which spoils earlier cosines."""

    def __init__(self, dimensions: int) -> None:
        self.is_whole = False  # whether it has every memory that should have a vector, apart from those `lacking`
        self.lacking: list[str] = []  # the ids of memories whose vectors were not in the store
        self.history = 0  # a hash of every change, so that the same changes give the same number
        self._outlines: list[Outline] = []
        self._places: dict[str, int] = {}
        self._groups: dict[str | None, int] = {}  # by scope
        self._group = np.zeros(4, np.int32)  # for each place, the memories that it may be compared with
        self._scale = np.zeros(4, np.float32)
        self._matrix: np.ndarray = np.zeros((4, dimensions), np.float32)
        self._text_bytes = 0

    def __contains__(self, memory_id: str) -> bool:
        return memory_id in self._places

    @property
    def count(self) -> int:
        return len(self._outlines)

    @property
    def size(self) -> int:
        """Bytes, roughly."""
        return self._matrix.nbytes + self._text_bytes + _OUTLINE_BYTES * self.count

    @staticmethod
    def usual_size(count: int, dimensions: int) -> int:
        return count * (dimensions + _OUTLINE_BYTES + 100)

    def add(self, outline: Outline, vector: Vector) -> None:
        self.hide(outline.id)
        self._places[outline.id] = self.count
        self._text_bytes += _text_bytes(outline)
        self._append(outline, vector)

    def update(self, outline: Outline) -> bool:
        """Return False, and change nothing, if there is no vector here for the memory's present text."""
        place = self._places.get(outline.id)
        if place is None or self._outlines[place].content != outline.content:
            return False
        self.history = hash((self.history, place, outline))
        self._text_bytes += _text_bytes(outline) - _text_bytes(self._outlines[place])
        self._outlines[place], self._group[place] = outline, self._group_of(outline)
        return True

    def hide(self, memory_id: str) -> None:
        if (place := self._places.get(memory_id)) is not None:
            self._group[place], self.history = _HIDDEN, hash((self.history, place))

    def overlay(self, newer: "Neighbours") -> None:
        """Take over all that `newer` knows, in place of what is here for the same memories."""
        for key, place in newer._places.items():
            if not self.update(outline := newer._outlines[place]):
                self.add(outline, newer.vector(key))
            if newer._group[place] == _HIDDEN:
                self.hide(key)

    def compact(self) -> None:
        """Free the places of hidden memories if they are many, as they become once a user is at the quota."""
        kept = np.flatnonzero(self._group[: self.count] != _HIDDEN)
        if self.count - len(kept) < max(_FEW_HIDDEN, len(kept) // 4) or not len(kept):
            return
        self._outlines = [self._outlines[place] for place in kept]
        self._places = {outline.id: place for place, outline in enumerate(self._outlines)}
        self._matrix, self._group, self._scale = self._matrix[kept], self._group[kept], self._scale[kept]
        self._text_bytes = sum(map(_text_bytes, self._outlines))

    @contextmanager
    def on_trial(self) -> Iterator[None]:
        """Forget at the end what was supposed meanwhile."""
        count, history = self.count, self.history
        try:
            yield
        finally:
            del self._outlines[count:]
            self.history = history

    def suppose(self, outline: Outline, vector: Vector) -> None:
        """Within `on_trial`, let `nearest` find a memory that has not been written."""
        self._append(outline, vector)

    def vector(self, memory_id: str) -> Vector:
        place = self._places[memory_id]
        return self._matrix[place] * self._scale[place]

    def cosines(self, vectors: Sequence[Vector]) -> Vector:
        """Return a row for each vector, to give to `nearest`. One call for many costs little more than one for one."""
        return np.ascontiguousarray(self._cosines(np.array(vectors).T, 0).T)

    def nearest(
        self, vector: Vector, cosines: Vector, scope: str | None, floor: float, limit: int
    ) -> tuple[list[Outline], Vector]:
        """Return the scope's unkeyed memories whose cosine is at least `floor`, nearest first, and those cosines."""
        if len(cosines) < self.count:
            cosines = np.concatenate([cosines, self._cosines(vector[:, None], len(cosines))[:, 0]])
        if scope not in self._groups:
            return [], cosines[:0]
        cosines = np.where(self._group[: self.count] == self._groups[scope], cosines, np.float32(-2))
        if len(cosines) > limit:
            floor = max(floor, np.partition(cosines, -limit)[-limit])
        near = np.flatnonzero(cosines >= floor)
        near = near[np.argsort(-cosines[near], kind="stable")[:limit]]
        return list(map(self._outlines.__getitem__, near.tolist())), cosines[near]

    def _cosines(self, columns: Vector, first: int) -> Vector:
        products = np.empty((self.count - first, columns.shape[1]), np.float32)
        for start in range(first, self.count, _ROWS_PER_PRODUCT):
            end = min(start + _ROWS_PER_PRODUCT, self.count)
            products[start - first : end - first] = self._matrix[start:end].astype(np.float32, copy=False) @ columns
        products *= self._scale[first : self.count, None]
        return products

    def _group_of(self, outline: Outline) -> int:
        return _KEYED if outline.has_key else self._groups.setdefault(outline.scope, len(self._groups))

    def _append(self, outline: Outline, vector: Vector) -> None:
        if (place := self.count) == len(self._matrix):
            self._grow()
        self._outlines.append(outline)
        self.history = hash((self.history, outline))
        self._group[place] = self._group_of(outline)
        self._matrix[place], self._scale[place] = _as_bytes(vector) if self._matrix.dtype == np.int8 else (vector, 1)

    def _grow(self) -> None:
        if self.count >= _EXACT_VECTORS and self._matrix.dtype != np.int8:
            codes, self._scale = _as_bytes(self._matrix)
            self._matrix = codes.astype(np.int8)
        more = self.count if self.count < _EXACT_VECTORS else self.count // 8
        self._matrix, self._group, self._scale = (
            np.concatenate([table, np.zeros_like(table[:more])]) for table in (self._matrix, self._group, self._scale)
        )


def _as_bytes(vectors: Vector) -> tuple[Vector, Vector]:
    scale = np.maximum(np.abs(vectors).max(axis=-1), 1e-12) / 127
    return np.rint(vectors / scale[..., None]), scale.astype(np.float32)


def _text_bytes(outline: Outline) -> int:
    texts = (outline.content, outline.source, *outline.later_wordings)
    return sum(len(text) * (1 if text.isascii() else 2) for text in texts) + 200 * len(outline.ended or ())
