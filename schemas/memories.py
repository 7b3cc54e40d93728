"""A row of `memories`, in either tier, and the record of each change to it."""

import re
from datetime import datetime, timedelta
from statistics import fmean
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from .base import Instant, Model, Position, Scoped
from .facts import Category, Days, Entity, Relation, Triple
from .ids import digest

Tier = Literal["short-term", "long-term"]
MemoryStatus = Literal["active", "stale", "superseded", "pruned", "deleted"]
Include = Literal["current", "flagged", "pinned", "superseded", "removed", "all"]
Order = Literal["created_at", "valid_from"]
Action = Literal[
    "create",
    "reinforce",
    "update",
    "promote",
    "merge",
    "supersede",
    "flag",
    "resolve",
    "revise",
    "decay",
    "prune",
    "delete",
    "restore",
    "erase",
]
FactResultType = Literal[
    "fact.added", "fact.updated", "fact.reinforced", "fact.superseded", "fact.flagged", "fact.removed"
]

CURRENT: tuple[MemoryStatus, ...] = ("active", "stale")
REMOVED: tuple[MemoryStatus, ...] = ("pruned", "deleted")
FADING: tuple[Category, ...] = ("episode", "lesson")
SURELY_HEALTH = 0.5
MAX_SOURCES = 500  # in an answer or an edge, so that a fact that is repeated for years stays small
# Each repeat makes a change, so a change that held the whole history would cost the square of the repeats.
SOURCES_IN_A_CHANGE, PERIODS_IN_A_CHANGE = 20, 10

# A time further ahead than this comes from a wrong clock. A direct write may announce a change that is months away.
EVENT_CLOCK_SLACK, _COMMAND_CLOCK_SLACK = timedelta(days=1), timedelta(days=366)
# Release 0.1.0 stored no category. Its memories that open like this, or have a triple, count as `profile`.
ABOUT_THE_USER = re.compile(r"^\s*(?:I|I'?m|my|we|our|(?:the )?user)\b", re.IGNORECASE)


class ScopedKey(NamedTuple):
    """A caller's name for a memory. Each scope has its own."""

    scope: str | None
    key: str


class KeyedTriple(Triple):
    """A triple with the keys of its nodes in the user's graph."""

    subject_key: str
    object_key: str
    edge_key: str

    @property
    def ends(self) -> list[tuple[str, Entity]]:
        return [(self.subject_key, self.subject), (self.object_key, self.object)]

    def in_short(self, verb: str | None = None) -> str:
        """Return a short form, such as "user uses Postgres"."""
        return f"{self.subject.name} {verb or self.predicate} {self.object.name}"


class Wording(Model):
    """One way in which a memory was said."""

    content: str
    triples: list[KeyedTriple]


class Observation(Model):
    """One time that a memory was said."""

    id: str
    source: str  # an event's id, or a command's
    wording: str = ""  # a key of the memory's `wordings`
    agent_id: str
    session_id: str | None
    speaker: str | None = None
    timestamp: Instant
    recorded_at: Instant
    misdated: bool = False  # it claimed a time in the future, so `timestamp` is when it was recorded
    refers_to: Days | None = None
    confidence: float
    heat: float
    order: int = 0  # among all of the user's observations; it settles equal timestamps
    version: int = 0  # the memory's version once this was added
    # Only a direct write has these: its command's position, and the tags and metadata to remove if it is erased.
    position: Position | None = None
    tags: list[str] = Field(default_factory=list)
    metadata_keys: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _distrust_the_future(self) -> Self:
        if self.timestamp - self.recorded_at > (_COMMAND_CLOCK_SLACK if self.position else EVENT_CLOCK_SLACK):
            self.timestamp, self.misdated = self.recorded_at, True
        return self


class Link(Model):
    """A decision about two memories. It is stored in one of them, and the state of both derives from it."""

    model_config = Model.model_config | {"frozen": True}

    kind: Literal["ends", "covers", "doubt", "compatible"]
    by: str
    of: str
    wording: str | None = None  # `by` ends `of` each time it is said in these words, or in any


class Period(Model):
    valid_from: Instant
    valid_to: Instant | None = None
    ended_by: str | None = None


