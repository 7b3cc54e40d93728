"""Bodies of memstream's own HTTP routes."""

from datetime import datetime
from typing import Annotated, Literal, Self

import orjson
from pydantic import AfterValidator, BeforeValidator, Field

from .base import Instant, Model
from .commands import Tags
from .facts import Category, Community, Days, EntityKind, Relation
from .fields import Json, as_text
from .ids import User
from .lenient import AnyId, AnyKey, AnyTime, EndTime, ZoneName
from .memories import Action, FactState, Memory
from .results import CommandOutcome

Kind = Literal["event", "chain", "memory", "edge"]

MAX_QUERY_CHARS = 10_000
MAX_RESULTS = 100
MAX_WINDOW = 1_000
MAX_SCOPES, MAX_OTHER_USERS = 20, 10
_LAST_YEAR = 5_000


def _far_from_the_end(now: datetime) -> datetime:
    if now.year >= _LAST_YEAR:  # dates are counted from it, and the calendar ends in 9999
        raise ValueError(f"it must be before the year {_LAST_YEAR}")
    return now


QueryText = Annotated[str, Field(max_length=MAX_QUERY_CHARS)]
MetadataFilter = Annotated[dict[str, Annotated[str, BeforeValidator(as_text)]], Field(max_length=50)]
Now = Annotated[AnyTime, AfterValidator(_far_from_the_end)]


class ScopedRequest(Model):
    # A misspelt filter that was ignored would return what the caller meant to leave out.
    model_config = Model.model_config | {"extra": "forbid"}

    tenant_id: AnyId | None = Field(default=None, description="`default` if absent. A credential overrides it.")
    user_id: AnyId | None = Field(default=None, description="Required, unless a JWT names the user.")
    agent_id: AnyId | None = None
    session_id: AnyId | None = None


class ReadRequest(ScopedRequest):
    """What search and context both take."""

    scopes: list[AnyId] | None = Field(
        default=None, max_length=MAX_SCOPES, description="Scopes to read besides the unscoped memory."
    )
    also: list[AnyId] | None = Field(
        default=None, max_length=MAX_OTHER_USERS, description="Other users of the tenant to read, such as a team."
    )
    timezone: ZoneName = Field(default="UTC", description="An IANA name. Days, and times with no zone, are in it.")
    now: Now | None = Field(default=None, description='What "yesterday" counts from. The present if absent.')
    since: AnyTime | None = None
    until: EndTime | None = None
    as_of: EndTime | None = None
    metadata: MetadataFilter | None = None
    tags: Tags | None = Field(default=None, description="Only memories that have all of these.")
    categories: list[Category] | None = Field(default=None, max_length=10, description="Only memories of these.")
    key_prefix: AnyKey | None = Field(default=None, description="Only memories whose keys start with this.")
    touch: bool = Field(default=True, description="Whether relevant hits count as reads.")

    def others(self, user: User) -> list[User]:
        return [User(user.tenant_id, user_id) for user_id in dict.fromkeys(self.also or ()) if user_id != user.user_id]


class SearchRequest(ReadRequest):
    query: Annotated[QueryText, Field(pattern=r"\S")]
    limit: int = Field(default=10, ge=1, le=MAX_RESULTS)
    kinds: list[Kind] | None = Field(default=None, min_length=1, max_length=10)
    only_relevant: bool = Field(default=False, description="Leave out what does not bear on the query.")


class Hit(Model):
    kind: Kind
    id: str
    user_id: str | None = Field(default=None, description="Whose it is.")
    scope: str | None = None
    key: str | None = Field(default=None, description="Of a memory that has one.")
    content: str
    score: float = Field(description="From 0 to 1. It orders one query's results, and is not a probability.")
    timestamp: Instant
    sources: list[str] = Field(description="The ids of the events, or the commands, that it came from.")
    session_id: str | None = None
    chain_id: str | None = None
    role: str | None = Field(default=None, description="Of an event, or `agent` for a lesson.")
    name: str | None = Field(default=None, description="The speaker of an event or a memory, or a chain's topic.")
    valid_from: Instant | None = Field(default=None, description="Of a memory.")
    valid_to: Instant | None = Field(default=None, description="Of a memory that `as_of` found, and that has ended.")
    category: Category | None = Field(default=None, description="Of a memory.")
    refers_to: Days | None = Field(default=None, description="The days that a memory's words name.")
    contradicts: list[str] = Field(default_factory=list, description="Memories that this one may contradict.")
    relevant: bool = Field(default=False, description="Whether it bears on the query.")
    snippet: str | None = Field(default=None, description="The part of a long text that matched, or that is quoted.")


class SearchResponse(Model):
    results: list[Hit]
    degraded: bool = Field(description="Milvus lacks vectors, or a store or the embedder was unavailable.")


