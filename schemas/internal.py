"""Messages on the private topics. An upgrade finds these waiting in Kafka, so a `kind` must never change."""

from typing import Annotated, Literal

from pydantic import Field

from .base import Identifier, Instant, Model, Position, Scoped
from .commands import Erase, MemoryCommand
from .events import Event
from .ids import User
from .topics import Job


class Accepted(Model):
    kind: Literal["event"] = "event"
    event: Event
    uploaded: bool = False  # the producer put the payload in the blob store itself

    @property
    def user(self) -> User:
        return self.event.user


class RoutedCommand(Scoped):
    """A valid command about a memory, on its way to the graph sink."""

    kind: Literal["order"] = "order"
    command: Annotated[MemoryCommand, Field(discriminator="type")]
    fingerprint: str
    position: Position
    published_at: Instant


class Close(Scoped):
    """The `close` command: end a user's open segments now, or only those of one agent, session or scope."""

    kind: Literal["close"] = "close"
    command_id: Identifier
    agent_id: Identifier | None = None
    session_id: Identifier | None = None
    scope: Identifier | None = None


class Purge(Scoped):
    """One round of an erasure. Each stage removes what it owns, and hands this to the next."""

    kind: Literal["purge"] = "purge"
    tombstone_id: str
    command: Erase | None = None  # None in a later round, which nobody waits for
    last: bool = False  # no further round is to be scheduled
    failed: bool = False  # an earlier stage gave up on this round


class SegmentClosed(Scoped):
    kind: Literal["segment"] = "segment"
    segment_id: str


class Reread(Scoped):
    """Formation reads this segment again, and passes the message on. The graph sink then updates the memories."""

    kind: Literal["reread"] = "reread"
    segment_id: str


class Recalled(Scoped):
    """A search returned these chains, or events of theirs."""

    kind: Literal["recall"] = "recall"
    id: str
    chain_ids: list[str]
    at: Instant


class MemoriesRead(Scoped):
    kind: Literal["read"] = "read"
    id: str
    memory_ids: list[str]
    at: Instant


class FlaggedPair(Scoped):
    """Two memories that may contradict each other, on their way to the pair resolver."""

    kind: Literal["doubt"] = "doubt"
    memory_id: str
    other_id: str
    flagged_at_version: int


class RepairRequest(Scoped):
    """A former owner may have written this user's vectors or edges late, over newer ones."""

    kind: Literal["mend"] = "mend"


class PagesDue(Scoped):
    """The user may have enough new documents for further search pages."""

    kind: Literal["pages"] = "pages"
    after_sweep: bool = False  # a memory with a key has expired, and a page may hold that key


class Tick(Model):
    """Run a job for the users of one partition. A long run goes on in further ticks."""

    kind: Literal["tick"] = "tick"
    id: str
    job: Job
    partition: int
    now: Instant
    tenant_id: str | None = None  # the analytics route sets this, to run for one tenant only
    after: str = ""  # the last user key that earlier ticks of this run have done


_ToAny = Purge | RepairRequest | Tick  # the dispatcher handles these for every stage
InternalMessage = (
    Accepted
    | Close
    | SegmentClosed
    | Reread
    | Recalled
    | FlaggedPair
    | RoutedCommand
    | MemoriesRead
    | PagesDue
    | _ToAny
)
