"""Keeps users' memories between batches, within a size in bytes."""

import time
from typing import NamedTuple

from ...cognition.lifecycle.memories.user_memories import UserMemories
from ...schemas.ids import User

# Whole rows are large and quick to fetch again. Outlines and vectors are small, and slow to fetch again.
_BYTES_OF_ROWS = 12 * 2**20
_ROW, _OBSERVATION, _USER, _ENTITY = 5_000, 2_000, 3_000, 1_000  # bytes, apart from texts
_IDLE_SECONDS = 60


class _Entry(NamedTuple):
    memories: UserMemories
    size: int  # without its rows
    used_at: float


class UserCache:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity  # in bytes, apart from the rows
        # In both, the one that was used longest ago comes first.
        self._entries: dict[User, _Entry] = {}
        self._row_sizes: dict[User, int] = {}
        self._size = self._size_of_rows = 0

    def holds(self, memories: UserMemories) -> bool:
        return memories.user in self._entries and self._entries[memories.user].memories is memories

    def take(self, user: User) -> UserMemories | None:
        if not (entry := self._entries.pop(user, None)):
            return None
        self._size -= entry.size
        self._size_of_rows -= self._row_sizes.pop(user, 0)
        return entry.memories

    def put(self, memories: UserMemories) -> None:
        user, size = memories.user, _size_without_rows(memories)
        self.take(user)
        if size > self._capacity:
            return
        self._entries[user] = _Entry(memories, size, time.monotonic())
        self._size += size
        of_rows = _ROW * len(memories.rows) + _OBSERVATION * len(memories.observed) + memories.text_length
        if of_rows > _BYTES_OF_ROWS:
            memories.release_rows()
        elif memories.rows:
            self._row_sizes[user] = of_rows
            self._size_of_rows += of_rows
        while self._size > self._capacity:
            self.take(next(iter(self._entries)))
        while self._size_of_rows > _BYTES_OF_ROWS:
            oldest = next(iter(self._row_sizes))
            self._size_of_rows -= self._row_sizes.pop(oldest)
            self._entries[oldest].memories.release_rows()

    def has_room(self, size: int) -> bool:
        """Return whether so many more bytes would push out only users who are idle."""
        lacking, long_ago = self._size + size - self._capacity, time.monotonic() - _IDLE_SECONDS
        for entry in self._entries.values():
            if lacking <= 0 or entry.used_at > long_ago:
                break
            lacking -= entry.size
        return lacking <= 0

    def clear(self) -> None:
        self._entries, self._row_sizes, self._size, self._size_of_rows = {}, {}, 0, 0


def _size_without_rows(memories: UserMemories) -> int:
    return _USER + _ENTITY * len(memories.entities) + (memories.neighbours.size if memories.neighbours else 0)
