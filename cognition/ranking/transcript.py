"""One user's texts, laid out in columns for ranking. In a long history, the first rows come from search pages."""

import re
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from typing import Any, Generic, TypeVar

import numpy as np

from ...schemas.events import Event
from ..reading.own_words import our_context_spans
from .columns import NOBODY, Column
from .keywords import KeywordIndex, term_counts
from .labels import Labels, label
from .packed import Packed
from .passages import Span, passage_spans, sentence_spans, starts_anew, worth_embedding
from .vectors import Quantised, Vectors

T = TypeVar("T")

FLAGS = ("asks", "ends_asking", "personal", "by_agent")  # the columns that an event's own text and role decide

_FIRST_PERSON = re.compile(r"\b(?:I|my|we|our)\b", re.IGNORECASE)
_QUOTED_PARTS = 10_000


def as_milliseconds(time: datetime) -> int:
    return round(time.timestamp() * 1000)


def speaker_of(event: Event) -> str | None:
    return event.name if event.role != "system" else None


def thread_label(event: Event) -> int:
    return label(event.agent_id, event.session_id, event.scope)


def voice_label(event: Event) -> int:
    return label(event.role, event.name)


class Texts(Vectors):
    """Keywords for every row, and a vector for some."""

    def __init__(self, dimensions: int, paged: Packed | None = None) -> None:
        super().__init__(dimensions, paged and Quantised(paged.codes, paged.rows["scale"], dimensions))
        self.keywords = KeywordIndex(paged.postings, paged.rows["length"]) if paged else KeywordIndex()

    def add_terms(self, counts: Counter[str]) -> int:
        self.keywords.add(counts)
        return self.add_row()


class Passages:
    """The passages of the long events. All have keywords, and those within an event's cap have a row in `vectors`."""

    def __init__(self, dimensions: int, paged: Packed | None = None, seqs: Column | None = None) -> None:
        """`seqs` are those of the paged events."""
        self.vectors = Vectors(dimensions, paged and Quantised(paged.codes, paged.rows["scale"], dimensions))
        self.keywords = KeywordIndex(paged.postings, paged.rows["length"]) if paged else KeywordIndex()
        self.event, self.start, self.end, self.is_routine = array("i"), array("i"), array("i"), array("B")
        self.of_vector = array("i")  # the passage, for each row of `vectors`
        if paged and seqs is not None:
            for name in ("start", "end", "is_routine"):
                _extend(getattr(self, name), paged.rows[name])
            _extend(self.event, np.searchsorted(seqs, paged.rows["seq"]))
            _extend(self.of_vector, np.arange(len(paged.rows)))

    def __len__(self) -> int:
        return len(self.event)

    def rows(self, event: int) -> range:
        return range(bisect_left(self.event, event), bisect_left(self.event, event + 1))

    def vector_rows(self, event: int) -> range:
        rows = self.rows(event)
        return range(bisect_left(self.of_vector, rows.start), bisect_left(self.of_vector, rows.stop))

    def span(self, passage: int) -> Span:
        return Span(self.start[passage], self.end[passage])

    def add(self, event: int, text: str) -> Counter[str]:
        """Return the terms of the whole text, which saves reading it twice."""
        if not (spans := list(marks := passage_spans(text))):
            return term_counts(text)
        first, whole = len(self), Counter[str]()
        for span in spans:
            self.keywords.add(counts := term_counts(span.of(text)))
            self.event.append(event)
            self.start.append(span.start)
            self.end.append(span.end)
            whole.update(counts)
        for place in worth_embedding(text, spans):
            self.of_vector.append(first + place)
            self.vectors.add_row()
        self.is_routine.extend(marks.values())
        return whole

    def runs_on(self, passage: int, text: str) -> bool:
        """Return whether the next passage goes on with this one's paragraph, and is more than routine."""
        following = passage + 1
        if following not in self.rows(self.event[passage]) or self.is_routine[following]:
            return False
        return not starts_anew(text, self.span(passage), self.span(following))


class Rows(Generic[T]):
    """A value for each row. Those of the paged rows are not held, and `read` gives them."""

    def __init__(self, paged: int) -> None:
        self.read: Callable[[int], T] | None = None
        self.held: list[T] = []
        self._paged = paged

    def __getitem__(self, row: int) -> T:
        if row >= self._paged:
            return self.held[row - self._paged]
        assert self.read
        return self.read(row)


