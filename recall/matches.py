"""The two steps that search and context share: retrieve, and then rank."""

import asyncio
from collections.abc import Callable
from typing import TypeVar, get_args
from zoneinfo import ZoneInfo

from ..cognition.embedding.embedder import Vector
from ..cognition.ranking.query import Query, read_query
from ..cognition.ranking.ranker import Asked, Weights
from ..schemas.api import Kind, ReadRequest, SearchRequest
from ..schemas.base import utc_now
from ..schemas.ids import User
from .rank.ranking import FIRST_EDGE_SHARE, Match, Ranking
from .rank.scoring import Scoring
from .retrieve.candidates import Candidates
from .retrieve.retriever import Retriever
from .retrieve.user_index import UserIndex

T = TypeVar("T")


class Question:
    """One request's query, which is put to each user that it reads. A context need not have one."""

    def __init__(self, retriever: Retriever, request: ReadRequest, text: str | None, weights: Weights | None) -> None:
        self.retriever, self._scopes, self._weights = retriever, request.scopes, weights or Weights()
        self._text = text if text and text.strip() else None
        self._now = (request.now or utc_now()).astimezone(ZoneInfo(request.timezone))
        self._reading: tuple[dict[str, int], Query] | None = None
        self._vectors: dict[str, asyncio.Task[Vector | None]] = {}

    def embed_ahead(self, user: User) -> None:
        """Start on the query's vector while MongoDB is asked what is new. Only a new speaker's name could change it."""
        if self._text and (follower := self.retriever.indexes.last_used(user, self._scopes)):
            self._vector_of(self._query(self._text, follower.index))

    async def answer(
        self, index: UserIndex, request: ReadRequest, work: Callable[[Candidates, Scoring | None], T], *, is_brief: bool
    ) -> tuple[T, bool]:
        """Score the index, and give that to `work`. Also return whether the read was degraded."""
        query = self._query(self._text, index) if self._text else None
        embedding = self._vector_of(query) if query else None

        def prepare() -> tuple[Candidates, Asked | None]:
            candidates = Candidates(index, request)
            return candidates, Asked(index.transcript, query, candidates.sources, self._weights) if query else None

        ready = prepare() if index.is_small else None  # while the embedder works
        vector = await embedding if embedding else None

        def compute() -> T:
            candidates, asked = ready or prepare()
            return work(candidates, asked and Scoring(candidates, asked, vector))

        found = await self.retriever.compute(index, compute, is_brief=is_brief)
        return found, index.degraded or (query is not None and vector is None)

    def _query(self, text: str, index: UserIndex) -> Query:
        if not self._reading or self._reading[0] != index.transcript.speakers:
            speakers = index.transcript.speakers.copy()
            self._reading = speakers, read_query(text, speakers, self._now)
        return self._reading[1]

    def _vector_of(self, query: Query) -> "asyncio.Task[Vector | None]":
        if query.subject not in self._vectors:
            self._vectors[query.subject] = asyncio.create_task(self.retriever.embed(query.subject))
        return self._vectors[query.subject]


async def find_matches(question: Question, index: UserIndex, request: SearchRequest) -> tuple[list[Match], bool]:
    """Return up to `limit` matches of each kind, best first, and whether the read was degraded."""
    kinds, retriever = request.kinds or get_args(Kind), question.retriever

    def rank(_: Candidates, scoring: Scoring | None) -> tuple[Ranking, list[Match], dict[str, float]]:
        assert scoring
        ranking = Ranking(scoring, request.limit, only_relevant=request.only_relevant)
        events = ranking.events() if "event" in kinds else []
        # Nothing below the last event can be shown. But with several users, it may still make its user count.
        least = events[-1].hit.score if len(events) == request.limit and not request.also else 0
        chains = ranking.chains(least) if "chain" in kinds else []
        memories = ranking.memories(least, for_edges="edge" in kinds) if "memory" in kinds or "edge" in kinds else []
        origins = ranking.origins(memories) if "edge" in kinds else {}
        return ranking, [*events, *chains, *(memories if "memory" in kinds else ())], origins

    (ranking, matches, origins), degraded = await question.answer(index, request, rank, is_brief=True)
    if origins:
        first_score = FIRST_EDGE_SHARE * max(origins.values())
        if sum(match.hit.score >= first_score for match in matches) >= request.limit:
            return matches, degraded  # no edge could be among the results, so the graph is not asked
        if (edges := await retriever.edges_around(index.user, list(origins))) is None:
            return matches, True
        matches += await retriever.compute(index, lambda: ranking.edges(edges, first_score))
    return matches, degraded
