"""What Athena's context route gives: whole events, chains and facts, with no token budget."""

from typing import NamedTuple

from ...schemas.api import ContextRequest, Hit
from ...schemas.events import Event
from ...schemas.ids import User
from ..matches import Question
from ..rank.hits import chain_hit, flagged_group, memory_hit
from ..rank.ranking import Match, Ranking
from ..rank.scoring import Scoring
from ..retrieve.candidates import Candidates
from ..retrieve.retriever import Retriever
from .standing import Standing

_FACTS = 50


class SessionParts(NamedTuple):
    window: list[Event]  # oldest first
    chains: list[Hit]
    facts: list[str]
    degraded: bool


async def session_parts(retriever: Retriever, user: User, request: ContextRequest, limit: int) -> SessionParts:
    """`limit` is for the window and the chains. The facts that match come first, and the firmest others follow."""

    def gather(candidates: Candidates, scoring: Scoring | None) -> tuple[list[Event], list[Hit], list[Match]]:
        index = candidates.index
        if scoring:
            chains = [match.hit for match in Ranking(scoring, limit).chains()]
            facts = Ranking(scoring, max(limit, _FACTS)).memories()
        else:
            latest = candidates.latest_chains(limit)
            chains, facts = [chain_hit(chain, candidates.events_of(chain)) for chain in latest], []
        matched = {match.hit.id for match in facts}
        others = (memory_hit(m, m.observations) for m in Standing(candidates, None).others() if m.id not in matched)
        facts += [Match(hit, flagged_group(hit, index, candidates.observations_of)) for hit in others]
        return index.events(reversed(candidates.window_rows(limit))), chains, facts

    question = Question(retriever, request, request.query, None)
    question.embed_ahead(user)
    (events, chains, facts), degraded = await retriever.read(
        user, request.scopes, lambda index: question.answer(index, request, gather, is_brief=False)
    )
    # Archiving moves a blob, and the index keeps the event as it first read it.
    current = await retriever.stores.mongo.events.get(user, (event.key for event in events if event.blob_uri))
    events = [current.get(event.key, event) for event in events]
    retriever.touches.add(user.tenant_id, [*chains, *(match.hit for match in facts[:_FACTS])])
    contents = (hit.content for match in facts[:_FACTS] for hit in match.group)
    return SessionParts(events, chains, list(dict.fromkeys(contents)), degraded)
