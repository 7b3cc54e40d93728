"""Exact values by which rows are filtered, such as a session or a tag. Only their hashes are held."""

from array import array
from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from .columns import Column

LABELS = np.dtype([("row", "<i4"), ("label", "<u8")])


def label(*parts: str | None) -> int:
    """Search pages hold these, so a change here needs a new `FORMAT` in `packed.py`."""
    return int.from_bytes(blake2b(ascii(parts).encode(), digest_size=8).digest(), "little")


class Labels:
    def __init__(self, packed: Column | None = None) -> None:
        self._rows, self._labels = array("i"), array("Q")
        if packed is not None:
            self._rows.frombytes(packed["row"].tobytes())
            self._labels.frombytes(packed["label"].tobytes())

    def add(self, row: int, labels: Iterable[int]) -> None:
        for one in labels:
            self._rows.append(row)
            self._labels.append(one)

    def rows_with(self, *any_of: int) -> Column:
        labels = np.asarray(self._labels)
        found = labels == np.uint64(any_of[0]) if len(any_of) == 1 else np.isin(labels, np.array(any_of, np.uint64))
        return np.asarray(self._rows)[found]

    def mark(self, count: int, *any_of: int) -> Column:
        marked = np.zeros(count, dtype=np.bool_)
        marked[self.rows_with(*any_of)] = True
        return marked

    def packed(self) -> Column:
        table = np.zeros(len(self._rows), LABELS)
        table["row"], table["label"] = self._rows, self._labels
        return table
