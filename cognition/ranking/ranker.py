"""How well each text answers a query. docs/recall.md has the method and what each signal adds.

The answer to a question often shares no word with it ("What did you cook?" "Risotto"), so an event is
scored by its neighbours and its segment as well as by itself. Signals are standardised for each query,
which lets them be added.
"""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..embedding.embedder import Vector
from ..language.frequency import is_unlisted
from .keywords import query_terms
from .periods import closeness, find_period
from .transcript import NOBODY, Texts, Transcript

Column = NDArray[Any]

_MAX_TERMS = 48
_RELEVANT_COSINE, _RELEVANT_COVERAGE = 0.4, 0.33
_SUBSTANTIAL_TERMS = 50
# A user with a handful of events has no statistics, so these stand in until there are some.
_PRIOR_ROWS, _PRIOR_COSINE, _PRIOR_SPREAD, _FEWEST_ROWS = 5, 0.15, 0.12, 50


@dataclass(frozen=True)
class Weights:
    vectors: float = 1.0  # these four scale a family of signals, for ablation
    keywords: float = 1.0
    neighbours: float = 1.0
    chains: float = 1.0
    speaker: float = 2.5  # the query names who said it
    period: float = 3.5  # the query names when it was said
    statement: float = 1.0  # it tells something, and is not a question or a few words of small talk


class Query(NamedTuple):
    text: str
    subject: str  # the text without the names of speakers, which is what gets embedded
    speakers: list[int]


class Scores(NamedTuple):
    value: Column  # from 0 to 1
    matched: Column  # there is some reason to return it
    relevant: Column  # it matches by itself, well enough to count as read


def read_query(text: str, transcript: Transcript) -> Query:
    """A speaker's name says whose words are wanted. Left in, it would match everyone who greets them."""
    subject, speakers, lowered = text, [], text.lower()
    for name, number in transcript.speakers.items():
        first = name.split()[0]
        if first.lower() in lowered and len(first) > 1:
            subject, found = re.subn(_name_pattern(name, first), "", subject)
            speakers += [number] if found else []
    return Query(text, subject if query_terms(subject) else text, speakers)


def _name_pattern(name: str, first: str) -> str:
    """A name that is also a word, as in Will or Billing Assistant, must be written as a name to count as one."""
    word = re.escape(first.capitalize() if first.islower() else first)
    alone = f"(?i:{word})" if is_unlisted(first.lower()) else rf"(?!^){word}|{word}(?=['’]s)"
    whole = f"(?i:{re.escape(name)})|" if name != first else ""
    return rf"\b(?:{whole}{alone})(?:['’]s)?\b"


