"""Each time that one of a user's memories was said, laid out in columns for ranking."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from ...schemas.memories import Memory, Observation
from .columns import NOBODY, Column
from .transcript import as_milliseconds

_NO_DAYS = (0, 0)


def times_of(seen: Observation) -> tuple[int, int, int]:
    """When it was said, in milliseconds, and the first and last day that it names, as ordinals."""
    first, last = (seen.refers_to.start.toordinal(), seen.refers_to.end.toordinal()) if seen.refers_to else _NO_DAYS
    return as_milliseconds(seen.timestamp), first, last


class Observations:
    def __init__(
        self, memories: Iterable[tuple[int, Memory]], row_of: Callable[[str], int], paged: Column | None = None
    ) -> None:
        """Take each memory with its row, and what gives an event's row for its id. `paged` has the others' columns."""
        self.ended_by: dict[str, list[int]] = defaultdict(list)  # the rows of those `memories` that one has ended
        table = []
        for row, memory in memories:
            table += [(row, NOBODY if s.position else row_of(s.source), *times_of(s)) for s in memory.observations]
            for ender in {period.ended_by for period in memory.periods if period.ended_by}:
                self.ended_by[ender].append(row)
        columns = np.array(table, dtype=np.int64).reshape(-1, 5).T
        columns = np.ascontiguousarray(columns if paged is None else np.hstack([paged, columns]))
        self.memory, self.event, self.milliseconds, self.first_day, self.last_day = columns

    def stated_in(self, event: int) -> list[int]:
        """The rows of the memories that an event states."""
        return list(dict.fromkeys(self._by_event.get(event, ())))

    @cached_property
    def _by_event(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = defaultdict(list)
        for event, memory in zip(self.event.tolist(), self.memory.tolist(), strict=True):
            found[event].append(memory)
        return found
