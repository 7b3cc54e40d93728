"""Which chain each event of an index is in."""

from array import array
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from ...cognition.ranking.columns import NOBODY, Column
from ...cognition.ranking.packed import Packed
from ...schemas.chains import Chain, Segment


class Memberships:
    """Each chain has a number, which it keeps when its text changes and it gets a new row."""

    def __init__(self, events: int, paged: Packed | None) -> None:
        self._ids = list(dict.fromkeys(paged.ids if paged else ()))
        self._numbers = {key: number for number, key in enumerate(self._ids)}
        self._of_event = array("i", [NOBODY]) * events
        self._segment_ids: set[str] = set()
        self._members_on_page = dict(zip(paged.ids, paged.rows["members"].tolist(), strict=True)) if paged else {}
        self._unlinked = paged

    def add_event(self) -> None:
        self._of_event.append(NOBODY)

    def link_pages(self, rows_of: Callable[[Column], Column]) -> None:
        """Give the events their paged chains. `rows_of` finds events by the labels of their ids."""
        if paged := self._unlinked:
            rows, numbers = rows_of(paged.labels["label"]), np.array([self._numbers[key] for key in paged.ids])
            np.asarray(self._of_event)[rows[rows != NOBODY]] = numbers[paged.labels["row"][rows != NOBODY]]
            self._unlinked = None

    def add_segment(self, segment: Segment, rows: Iterable[int]) -> None:
        self._segment_ids.add(segment.id)
        if segment.chain_id:
            if segment.chain_id not in self._numbers:
                self._numbers[segment.chain_id] = len(self._ids)
                self._ids.append(segment.chain_id)
            for row in rows:
                self._of_event[row] = self._numbers[segment.chain_id]

    def chain_id_of(self, row: int) -> str | None:
        return None if (number := self._of_event[row]) == NOBODY else self._ids[number]

    def events_in(self, chain: Chain) -> Column:
        return np.flatnonzero(np.array(self._of_event) == self._numbers.get(chain.id, len(self._ids)))

    def chain_rows(self, rows: Mapping[str, int]) -> Column:
        """Return the row of each event's chain, given the row of each chain."""
        return np.array([*(rows.get(key, NOBODY) for key in self._ids), NOBODY], np.int32)[np.array(self._of_event)]

    def unknown_segments(self, chain: Chain) -> list[str]:
        """The ids of the chain's segments that are neither on its page nor added yet."""
        later = chain.members[self._members_on_page.get(chain.id, 0) :]
        return [member.segment_id for member in later if member.segment_id not in self._segment_ids]
