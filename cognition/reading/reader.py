"""What formation asks of whatever reads its segments."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from ...schemas.events import Event
from ...schemas.facts import Statement, TripleStatement


class Reading(NamedTuple):
    topic: str
    summary: str
    importance: float
    statements: Sequence[TripleStatement | Statement]
    method: str = "local"
    fallback: str | None = None  # why the configured reader left this segment to the local rules


class SegmentReader(Protocol):
    batch_limit: int | None  # set by a slow reader, so that progress is stored between rounds of its calls

    async def read(self, segments: Mapping[str, Sequence[Event]]) -> dict[str, Reading]:
        """Return a reading of each segment, by id. A reader may keep its readings, in case the batch is retried."""
        ...

    def drop_caches(self) -> None:
        """Called once the readings are stored, and on an erasure."""
