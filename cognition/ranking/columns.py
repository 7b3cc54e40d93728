"""Operations on columns, which have one value for each text."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]

NOBODY = -1  # in a column of rows

_FIRST_SORTED = 64


def at(column: Column, rows: Column, missing: float = 0) -> Column:
    """Look up a value for each of the rows, such as each event's neighbour."""
    return np.where(rows == NOBODY, missing, column[rows])


def sum_at(column: Column, rows: Column) -> Column:
    """Add up the values at several sets of rows. `rows` has a row for each set, and `column` may have several too."""
    nothing = np.zeros((*column.shape[:-1], 1), dtype=column.dtype)  # where NOBODY leads
    return np.concatenate([column, nothing], axis=-1).take(rows, axis=-1).sum(axis=-2)


def best_of_each(count: int, owners: Column, values: Column, least: float = 0) -> Column:
    """Return the highest value of each of `count` owners. `owners` has the row that each value belongs to."""
    best, is_owned = np.full(count, least, dtype=np.float64), owners != NOBODY
    np.maximum.at(best, owners[is_owned], values[is_owned].astype(np.float64))
    return best


def best_first(values: Column, among: Column) -> Iterator[int]:
    """Order the marked rows. Of two equal values, the later row wins. Few callers go far, so few are sorted first."""
    rows = np.flatnonzero(among)[::-1]
    own = -values[rows]
    is_early = own <= (np.partition(own, _FIRST_SORTED)[_FIRST_SORTED] if len(own) > _FIRST_SORTED else np.inf)
    for part in (is_early, ~is_early):
        yield from rows[part][np.argsort(own[part], kind="stable")].tolist()


def highest(values: Column, most: int) -> Column:
    """Return, in order, the rows with the highest values. Later rows win a tie, and minus infinity is never taken."""
    if len(values) <= most:
        return np.flatnonzero(values > -np.inf)
    least = np.partition(values, -most)[-most]
    rows = np.flatnonzero(values >= least if least > -np.inf else values > least)
    return np.delete(rows, np.flatnonzero(values[rows] == least)[: max(0, len(rows) - most)])
