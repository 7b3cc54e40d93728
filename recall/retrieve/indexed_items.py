"""A user's chains or memories, with the keywords and the vector of each."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np

from ...cognition.ranking.columns import Column
from ...cognition.ranking.keywords import term_counts
from ...cognition.ranking.labels import Labels, label
from ...cognition.ranking.packed import Packed
from ...cognition.ranking.pages import searched_text
from ...cognition.ranking.transcript import Texts
from ...schemas.chains import Chain
from ...schemas.memories import Memory
from ...sinks.milvus import Passage, Space
from .fetching import Fetched
from .pending_vectors import PendingVectors

Item = TypeVar("Item", Chain, Memory)

_FIRST_FETCHED, _MOST_FETCHED = 12, 256


class IndexedItems(Generic[Item]):
    """An item whose text changes gets a new row. A paged item is held from its first change on."""

    def __init__(self, space: Space, dimensions: int, fetched: Fetched[str, Item], paged: Packed | None) -> None:
        self.texts = Texts(dimensions, paged)
        self.vectors = PendingVectors(space, self.texts)
        self.fetched = fetched
        self.held: dict[str, Item] = {}
        self.rows: dict[str, int] = {}
        self._keys: list[str | None] = []  # by row
        self._searched: dict[str, str] = {}
        # For each paged row:
        self.columns: Any = paged.rows if paged else None  # records, with the fields that `pages.py` gives them
        self.labels = Labels(paged.labels if paged else None)
        self.is_paged = np.zeros(self.texts.paged, dtype=np.bool_)  # its page still says all that is known of it
        self.apart: list[str] = []  # the ids of those that the pages leave to be read whole
        if paged:
            self._take(paged)

    def _take(self, paged: Packed) -> None:
        latest = np.array(list(dict(zip(paged.ids, range(len(paged.ids)), strict=True)).values()), dtype=np.intp)
        self.is_paged[latest] = paged.rows["found"][latest]
        self.apart = [paged.ids[int(row)] for row in latest[paged.rows["apart"][latest]]]
        self._keys = [
            key if is_paged else None for key, is_paged in zip(paged.ids, self.is_paged.tolist(), strict=True)
        ]
        self.rows = {key: row for row, key in enumerate(self._keys) if key}
        for row in np.flatnonzero(~self.is_paged).tolist():
            self.texts.set_vector(row, None)

    def get(self, key: str) -> Item | None:
        return self.held.get(key) or (self.fetched.get(key) if key in self.rows else None)

    def at(self, row: int) -> Item | None:
        """A row has no item once its text has changed or been removed."""
        return self.get(key) if (key := self._keys[row]) else None

    def fetch(self, rows: Iterable[int]) -> None:
        if self.texts.paged:
            self.fetched.want(key for row in rows if (key := self._keys[row]) and key not in self.held)

    def each(self, rows: Iterable[int], expected: int = _FIRST_FETCHED) -> Iterator[tuple[int, Item]]:
        """Yield the rows that have items. The further a caller goes, the more are fetched ahead."""
        rows, size = iter(rows), expected if self.texts.paged else 1
        while part := list(islice(rows, size)):
            self.fetch(part)
            yield from ((row, item) for row in part if (item := self.at(row)))
            size = min(2 * size, _MOST_FETCHED)

    def with_paged(self, among: Column, keys: Sequence[Column], most: int) -> list[Item]:
        """Return all that are held, and those of the marked paged rows that come first by `keys`, from the highest."""
        rows = np.flatnonzero(among & self.is_paged)
        best = rows[np.lexsort([key[rows] for key in reversed(keys)])[-most:]].tolist() if len(rows) else []
        return [*self.held.values(), *(item for _, item in self.each(sorted(best), max(1, most)))]

    def put(self, item: Item) -> None:
        if (text := searched_text(item)) is None:
            return self.remove(item.id)
        known = self.held.get(item.id)
        if not known and self._is_as_paged(item, text):
            self.is_paged[self.rows[item.id]], self._searched[item.id], known = False, text, item
        if self._searched.get(item.id) != text:
            self.remove(item.id)
            self.rows[item.id], self._searched[item.id] = self.texts.add_terms(term_counts(text)), text
            self._keys.append(item.id)
        elif known and _vector_state(known) == _vector_state(item):
            self.held[item.id] = item
            return None
        elif self.rows[item.id] < self.texts.paged:  # such a row cannot be given another vector
            self.remove(item.id)
            return self.put(item)
        self.held[item.id] = item
        if item.status == "archived":
            self.vectors.drop(self.rows[item.id])
        elif isinstance(item, Memory) and not item.has_vector:
            self.vectors.drop(self.rows[item.id])  # a key's new write can take it out of Milvus
            self.vectors.want_embedded(self.rows[item.id], item.content)
        else:
            self.vectors.want(self.rows[item.id], Passage.of(item))
        return None

    def remove(self, key: str) -> None:
        if key in self.rows:
            self.vectors.drop(row := self.rows.pop(key))
            self._keys[row], self.is_paged[row : row + 1] = None, False
            self.held.pop(key, None)
            self._searched.pop(key, None)

    def _is_as_paged(self, item: Item, text: str) -> bool:
        """Return whether the item's paged row has the right keywords and vector, as it has after a mere read."""
        if item.id not in self.rows:
            return False
        row, has_vector = self.columns[self.rows[item.id]], _vector_state(item)[1] or item.status == "active"
        is_embedded_here = isinstance(item, Memory) and not item.has_vector
        return int(row["text"]) == label(text) and bool(row["scale"]) == has_vector and not is_embedded_here


def _vector_state(item: Chain | Memory) -> tuple[str, bool]:
    return item.status, isinstance(item, Memory) and item.has_vector
