"""The memories that a context holds whatever its query: the user's profile and standing instructions."""

import math
from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from ...cognition.ranking.columns import Column
from ...cognition.ranking.labels import label
from ...schemas.memories import SURELY_HEALTH, Memory
from ..rank.scoring import Scoring
from ..retrieve.candidates import Candidates

_MOST = 100  # of each kind, before the token budget cuts them
_VITAL_HEALTH, _TERSE_CHARS = 0.9, 80
_HEALTH, _TRIPLE = 20, 0.5  # points in the order of the profile


class Standing:
    """Each list has the most needed first. The query orders only those that cannot all be shown."""

    def __init__(self, candidates: Candidates, scoring: Scoring | None) -> None:
        self._candidates, memories = candidates, candidates.index.memories
        # Bearing leads, since the neighbours that earn a memory its points say little about a preference.
        match = (
            10 * scoring.memories.bearing + 0.3 * scoring.memories.points if scoring else np.zeros(len(memories.texts))
        )
        self._match: Callable[[Memory], float] = lambda memory: match.item(memories.rows[memory.id])
        instructions, profile = self._likeliest_standing(match)
        self.instructions = self._best((m for m in instructions if m.category == "instruction"), self._urgency)
        self.profile = self._best((m for m in profile if m.category == "profile"), self._need)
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
        memories = self._candidates.index.memories
        likeliest = memories.held.values()
        if memories.texts.paged:
            pinned, sources, valid_from = (memories.columns[name] for name in ("pinned", "sources", "valid_from"))
            likeliest = self._with_paged(pinned | (not only_pinned), [pinned, sources, valid_from])
        return self._best((memory for memory in likeliest if memory.pinned or not only_pinned), _firmness)

    def _likeliest_standing(self, match: Column) -> tuple[Iterable[Memory], Iterable[Memory]]:
        """Of the paged instructions and profile, fetch those that `_urgency` and `_need` would put first."""
        memories = self._candidates.index.memories
        if not (count := memories.texts.paged):
            return memories.held.values(), memories.held.values()
        columns, match = memories.columns, match[:count]
        pinned, health, valid_from = columns["pinned"], columns["health"], columns["valid_from"]
        need = [
            pinned | (health >= _VITAL_HEALTH),
            np.where(health >= SURELY_HEALTH, _HEALTH * health + match, -np.inf),
            match + np.sqrt(columns["sources"]) + _TRIPLE * columns["has_triples"],
            valid_from,
        ]
        return (
            self._with_paged(
                memories.labels.mark(count, label("category", "instruction")), [pinned, match, valid_from]
            ),
            self._with_paged(memories.labels.mark(count, label("category", "profile")), need),
        )

    def _with_paged(self, among: Column, keys: list[Column]) -> list[Memory]:
        among = among & self._candidates.wanted_memories[: len(among)]
        return self._candidates.index.memories.with_paged(among, keys, _MOST)

    def _urgency(self, memory: Memory) -> tuple[float, ...]:
        return memory.pinned, self._match(memory), memory.valid_from.timestamp()

    def _need(self, memory: Memory) -> tuple[float, ...]:
        """Health and safety come first, and then what is pinned, what matches, and what is most often stated."""
        match = self._match(memory)
        health = _HEALTH * memory.health + match if memory.health >= SURELY_HEALTH else -math.inf
        firmness = math.sqrt(len(memory.sources)) + _TRIPLE * bool(memory.triples)
        return _is_vital(memory), health, match + firmness, memory.valid_from.timestamp()

    def _best(self, memories: Iterable[Memory], key: Callable[[Memory], tuple[float, ...]]) -> list[Memory]:
        current = sorted(filter(self._candidates.holds, memories), key=key, reverse=True)
        return list(islice(filter(self._candidates.history_of, current), _MOST))


def _is_vital(memory: Memory) -> bool:
    return memory.pinned or memory.health >= _VITAL_HEALTH


def _firmness(memory: Memory) -> tuple[float, ...]:
    return memory.pinned, len(memory.sources), memory.valid_from.timestamp()
