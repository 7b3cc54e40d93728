"""What an erasure stores, so that a replay cannot bring the erased data back. None of it holds text."""

from datetime import datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import Field

from .base import Instant, Position, Scoped
from .commands import Remember, scope_of
from .events import Event
from .ids import digest
from .internal import RoutedCommand
from .results import ERASURE_FAILED, DeadLetter
from .topics import StageName

ErasedKind = Literal["chain", "segment", "memory"]

_CLOCK_SLACK = timedelta(seconds=10)


class Tombstone(Scoped):
    """Erases what it names, of what was published before the input topics reached `ends`."""

    id: Annotated[str, Field(alias="_id")]
    fingerprint: str
    position: Position  # of the command
    scope_key: Annotated[str | None, Field(alias="scopeKey")] = None
    session_key: Annotated[str | None, Field(alias="sessionKey")]
    event_key: Annotated[str | None, Field(alias="eventKey")]
    before: Instant | None = None  # only events with an earlier timestamp, and no direct writes
    ends: list[Position]
    created_at: Annotated[Instant, Field(alias="createdAt")]
    recheck_at: Annotated[Instant | None, Field(alias="recheckAt")] = None
    marks: dict[str, int] = Field(default_factory=dict)  # by stage: it rises before and after each of its purges
    failed: bool = False  # a stage gave up on its last round
    # Once its last round is over: when, and how far Kafka's retention must get before no replay can need it.
    settled_at: Annotated[Instant | None, Field(alias="settledAt")] = None
    needed_below: Annotated[list[Position], Field(alias="neededBelow")] = Field(default_factory=list)

    @property
    def is_whole_user(self) -> bool:
        return not (self.scope_key or self.session_key or self.event_key or self.before)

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

    def includes(self, scope: str | None, session_id: str | None) -> bool:
        user = self.user
        has_scope = not self.scope_key or self.scope_key == (scope and user.scope_key(scope))
        return has_scope and (not self.session_key or self.session_key == (session_id and user.session_key(session_id)))

    def takes(self, scope: str | None, session_id: str | None, source: str | None) -> bool:
        """Return whether the erasure takes it whatever its time. `source` is the id of an event or of a command."""
        is_named = not self.event_key or self.event_key == (source and self.user.event_key(source))
        return not self.before and is_named and self.includes(scope, session_id)

    def blocks(self, routed: RoutedCommand) -> bool:
        """A covered command may still run until the graph sink's purge, which removes what the command wrote."""
        command = routed.command
        session_id = command.session_id if isinstance(command, Remember) else None
        named = self.takes(scope_of(command), session_id, command.command_id)
        return StageName.GRAPH in self.marks and routed.user == self.user and named and self.precedes(routed.position)

    def covers(self, event: Event) -> bool:
        return (
            self.event_key in (None, event.key)
            and event.user == self.user
            and not (self.before and self.before <= event.timestamp)
            and self.precedes(event.source, event.ingested_at)
            and self.includes(event.scope, event.session_id)
        )

    def covers_letter(self, letter: DeadLetter) -> bool:
        if letter.user != self.user or letter.code == ERASURE_FAILED:
            return False
        position = letter.origin or letter.source
        is_earlier = self.precedes(position) if self._knows(position) else letter.occurred_at <= self.created_at
        return is_earlier and self.takes(letter.scope, letter.session_id, letter.event_id)

    def may_cover_letter(self, letter: DeadLetter) -> bool:
        """For a letter of this user: return whether its record could hold erased text, as a summary could."""
        position = letter.origin or letter.source
        is_earlier = self.precedes(position) if self._knows(position) else not self._settled_before(letter.occurred_at)
        if not is_earlier:
            return False
        if self.event_key and letter.event_id and letter.session_id:
            return self.event_key == self.user.event_key(letter.event_id)
        # A letter does not tell its event's time, so `before` spares none.
        return not letter.session_id or (not self.event_key and self.includes(letter.scope, letter.session_id))

    def replaces(self, earlier: "Tombstone") -> bool:
        """Return whether this one keeps out all that an earlier one of the same user does."""
        ends = {(end.topic, end.partition): end.offset for end in self.ends}
        return (
            (earlier.created_at, earlier.id) < (self.created_at, self.id)
            and self.scope_key in (None, earlier.scope_key)
            and self.session_key in (None, earlier.session_key)
            and self.event_key in (None, earlier.event_key)
            and (not self.before or (earlier.before is not None and earlier.before <= self.before))
            and all(end.offset <= ends.get((end.topic, end.partition), 0) for end in earlier.ends)
        )

    def _knows(self, position: Position) -> bool:
        return any(end.topic == position.topic for end in self.ends)

    def _settled_before(self, time: datetime) -> bool:
        return self.settled_at is not None and self.settled_at < time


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
