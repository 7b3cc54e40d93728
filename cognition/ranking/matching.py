"""How well texts match a query by their own words: the cosine of their vectors, and the share of its terms."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ..embedding.embedder import Vector
from .columns import NOBODY, Column, best_of_each
from .focus import Focus
from .keywords import Postings
from .transcript import Texts, Transcript

_FEWEST_TEXTS = 50  # among fewer, every term would seem common
_PRIOR_TEXTS = 5
_NEAREST_TEXTS = 512  # of the paged chains, and of the paged memories


class Match(NamedTuple):
    cosines: Column
    coverage: Column  # the share of the query's terms, weighted by rarity. Unlike BM25, it ignores length
    embedded: Column


class Matcher:
    """Events outside `visible` have no terms, and no say in how rare a term is."""

    def __init__(self, transcript: Transcript, terms: Sequence[str], visible: Column) -> None:
        self._transcript, self._terms, self.visible = transcript, list(terms), visible
        self.in_events = transcript.keywords.postings(self._terms)
        self.in_passages = transcript.passages.keywords.postings(self._terms)
        holders = [int(np.count_nonzero(visible[rows])) for rows, _ in self.in_events]
        self.rarity = _rarity(holders, int(np.count_nonzero(visible)))

    def counts(self, focus: Focus) -> Column:
        """A row for each term, and a column for each event in focus."""
        return _counts(self.in_events, focus) * focus.of(self.visible)

    def events(self, focus: Focus, vector: Vector | None, coverage: Column) -> Match:
        if vector is None:
            return _by_keywords(coverage)
        return Match(self._transcript.cosines(vector, focus.rows), coverage, focus.of(self._transcript.has_vector))

    def texts(self, texts: Texts, vector: Vector | None, wanted: Column | None = None) -> Match:
        """`wanted` marks the rows that the read may return."""
        coverage = self.coverage(_counts(texts.keywords.postings(self._terms), Focus(len(texts))))
        if vector is None:
            return _by_keywords(coverage)
        bonus = np.where(wanted, 0, -np.inf) if texts.paged and wanted is not None else None
        return Match(texts.best_cosines(vector, _NEAREST_TEXTS, bonus), coverage, texts.has_vector)

    def passages(self, focus: Focus, vector: Vector | None) -> tuple[Match, Column]:
        """Also return each one's coverage as a part of its event."""
        passages = self._transcript.passages
        if not len(focus):
            return _by_keywords(np.zeros(0)), np.zeros(0)
        counts = _counts(self.in_passages, focus)
        # A word on every line of a log is in only one event, but it does not tell that event's passages apart.
        own_rarity = _rarity([len(rows) for rows, _ in self.in_passages], len(passages))
        match = _by_keywords(self.coverage(counts, np.minimum(self.rarity, own_rarity)))
        if vector is not None:
            stored = focus.for_parts(of_vector := np.array(passages.of_vector))
            places = focus.places(stored.of(of_vector))
            match.cosines[places] = passages.vectors.cosines(vector, stored.rows)
            match.embedded[places] = stored.of(passages.vectors.has_vector)
        return match, self.coverage(counts)

    def coverage(self, counts: Column, rarity: Column | None = None) -> Column:
        return (self.rarity if rarity is None else rarity) @ (counts > 0) / max(self.rarity.sum(), 1e-9)

    def coverage_of(self, terms: Collection[str]) -> float:
        """Return the coverage of one text that has no row, such as a sentence."""
        return float(self.coverage(np.array([term in terms for term in self._terms])))

    def bm25(self, counts: Column, lengths: Column, stands_for: Column) -> Column:
        """The scores are standardised over the events, each of which `stands_for` so many visible ones."""
        events = max(stands_for.sum(), 1)
        relative = lengths / max(float(stands_for @ lengths / events), 1e-9)
        score = self.rarity @ (counts * 2.2 / (counts + 1.2 * (0.25 + 0.75 * relative)))
        mean = stands_for @ score / (events + _PRIOR_TEXTS)
        score -= mean
        variance = (stands_for @ score**2 + _PRIOR_TEXTS * mean**2) / (events + _PRIOR_TEXTS)
        return score / max(np.sqrt(variance), 1e-9)


def best_passages(whole: Match, passages: Match, coverage: Column, events: Column) -> Match:
    """Return the match of each event's best passage, or of its whole text if it is short."""
    if not len(events):
        return whole
    count = len(whole.cosines)
    has_vectors = best_of_each(count, events, passages.embedded) > 0
    cosines = np.where(has_vectors, best_of_each(count, events, passages.cosines), whole.cosines)
    best = best_of_each(count, events, coverage, least=-1)
    return Match(cosines, np.where(best < 0, whole.coverage, best), whole.embedded)


def _by_keywords(coverage: Column) -> Match:
    return Match(np.zeros(len(coverage)), coverage, np.zeros(len(coverage), dtype=np.bool_))


def _counts(terms: Sequence[Postings], focus: Focus) -> Column:
    """A row for each term, and a column for each text."""
    matrix = np.zeros((len(terms), len(focus)), dtype=np.float32)
    for own, (rows, counts) in zip(matrix, terms, strict=True):
        places = focus.places(rows)
        kept = slice(None) if focus.rows is None else places != NOBODY
        own[places[kept]] = counts[kept]
    return matrix


def _rarity(holders: Sequence[int], texts: int) -> Column:
    held = np.maximum(1, holders)
    return np.log(1 + (max(_FEWEST_TEXTS, texts) - held + 0.5) / (held + 0.5))
