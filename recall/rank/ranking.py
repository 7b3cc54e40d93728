"""The best events, chains, memories and edges of one query, as hits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...cognition.graph.derivation import node_id
from ...cognition.lifecycle.memories.importance import ranking_weights
from ...cognition.ranking.columns import Column, best_first
from ...cognition.ranking.keywords import query_terms, terms
from ...cognition.ranking.labels import label
from ...cognition.ranking.ranker import Scores, as_score
from ...cognition.ranking.transcript import as_milliseconds
from ...schemas.api import Hit
from ...schemas.facts import Edge
from ...schemas.memories import MAX_SOURCES, KeyedTriple, Memory
from .hits import chain_hit, edge_hit, event_hit, flagged_group, memory_hit
from .scoring import Scoring

_MAX_ORIGINS = 5
_SOURCE_SHARE = 0.9  # a memory repeats a part of its event, so it ranks a little after it
FIRST_EDGE_SHARE, _NEXT_EDGE_SHARE = 0.6, 0.8  # and an edge repeats a memory


class Match(NamedTuple):
    hit: Hit
    flagged: Sequence[Hit] = ()  # a memory and those that it may contradict, oldest first

    @property
    def group(self) -> Sequence[Hit]:
        """The hits that are shown together or not at all."""
        return self.flagged or [self.hit]


class Ranking:
    def __init__(self, scoring: Scoring, limit: int, *, only_relevant: bool = False) -> None:
        self._scoring, self._candidates, self._index = scoring, scoring.candidates, scoring.candidates.index
        self._limit, self._only_relevant = limit, only_relevant

    def events(self) -> list[Match]:
        scores, index, matches = self._scoring.events, self._index, list[Match]()
        rows = best_first(scores.points, self._among(scores))
        while part := list(islice(rows, self._limit - len(matches))):
            values, relevant = as_score(scores.points[part]), self._scoring.is_relevant(scores.bearing[part])
            for row, event, *judged in zip(part, index.events(part), values.tolist(), relevant.tolist(), strict=True):
                if not event.is_empty:
                    matches.append(Match(event_hit(index, row, *judged, snippet=self._scoring.event_snippet(row))))
        return matches

    def chains(self, least_score: float = 0) -> list[Match]:
        scores = self._scoring.chains
        values, relevant = as_score(scores.points), self._scoring.is_relevant(scores.bearing)
        best = self._index.chains.each(best_first(values, self._among(scores) & (values >= least_score)))
        found = ((row, chain, self._candidates.events_of(chain)) for row, chain in best)
        hits = (chain_hit(c, events, values.item(row), relevant.item(row)) for row, c, events in found if events)
        return list(map(Match, islice(hits, self._limit)))

    def memories(self, least_score: float = 0, *, for_edges: bool = False) -> list[Match]:
        """Those below `least_score` are left out, unless an edge or a flagged memory could still bring them in."""
        scores, candidates, matches = self._scoring.memories, self._candidates, list[Match]()
        values, relevant = self._weights() * as_score(scores.points), self._scoring.is_relevant(scores.bearing)
        among = self._among(scores) & candidates.wanted_memories
        if for_edges and FIRST_EDGE_SHARE * values.max(initial=0, where=among) > least_score:
            least_score = 0
        for part in (values >= least_score, values < least_score):
            for row, memory in self._index.memories.each(best_first(values, among & part), self._limit):
                if seen := candidates.observations_of(memory):
                    hit = memory_hit(memory, seen, values.item(row), relevant.item(row), candidates.request.as_of)
                    hit.snippet = self._scoring.snippet(hit.content)
                    matches.append(Match(hit, flagged_group(hit, self._index, candidates.observations_of)))
                if len(matches) == self._limit:
                    return matches
            if not any(len(match.group) > 1 for match in matches):
                break
        return matches

    def edges(self, edges: Sequence[Edge], first_score: float) -> list[Match]:
        memories, matches = self._index.memories, list[Match]()
        on_edge = _by_edge(memories.held.values())
        for edge in edges:
            facts, score = on_edge[edge.key], first_score * _NEXT_EDGE_SHARE ** len(matches)
            if memories.texts.paged:
                facts = _by_edge(self._paged_on(edge))[edge.key] + facts
            seen = [seen for _, memory in facts for seen in self._candidates.observations_of(memory)]
            bearing = self._scoring.memories.bearing[[memories.rows[memory.id] for _, memory in facts]]
            relevant = bool(self._scoring.is_relevant(bearing).any())
            if seen and (relevant or not self._only_relevant):
                matches.append(Match(edge_hit(edge, facts[0][0], seen, score, relevant)))
            if len(matches) == self._limit:
                break
        return matches

    def origins(self, memories: Iterable[Match]) -> dict[str, float]:
        """Where a walk of the graph starts: nodes that the query names, and the objects of relevant memories."""
        asked, origins = set(query_terms(self._scoring.query.text)), {}
        for hit, _ in memories:
            for triple in memory.triples if (memory := self._index.memories.get(hit.id)) else ():
                for (key, entity), implied in zip(triple.ends, (False, hit.relevant), strict=True):
                    if len(origins) < _MAX_ORIGINS and (implied or asked & set(terms(entity.name))):
                        origins.setdefault(node_id(key, entity), hit.score)
        return origins

    def _among(self, scores: Scores) -> Column:
        return scores.matched & self._scoring.is_relevant(scores.bearing) if self._only_relevant else scores.matched

    def _paged_on(self, edge: Edge) -> Iterator[Memory]:
        memories = self._index.memories
        rows = memories.labels.rows_with(label("edge", edge.key))
        rows = rows[memories.is_paged[rows] & self._candidates.wanted_memories[rows]][-MAX_SOURCES:]
        return (memory for _, memory in memories.each(rows.tolist(), MAX_SOURCES))

    def _weights(self) -> Column:
        """A memory that no event states is weighed by its age and its importance."""
        weights = np.full(len(self._scoring.is_from_event), _SOURCE_SHARE)
        if len(rows := np.flatnonzero(~self._scoring.is_from_event)):
            memories = self._index.memories
            created, importances = np.array(memories.created)[rows], np.array(memories.importance)[rows]
            weights[rows] = ranking_weights((as_milliseconds(self._candidates.now) - created) / 1000, importances)
        return weights


def _by_edge(memories: Iterable[Memory]) -> dict[str, list[tuple[KeyedTriple, Memory]]]:
    found: dict[str, list[tuple[KeyedTriple, Memory]]] = defaultdict(list)
    for memory in memories:
        for triple in memory.triples if memory.is_current_fact else ():
            found[triple.edge_key].append((triple, memory))
    return found
