"""Messages on the result topics. Within a `schema_version`, fields are only ever added."""

from typing import Any, Literal

from pydantic import Field

from .base import Instant, Model, Position, Scoped
from .chains import Quality, Status, Verdict
from .ids import User
from .memories import FactResultType, FactState
from .topics import Topic

ErasureScope = Literal["user", "session", "event", "before", "scope"]
ERASURE_FAILED = "erasure_failed"


class Result(Scoped):
    schema_version: Literal[1] = 1
    id: str = Field(description="Names the change. The same on redelivery.")
    subject_id: str
    version: int = Field(description="Rises for each subject. The highest version wins.")
    occurred_at: Instant


class SynopsisState(Model):
    agent_id: str
    scope: str | None = None
    topic: str
    summary: str
    entities: list[str]
    quality: Quality
    intrinsic_importance: float
    event_count: int
    started_at: Instant
    last_event_at: Instant
    status: Status
    archived_at: Instant | None


class PromotedSegment(Model):
    segment_id: str
    heat: float
    version: int = Field(description="The chain's version when this segment was promoted.")


class ChainState(SynopsisState):
    chain_id: str
    segment_ids: list[str]
    promoted: list[PromotedSegment]
    heat_score: float
    recall_strength: float
    last_accessed_at: Instant | None


class SegmentState(SynopsisState):
    segment_id: str
    session_id: str
    event_ids: list[str]
    gate: Verdict


class RemovedChain(Model):
    chain_id: str
    status: Literal["removed"] = "removed"
    reason: Literal["erased"] = "erased"


class Erased(Model):
    """A large erasure lists its ids in several messages."""

    command_id: str
    scope: ErasureScope = Field(description="What kind of thing was erased.")
    scope_name: str | None = Field(default=None, description="The scope to which the erasure kept.")
    session_id: str | None
    event_id: str | None
    before: Instant | None = None
    chain_ids: list[str] = Field(default_factory=list)
    segment_ids: list[str] = Field(default_factory=list)
    memory_ids: list[str] = Field(default_factory=list)


class CommandOutcome(Model):
    command_id: str
    command_type: str
    code: str | None = None
    reason: str | None = None
    memory_id: str | None = Field(default=None, description="The memory that was written, or that had it already.")
    memory_version: int | None = None
    deduplicated: bool = False


class ChainResult(Result):
    type: Literal[
        "chain.formed", "chain.merged", "chain.rewritten", "chain.revived", "chain.promoted", "chain.archived"
    ]
    data: ChainState


class SegmentResult(Result):
    type: Literal["segment.rejected", "segment.archived"]
    data: SegmentState


class FactResult(Result):
    type: FactResultType
    data: FactState


class ChainRemovedResult(Result):
    type: Literal["chain.removed"]
    data: RemovedChain


class MemoryPromotedResult(Result):
    type: Literal["memory.promoted"]
    data: FactState


class ErasedResult(Result):
    type: Literal["erased"]
    data: Erased


class CommandResult(Result):
    type: Literal["command.succeeded", "command.failed"]
    data: CommandOutcome


class DeadLetter(Model):
    schema_version: Literal[1] = 1
    id: str = Field(description="The same on redelivery.")
    type: Literal["dead_letter"] = "dead_letter"
    code: str = Field(description="Stable, for programs.")
    reason: str = Field(description="What to change, for people.")
    stage: str
    source: Position
    tenant_id: str | None = None
    user_id: str | None = None
    event_id: str | None = None
    session_id: str | None = Field(default=None, description="Null unless the record is one event or command.")
    scope: str | None = None
    origin: Position | None = Field(default=None, description="Where a record of a private topic first came in.")
    record: str | None = Field(description="The start of the record as text, redacted. Null for a null value.")
    truncated: bool
    occurred_at: Instant

    @property
    def user(self) -> User | None:
        return User(self.tenant_id, self.user_id) if self.tenant_id and self.user_id else None


TOPIC_MODELS: dict[Topic, Any] = {
    Topic.CHAINS: ChainResult | SegmentResult | ChainRemovedResult | ErasedResult,
    Topic.PROMOTIONS: ChainResult | MemoryPromotedResult,
    Topic.ARCHIVES: ChainResult | SegmentResult,
    Topic.FACTS: FactResult | ErasedResult,
    Topic.RESULTS: CommandResult,
    Topic.DEAD_LETTERS: DeadLetter,
}
