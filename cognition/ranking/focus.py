"""The rows that are scored in full for one query: all of them, or in a long history a choice."""

from array import array
from typing import Any

import numpy as np

from .columns import NOBODY, Column


class Focus:
    """A place is a row's number among those that are in focus."""

    def __init__(self, count: int, rows: Column | None = None, stands_for: Column | None = None) -> None:
        """`rows` are in order. One that was drawn as a sample stands for several in the query's statistics."""
        self.rows, self._count = rows, count
        self.stands_for = np.ones(len(self)) if stands_for is None else stands_for
        if rows is not None:
            self._places = np.full(count + 1, NOBODY, dtype=np.int32)  # the last is where NOBODY leads
            self._places[rows] = np.arange(len(rows))

    def __len__(self) -> int:
        return self._count if self.rows is None else len(self.rows)

    def of(self, column: "Column | array[Any] | bytearray") -> Column:
        """Return the values at these rows. An `array` is copied, as it could not grow while a view of it lived."""
        return np.array(column) if self.rows is None else np.asarray(column)[self.rows]

    def places(self, rows: Column) -> Column:
        """A row that is out of focus becomes NOBODY."""
        return rows if self.rows is None else self._places[rows]

    def for_parts(self, owners: Column) -> "Focus":
        """Return the focus on the parts of these rows. `owners` has the row that each part belongs to."""
        return Focus(len(owners), None if self.rows is None else np.flatnonzero(self.places(owners) != NOBODY))

    def by_row(self, values: Column) -> Column:
        """Undo `of`, with 0 for the rows that are out of focus."""
        if self.rows is None:
            return values
        column = np.zeros(self._count, dtype=values.dtype)
        column[self.rows] = values
        return column
