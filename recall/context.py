"""Context: the recent window, the facts, and the chains and earlier messages that bear on a query."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from ..cognition.ranking.ranker import Weights
from ..schemas.api import ContextRequest, ContextResponse, Hit, SearchRequest
from ..schemas.base import utc_now
from ..schemas.events import Event
from ..schemas.ids import User
from .hits import chain_hit, event_hit, memory_hit
from .prompt import Section, count_tokens, render
from .reader import Reader
from .search import Match, chains_read, find, memories_read
from .user_index import UserIndex

_WAIT_SECONDS, _POLL_SECONDS = 3, 0.02
_FACTS, _CHAINS, _EVENTS = 50, 5, 10


@dataclass
class Material:
    """What a context is made from, before the budget."""

    window: list[Event]  # newest first
    window_hits: list[Hit]
    facts: list[Match]
    chains: list[Match]
    events: list[Match]
    degraded: bool


async def build_context(reader: Reader, user: User, request: ContextRequest) -> ContextResponse:
    caught_up = request.after_event_id is None or await _wait_for_event(reader, user, request.after_event_id)
    found = await gather(reader, user, request, reader.stores.settings.window_size)
    sections = [
        Section("Earlier messages", [match.hit for match in found.events], share=0.2),
        Section("Earlier topics", [match.hit for match in found.chains], share=0.15),
        Section("Facts", [match.hit for match in found.facts], share=0.15),
        Section("Recent conversation", found.window_hits, share=0.5, newest_first=True),
    ]
    text, (events, chains, facts, window) = render(sections, request.max_tokens)
    if request.touch:
        read = [*found.events[: len(events)], *found.chains[: len(chains)]]
        await reader.touch(user, chains_read(read), memories_read(found.facts[: len(facts)]))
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


async def gather(reader: Reader, user: User, request: ContextRequest, window_size: int) -> Material:
    """The session bounds only the window, and facts belong to the user whatever the agent."""
    async with reader.open(user) as index:
        events = index.transcript.events
        in_window = (
            row
            for row in reversed(range(len(events)))
            if request.agent_id in (None, events[row].agent_id) and request.session_id in (None, events[row].session_id)
        )
        rows = list(islice(in_window, window_size))
        window_hits = [event_hit(index, row) for row in rows]
        found = Material([events[row] for row in rows], window_hits, _latest_facts(index), [], [], degraded=False)
        if not (request.query and request.query.strip()):
            found.chains = _latest_chains(index, request.agent_id)
            found.degraded = not await index.fetch_vectors(reader.stores, reader.encoder)
            return found

        asked = SearchRequest(query=request.query, limit=_FACTS, kinds=["event", "chain", "memory"])
        everything = of_agent = await find(reader, index, asked, Weights())
        if request.agent_id:
            of_agent = await find(reader, index, asked.model_copy(update={"agent_id": request.agent_id}), Weights())

    found.degraded = everything.degraded
    found.facts = _distinct([*everything.matches.get("memory", []), *found.facts])
    shown = {hit.id for hit in window_hits}
    found.events = [match for match in of_agent.matches.get("event", []) if match.hit.id not in shown][:_EVENTS]
    found.chains = of_agent.matches.get("chain", [])[:_CHAINS]
    return found


def _latest_facts(index: UserIndex) -> list[Match]:
    now = utc_now()
    memories = [memory for memory in index.memories.items.values() if memory.holds(now)]
    memories.sort(key=lambda memory: (memory.pinned, len(memory.sources), memory.updated_at), reverse=True)
    return _distinct([Match(memory_hit(m, m.observations), relevant=False) for m in memories[:_FACTS]])


def _distinct(facts: Sequence[Match]) -> list[Match]:
    """One sentence can state several facts."""
    first: dict[str, Match] = {}
    for fact in facts:
        first.setdefault(fact.hit.content, fact)
    return list(first.values())[:_FACTS]


def _latest_chains(index: UserIndex, agent_id: str | None) -> list[Match]:
    """Being recent is not being recalled, so these do not count as read."""
    chains = [c for c in index.chains.items.values() if c.status == "active" and agent_id in (None, c.agent_id)]
    chains.sort(key=lambda chain: (chain.last_event_at, chain.last_ingested_at), reverse=True)
    with_events = ((chain, index.events(index.chain_rows(chain))) for chain in chains[:_CHAINS])
    return [Match(chain_hit(chain, events), relevant=False) for chain, events in with_events if events]


async def _wait_for_event(reader: Reader, user: User, event_id: str) -> bool:
    deadline = time.monotonic() + _WAIT_SECONDS
    while not await reader.stores.mongo.events.get([user.event_key(event_id)]):
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True