class Ranker:
    """Scores one user's texts for one query. Events outside `visible` count for nothing, not even as neighbours."""

    def __init__(
        self, transcript: Transcript, query: Query, vector: Vector | None, visible: Column, weights: Weights
    ) -> None:
        self._transcript, self._query, self._visible, self._weights = transcript, query, visible, weights
        self._vector = vector if weights.vectors else None
        self._terms = query_terms(query.subject)[:_MAX_TERMS] if weights.keywords else []
        self._counts = transcript.keywords.counts(self._terms) * visible
        holders = np.maximum(1, (self._counts > 0).sum(axis=1))
        self._rarity = np.log(1 + (max(_FEWEST_ROWS, visible.sum()) - holders + 0.5) / (holders + 0.5))

        self._cosines, embedded = self._compare(transcript)
        sample = self._cosines[embedded & visible]
        rows = len(sample) + _PRIOR_ROWS
        self._mean = (sample.sum() + _PRIOR_ROWS * _PRIOR_COSINE) / rows
        self._spread = np.sqrt((((sample - self._mean) ** 2).sum() + _PRIOR_ROWS * _PRIOR_SPREAD**2) / rows)
        self._embedded = embedded

    def events(self) -> Scores:
        transcript, weights, visible = self._transcript, self._weights, self._visible
        coverage = self._coverage(self._counts)
        meaning = self._meaning(self._cosines, self._embedded, coverage) * visible
        lengths = transcript.keywords.lengths * visible
        score = 0.5 * meaning + 2 * coverage

        previous, following = np.array(transcript.previous), np.array(transcript.following)
        near = [previous, following, _at(previous, previous, NOBODY), _at(following, following, NOBODY)]
        window_counts = self._counts + sum(_at(self._counts, rows) for rows in near)
        window_words = self._bm25(window_counts, lengths + sum(_at(lengths, rows) for rows in near))
        window_meaning = (meaning + sum(_at(meaning, rows) for rows in near)) / (
            1 + sum(_at(visible, rows) for rows in near)
        )
        asked = (meaning + self._bm25(self._counts, lengths)) * np.array(transcript.asks) * visible
        score += weights.neighbours * (0.3 * window_words + 0.6 * window_meaning + 0.2 * _at(asked, previous))

        segments = np.array(transcript.segment)
        segment_counts = np.array([np.bincount(segments, row)[segments] for row in self._counts]).reshape(
            self._counts.shape
        )
        score += weights.chains * 0.5 * self._bm25(segment_counts, np.bincount(segments, lengths)[segments])

        score += weights.speaker * np.isin(np.array(transcript.speaker), self._query.speakers)
        if period := find_period(self._query.text):
            score += weights.period * closeness(period, transcript.times)
        # Being short counts against a text only as far as it fails to match: "I keep bees" is short too.
        mismatch = 1 - np.maximum(coverage, np.clip((self._cosines - 0.2) / 0.4, 0, 1))
        shortness = np.maximum(0, np.log(_SUBSTANTIAL_TERMS / (1 + lengths))) * mismatch
        substance = 0.5 * np.array(transcript.personal) - mismatch * np.array(transcript.ends_asking) - 0.8 * shortness
        score += weights.statement * substance

        matched = self._embedded | (window_counts if weights.neighbours else self._counts).any(axis=0)
        return Scores(_squash(score), matched & visible, _relevant(self._cosines, coverage))

    def standalone_texts(self, texts: Texts) -> Scores:
        """Score chains or memories on the events' scale. They have no neighbours, so their own match weighs more."""
        coverage = self._coverage(texts.keywords.counts(self._terms))
        cosines, embedded = self._compare(texts)
        score = 0.8 * self._meaning(cosines, embedded, coverage) + 2.5 * coverage - 0.5
        return Scores(_squash(score), embedded | (coverage > 0), _relevant(cosines, coverage))

    def _compare(self, texts: Texts) -> tuple[Column, Column]:
        if self._vector is None:
            return np.zeros(len(texts)), np.zeros(len(texts), dtype=np.bool_)
        return texts.cosines(self._vector), texts.has_vector

    def _meaning(self, cosines: Column, embedded: Column, coverage: Column) -> Column:
        """Where there is no vector, as after archiving, keywords stand in for it."""
        return np.where(embedded, self._weights.vectors * (cosines - self._mean) / self._spread, 4 * coverage)

    def _coverage(self, counts: Column) -> Column:
        """The share of the query's terms in a text, weighted by rarity. Unlike BM25, it ignores length."""
        return self._weights.keywords * (self._rarity @ (counts > 0)) / max(self._rarity.sum(), 1e-9)

    def _bm25(self, counts: Column, lengths: Column) -> Column:
        """The scores are standardised over the visible events."""
        relative = lengths / max(lengths[self._visible].mean(), 1e-9)
        score = self._rarity @ (counts * 2.2 / (counts + 1.2 * (0.25 + 0.75 * relative)))
        sample = np.concatenate([score[self._visible], np.zeros(_PRIOR_ROWS)])
        return self._weights.keywords * (score - sample.mean()) / max(sample.std(), 1e-9)


def _at(column: Column, rows: Column, missing: int = 0) -> Column:
    """Look up the value of each event's neighbour."""
    return np.where(rows == NOBODY, missing, column[..., rows])


def _relevant(cosines: Column, coverage: Column) -> Column:
    return (cosines >= _RELEVANT_COSINE) | (coverage >= _RELEVANT_COVERAGE)


def _squash(score: Column) -> Column:
    return 1 / (1 + np.exp((4 - score) / 3))
