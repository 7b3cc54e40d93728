"""Operations on columns, which have one value for each text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]

NOBODY = -1  # in a column of rows


def at(column: Column, rows: Column, missing: float = 0) -> Column:
    """Look up a value for each of the rows, such as each event's neighbour."""
    return np.where(rows == NOBODY, missing, column[..., rows])


def best_of_each(count: int, owners: Column, values: Column, least: float = 0) -> Column:
    """Return the highest value of each of `count` owners. `owners` has the row that each value belongs to."""
    best, is_owned = np.full(count, least, dtype=np.float64), owners != NOBODY
    np.maximum.at(best, owners[is_owned], values[is_owned].astype(np.float64))
    return best


def best_first(values: Column, among: Column) -> list[int]:
    """Order the marked rows. Of two equal values, the later row wins."""
    rows = np.flatnonzero(among)[::-1]
    return rows[np.argsort(-values[rows], kind="stable")].tolist()
