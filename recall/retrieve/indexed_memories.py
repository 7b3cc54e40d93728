"""A user's memories, with what a read must know of all of them, held or paged."""

from array import array
from collections.abc import Callable

import numpy as np

from ...cognition.ranking.columns import Column
from ...cognition.ranking.observations import Observations
from ...cognition.ranking.packed import SEEN, Packed, names_of
from ...cognition.ranking.transcript import as_milliseconds
from ...schemas.memories import Memory
from ...sinks.milvus import Space
from .fetching import Fetched
from .indexed_items import IndexedItems


class IndexedMemories(IndexedItems[Memory]):
    def __init__(self, dimensions: int, fetched: Fetched[str, Memory], paged: Packed | None) -> None:
        super().__init__(Space.MEMORIES, dimensions, fetched, paged)
        self.paged_keys = {row: key for row, key in enumerate(names_of(paged) if paged else ()) if key}
        # The ids of all the memories with keys, whether or not they are searched.
        self.keyed = {paged.ids[row] for row in self.paged_keys} if paged else set[str]()
        # For each row:
        self.created = array("q", paged.rows["created"].tobytes() if paged else b"")  # in milliseconds
        self.importance = array("d", paged.rows["importance"].tobytes() if paged else b"")
        self._seen = paged.seen if paged else np.zeros(0, SEEN)
        self._seen_in = np.zeros(0, dtype=np.int64)  # the row of the event of each paged observation
        self._observations: Observations | None = None

    def link_pages(self, rows_of: Callable[[Column], Column]) -> None:
        """`rows_of` finds events by the labels of their ids."""
        self._seen_in = rows_of(self._seen["source"])

    def observations(self, row_of: Callable[[str], int]) -> Observations:
        if self._observations is None:
            seen, is_paged = self._seen, self.is_paged[self._seen["row"]]
            columns = seen["row"], self._seen_in, seen["milliseconds"], seen["first_day"], seen["last_day"]
            paged = np.array([column[is_paged] for column in columns], dtype=np.int64)
            self._observations = Observations(((self.rows[key], one) for key, one in self.held.items()), row_of, paged)
        return self._observations

    def put(self, item: Memory) -> None:
        known = self.held.get(item.id)
        if not known or _without_reads(known) != _without_reads(item):
            self._observations = None  # not for a read, which is the commonest change
        if item.key:
            self.keyed.add(item.id)
        super().put(item)
        if (row := self.rows.get(item.id)) is not None:
            self.created[row : row + 1] = array("q", [as_milliseconds(item.created_at)])
            self.importance[row : row + 1] = array("d", [item.importance])

    def remove(self, key: str) -> None:
        super().remove(key)
        self._observations = None

    def drop_swept(self, key: str) -> None:
        self.remove(key)
        self.keyed.discard(key)


def _without_reads(memory: Memory) -> object:
    return memory.status, memory.content, memory.triples, memory.observations, memory.periods
