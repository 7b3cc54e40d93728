"""Each time that one of a user's memories was said, laid out in columns for ranking."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from ...schemas.memories import Memory
from .columns import NOBODY

_NO_DAYS = (0, 0)


class Observations:
    def __init__(self, memories: Iterable[tuple[int, Memory]], event_rows: Mapping[str, int]) -> None:
        """Take each memory with its row, and the row of each event by its id."""
        self.in_event: dict[int, list[str]] = defaultdict(list)  # the ids of the memories that an event states
        self.replaced_by: dict[str, list[str]] = defaultdict(list)  # the ids of the memories that one has ended
        table = []
        for row, memory in memories:
            for seen in memory.observations:
                event = NOBODY if seen.position else event_rows.get(seen.source, NOBODY)
                days = (
                    (seen.refers_to.start.toordinal(), seen.refers_to.end.toordinal()) if seen.refers_to else _NO_DAYS
                )
                table.append((row, event, round(seen.timestamp.timestamp() * 1000), *days))
                if event != NOBODY:
                    self.in_event[event].append(memory.id)
            for ender in {period.ended_by for period in memory.periods if period.ended_by}:
                self.replaced_by[ender].append(memory.id)
        columns = np.array(table, dtype=np.int64).reshape(-1, 5).T
        self.memory, self.event, self.milliseconds, self.first_day, self.last_day = columns
