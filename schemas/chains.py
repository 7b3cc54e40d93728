"""Segments and chains, as MongoDB holds them."""

from typing import Annotated, Literal

from pydantic import Field
from pydantic.alias_generators import to_camel

from .base import Instant, Model, Scoped
from .facts import Statement
from .ids import digest

Status = Literal["active", "archived"]
CutReason = Literal["topic", "size", "gap", "idle", "close"]

_IDS = {"tenant_id", "user_id", "agent_id", "session_id"}


class CamelDocument(Scoped):
    """Fields are camelCase in the store, except for the ids of their owners, as Athena's readers expect."""

    model_config = Model.model_config | {"alias_generator": lambda name: name if name in _IDS else to_camel(name)}

    agent_id: str
    scope: str | None = None


class Cut(CamelDocument):
    """Chain-break's decision that these events are one segment. Stored once, and reused on replay."""

    id: Annotated[str, Field(alias="_id")]  # the segment's id
    session_id: str
    event_keys: list[str]
    first_seq: int
    reason: CutReason
    score: float | None = None  # the probability of a break, for a `topic` cut
    cause: str  # the message whose replay must announce this cut again


class Quality(Model):
    """The gate's scores, each from 0 to 1. `score` is their weighted sum."""

    coherence: float
    completeness: float
    relevance: float
    depth: float
    score: float


class Verdict(Model):
    passed: bool
    reason: str


class Synopsis(CamelDocument):
    """What a segment says and how much it matters. A chain's is derived from its segments'."""

    topic: str
    summary: str
    entities: list[str]
    quality: Quality
    intrinsic_importance: float
    density_score: float
    workflows: list[str]
    event_count: int
    started_at: Instant
    last_event_at: Instant
    last_ingested_at: Instant

    version: int = 1
    status: Status = "active"
    archived_at: Instant | None = None
    status_cause: str | None = None  # the message that last changed `status`


class Segment(Synopsis):
    id: Annotated[str, Field(alias="_id")]
    session_id: str
    event_keys: list[str]
    event_ids: list[str]
    first_seq: int
    gate: Verdict
    facts: list[Statement]  # the segment's statements, under their stored name
    read_by: str = ""  # the reader that gave them, with its version
    earlier_facts: list[Statement] | None = None  # what `reread` replaced; memories that are kept may rest on these
    applied: str = ""  # the `read_by` that the graph sink has brought the memories in line with, after `reread`
    method: str  # `local`, or `llm:` and the model
    fallback: str | None = None  # why the configured LLM left this segment to the local rules
    chain_id: str | None = None  # None when the gate rejected it
    placement: str | None = None  # why it started a chain or joined one

    @property
    def awaits_graph_sink(self) -> bool:
        return self.earlier_facts is not None and self.applied != self.read_by


def observation_id(segment: Segment, said: Statement) -> str:
    """Stored ids are made this way, so neither the parts nor the salt may change."""
    triples = "".join(triple.subject.name + triple.predicate + triple.object.name for triple in said.triples)
    return digest("sighting", segment.id, said.event_id, said.content, triples or None)


class Promotion(Model):
    version: int
    heat: float
    cause: str


class Member(Model):
    """A segment's place in its chain. The versions let a replay repeat the messages of the first run."""

    segment_id: Annotated[str, Field(alias="segmentId")]
    version: int
    promotion: Promotion | None = None


class Chain(Synopsis):
    id: Annotated[str, Field(alias="chainID")]
    members: list[Member]
    heat_score: float = 0.0
    recall_strength: float = 1.0
    last_accessed_at: Instant | None = None
