"""One user's texts, laid out in columns for ranking."""

import re
from array import array

import numpy as np
from numpy.typing import NDArray

from ...schemas.events import Event, Thread
from ..embedding.embedder import Vector
from .keywords import KeywordIndex

NOBODY = -1

_FIRST_PERSON = re.compile(r"\b(?:I|my|we|our)\b", re.IGNORECASE)


class Texts:
    """Keywords for every row, and a vector for some."""

    def __init__(self, dimensions: int) -> None:
        self.keywords = KeywordIndex()
        self._vectors = np.zeros((8, dimensions), dtype=np.float32)
        self._has_vector = bytearray()

    def __len__(self) -> int:
        return len(self._has_vector)

    def add_text(self, text: str) -> int:
        row = len(self)
        if row == len(self._vectors):
            self._vectors = np.concatenate([self._vectors, np.zeros_like(self._vectors[: row // 2])])
        self.keywords.add(text)
        self._has_vector.append(False)
        return row

    def set_vector(self, row: int, vector: Vector | None) -> None:
        self._vectors[row] = 0 if vector is None else vector
        self._has_vector[row] = vector is not None

    @property
    def has_vector(self) -> NDArray[np.bool_]:
        return np.array(self._has_vector, dtype=np.bool_)

    def cosines(self, vector: Vector) -> Vector:
        # Not `@`: BLAS would wake its threads, which costs more than this product.
        return np.einsum("nd,d->n", self._vectors[: len(self)], vector)


class Transcript(Texts):
    """Events in the order they arrived, each linked to its neighbours in its thread."""

    def __init__(self, dimensions: int) -> None:
        super().__init__(dimensions)
        self.events: list[Event] = []
        self.speakers: dict[str, int] = {}
        self._last_row: dict[Thread, int] = {}
        self._groups: dict[Thread | str, int] = {}
        # One entry for each event:
        self.previous, self.following = array("i"), array("i")
        self.speaker, self.segment = array("i"), array("i")
        self.milliseconds = array("q")
        self.asks, self.ends_asking, self.personal = bytearray(), bytearray(), bytearray()

    def add(self, event: Event, text: str) -> int:
        """`text` is the whole of the event's text, which may be more than the event holds."""
        row = self.add_text(text)
        self.events.append(event)
        before = self._last_row.get(event.thread, NOBODY)
        self._last_row[event.thread] = row
        self.previous.append(before)
        self.following.append(NOBODY)
        if before != NOBODY:
            self.following[before] = row
        named = event.name if event.role != "system" else None
        self.speaker.append(self.speakers.setdefault(named, len(self.speakers)) if named else NOBODY)
        self.segment.append(self._group(event.thread))  # a thread's open events count as one segment
        self.milliseconds.append(round(event.timestamp.timestamp() * 1000))
        self.asks.append("?" in text or "？" in text)
        self.ends_asking.append(text.rstrip().endswith(("?", "？")))
        self.personal.append(_FIRST_PERSON.search(text) is not None)
        return row

    def set_segment(self, row: int, segment_id: str) -> None:
        self.segment[row] = self._group(segment_id)

    def _group(self, key: Thread | str) -> int:
        return self._groups.setdefault(key, len(self._groups))

    @property
    def times(self) -> NDArray[np.datetime64]:
        return np.array(self.milliseconds).astype("datetime64[ms]")
