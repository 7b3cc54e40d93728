"""Search results: the best matches of all kinds, in one list."""

from itertools import chain

from ...cognition.ranking.ranker import Weights
from ...schemas.api import Hit, SearchRequest, SearchResponse
from ...schemas.ids import User
from ..matches import find_matches
from ..rank.ranking import Match
from ..retrieve.retriever import Retriever


async def search(
    retriever: Retriever, user: User, request: SearchRequest, weights: Weights | None = None
) -> SearchResponse:
    async with retriever.indexes.open(user) as index:
        matches, degraded = await find_matches(retriever, index, request, weights)
    best: list[Match] = []
    results: dict[tuple[str, str], Hit] = {}
    for match in sorted(chain(*matches.values()), key=lambda match: -match.hit.score):
        with_it = results | {(hit.kind, hit.id): hit for hit in match.group if (hit.kind, hit.id) not in results}
        if len(with_it) <= request.limit or not results:
            # With no room for the others, the best match stands alone, and its `contradicts` names them.
            results = with_it if len(with_it) <= request.limit else {(match.hit.kind, match.hit.id): match.hit}
            best.append(match)
    if request.touch and request.as_of is None:
        await retriever.touches.send(user, (match.hit for match in best))
    return SearchResponse(results=list(results.values()), degraded=degraded)
