"""What a comparison finds, and the report that sums it up. Neither holds a user's text."""

from collections.abc import Hashable, Iterable
from enum import StrEnum
from typing import NamedTuple

from pydantic import Field

from ...schemas.base import Model
from ...schemas.ids import User

_EXAMPLES = 3


class Store(StrEnum):
    MILVUS = "milvus"
    GRAPH = "graph"
    REDIS = "redis"
    BLOBS = "blobs"
    PAGES = "pages"  # the search pages, which lie in MongoDB but derive from it


class Kind(StrEnum):
    MISSING = "missing"
    OUTDATED = "outdated"
    WRONG = "wrong"
    STRAY = "stray"
    LOST = "lost"  # MongoDB has no copy to rebuild it from
    UNREADABLE = "unreadable"
    # These are told, but are not differences, and are never repaired.
    UNCLAIMED = "unclaimed"  # it may be another deployment's, or its event may still come
    BEHIND = "behind"  # the workers catch up by themselves


class Finding(NamedTuple):
    store: Store
    part: str  # a Milvus collection, or what the store keeps, such as "edges"
    kind: Kind
    user: User | None  # None where only a user's key is known, or it concerns no user
    id: str
    # What was found and what was wanted. If that changes between two looks, a worker is writing there.
    state: Hashable = None

    @property
    def is_difference(self) -> bool:
        return self.kind not in (Kind.UNCLAIMED, Kind.BEHIND)


class Example(Model):
    tenant_id: str | None = None
    user_id: str | None = None
    id: str


class Tally(Model):
    store: Store
    part: str
    kind: Kind
    count: int = 0
    examples: list[Example] = Field(default_factory=list)


class Report(Model):
    users: int = 0
    differences: list[Tally] = Field(default_factory=list)  # those that remain
    repaired: list[Tally] = Field(default_factory=list)
    left_alone: list[Tally] = Field(default_factory=list)
    skipped: list[Store] = Field(default_factory=list)
    workers_behind: bool = False  # they did not catch up in time, so a difference may be their unfinished work

    def add(self, remaining: Iterable[Finding], repaired: Iterable[Finding] = ()) -> None:
        for finding in sorted(remaining, key=_order):
            _count(self.differences if finding.is_difference else self.left_alone, finding)
        for finding in sorted(repaired, key=_order):
            _count(self.repaired, finding)

    def count(self, store: Store | None = None, *kinds: Kind) -> int:
        """Return the number of differences that remain, in one store or all, and of some kinds or all."""
        return sum(t.count for t in self.differences if store in (None, t.store) and (not kinds or t.kind in kinds))


def _order(finding: Finding) -> tuple[str, ...]:
    return finding.store, finding.part, finding.kind, *(finding.user or ()), finding.id


def _count(tallies: list[Tally], finding: Finding) -> None:
    store, part, kind, user, *_ = finding
    if not (tally := next((t for t in tallies if (t.store, t.part, t.kind) == (store, part, kind)), None)):
        tallies.append(tally := Tally(store=store, part=part, kind=kind))
    tally.count += 1
    if len(tally.examples) < _EXAMPLES:
        tally.examples.append(Example(**(user._asdict() if user else {}), id=finding.id))
