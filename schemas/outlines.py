"""The little that must be known of a memory to choose it for a comparison, and to judge it."""

from collections.abc import Sequence
from datetime import datetime
from sys import intern
from typing import NamedTuple, Self

from .memories import CURRENT, Memory

_LATER_WORDINGS = 3  # a memory is judged by its first wording and by so many of its latest

Span = tuple[datetime, datetime | None]


class Outline(NamedTuple):
    """It takes a twentieth of the room that its `Memory` does."""

    id: str
    content: str
    scope: str | None
    speaker: str | None
    source: str  # of its first observation
    is_lesson: bool
    has_one_source: bool = True
    has_key: bool = False
    is_imported: bool = False
    later_wordings: tuple[str, ...] = ()
    ended: tuple[Span, ...] | None = None  # when it was true, or None if it is current

    @classmethod
    def of(cls, memory: Memory) -> Self:
        return cls(
            memory.id,
            memory.content,
            shared(memory.scope),
            shared(memory.speaker),
            memory.observations[0].source,
            memory.category == "lesson",
            len(memory.sources) <= 1,
            bool(memory.key),
            bool(memory.imported),
            later([wording.content for wording in memory.wordings.values()]),
            None if memory.status in CURRENT else tuple((one.valid_from, one.valid_to) for one in memory.periods),
        )

    def holds_at(self, time: datetime) -> bool:
        """Return whether it is current, or was true then."""
        return self.ended is None or any(start <= time and (not end or time < end) for start, end in self.ended)


class OutlinePage(NamedTuple):
    outlines: list[Outline]
    last_order: int  # of their observations


def later(wordings: Sequence[str]) -> tuple[str, ...]:
    """Return those of a memory's wordings that are judged besides the first."""
    return tuple(wordings[1:][-_LATER_WORDINGS:])


def shared(name: str | None) -> str | None:
    """Thousands of outlines have the same few names."""
    return name and intern(name)
