"""A context: the recent events, the facts, and the chains and earlier events that match a query."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from ...schemas.api import ContextRequest, ContextResponse, Hit, SearchRequest
from ...schemas.base import utc_now
from ...schemas.events import Event
from ...schemas.ids import User
from ..matches import find_matches
from ..rank.hits import chain_hit, event_hit, memory_hit
from ..rank.ranking import Match, chains_read, memories_read
from ..retrieve.retriever import Retriever
from ..retrieve.user_index import UserIndex
from .prompt import Section, count_tokens, render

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
    degraded: bool


async def build_context(retriever: Retriever, user: User, request: ContextRequest) -> ContextResponse:
    caught_up = request.after_event_id is None or await _wait_for_event(retriever, user, request.after_event_id)
    found = await collect_parts(retriever, user, request, retriever.stores.settings.window_size)
    sections = [
        Section("Earlier messages", [match.hit for match in found.events], share=0.2),
        Section("Earlier topics", [match.hit for match in found.chains], share=0.15),
        Section("Facts", [match.hit for match in found.facts], share=0.15),
        Section("Recent conversation", found.window_hits, share=0.5, newest_first=True),
    ]
    text, (events, chains, facts, window) = render(sections, request.max_tokens)
    if request.touch:
        read = [*found.events[: len(events)], *found.chains[: len(chains)]]
        await retriever.touches.send(user, chains_read(read), memories_read(found.facts[: len(facts)]))
    return ContextResponse(
        text=text,
        window=window,
        facts=facts,
        chains=chains,
        events=events,
        tokens=count_tokens(text),
        caught_up=caught_up,
        degraded=found.degraded,
    )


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
        window_hits = [event_hit(index, row) for row in rows]
        found = ContextParts([events[row] for row in rows], window_hits, _latest_facts(index), [], [], degraded=False)
        if not (request.query and request.query.strip()):
            found.chains = _latest_chains(index, request.agent_id)
            found.degraded = not await index.fetch_vectors(retriever.stores, retriever.encoder)
            return found

        asked = SearchRequest(query=request.query, limit=_FACTS, kinds=["event", "chain", "memory"])
        matches, found.degraded = await find_matches(retriever, index, asked)
        found.facts = _distinct([*matches.get("memory", []), *found.facts])
        if request.agent_id:
            matches, _ = await find_matches(retriever, index, asked.model_copy(update={"agent_id": request.agent_id}))

    shown = {hit.id for hit in window_hits}
    found.events = [match for match in matches.get("event", []) if match.hit.id not in shown][:_EVENTS]
    found.chains = matches.get("chain", [])[:_CHAINS]
    return found


def _latest_facts(index: UserIndex) -> list[Match]:
    now = utc_now()
    memories = [memory for memory in index.memories.items.values() if memory.holds(now)]
    memories.sort(key=lambda memory: (memory.pinned, len(memory.sources), memory.updated_at), reverse=True)
    return _distinct([Match(memory_hit(m, m.observations), relevant=False) for m in memories[:_FACTS]])


def _distinct(facts: Sequence[Match]) -> list[Match]:
    """Several facts can share one sentence, which is shown once."""
    first: dict[str, Match] = {}
    for fact in facts:
        first.setdefault(fact.hit.content, fact)
    return list(first.values())[:_FACTS]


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
