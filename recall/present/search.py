"""Search results: the best matches of all kinds, in one list."""

from itertools import chain

from ...cognition.ranking.ranker import Weights
from ...schemas.api import SearchRequest, SearchResponse
from ...schemas.ids import User
from ..matches import find_matches
from ..rank.ranking import chains_read, memories_read
from ..retrieve.retriever import Retriever


async def search(
    retriever: Retriever, user: User, request: SearchRequest, weights: Weights | None = None
) -> SearchResponse:
    async with retriever.indexes.open(user) as index:
        matches, degraded = await find_matches(retriever, index, request, weights)
    best = sorted(chain(*matches.values()), key=lambda match: -match.hit.score)[: request.limit]
    if request.touch and request.as_of is None:
        await retriever.touches.send(user, chains_read(best), memories_read(best))
    return SearchResponse(results=[match.hit for match in best], degraded=degraded)
