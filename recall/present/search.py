"""Search results: the best matches of all kinds, in one list."""

from itertools import chain

from ...cognition.ranking.ranker import Weights
from ...schemas.api import Hit, SearchRequest, SearchResponse
from ...schemas.ids import User
from ..matches import Question, find_matches
from ..rank.ranking import Match
from ..retrieve.retriever import Retriever

_UNRELATED_SHARE = 0.5


async def search(
    retriever: Retriever, user: User, request: SearchRequest, weights: Weights | None = None
) -> SearchResponse:
    by_user: list[list[Match]] = []
    question, degraded = Question(retriever, request, request.query, weights), False
    for owner in (user, *request.others(user)):
        question.embed_ahead(owner)
        matches, lacks_some = await retriever.read(owner, request.scopes, lambda i: find_matches(question, i, request))
        by_user.append(matches)
        degraded |= lacks_some
    best: list[Match] = []
    results: dict[object, Hit] = {}
    for match in sorted(_on_one_scale(by_user), key=lambda match: -match.hit.score):
        with_it = results | {_identity(hit): hit for hit in match.group if _identity(hit) not in results}
        if len(with_it) <= request.limit or not results:
            # With no room for the others, the best match stands alone, and its `contradicts` names them.
            results = with_it if len(with_it) <= request.limit else {_identity(match.hit): match.hit}
            best.append(match)
    if request.touch and request.as_of is None:
        retriever.touches.add(user.tenant_id, (match.hit for match in best))
    return SearchResponse(results=list(results.values()), degraded=degraded)


def _identity(hit: Hit) -> tuple[str | None, str, str]:
    return hit.user_id, hit.kind, hit.id


def _on_one_scale(by_user: list[list[Match]]) -> list[Match]:
    """Each user's best scores well among their own, so those who have nothing on the subject give way to any who do."""
    unrelated = [matches for matches in by_user if not any(match.hit.relevant for match in matches)]
    for match in chain(*unrelated) if len(unrelated) < len(by_user) else ():
        for hit in match.group:
            hit.score *= _UNRELATED_SHARE
    return list(chain(*by_user))
