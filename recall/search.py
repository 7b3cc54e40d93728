"""Search over one user's events, chains, memories and edges.

Filters select events and direct writes. Whatever derives from them is returned through those of its sources that pass.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar, get_args

import numpy as np

from ..cognition.embedding.embedder import Vector
from ..cognition.graph.derivation import node_id
from ..cognition.lifecycle.memories.importance import ranking_weight
from ..cognition.ranking.keywords import query_terms, terms
from ..cognition.ranking.ranker import Column, Query, Ranker, Scores, Weights, read_query
from ..schemas.api import Hit, Kind, SearchRequest, SearchResponse
from ..schemas.base import utc_now
from ..schemas.chains import Chain
from ..schemas.errors import Outage
from ..schemas.facts import Edge
from ..schemas.ids import DEFAULT, User
from ..schemas.memories import KeyedTriple, Memory, Observation
from ..schemas.parsing import metadata_of
from .hits import chain_hit, edge_hit, event_hit, memory_hit
from .reader import Reader
from .user_index import Notes, UserIndex

N = TypeVar("N", Chain, Memory)

_HOPS = 2
_MIN_CONFIDENCE = 0.5
_MAX_ORIGINS = 5
_GRAPH_SECONDS, _EMBED_SECONDS = 3, 5
_SOURCE_SHARE = 0.85
_FIRST_EDGE_SHARE, _NEXT_EDGE_SHARE = 0.6, 0.8  # an edge repeats a memory, so it ranks after it


class Match(NamedTuple):
    hit: Hit
    relevant: bool  # enough to count as a read


@dataclass
class Findings:
    matches: dict[Kind, list[Match]]  # each best first, and at most the request's limit
    degraded: bool


async def search(reader: Reader, user: User, request: SearchRequest, weights: Weights | None = None) -> SearchResponse:
    async with reader.open(user) as index:
        findings = await find(reader, index, request, weights or Weights())
    best = sorted((m for ms in findings.matches.values() for m in ms), key=lambda m: -m.hit.score)[: request.limit]
    if request.touch and request.as_of is None:
        await reader.touch(user, chains_read(best), memories_read(best))
    return SearchResponse(results=[match.hit for match in best], degraded=findings.degraded)


def chains_read(matches: Iterable[Match]) -> set[str]:
    return {hit.chain_id for hit, relevant in matches if relevant and hit.chain_id}


def memories_read(matches: Iterable[Match]) -> set[str]:
    return {hit.id for hit, relevant in matches if relevant and hit.kind == "memory"}


async def find(reader: Reader, index: UserIndex, request: SearchRequest, weights: Weights) -> Findings:
    query = read_query(request.query, index.transcript)
    vector, has_vectors = await asyncio.gather(
        _embed(reader, query.subject), index.fetch_vectors(reader.stores, reader.encoder)
    )
    findings = Findings({}, degraded=not has_vectors or vector is None)
    visible = _visible(index, request)
    if not (visible.any() or index.memories.items):
        return findings

    ranked = await asyncio.to_thread(_Ranked, index, request, query, vector, visible, weights)
    kinds = request.kinds or get_args(Kind)
    findings.matches = {kind: matches for kind, matches in ranked.matches.items() if kind in kinds}
    if "edge" in kinds and (origins := ranked.origins()):
        first_score = _FIRST_EDGE_SHARE * max(origins.values())
        if sum(m.hit.score >= first_score for matches in findings.matches.values() for m in matches) >= request.limit:
            return findings  # no edge could be among the results, so the graph is not asked
        try:
            graph = reader.stores.graph.around(index.user, list(origins), _HOPS, _MIN_CONFIDENCE)
            edges = await asyncio.wait_for(graph, _GRAPH_SECONDS)
        except (Outage, TimeoutError):
            findings.degraded = True
        else:
            findings.matches["edge"] = ranked.edges(edges, first_score)
    return findings


async def _embed(reader: Reader, text: str) -> Vector | None:
    try:
        return (await asyncio.wait_for(reader.encoder.embed([text]), _EMBED_SECONDS))[text]
    except (Outage, TimeoutError):
        return None


def _visible(index: UserIndex, request: SearchRequest) -> Column:
    """Times are event times, and bounds are inclusive."""
    events, times = index.transcript.events, np.array(index.transcript.milliseconds)
    visible = np.ones(len(events), dtype=np.bool_)
    if request.since:
        visible &= times >= round(request.since.timestamp() * 1000)
    for end in filter(None, (request.until, request.as_of)):
        visible &= times <= round(end.timestamp() * 1000)
    if events and (request.agent_id or request.session_id or request.metadata):
        wanted = metadata_of(request.metadata).items()
        visible &= [
            request.agent_id in (None, e.agent_id)
            and request.session_id in (None, e.session_id)
            and wanted <= e.metadata.items()
            for e in events
        ]
    return visible


class _Ranked:
    """The part of a search that needs no store."""

    def __init__(
        self,
        index: UserIndex,
        request: SearchRequest,
        query: Query,
        vector: Vector | None,
        visible: Column,
        weights: Weights,
    ) -> None:
        self._index, self._request, self._query, self._visible = index, request, query, visible
        self._ranker = Ranker(index.transcript, query, vector, visible, weights)
        self._now = utc_now()
        events = self._ranker.events() if visible.any() else Scores(*[np.zeros(len(visible))] * 3)
        self.matches: dict[Kind, list[Match]] = {
            "event": self._events(events),
            "chain": self._notes(index.chains, self._ranker.notes(index.chains.texts), self._chain),
            "memory": self._notes(index.memories, self._memory_scores(events), self._memory),
        }

    def edges(self, edges: Iterable[Edge], first_score: float) -> list[Match]:
        on_edge: dict[str, list[tuple[KeyedTriple, Memory]]] = defaultdict(list)
        for memory in self._index.memories.items.values():
            for triple in memory.triples if memory.is_current_fact else ():
                on_edge[triple.edge_key].append((triple, memory))
        seen_on = ((edge, [seen for _, memory in on_edge[edge.key] for seen in self._seen(memory)]) for edge in edges)
        return [
            Match(edge_hit(edge, on_edge[edge.key][0][0], seen, first_score * _NEXT_EDGE_SHARE**place), relevant=False)
            for place, (edge, seen) in enumerate(islice(filter(lambda pair: pair[1], seen_on), self._request.limit))
        ]

    def origins(self) -> dict[str, float]:
        """Where a walk of the graph starts: nodes that the query names, and the objects of relevant memories."""
        asked, origins = set(query_terms(self._query.text)), {}
        for hit, relevant in self.matches["memory"]:
            for triple in self._index.memories.items[hit.id].triples:
                for (key, entity), implied in zip(triple.ends, (False, relevant), strict=True):
                    if len(origins) < _MAX_ORIGINS and (implied or asked & set(terms(entity.name))):
                        origins.setdefault(node_id(key, entity), hit.score)
        return origins

    def _memory_scores(self, events: Scores) -> Scores:
        """Events gain from their context, so a relevant fact rides with its best source, or it would never be seen."""
        memories = self._index.memories
        scores, of_source = self._ranker.notes(memories.texts), events.value * self._visible
        for key, row in memories.rows.items():
            memory = memories.items[key]
            scores.value[row] *= ranking_weight(memory, self._now)
            if scores.relevant[row]:
                best = of_source[self._index.rows(memory.sources)].max(initial=0)
                scores.value[row] = max(scores.value[row], _SOURCE_SHARE * best)
        return scores

    def _events(self, scores: Scores) -> list[Match]:
        rows = np.flatnonzero(scores.matched)[::-1]  # of two equal scores, the later event wins
        best = rows[np.argsort(-scores.value[rows], kind="stable")[: self._request.limit]]
        return [
            Match(event_hit(self._index, int(row), float(scores.value[row])), bool(scores.relevant[row]))
            for row in best
        ]

    def _notes(self, notes: Notes[N], scores: Scores, as_hit: Callable[[N, float], Hit | None]) -> list[Match]:
        ranked = sorted(
            ((key, row) for key, row in notes.rows.items() if scores.matched[row]), key=lambda n: -scores.value[n[1]]
        )
        hits = ((as_hit(notes.items[key], float(scores.value[row])), scores.relevant[row]) for key, row in ranked)
        return list(islice((Match(hit, relevant) for hit, relevant in hits if hit), self._request.limit))

    def _chain(self, chain: Chain, score: float) -> Hit | None:
        # A summary could give away what was said after `as_of`.
        if self._request.as_of and chain.last_event_at > self._request.as_of:
            return None
        sources = self._index.events(row for row in self._index.chain_rows(chain) if self._visible[row])
        return chain_hit(chain, sources, score) if sources else None

    def _memory(self, memory: Memory, score: float) -> Hit | None:
        return memory_hit(memory, seen, score, self._request.as_of) if (seen := self._seen(memory)) else None

    def _seen(self, memory: Memory) -> list[Observation]:
        """The observations that pass the filters, if the memory holds at the time asked about."""
        if not memory.holds(self._now, self._request.as_of):
            return []
        return [seen for seen in memory.observations if self._passes(seen, memory)]

    def _passes(self, seen: Observation, memory: Memory) -> bool:
        request = self._request
        if seen.position is None:
            return any(self._visible[row] for row in self._index.rows([seen.source]))
        return (
            (seen.agent_id == DEFAULT or request.agent_id in (None, seen.agent_id))
            and request.session_id in (None, seen.session_id)
            and (request.metadata or {}).items() <= memory.metadata.items()
            and (request.since or seen.timestamp) <= seen.timestamp
            and all(seen.timestamp <= end for end in (request.until, request.as_of) if end)
        )
