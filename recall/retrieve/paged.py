"""Loads a user's search pages, and finds the events of their rows."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...cognition.ranking.columns import NOBODY, Column
from ...cognition.ranking.labels import label
from ...cognition.ranking.packed import Joiner, Packed, from_bytes
from ...cognition.ranking.pages import ROW_TYPES
from ...schemas.base import in_parts
from ...schemas.ids import User, sha256
from ...schemas.search_pages import PageKind, SearchPage
from ...sinks.mongo import Mongo
from .pace import Pace

_PAGES_PER_CALL = 16

Pages = dict[PageKind, list[SearchPage]]


class DamagedPage(Exception):
    def __init__(self, page_id: str) -> None:
        super().__init__(page_id)
        self.page_id = page_id


class Paged(NamedTuple):
    """The rows of a user's pages that are in one view, and the last position that the pages cover."""

    tables: list[Joiner]
    upto: int

    def finish(self) -> list[Packed]:
        return [table.finish() for table in self.tables]


async def load_pages(
    user: User, scopes: Iterable[str | None], pages: Pages, mongo: Mongo, dimensions: int, pace: Pace
) -> dict[PageKind, Paged] | None:
    """Return None if a page has been replaced meanwhile."""
    wanted, loaded = np.array(list(map(label, scopes)), dtype=np.uint64), dict[PageKind, Paged]()
    for kind, own in pages.items():
        if not own:
            continue
        size = sum(page.size for page in own)
        loaded[kind] = Paged([Joiner(rows, dimensions, size) for rows in ROW_TYPES[kind]], own[-1].upto)
        for part in in_parts(own, _PAGES_PER_CALL):
            for page, data in zip(part, await mongo.search_pages.data_of(user, part), strict=True):
                if data is None:
                    return None
                if sha256(data) != page.content:
                    raise DamagedPage(page.id)
                for joiner, table in zip(
                    loaded[kind].tables, from_bytes(data, ROW_TYPES[kind], dimensions), strict=True
                ):
                    joiner.add(table, wanted)
                await pace.step()
    return loaded


class PagedEvents:
    """Leads from an event's id to its row, and from a row to its `seq`."""

    def __init__(self, rows: Column) -> None:
        self.seqs, self._ids = rows["seq"].copy(), rows["id"].copy()
        self._order = np.argsort(self._ids).astype(np.int32)
        self._sorted = array("Q", self._ids[self._order].tobytes())
        self.exists = np.ones(len(rows), dtype=np.bool_)

    def row(self, event_id: str) -> int:
        place = bisect_left(self._sorted, wanted := label(event_id))
        row = int(self._order[place]) if place < len(self._sorted) and self._sorted[place] == wanted else NOBODY
        return row if row != NOBODY and self.exists[row] else NOBODY

    def rows(self, labels: Column) -> Column:
        """As `row`, for the labels of many ids."""
        if not self._sorted:
            return np.full(len(labels), NOBODY)
        rows = self._order[np.minimum(np.asarray(self._sorted).searchsorted(labels), len(self._sorted) - 1)]
        return np.where((self._ids[rows] == labels) & self.exists[rows], rows, NOBODY)

    def is_at(self, row: int, event_id: str) -> bool:
        return int(self._ids[row]) == label(event_id)

    def keep_only(self, event_ids: dict[int, str]) -> None:
        """Take the ids of the events that still exist, by their `seq`."""
        self.exists &= self._ids == np.array([label(event_ids.get(seq)) for seq in self.seqs.tolist()], np.uint64)
