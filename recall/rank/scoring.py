"""Scores all that one user has for one query, on one scale, and judges what is relevant."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...cognition.embedding.embedder import Vector
from ...cognition.ranking.columns import Column, at, best_first, best_of_each
from ...cognition.ranking.keywords import terms
from ...cognition.ranking.passages import passage_spans
from ...cognition.ranking.ranker import Asked, Ranker, Scores
from ...schemas.memories import Memory
from ..retrieve.candidates import Candidates

_SURROUNDINGS_SHARE = 0.3  # a memory stands alone, so its own words count most


class Scoring:
    """It may fetch the documents of paged rows, so it runs in `Retriever.compute`."""

    def __init__(self, candidates: Candidates, asked: Asked, vector: Vector | None) -> None:
        self.candidates, self.query = candidates, asked.query
        index = self._index = candidates.index
        ranker = Ranker(asked, vector, index.memories.texts, index.observations, candidates.wanted_memories)
        self._ranker, self._matcher, self._relevance = ranker, ranker.matcher, ranker.relevance
        events, with_neighbours = ranker.events()
        self.events = events._replace(matched=events.matched & candidates.visible)
        self.surroundings = events.points - events.own_points  # what an event's place earns each of its parts
        self.memories, self.is_from_event = self._as_parts_of_events(ranker.memories())

        best = float(with_neighbours.max(initial=0, where=candidates.visible))
        bearing = self.memories.bearing
        best = next((float(bearing[row]) for row, _ in self.near_memories(bearing, bearing > best)), best)
        self.is_known, self.nearness = self._relevance.is_known(best), self._relevance.nearness(best)

    @cached_property
    def passages(self) -> Scores:
        return self._ranker.passages()

    @cached_property
    def chains(self) -> Scores:
        scores = self._ranker.chains(self._index.chains.texts, self._index.chain_row_of_events)
        return scores._replace(matched=scores.matched & self.candidates.wanted_chains)

    def is_near(self, bearing: Column) -> Column:
        """Mark the texts that are relevant if the subject is known."""
        return bearing >= self._relevance.least_bearing

    def is_relevant(self, bearing: Column) -> Column:
        return self.is_near(bearing) & self.is_known

    def near_memories(self, values: Column, among: Column | bool = True) -> Iterator[tuple[int, Memory]]:
        """Yield those that hold and pass the filters, with their rows, from the highest value down."""
        rows = best_first(values, self.is_near(self.memories.bearing) & self.candidates.wanted_memories & among)
        return (found for found in self._index.memories.each(rows) if self.candidates.observations_of(found[1]))

    def coverage_of(self, text: str) -> float:
        return self._matcher.coverage_of(terms(text))

    def event_snippet(self, row: int) -> str | None:
        transcript = self._index.transcript
        if not (rows := transcript.passages.rows(row)):
            return None
        best = rows[int(np.argmax(self.passages.points[rows.start : rows.stop]))]
        return transcript.passages.span(best).of(transcript.texts[row])

    def snippet(self, text: str) -> str | None:
        """Choose by keywords, for a long memory, whose passages have no vectors."""
        return max((span.of(text) for span in passage_spans(text)), key=self.coverage_of, default=None)

    def _as_parts_of_events(self, memories: Scores) -> tuple[Scores, Column]:
        """Give a memory some of the surroundings of the best event that states it. Also mark those that have one."""
        seen, count = self._index.observations, len(memories.points)
        if not self.candidates.sources.any():
            return memories, np.zeros(count, dtype=np.bool_)
        of_events = np.where(at(self.candidates.sources, seen.event, False), self.surroundings[seen.event], -np.inf)
        surroundings = best_of_each(count, seen.memory, of_events, least=-np.inf)
        has_event = np.isfinite(surroundings)
        as_part = np.where(has_event, surroundings + memories.own_points, memories.points)
        points = memories.points + _SURROUNDINGS_SHARE * (as_part - memories.points)
        return memories._replace(points=points), has_event
