"""The memories that a context holds whatever its query: the user's profile and standing instructions."""

import math
from collections.abc import Callable, Iterable
from itertools import islice

from ...schemas.memories import SURELY_HEALTH, Memory
from ..rank.scoring import Scoring
from ..retrieve.candidates import Candidates

_MOST = 100  # of each kind, before the token budget cuts them
_VITAL_HEALTH, _TERSE_CHARS = 0.9, 80


class Standing:
    """Each list has the most needed first. The query orders only those that cannot all be shown."""

    def __init__(self, candidates: Candidates, scoring: Scoring | None) -> None:
        self._candidates, memories = candidates, candidates.index.memories
        self._current = [memory for memory in memories.items.values() if candidates.holds(memory)]
        # Bearing leads, since the neighbours that earn a memory its points say little about a preference.
        match = (10 * scoring.memories.bearing + 0.3 * scoring.memories.points).tolist() if scoring else None
        self._match: Callable[[Memory], float] = lambda memory: match[memories.rows[memory.id]] if match else 0
        self.instructions = self._best((m for m in self._current if m.category == "instruction"), self._urgency)
        self.profile = self._best((m for m in self._current if m.category == "profile"), self._need)
        # These give way to no match. A long story about health does, unless it comes first or bears on the query.
        near = scoring.is_near(scoring.memories.bearing) if scoring else None
        self.vital = [
            memory
            for place, memory in enumerate(filter(_is_vital, self.profile))
            if memory.pinned
            or not place
            or len(memory.content) <= _TERSE_CHARS
            or near is None
            or near[memories.rows[memory.id]]
        ]

    def others(self, *, only_pinned: bool = False) -> list[Memory]:
        """Memories of any category, which fill the room that is left."""
        return self._best((memory for memory in self._current if memory.pinned or not only_pinned), _firmness)

    def _urgency(self, memory: Memory) -> tuple[float, ...]:
        return memory.pinned, self._match(memory), memory.valid_from.timestamp()

    def _need(self, memory: Memory) -> tuple[float, ...]:
        """Health and safety come first, and then what is pinned, what matches, and what is most often stated."""
        match = self._match(memory)
        health = 20 * memory.health + match if memory.health >= SURELY_HEALTH else -math.inf
        firmness = math.sqrt(len(memory.sources)) + 0.5 * bool(memory.triples)
        return _is_vital(memory), health, match + firmness, memory.valid_from.timestamp()

    def _best(self, memories: Iterable[Memory], key: Callable[[Memory], tuple[float, ...]]) -> list[Memory]:
        return list(islice(filter(self._candidates.history_of, sorted(memories, key=key, reverse=True)), _MOST))


def _is_vital(memory: Memory) -> bool:
    return memory.pinned or memory.health >= _VITAL_HEALTH


def _firmness(memory: Memory) -> tuple[float, ...]:
    return memory.pinned, len(memory.sources), memory.valid_from.timestamp()