class ContextRequest(ReadRequest):
    query: QueryText | None = None
    max_tokens: int = Field(default=2_000, ge=1, le=200_000)
    after_event_id: AnyId | None = Field(default=None, description="Wait, briefly, until this event is stored.")
    window: int | None = Field(default=None, ge=0, le=MAX_WINDOW, description="How many recent events at most.")
    known_event_ids: Annotated[list[AnyId], Field(max_length=MAX_WINDOW)] | None = Field(
        default=None, description="The user's events that your prompt has already. They are not quoted."
    )


class ContextResponse(Model):
    """The lists hold what fitted into `text`."""

    text: str
    window: list[Hit]
    facts: list[Hit] = Field(description="Every memory in the text, with those of `profile` and `instructions`.")
    profile: list[Hit] = Field(default_factory=list, description="Lasting facts, included whatever the query.")
    instructions: list[Hit] = Field(default_factory=list, description="The user's standing instructions.")
    chains: list[Hit]
    events: list[Hit] = Field(description="Earlier messages that match the query.")
    tokens: int
    caught_up: bool
    degraded: bool


class EventsAdded(Model):
    event_ids: list[str]
    stored: bool = Field(
        description="False if only Kafka has them so far. They are not lost, so do not send them anew."
    )


class GraphNode(Model):
    id: str
    name: str
    kind: EntityKind
    created_at: Instant
    last_seen: Instant
    community_id: str | None
    is_bridge: bool | None
    bridge_score: int | None


class GraphEdge(Model):
    key: str | None = Field(default=None, description="Its id, as in a search result.")
    source: Annotated[str, Field(alias="from")]
    target: Annotated[str, Field(alias="to")]
    relation: Relation
    weight: int
    confidence: float
    heat_score: float
    context_nuance: str
    agent_id: str
    created_at: Instant
    last_seen: Instant
    sources: list[str]


class GraphResponse(Model):
    nodes: list[GraphNode]
    edges: list[GraphEdge]
    communities: list[Community]


class MemoryView(FactState):
    id: str
    tenant_id: str
    user_id: str
    version: int
    access_count: int
    last_accessed_at: Instant | None
    times_said: int | None = Field(default=None, description="`observation_count` without the edits.")
    value: Json | None = Field(default=None, description="What was stored with its `key`.")

    @classmethod
    def of(cls, memory: Memory) -> Self:
        value = memory.value and orjson.loads(memory.value)
        return cls.model_validate(
            dict(memory) | dict(memory.state()) | {"value": value, "times_said": memory.times_said}
        )


class MemoryWritten(MemoryView):
    """The memory as it stands after the command."""

    command_id: str
    deduplicated: bool = Field(description="The user had this memory already, and it was reinforced.")


class MemoryPage(Model):
    memories: list[MemoryView]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page.")
    total: int | None = Field(default=None, description="How many there are in all. Only the first page has it.")


class FlaggedPair(Model):
    """Two memories that may contradict each other. The verdict `supersedes` ends `earlier`."""

    earlier: MemoryView
    later: MemoryView


class FlaggedPairs(Model):
    pairs: list[FlaggedPair]


class AuditEntry(Model):
    action: Action
    version: int
    actor: str
    created_at: Instant
    before: FactState | None
    after: FactState


class AuditPage(Model):
    audit: list[AuditEntry]
    next_cursor: int | None = Field(description="Pass it as `cursor` for older entries.")


class CommandState(CommandOutcome):
    status: Literal["pending", "succeeded", "failed"]


class TenantErasureRequest(Model):
    # An ignored `user_id` would erase a whole tenant in place of one user.
    model_config = Model.model_config | {"extra": "forbid"}

    tenant_id: AnyId = Field(description="Required, and it must be the credential's.")
    command_id: AnyId | None = Field(default=None, description="That of an earlier request, to go on with it.")


class FailedErasure(Model):
    user_id: str
    code: str
    reason: str


class TenantErasureState(Model):
    """`erased`, `pending` and `failed` are numbers of users."""

    tenant_id: str
    command_id: str
    status: Literal["pending", "succeeded", "failed"]
    all_users_found: bool = Field(description="False while Kafka may still hold the first records of further users.")
    erased: int
    pending: int
    failed: int
    failures: list[FailedErasure] = Field(description="The first 100.")

    @property
    def summary(self) -> str:
        sentences = [f"Users erased: {self.erased:,}, pending: {self.pending:,}, failed: {self.failed:,}."]
        if not self.all_users_found:
            sentences.append("Kafka may still hold the first records of others.")
        sentences += [f"For user {first.user_id!r}: {first.reason.rstrip('.')}." for first in self.failures[:1]]
        return " ".join(sentences)


class Problem(Model):
    """The body of every error."""

    code: str
    message: str
    field: str | None = None
    details: list[Json] = Field(default_factory=list, description="Always empty. Athena's clients expect it.")
    error: str | None = Field(default=None, description="`authentication_failed` with a 401, as in Athena.")
