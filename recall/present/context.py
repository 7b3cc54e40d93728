"""A context: the profile, the recent events, and the facts, chains and earlier events that match a query."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from ...schemas.api import ContextRequest, ContextResponse, Hit, SearchRequest
from ...schemas.events import Event
from ...schemas.ids import User
from ..matches import find_matches
from ..rank.hits import chain_hit, event_hit
from ..rank.ranking import Match, chains_read, memories_read
from ..retrieve.retriever import Retriever
from ..retrieve.user_index import UserIndex
from .prompt import INSTRUCTIONS, Section, count_tokens, render
from .standing import Standing, standing_memories

_WAIT_SECONDS, _POLL_SECONDS = 3, 0.02
_FACTS, _CHAINS, _EVENTS = 50, 5, 10


@dataclass
class ContextParts:
    """What a context is made from, before it is cut to the token budget."""

    window: list[Event]  # newest first
    window_hits: list[Hit]
    facts: list[Match]
    chains: list[Match]
    events: list[Match]
    standing: Standing
    degraded: bool


async def build_context(retriever: Retriever, user: User, request: ContextRequest) -> ContextResponse:
    caught_up = request.after_event_id is None or await _wait_for_event(retriever, user, request.after_event_id)
    found = await collect_parts(retriever, user, request, retriever.stores.settings.window_size)
    sections = [
        Section(INSTRUCTIONS, _groups(found.standing.instructions), share=0.15, is_standing=True),
        Section("Profile", _groups(found.standing.profile), share=0.2, is_standing=True),
        Section("Earlier messages", _groups(found.events), share=0.2),
        Section("Earlier topics", _groups(found.chains), share=0.15),
        Section("Facts", _groups(found.facts), share=0.15),
        Section("Recent conversation", [[hit] for hit in found.window_hits], share=0.5, newest_first=True),
    ]
    text, (instructions, profile, events, chains, facts, window) = render(sections, request.max_tokens)
    if request.touch:
        shown = {(hit.kind, hit.id) for hit in (*instructions, *profile, *events, *chains, *facts)}
        read = [m for m in (*found.events, *found.chains, *found.facts) if (m.hit.kind, m.hit.id) in shown]
        await retriever.touches.send(user, chains_read(read), memories_read(read))
    # `facts` lists every memory in the text, with those that match the query first and under their scores.
    in_text = {hit.id: hit for hit in (*facts, *profile, *instructions)}
    ranked = (hit for match in found.facts for hit in match.group if hit.id in in_text)
    return ContextResponse(
        text=text,
        window=window,
        facts=_once([*ranked, *in_text.values()]),
        profile=profile,
        instructions=instructions,
        chains=chains,
        events=events,
        tokens=count_tokens(text),
        caught_up=caught_up,
        degraded=found.degraded,
    )


def _groups(matches: Iterable[Match]) -> list[Sequence[Hit]]:
    return [match.group for match in matches]


def _once(hits: Iterable[Hit]) -> list[Hit]:
    first: dict[str, Hit] = {}
    for hit in hits:
        first.setdefault(hit.id, hit)
    return list(first.values())


async def collect_parts(retriever: Retriever, user: User, request: ContextRequest, window_size: int) -> ContextParts:
    """The session filters only the window. The agent filters everything except the facts."""
    async with retriever.indexes.open(user) as index:
        events = index.transcript.events
        in_window = (
            row
            for row in reversed(range(len(events)))
            if request.agent_id in (None, events[row].agent_id) and request.session_id in (None, events[row].session_id)
        )
        rows = list(islice(in_window, window_size))
        window, window_hits = [events[row] for row in rows], [event_hit(index, row) for row in rows]
        if request.query and request.query.strip():
            asked = SearchRequest(query=request.query, limit=_FACTS, kinds=["event", "chain", "memory"])
            matches, degraded = await find_matches(retriever, index, asked)
            facts = matches.get("memory", [])
            if request.agent_id:
                own = asked.model_copy(update={"agent_id": request.agent_id})
                matches, _ = await find_matches(retriever, index, own)
        else:
            facts, matches = [], {"chain": _latest_chains(index, request.agent_id)}
            degraded = not await index.fetch_vectors(retriever.stores, retriever.encoder)
        standing = standing_memories(index, {match.hit.id: match.hit.score for match in facts})

    shown, matched = {hit.id for hit in window_hits}, {match.hit.id for match in facts}
    facts = [*facts, *(match for match in standing.others if match.hit.id not in matched)][:_FACTS]
    earlier = [match for match in matches.get("event", []) if match.hit.id not in shown][:_EVENTS]
    return ContextParts(window, window_hits, facts, matches.get("chain", [])[:_CHAINS], earlier, standing, degraded)


def _latest_chains(index: UserIndex, agent_id: str | None) -> list[Match]:
    """No query matched these, so they do not count as read."""
    chains = [c for c in index.chains.items.values() if c.status == "active" and agent_id in (None, c.agent_id)]
    chains.sort(key=lambda chain: (chain.last_event_at, chain.last_ingested_at), reverse=True)
    with_events = ((chain, index.events(index.chain_rows(chain))) for chain in chains[:_CHAINS])
    return [Match(chain_hit(chain, events), relevant=False) for chain, events in with_events if events]


async def _wait_for_event(retriever: Retriever, user: User, event_id: str) -> bool:
    deadline = time.monotonic() + _WAIT_SECONDS
    while not await retriever.stores.mongo.events.get([user.event_key(event_id)]):
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True
