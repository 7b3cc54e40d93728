"""Orders the candidates of one query: the best events, chains, memories and edges."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...cognition.embedding.embedder import Vector
from ...cognition.graph.derivation import node_id
from ...cognition.lifecycle.memories.importance import ranking_weight
from ...cognition.ranking.keywords import query_terms, terms
from ...cognition.ranking.ranker import Query, Ranker, Scores, Weights
from ...schemas.api import Hit, Kind
from ...schemas.chains import Chain
from ...schemas.facts import Edge
from ...schemas.memories import KeyedTriple, Memory
from ..retrieve.candidates import Candidates
from ..retrieve.user_index import IndexedItems, Item
from .hits import chain_hit, edge_hit, event_hit, flagged_group, memory_hit

_MAX_ORIGINS = 5
_SOURCE_SHARE = 0.85
FIRST_EDGE_SHARE, _NEXT_EDGE_SHARE = 0.6, 0.8  # an edge repeats a memory, so it ranks after it


class Match(NamedTuple):
    hit: Hit
    relevant: bool  # only a relevant match counts as read
    flagged: Sequence[Hit] = ()  # a memory and those that it may contradict, oldest first

    @property
    def group(self) -> Sequence[Hit]:
        """The hits that are shown together or not at all."""
        return self.flagged or [self.hit]


def chains_read(matches: Iterable[Match]) -> set[str]:
    return {hit.chain_id for hit, relevant, _ in matches if relevant and hit.chain_id}


def memories_read(matches: Iterable[Match]) -> set[str]:
    return {hit.id for hit, relevant, _ in matches if relevant and hit.kind == "memory"}


class Ranking:
    """This uses no store, so it can run in a thread."""

    def __init__(self, candidates: Candidates, query: Query, vector: Vector | None, weights: Weights) -> None:
        index, visible = candidates.index, candidates.visible
        self._candidates, self._index, self._query, self._limit = candidates, index, query, candidates.request.limit
        self._ranker = Ranker(index.transcript, query, vector, visible, weights)
        events = self._ranker.events() if visible.any() else Scores(*[np.zeros(len(visible))] * 3)
        self.matches: dict[Kind, list[Match]] = {
            "event": self._best_events(events),
            "chain": self._best(index.chains, self._ranker.standalone_texts(index.chains.texts), self._chain_hit),
            "memory": self._best(index.memories, self._memory_scores(events), self._memory_hit),
        }

    def edges(self, edges: Iterable[Edge], first_score: float) -> list[Match]:
        on_edge: dict[str, list[tuple[KeyedTriple, Memory]]] = defaultdict(list)
        for memory in self._index.memories.items.values():
            for triple in memory.triples if memory.is_current_fact else ():
                on_edge[triple.edge_key].append((triple, memory))
        matches: list[Match] = []
        for edge in edges:
            facts, score = on_edge[edge.key], first_score * _NEXT_EDGE_SHARE ** len(matches)
            if seen := [seen for _, memory in facts for seen in self._candidates.observations_of(memory)]:
                matches.append(Match(edge_hit(edge, facts[0][0], seen, score), relevant=False))
            if len(matches) == self._limit:
                break
        return matches

    def origins(self) -> dict[str, float]:
        """Where a walk of the graph starts: nodes that the query names, and the objects of relevant memories."""
        asked, origins = set(query_terms(self._query.text)), {}
        for hit, relevant, _ in self.matches["memory"]:
            for triple in self._index.memories.items[hit.id].triples:
                for (key, entity), implied in zip(triple.ends, (False, relevant), strict=True):
                    if len(origins) < _MAX_ORIGINS and (implied or asked & set(terms(entity.name))):
                        origins.setdefault(node_id(key, entity), hit.score)
        return origins

    def _memory_scores(self, events: Scores) -> Scores:
        """Events gain from their neighbours and would bury memories, so a relevant one shares its source's score."""
        memories = self._index.memories
        scores, of_source = self._ranker.standalone_texts(memories.texts), events.value * self._candidates.visible
        for key, row in memories.rows.items():
            memory = memories.items[key]
            scores.value[row] *= ranking_weight(memory, self._candidates.now)
            if scores.relevant[row]:
                best = of_source[self._index.rows(memory.sources)].max(initial=0)
                scores.value[row] = max(scores.value[row], _SOURCE_SHARE * best)
        return scores

    def _best_events(self, scores: Scores) -> list[Match]:
        rows = np.flatnonzero(scores.matched)[::-1]  # of two equal scores, the later event wins
        best = rows[np.argsort(-scores.value[rows], kind="stable")[: self._limit]].tolist()
        return [Match(event_hit(self._index, r, float(scores.value[r])), bool(scores.relevant[r])) for r in best]

    def _best(self, of: IndexedItems[Item], scores: Scores, as_hit: Callable[[Item, float], Hit | None]) -> list[Match]:
        matched = {row: of.items[key] for key, row in of.rows.items() if scores.matched[row]}
        rows = sorted(matched, key=lambda row: -scores.value[row])
        hits = ((as_hit(matched[row], float(scores.value[row])), scores.relevant[row]) for row in rows)
        return list(islice((self._match(hit, relevant) for hit, relevant in hits if hit), self._limit))

    def _match(self, hit: Hit, relevant: bool) -> Match:
        return Match(hit, relevant, flagged_group(hit, self._index, self._candidates.observations_of))

    def _chain_hit(self, chain: Chain, score: float) -> Hit | None:
        return chain_hit(chain, events, score) if (events := self._candidates.events_of(chain)) else None

    def _memory_hit(self, memory: Memory, score: float) -> Hit | None:
        seen = self._candidates.observations_of(memory)
        return memory_hit(memory, seen, score, self._candidates.request.as_of) if seen else None
