"""How well texts match a query by their own words: the cosine of their vectors, and the share of its terms."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ..embedding.embedder import Vector
from .columns import Column, best_of_each
from .observations import Observations
from .transcript import Texts, Transcript, Vectors

_FEWEST_TEXTS = 50  # among fewer, every term would seem common
_PRIOR_TEXTS = 5


class Match(NamedTuple):
    cosines: Column
    coverage: Column  # the share of the query's terms, weighted by rarity. Unlike BM25, it ignores length
    embedded: Column


class Matcher:
    """Events outside `visible` have no terms, and no say in how rare a term is."""

    def __init__(self, transcript: Transcript, terms: Sequence[str], vector: Vector | None, visible: Column) -> None:
        self._transcript, self._terms, self._vector, self._visible = transcript, list(terms), vector, visible
        self.counts = transcript.keywords.counts(self._terms) * visible  # a row for each term
        self._rarity = _rarity(self.counts, visible.sum())
        self._passage_counts = transcript.passages.keywords.counts(self._terms)

    def events(self) -> Match:
        return self._match(self._transcript, self.coverage(self.counts))

    def texts(self, texts: Texts) -> Match:
        return self._match(texts, self.coverage(texts.keywords.counts(self._terms)))

    def passages(self) -> Match:
        passages, counts = self._transcript.passages, self._passage_counts
        count = len(passages.spans)
        # A word on every line of a log is in only one event, but it does not tell that event's passages apart.
        coverage = self.coverage(counts, np.minimum(self._rarity, _rarity(counts, count)))
        stored, match = self._match(passages.vectors, coverage), Match(np.zeros(count), coverage, np.zeros(count, bool))
        match.cosines[passages.of_vector], match.embedded[passages.of_vector] = stored.cosines, stored.embedded
        return match

    def best_parts(self, whole: Match, passages: Match, memories: Match, seen: Observations) -> Match:
        """An event's parts are the memories that it states, and its passages if it is long, or else its whole text."""
        count, events = len(self._transcript), np.array(self._transcript.passages.event)
        has_vectors = best_of_each(count, events, passages.embedded) > 0
        cosines = np.where(has_vectors, best_of_each(count, events, passages.cosines), whole.cosines)
        stated = best_of_each(count, seen.event, memories.cosines[seen.memory], least=-1)
        coverage = best_of_each(count, events, self.coverage(self._passage_counts), least=-1)
        return Match(np.maximum(cosines, stated), np.where(coverage < 0, whole.coverage, coverage), whole.embedded)

    def coverage(self, counts: Column, rarity: Column | None = None) -> Column:
        return (self._rarity if rarity is None else rarity) @ (counts > 0) / max(self._rarity.sum(), 1e-9)

    def coverage_of(self, terms: Collection[str]) -> float:
        """Return the coverage of one text that has no row, such as a sentence."""
        return float(self.coverage(np.array([term in terms for term in self._terms])))

    def bm25(self, counts: Column, lengths: Column) -> Column:
        """The scores are standardised over the visible events."""
        relative = lengths / max(lengths[self._visible].mean(), 1e-9)
        score = self._rarity @ (counts * 2.2 / (counts + 1.2 * (0.25 + 0.75 * relative)))
        sample = np.concatenate([score[self._visible], np.zeros(_PRIOR_TEXTS)])
        return (score - sample.mean()) / max(sample.std(), 1e-9)

    def _match(self, vectors: Vectors, coverage: Column) -> Match:
        if self._vector is None:
            return Match(np.zeros(len(vectors)), coverage, np.zeros(len(vectors), dtype=np.bool_))
        return Match(vectors.cosines(self._vector), coverage, vectors.has_vector)


def _rarity(counts: Column, texts: int) -> Column:
    holders = np.maximum(1, (counts > 0).sum(axis=1))
    return np.log(1 + (max(_FEWEST_TEXTS, texts) - holders + 0.5) / (holders + 0.5))
