"""What the stages ask of whatever reads their segments and their direct writes."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, Protocol

from ...schemas.events import Event
from ...schemas.facts import Category, Description, Statement
from ...schemas.memories import Memory
from ..embedding.embedder import Vector

FindRelated = Callable[[Sequence[Event]], Awaitable[list[Memory]]]  # the current memories that events may change


class Reading(NamedTuple):
    topic: str
    summary: str
    importance: float
    statements: Sequence[Statement]
    read_by: str = ""  # the `name` of the reader that gave it
    method: str = "local"
    fallback: str | None = None  # why the configured reader left this segment to the local one


class SegmentReader(Protocol):
    name: str  # it changes with the reader's model or instructions, which makes `reread` read every segment again
    batch_limit: int | None  # set by a slow reader, so that progress is stored between rounds of its calls

    async def read(self, segments: Mapping[str, Sequence[Event]], related: FindRelated) -> dict[str, Reading]:
        """Return a reading of each segment, by id. A reader may keep its readings, in case the batch is retried."""
        ...

    def drop_caches(self) -> None:
        """Called once the readings are stored, and on an erasure."""


class TextReader(Protocol):
    def describe(self, text: str, vector: Vector, time: datetime, category: Category | None) -> Description:
        """Describe a text that is to be kept whole. `category` is the caller's choice, if any. It may block."""
        ...
