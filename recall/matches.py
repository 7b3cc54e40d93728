"""The two steps that search and context share: retrieve, and then rank."""

import asyncio
from typing import get_args

from ..cognition.ranking.ranker import Weights, read_query
from ..schemas.api import Kind, SearchRequest
from .rank.ranking import FIRST_EDGE_SHARE, Match, Ranking
from .retrieve.candidates import Candidates
from .retrieve.retriever import Retriever
from .retrieve.user_index import UserIndex


async def find_matches(
    retriever: Retriever, index: UserIndex, request: SearchRequest, weights: Weights | None = None
) -> tuple[dict[Kind, list[Match]], bool]:
    """Return up to `limit` matches of each kind, best first, and whether the read was degraded."""
    query = read_query(request.query, index.transcript)
    vector, has_vectors = await asyncio.gather(
        retriever.embed(query.subject), index.fetch_vectors(retriever.stores, retriever.encoder)
    )
    candidates, degraded = Candidates(index, request), not has_vectors or vector is None
    if not (candidates.visible.any() or index.memories.items):
        return {}, degraded

    ranking = await asyncio.to_thread(Ranking, candidates, query, vector, weights or Weights())
    kinds = request.kinds or get_args(Kind)
    matches: dict[Kind, list[Match]] = {kind: found for kind, found in ranking.matches.items() if kind in kinds}
    if "edge" in kinds and (origins := ranking.origins()):
        first_score = FIRST_EDGE_SHARE * max(origins.values())
        if sum(match.hit.score >= first_score for found in matches.values() for match in found) >= request.limit:
            return matches, degraded  # no edge could be among the results, so the graph is not asked
        if (edges := await retriever.edges_around(index.user, list(origins))) is None:
            return matches, True
        matches["edge"] = ranking.edges(edges, first_score)
    return matches, degraded
