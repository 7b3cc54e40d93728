"""Statements as they are read from a segment, and the graph that is derived from facts."""

from typing import Annotated, Literal

from pydantic import Field

from .base import Instant, Model, Scoped

Relation = Literal[
    "USES", "WORKS_ON", "BUILT_FOR_CLIENT", "STRUGGLES_WITH", "EXHIBITS", "EXPRESSED_INTEREST", "RELATES_TO"
]
EntityKind = Literal["Identities", "Tools", "Projects", "Concepts"]


class Entity(Model):
    name: str
    kind: EntityKind


class Statement(Model):
    """Something that one event says is so. An LLM gives these for what no triple can hold."""

    content: str
    confidence: float
    event_id: str
    timestamp: Instant
    speaker: str | None = None  # who "I" is, if the event has a name


class Triple(Model):
    subject: Entity
    predicate: str
    relation: Relation
    object: Entity


class TripleStatement(Triple, Statement):
    """A statement that links two things, and so gives an edge once it is a fact."""


class Node(Scoped):
    key: str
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
    name: str
    members: list[str]
    size: int
    created_at: Instant
    last_seen: Instant


class Graph(Model):
    nodes: list[Node] = Field(default_factory=list)
    edges: list[Edge] = Field(default_factory=list)
    communities: list[Community] = Field(default_factory=list)
