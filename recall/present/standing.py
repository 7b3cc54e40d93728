"""The memories that a context holds whatever its query: the user's profile and standing instructions."""

from collections.abc import Iterable, Mapping
from heapq import nlargest
from typing import NamedTuple

from ...schemas.base import utc_now
from ...schemas.memories import SURELY_HEALTH, Memory
from ..rank.hits import flagged_group, memory_hit
from ..rank.ranking import Match
from ..retrieve.user_index import UserIndex

_MOST = 100  # of each kind, before the token budget cuts them


class Standing(NamedTuple):
    profile: list[Match]
    instructions: list[Match]
    others: list[Match]  # what fills the room that the matches of a query leave


def standing_memories(index: UserIndex, scores: Mapping[str, float]) -> Standing:
    """`scores` says, by id, how well memories match the query. It orders only those that cannot all be shown."""
    now = utc_now()
    current = [memory for memory in index.memories.items.values() if memory.holds(now)]

    def need(memory: Memory) -> tuple[float, ...]:
        health = memory.health + scores.get(memory.id, 0) if memory.health >= SURELY_HEALTH else 0
        return health, memory.pinned, len(memory.sources), bool(memory.triples), memory.valid_from.timestamp()

    def recency(memory: Memory) -> tuple[float, ...]:
        return memory.pinned, len(memory.sources), memory.valid_from.timestamp()

    def urgency(memory: Memory) -> tuple[float, ...]:
        return memory.pinned, scores.get(memory.id, 0), memory.valid_from.timestamp()

    def as_matches(memories: Iterable[Memory]) -> list[Match]:
        hits = (memory_hit(memory, memory.observations) for memory in memories)
        return [Match(hit, False, flagged_group(hit, index, lambda other: other.observations)) for hit in hits]

    instructions = as_matches(nlargest(_MOST, (m for m in current if m.category == "instruction"), key=urgency))
    return Standing(
        as_matches(nlargest(_MOST, (memory for memory in current if memory.category == "profile"), key=need)),
        # A pinned instruction can be flagged with any memory, and a model is not to follow that one.
        [one._replace(flagged=[hit for hit in one.flagged if hit.category == "instruction"]) for one in instructions],
        as_matches(nlargest(_MOST // 2, current, key=recency)),
    )
