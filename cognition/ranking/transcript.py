"""One user's texts, laid out in columns for ranking."""

import re
from array import array
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from ...schemas.events import Event, Thread
from ..embedding.embedder import Vector
from ..reading.own_words import our_context_spans
from .columns import NOBODY
from .keywords import KeywordIndex, term_counts
from .passages import Span, passage_spans, sentence_spans, starts_anew, worth_embedding

_FIRST_PERSON = re.compile(r"\b(?:I|my|we|our)\b", re.IGNORECASE)


class Vectors:
    """Rows that each have a vector, or are without one for now."""

    def __init__(self, dimensions: int) -> None:
        self._vectors = np.zeros((8, dimensions), dtype=np.float32)
        self._has_vector = bytearray()

    def __len__(self) -> int:
        return len(self._has_vector)

    def add_row(self) -> int:
        row = len(self)
        if row == len(self._vectors):
            self._vectors = np.concatenate([self._vectors, np.zeros_like(self._vectors[: row // 2])])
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


class Texts(Vectors):
    """Keywords for every row, and a vector for some."""

    def __init__(self, dimensions: int) -> None:
        super().__init__(dimensions)
        self.keywords = KeywordIndex()

    def add_terms(self, counts: Counter[str]) -> int:
        self.keywords.add(counts)
        return self.add_row()


class Passages:
    """The passages of the long events. All have keywords, and those within an event's cap have a row in `vectors`."""

    def __init__(self, dimensions: int) -> None:
        self.keywords, self.vectors = KeywordIndex(), Vectors(dimensions)
        self.spans: list[Span] = []
        self.event, self.is_routine = array("i"), bytearray()  # for each passage
        self.of_vector = array("i")  # the passage, for each row of `vectors`
        # By the row of a long event:
        self.rows: dict[int, range] = {}
        self.vector_rows: dict[int, range] = {}

    def add(self, event: int, text: str) -> Counter[str]:
        """Return the terms of the whole text, which saves reading it twice."""
        if not (spans := list(marks := passage_spans(text))):
            return term_counts(text)
        first, first_vector, whole = len(self.spans), len(self.vectors), Counter[str]()
        for span in spans:
            self.keywords.add(counts := term_counts(span.of(text)))
            self.event.append(event)
            whole.update(counts)
        for place in worth_embedding(text, spans):
            self.of_vector.append(first + place)
            self.vectors.add_row()
        self.spans += spans
        self.is_routine.extend(marks.values())
        self.rows[event] = range(first, len(self.spans))
        self.vector_rows[event] = range(first_vector, len(self.vectors))
        return whole

    def runs_on(self, passage: int, text: str) -> bool:
        """Return whether the next passage goes on with this one's paragraph, and is more than routine."""
        following = passage + 1
        if following not in self.rows[self.event[passage]] or self.is_routine[following]:
            return False
        return not starts_anew(text, self.spans[passage], self.spans[following])


class Transcript(Texts):
    """Events in the order they arrived, each linked to its neighbours in its thread."""

    def __init__(self, dimensions: int) -> None:
        super().__init__(dimensions)
        self.passages = Passages(dimensions)
        self.speakers: dict[str, int] = {}
        self._last_row: dict[Thread, int] = {}
        self._groups: dict[Thread | str, int] = {}
        self._sentences: dict[tuple[int, Span], list[Span]] = {}  # of the parts that have been quoted
        # One entry for each event:
        self.events: list[Event] = []
        self.texts: list[str] = []  # whole, which may be more than the event holds
        self.previous, self.following = array("i"), array("i")
        self.speaker, self.segment = array("i"), array("i")
        self.milliseconds = array("q")
        self.asks, self.ends_asking, self.personal = bytearray(), bytearray(), bytearray()
        self.by_agent, self.is_reply = bytearray(), bytearray()

    def add(self, event: Event, text: str) -> int:
        row = self.add_terms(self.passages.add(len(self), text))
        self.events.append(event)
        self.texts.append(text)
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
        self.by_agent.append((event.role, event.type) == ("agent", "message"))
        earlier = self.events[before]
        self.is_reply.append(before != NOBODY and (earlier.role, earlier.name) != (event.role, event.name))
        return row

    def set_segment(self, row: int, segment_id: str) -> None:
        self.segment[row] = self._group(segment_id)

    def sentences(self, row: int, part: Span) -> list[Span]:
        """Those that may be quoted. A context of ours that was pasted back would only repeat what may have changed."""
        if (row, part) not in self._sentences:
            pasted = [Span(*span) for span in our_context_spans(self.texts[row])]
            spans = sentence_spans(self.texts[row], part)
            self._sentences[row, part] = [span for span in spans if not any(map(span.overlaps, pasted))]
        return self._sentences[row, part]

    def embedded_passages(self, row: int) -> dict[int, str]:
        """The texts of an event's passages, by their rows in `passages.vectors`."""
        passages, text = self.passages, self.texts[row]
        return {one: passages.spans[passages.of_vector[one]].of(text) for one in passages.vector_rows.get(row, ())}

    def _group(self, key: Thread | str) -> int:
        return self._groups.setdefault(key, len(self._groups))