class ImportMark(Model):
    """What another system last said of a memory that was imported from it."""

    id: str  # its id there
    observation_id: str
    updated_at: Instant
    # Digests, which tell what has changed there from what has been changed here.
    text: str
    labels: str
    superseded_by: str | None = None  # an id there
    ended_at: Instant | None = None  # it counts while no link leads to that successor


class Read(Model):
    id: str
    at: Instant


class FactState(Model):
    """A memory as consumers and callers see it."""

    memory_id: str
    scope: str | None = None
    key: str | None = Field(default=None, description="The caller's own name for it.")
    type: Tier
    status: MemoryStatus | Literal["erased"]
    reason: str | None = Field(default=None, description="Why it is not current.")
    content: str
    category: Category | None = Field(default=None, description="Null if it is erased, or was sent by release 0.1.0.")
    speaker: str | None = Field(default=None, description='Who "I" is, if the event had a name.')
    refers_to: Days | None = Field(default=None, description="The days that its words name.")
    triples: list[Triple] = Field(default_factory=list)
    subject: Entity | None = Field(default=None, description="Of the first triple, as are the next three.")
    predicate: str | None = None
    relation: Relation | None = None
    object: Entity | None = None
    confidence: float = 0
    importance: float = 0
    pinned: bool = False
    tags: list[str] = Field(default_factory=list)
    metadata: dict[str, str] = Field(default_factory=dict)
    observation_count: int = 0
    sources: list[str] = Field(
        default_factory=list,
        description=f"Event or command ids: the latest {SOURCES_IN_A_CHANGE} in a message, or else {MAX_SOURCES}.",
    )
    valid_from: Instant = Field(description="The start of the latest period.")
    valid_to: Instant | None = None
    periods: list[Period] = Field(
        default_factory=list,
        description=f"More than one if it ended and came back. A change holds the latest {PERIODS_IN_A_CHANGE}.",
    )
    superseded_by: str | None = None
    contradicts: list[str] = Field(default_factory=list, description="Current memories that it may contradict.")
    created_at: Instant
    updated_at: Instant
    expires_at: Instant | None = None


class Change(Scoped):
    """A row of `memory_audits`: one version of a memory. Its message on `memory.facts` is made from it."""

    id: Annotated[str, Field(alias="_id")]
    memory_id: Annotated[str, Field(alias="memoryId")]
    version: int
    action: Action
    result: FactResultType | None  # None in the short-term tier, which is not published
    cause: str  # a redelivered message finds its changes by this
    actor: str
    created_at: Annotated[Instant, Field(alias="createdAt")]
    after: FactState

    def with_earlier_sources(self, memory: "Memory") -> Self:
        """Put back the sources that were too early to be kept here, from the observations that the memory still has."""
        if len(latest := self.after.sources) != SOURCES_IN_A_CHANGE:
            return self
        then = dict.fromkeys(seen.source for seen in memory.observations if seen.version <= self.version)
        sources = [*(source for source in then if source not in latest), *latest][-MAX_SOURCES:]
        return self.model_copy(update={"after": self.after.model_copy(update={"sources": sources})})