class Transcript(Texts):
    """Events in the order they arrived, each linked to its neighbours in its thread."""

    def __init__(self, dimensions: int, paged: Packed | None = None, passages: Packed | None = None) -> None:
        super().__init__(dimensions, paged)
        self.passages = Passages(dimensions, passages, paged.rows["seq"] if paged else None)
        self.labels = Labels(paged.labels if paged else None)
        self.speakers: dict[str, int] = {}
        self._last: dict[int, tuple[int, int]] = {}  # each thread's last row and its voice
        self._groups: dict[int | str, int] = {}
        self._paged_groups = 0
        self._sentences: dict[tuple[int, Span], list[Span]] = {}  # of the parts that have been quoted
        # One entry for each event:
        self.events = Rows[Event](self.paged)
        self.texts = Rows[str](self.paged)  # whole, which may be more than the event holds
        self.previous, self.following = array("i"), array("i")
        self.speaker, self.segment = array("i"), array("i")
        self.milliseconds = array("q")
        self.asks, self.ends_asking, self.personal = array("B"), array("B"), array("B")
        self.by_agent, self.is_reply = array("B"), array("B")
        if paged and self.paged:
            self._take(paged)

    def _take(self, paged: Packed) -> None:
        rows = paged.rows
        for name in ("milliseconds", *FLAGS):
            _extend(getattr(self, name), rows[name])
        order = np.argsort(rows["thread"], kind="stable")
        goes_on = np.diff(rows["thread"][order]) == 0
        previous, following = np.full((2, len(rows)), NOBODY)
        previous[order[1:][goes_on]], following[order[:-1][goes_on]] = order[:-1][goes_on], order[1:][goes_on]
        _extend(self.previous, previous)
        _extend(self.following, following)
        _extend(self.is_reply, (previous != NOBODY) & (rows["voice"][previous] != rows["voice"]))
        last = np.flatnonzero(following == NOBODY)
        voices = zip(last.tolist(), rows["voice"][last].tolist(), strict=True)
        self._last = dict(zip(rows["thread"][last].tolist(), voices, strict=True))
        groups, numbers = np.unique(rows["segment"], return_inverse=True)
        self._paged_groups = len(groups)
        _extend(self.segment, numbers)
        self.speakers = {name: number for number, name in enumerate(filter(None, paged.names))}
        _extend(self.speaker, np.array([self.speakers.get(name or "", NOBODY) for name in paged.names])[rows["name"]])

    def add(self, event: Event, text: str) -> int:
        row = self.add_terms(self.passages.add(len(self), text))
        self.events.held.append(event)
        self.texts.held.append(text)
        thread, voice = thread_label(event), voice_label(event)
        before, voice_before = self._last.get(thread, (NOBODY, voice))
        self._last[thread] = row, voice
        self.previous.append(before)
        self.following.append(NOBODY)
        if before != NOBODY:
            self.following[before] = row
        named = speaker_of(event)
        self.speaker.append(self.speakers.setdefault(named, len(self.speakers)) if named else NOBODY)
        self.segment.append(self._group(thread))  # a thread's open events count as one segment
        self.milliseconds.append(as_milliseconds(event.timestamp))
        self.asks.append("?" in text or "？" in text)
        self.ends_asking.append(text.rstrip().endswith(("?", "？")))
        self.personal.append(_FIRST_PERSON.search(text) is not None)
        self.by_agent.append((event.role, event.type) == ("agent", "message"))
        self.is_reply.append(voice != voice_before)
        self.labels.add(row, (label("agent", event.agent_id), label("session", event.session_id)))
        self.labels.add(row, (label("metadata", *pair) for pair in event.metadata.items()))
        return row

    @property
    def segments(self) -> int:
        return self._paged_groups + len(self._groups)

    def set_segment(self, row: int, segment_id: str) -> None:
        self.segment[row] = self._group(segment_id)

    def sentences(self, row: int, part: Span) -> list[Span]:
        """Those that may be quoted. A context of ours that was pasted back would only repeat what may have changed."""
        if (row, part) not in self._sentences:
            if len(self._sentences) >= _QUOTED_PARTS:
                self._sentences.clear()
            pasted = [Span(*span) for span in our_context_spans(self.texts[row])]
            spans = sentence_spans(self.texts[row], part)
            self._sentences[row, part] = [span for span in spans if not any(map(span.overlaps, pasted))]
        return self._sentences[row, part]

    def embedded_passages(self, row: int) -> dict[int, str]:
        """The texts of an event's passages, by their rows in `passages.vectors`."""
        passages, text = self.passages, self.texts[row]
        return {one: passages.span(passages.of_vector[one]).of(text) for one in passages.vector_rows(row)}

    def _group(self, key: int | str) -> int:
        return self._groups.setdefault(key, self.segments)


def _extend(column: "array[Any]", values: Column) -> None:
    column.frombytes(values.astype(column.typecode).tobytes())
