"""Statements as they are read from a segment, and the graph that is derived from facts."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import Field, PlainSerializer, SerializerFunctionWrapHandler, model_serializer, model_validator

from .base import Instant, Model, Scoped

Relation = Literal[
    "USES", "WORKS_ON", "BUILT_FOR_CLIENT", "STRUGGLES_WITH", "EXHIBITS", "EXPRESSED_INTEREST", "RELATES_TO"
]
EntityKind = Literal["Identities", "Tools", "Projects", "Concepts"]
Category = Literal["profile", "instruction", "episode", "lesson"]

_Day = Annotated[date, PlainSerializer(date.isoformat)]  # MongoDB has no type for a day


class Entity(Model):
    name: str
    kind: EntityKind


class Triple(Model):
    subject: Entity
    predicate: str
    relation: Relation
    object: Entity


class Days(Model):
    """A day or a range of days, with both ends included."""

    start: _Day
    end: _Day

    def __str__(self) -> str:
        return str(self.start) if self.start == self.end else f"{self.start} to {self.end}"


class Description(Model):
    """A text to remember, and what a reader makes of it."""

    content: str
    category: Category = "profile"
    health: float = 0  # from 0 to 1: how surely it is about health or safety
    refers_to: Days | None = None
    triples: list[Triple] = Field(default_factory=list)


class Statement(Description):
    """Something that one event says, and that is worth remembering."""

    confidence: float
    event_id: str
    timestamp: Instant
    speaker: str | None = None  # who "I" is, if the event has a name
    leans_on: str | None = None  # the id of another event whose words it quotes
    replaces: list[str] = Field(default_factory=list)  # the ids of memories that it ends, according to an LLM

    # Release 0.1.0 gave a statement one triple, among its own fields. Readers of exports still find the first there.

    @model_validator(mode="before")
    @classmethod
    def _from_one_triple(cls, given: Any) -> Any:
        return {"triples": [given]} | given if isinstance(given, dict) and "predicate" in given else given

    @model_serializer(mode="wrap")
    def _with_first_triple(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = serialize(self)
        return fields | next(iter(fields.get("triples", ())), {})


class Node(Scoped):
    key: str
    scope: str | None = None
    kind: EntityKind
    name: str
    created_at: Instant
    last_seen: Instant
    community_id: str | None = None
    is_bridge: bool | None = None
    bridge_score: int | None = None

    @property
    def id(self) -> str:
        return f"{self.kind}/{self.key}"


class Edge(Scoped):
    key: str
    scope: str | None = None
    agent_id: str  # of the latest observation
    source: Annotated[str, Field(alias="_from")]
    target: Annotated[str, Field(alias="_to")]
    relation: Relation
    context_nuance: str
    confidence: float
    weight: int
    heat_score: float
    created_at: Instant
    last_seen: Instant
    sources: list[str]


class Community(Scoped):
    key: str
    scope: str | None = None
    name: str
    members: list[str]
    size: int
    created_at: Instant
    last_seen: Instant


class Graph(Model):
    nodes: list[Node] = Field(default_factory=list)
    edges: list[Edge] = Field(default_factory=list)
    communities: list[Community] = Field(default_factory=list)

    def within(self, scope: str | None) -> "Graph":
        """No edge joins two scopes, so each has a graph of its own."""
        return Graph(**{name: [item for item in items if item.scope == scope] for name, items in self})
