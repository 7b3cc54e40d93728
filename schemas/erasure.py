"""What an erasure stores, so that a replay cannot bring the erased data back. None of it holds text."""

from datetime import datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import Field

from .base import Instant, Position, Scoped
from .commands import Remember
from .events import Event
from .ids import digest
from .internal import RoutedCommand
from .results import DeadLetter
from .topics import StageName

ErasedKind = Literal["chain", "segment", "memory"]

_CLOCK_SLACK = timedelta(seconds=10)


class Tombstone(Scoped):
    """Erases what was published, in its scope, before the input topics reached `ends`."""

    id: Annotated[str, Field(alias="_id")]
    fingerprint: str
    position: Position  # of the command
    session_key: Annotated[str | None, Field(alias="sessionKey")]
    event_key: Annotated[str | None, Field(alias="eventKey")]
    ends: list[Position]
    created_at: Annotated[Instant, Field(alias="createdAt")]
    recheck_at: Annotated[Instant | None, Field(alias="recheckAt")] = None
    marks: dict[str, int] = Field(default_factory=dict)  # by stage: it rises before and after each of its purges

    @property
    def is_whole_user(self) -> bool:
        return not (self.session_key or self.event_key)

    @property
    def progress(self) -> int:
        """A number that rises whenever a stage starts or ends a purge."""
        return sum(self.marks.values())

    def precedes(self, position: Position, ingested_at: datetime | None = None) -> bool:
        """Return whether a record came before the erasure. Its time decides if its topic has since been replaced."""
        if ingested_at and ingested_at < self.created_at - _CLOCK_SLACK:
            return True
        partition = position.topic, position.partition
        return any((end.topic, end.partition) == partition and position.offset < end.offset for end in self.ends)

    def in_scope(self, session_id: str | None, source: str | None) -> bool:
        """Return whether the erasure's scope includes it. `source` is the id of an event or of a command."""
        in_session = not self.session_key or self.session_key == (session_id and self.user.session_key(session_id))
        return in_session and (not self.event_key or self.event_key == (source and self.user.event_key(source)))

    def blocks(self, routed: RoutedCommand) -> bool:
        """A covered command may still run until the graph sink's purge, which removes what the command wrote."""
        command = routed.command
        named = self.in_scope(command.session_id if isinstance(command, Remember) else None, command.command_id)
        return StageName.GRAPH in self.marks and routed.user == self.user and named and self.precedes(routed.position)

    def covers(self, event: Event) -> bool:
        named = event.user == self.user and self.in_scope(event.session_id, event.event_id)
        return named and self.precedes(event.source, event.ingested_at)

    def covers_letter(self, letter: DeadLetter) -> bool:
        return letter.user == self.user and self.in_scope(None, letter.event_id) and self.precedes(letter.source)


class ErasedItem(Scoped):
    """Something that an erasure changed or removed. It is stored first, so that a replay can announce it."""

    id: Annotated[str, Field(alias="_id")]
    tombstone_id: Annotated[str, Field(alias="tombstoneId")]
    kind: ErasedKind
    subject_id: Annotated[str, Field(alias="subjectId")]
    version: int  # the version that the erasure gave it
    removed: bool

    @classmethod
    def of(cls, tombstone: Tombstone, kind: ErasedKind, subject_id: str, version: int, *, removed: bool) -> Self:
        return cls(
            **tombstone.user._asdict(),
            id=digest(tombstone.id, subject_id),
            tombstone_id=tombstone.id,
            kind=kind,
            subject_id=subject_id,
            version=version,
            removed=removed,
        )
