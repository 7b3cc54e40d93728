"""The contents of a search page: texts as columns of numbers, which load in bulk. Their words are held as hashes."""

from collections.abc import Iterable, Sequence
from itertools import compress
from mmap import ACCESS_COPY, mmap
from typing import Any, NamedTuple

import numpy as np
import orjson

from .columns import NOBODY, Column
from .keywords import move_postings, rows_of_postings
from .labels import LABELS
from .vectors import code_bytes

# Raise this after any change to what a page holds: its columns, or how terms, passages or labels are made.
FORMAT = 1

SEEN = np.dtype([("row", "<i4"), ("source", "<u8"), ("milliseconds", "<i8"), ("first_day", "<i4"), ("last_day", "<i4")])


def row_type(**fields: str) -> np.dtype[Any]:
    """Every row has its number of terms, the scale of its vector, the label of its scope and its name's place."""
    return np.dtype(list(({"length": "<f4", "scale": "<f4", "scope": "<u8", "name": "<i4"} | fields).items()))


class Packed(NamedTuple):
    rows: Column
    codes: Column  # of each row's vector
    postings: Column
    labels: Column
    seen: Column  # the observations of memories
    names: Sequence[str | None]  # events' speakers, or memories' keys, each once
    ids: Sequence[str]  # for each chain or memory


def with_names(table: Packed, names: Iterable[str | None]) -> Packed:
    """Take a name for each row."""
    places: dict[str | None, int] = {}
    table.rows["name"] = [places.setdefault(name, len(places)) for name in names]
    return table._replace(names=list(places))


def names_of(table: Packed) -> list[str | None]:
    return [table.names[place] for place in table.rows["name"].tolist()]


def to_bytes(tables: Sequence[Packed]) -> bytes:
    arrays = [[column.tobytes() for column in table[:5]] for table in tables]
    head = orjson.dumps([[list(map(len, own)), t.names, t.ids] for own, t in zip(arrays, tables, strict=True)])
    return b"".join([len(head).to_bytes(4, "little"), head, *(data for own in arrays for data in own)])


def from_bytes(data: bytes, row_types: Sequence[np.dtype[Any]], dimensions: int) -> list[Packed]:
    start, view, tables = 4 + int.from_bytes(data[:4], "little"), memoryview(data), []
    for (sizes, names, ids), rows in zip(orjson.loads(view[4:start]), row_types, strict=True):
        buffers = [view[start : (start := start + size)] for size in sizes]
        tables.append(_table(buffers, rows, dimensions, names, ids))
    return tables


def _table(
    buffers: Sequence[Any], rows: np.dtype[Any], dimensions: int, names: Sequence[str | None], ids: Sequence[str]
) -> Packed:
    types = rows, np.dtype((np.uint8, code_bytes(dimensions))), np.dtype("<u8"), LABELS, SEEN
    table, codes, postings, labels, seen = (np.frombuffer(*pair) for pair in zip(buffers, types, strict=True))
    return Packed(table, codes, postings, labels, seen, names, ids)


class Joiner:
    """Appends the rows of one page after another, so that no history is ever held twice."""

    def __init__(self, rows: np.dtype[Any], dimensions: int, size: int) -> None:
        """`size` is that of all the pages. The part of a buffer that is never written takes no memory."""
        self._row_type, self._dimensions, self._count = rows, dimensions, 0
        self._buffers = [mmap(-1, size, access=ACCESS_COPY) for _ in range(5)]
        self._names: dict[str | None, int] = {}
        self._ids: list[str] = []

    def add(self, table: Packed, scopes: Column) -> None:
        """Take the rows that are in one of these scopes."""
        if not (kept := (table.rows["scope"][:, None] == scopes).any(axis=1)).any():
            return
        own, moved = table.rows[kept], np.where(kept, self._count + np.cumsum(kept) - 1, NOBODY)
        names = np.zeros(len(table.names), dtype=np.int32)
        for place in dict.fromkeys(own["name"].tolist()):  # a name from another scope must not be known
            names[place] = self._names.setdefault(table.names[place], len(self._names))
        own["name"] = names[own["name"]]
        rows = moved[rows_of_postings(table.postings)]
        postings = move_postings(table.postings[rows != NOBODY], rows[rows != NOBODY])
        columns = own, table.codes[kept], postings, _move(table.labels, moved), _move(table.seen, moved)
        for buffer, column in zip(self._buffers, columns, strict=True):
            buffer.write(column.tobytes())
        self._ids += compress(table.ids, kept.tolist())
        self._count += len(own)

    def finish(self) -> Packed:
        written = [memoryview(buffer)[: buffer.tell()] for buffer in self._buffers]
        table = _table(written, self._row_type, self._dimensions, list(self._names), self._ids)
        table.postings.sort()
        return table


def _move(records: Column, moved: Column) -> Column:
    kept = records[moved[records["row"]] != NOBODY]
    kept["row"] = moved[kept["row"]]
    return kept
