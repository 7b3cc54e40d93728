"""Events, chains, memories and edges as search results."""

from collections.abc import Callable, Sequence
from datetime import datetime

from ...schemas.api import Hit
from ...schemas.chains import Chain
from ...schemas.events import Event
from ...schemas.facts import Edge
from ...schemas.memories import MAX_SOURCES, KeyedTriple, Memory, Observation
from ..retrieve.user_index import UserIndex

_MOST_CONTRADICTED = 3


def event_hit(index: UserIndex, row: int, score: float = 0, relevant: bool = False, snippet: str | None = None) -> Hit:
    event = index.transcript.events[row]
    return Hit(
        kind="event",
        id=event.event_id,
        user_id=event.user_id,
        scope=event.scope,
        content=event.text or ("" if event.is_empty else event.embedded_text),
        score=score,
        timestamp=event.timestamp,
        sources=[event.event_id],
        session_id=event.session_id,
        chain_id=index.memberships.chain_id_of(row),
        role=event.role,
        name=event.name,
        relevant=relevant,
        snippet=snippet,
    )


def chain_hit(chain: Chain, sources: Sequence[Event], score: float = 0, relevant: bool = False) -> Hit:
    about = {"id": chain.id, "chain_id": chain.id, "name": chain.topic}
    return _derived(chain, sources, kind="chain", content=chain.summary, score=score, relevant=relevant, **about)


def memory_hit(
    memory: Memory, seen: Sequence[Observation], score: float = 0, relevant: bool = False, as_of: datetime | None = None
) -> Hit:
    """The wording is from `seen`, since the memory's own may come from an event that a filter hides."""
    period = (as_of and memory.period_at(as_of)) or memory.periods[-1]
    return _derived(
        memory,
        seen,
        kind="memory",
        id=memory.id,
        key=memory.key,
        content=memory.wordings[seen[0].wording].content,
        score=score,
        relevant=relevant,
        role="agent" if memory.category == "lesson" else None,
        name=seen[0].speaker,
        category=memory.category,
        refers_to=next((one.refers_to for one in seen if one.refers_to), None),
        contradicts=memory.contradicts,
        valid_from=period.valid_from,
        valid_to=period.valid_to,
    )


def flagged_group(hit: Hit, index: UserIndex, seen_of: Callable[[Memory], Sequence[Observation]]) -> list[Hit]:
    """Return a hit with the memories that it may contradict, oldest first, so that a reader sees the change."""
    if not hit.contradicts:
        return [hit]
    others = filter(None, map(index.memories.get, hit.contradicts))
    found = (memory_hit(memory, seen, hit.score, hit.relevant) for memory in others if (seen := seen_of(memory)))
    latest = sorted(found, key=lambda other: other.timestamp)[-_MOST_CONTRADICTED:]
    return sorted([*latest, hit], key=lambda one: (one.timestamp, _order(one, index))) if latest else [hit]


def _order(hit: Hit, index: UserIndex) -> int:
    return memory.observations[-1].order if (memory := index.memories.get(hit.id)) else 0


def edge_hit(edge: Edge, triple: KeyedTriple, seen: Sequence[Observation], score: float, relevant: bool) -> Hit:
    """Any triple of the edge will do, since they all have the same two ends."""
    content = triple.in_short(edge.relation)
    return _derived(edge, seen, kind="edge", id=edge.key, content=content, score=score, relevant=relevant)


def _derived(item: Chain | Memory | Edge, sources: Sequence[Event | Observation], **fields: object) -> Hit:
    latest = max(sources, key=lambda said: said.timestamp)
    ids = list(dict.fromkeys(s.event_id if isinstance(s, Event) else s.source for s in sources))[-MAX_SOURCES:]
    fields |= {"user_id": item.user_id, "scope": item.scope}
    return Hit.model_validate(fields | {"timestamp": latest.timestamp, "session_id": latest.session_id, "sources": ids})