class Memory(Scoped):
    """A memory belongs to the user, whichever agent heard it. No rule reads the callers' `metadata` or `value`."""

    id: Annotated[str, Field(alias="_id")]
    scope: str | None = None
    key: str | None = None
    value: str | None = None  # JSON, as text, since MongoDB does not take every name for a field
    type: Tier
    status: MemoryStatus = "active"
    category: Category
    category_given: Annotated[bool, Field(alias="categoryGiven")] = False  # a caller chose it, so `reread` keeps it
    health: float = 0  # from 0 to 1: how surely it is about health or safety
    pinned: bool = False
    tags: list[str] = Field(default_factory=list)
    metadata: dict[str, str] = Field(default_factory=dict)
    wordings: dict[str, Wording] = Field(default_factory=dict)
    observations: list[Observation] = Field(default_factory=list)
    # Observations that `reread` no longer finds, or that a later import has replaced. Their words are in the audit
    # trail, so an erasure must know them.
    withdrawn: list[Observation] = Field(default_factory=list)
    links: list[Link] = Field(default_factory=list)
    imported: ImportMark | None = None
    created_at: Annotated[Instant, Field(alias="createdAt")]
    updated_at: Annotated[Instant, Field(alias="updatedAt")]
    expires_at: Annotated[Instant | None, Field(alias="expiresAt")] = None

    access_count: Annotated[int, Field(alias="accessCount")] = 0
    last_accessed_at: Annotated[Instant | None, Field(alias="lastAccessedAt")] = None
    recent_reads: Annotated[list[Read], Field(alias="recentReads")] = Field(default_factory=list)
    importance: float = 0.0

    # Derived from the wordings, the observations and the links.
    content: str = ""  # the first wording
    predicate: str | None = None
    triples: list[KeyedTriple] = Field(default_factory=list)
    sources: list[str] = Field(default_factory=list)
    periods: list[Period] = Field(default_factory=list)
    valid_from: Instant
    valid_to: Instant | None = None
    superseded_by: Annotated[str | None, Field(alias="supersededBy")] = None
    contradicts: list[str] = Field(default_factory=list)

    version: int = 0  # rises with each change that callers see, other than a read
    edited_version: Annotated[int, Field(alias="editedVersion")] = 0  # the last version that was more than a new score
    revision: int = 0  # rises with each save, for compare-and-set
    # Written with the row, and emptied once the audit trail, Milvus and the graph have them.
    pending: list[Change] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _with_category(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "category" in given:
            return given
        is_lasting = given.get("predicate") or ABOUT_THE_USER.match(given.get("content", ""))
        health = float(given.get("predicate") in ("allergic_to", "has_condition"))
        return given | {"category": "profile" if is_lasting else "episode", "health": health}

    @property
    def speaker(self) -> str | None:
        return next((seen.speaker for seen in self.observations if seen.speaker), None)

    @property
    def refers_to(self) -> Days | None:
        return next((seen.refers_to for seen in self.observations if seen.refers_to), None)

    @property
    def times_said(self) -> int:
        """An edit is an observation too, but it takes the time and the order of the one that it corrects."""
        return len({(seen.timestamp, seen.order) for seen in self.observations})

    @property
    def fades(self) -> bool:
        return self.category in FADING and not (self.pinned or self.key)

    @property
    def is_current_fact(self) -> bool:
        return self.type == "long-term" and self.status in CURRENT

    @property
    def is_known_to_consumers(self) -> bool:
        return self.type == "long-term" and self.status not in REMOVED

    @property
    def has_vector(self) -> bool:
        """A key may hold a value alone, with no content."""
        return self.is_known_to_consumers and bool(self.content)

    def expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def holds(self, now: datetime, as_of: datetime | None = None) -> bool:
        """Return whether a search may find the memory, now or as of an earlier time."""
        if self.expired(now) or self._reason() not in (None, "replaced"):
            return False
        return self.period_at(as_of) is not None if as_of else self.status in CURRENT

    def period_at(self, time: datetime) -> Period | None:
        return next((p for p in self.periods if p.valid_from <= time and (not p.valid_to or time < p.valid_to)), None)

    def state(self, sources: int = MAX_SOURCES, periods: int = MAX_SOURCES) -> FactState:
        """Return what callers see, with so many of the latest sources and periods."""
        derived = {
            "memory_id": self.id,
            "reason": self._reason(),
            "speaker": self.speaker,
            "refers_to": self.refers_to,
            "confidence": round(fmean(observation.confidence for observation in self.observations), 4),
            "observation_count": len(self.observations),
            "sources": self.sources[-sources:],
            "periods": self.periods[-periods:],
        }
        return FactState.model_validate(vars(self) | (vars(self.triples[0]) if self.triples else {}) | derived)

    def _reason(self) -> str | None:
        if self.status in CURRENT:
            return None
        if self.superseded_by and not self.valid_to:
            return "merged"
        return "replaced" if self.status == "superseded" else self.status


def wording_key(content: str) -> str:
    """Texts with one key are exact duplicates."""
    return digest("wording", " ".join(content.casefold().replace("’", "'").split()).rstrip(".!。"))
