"""Queries that select memories."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from ...schemas.facts import Category
from ...schemas.memories import ABOUT_THE_USER, CURRENT, REMOVED, Include, Tier
from .collection import Document

IS_CURRENT = {"status": {"$in": CURRENT}}
IS_FACT = IS_CURRENT | {"type": "long-term"}
HAS_TRIPLE = {"predicate": {"$type": "string"}}
LASTING = [HAS_TRIPLE, {"content": ABOUT_THE_USER}]

_INCLUDED: Mapping[Include, Document] = {
    "current": IS_CURRENT,
    "flagged": IS_CURRENT | {"contradicts.0": {"$exists": True}},
    "pinned": IS_CURRENT | {"pinned": True},
    "superseded": {"status": "superseded"},
    "removed": {"status": {"$in": REMOVED}},
    "all": {},
}


@dataclass(frozen=True, kw_only=True)
class MemoryFilter:
    """Which of a user's memories to list."""

    now: datetime
    include: Include
    scope: str | None
    tier: Tier | None
    tags: Sequence[str]
    category: Category | None
    key: str | None
    key_prefix: str | None
    graph_id: str | None

    def clauses(self) -> Iterator[Document]:
        yield {"scope": self.scope, "expiresAt": {"$not": {"$lte": self.now}}} | _INCLUDED[self.include]
        if self.key:
            yield {"key": {"$eq": self.key}}
        if self.key_prefix:  # a pattern may not hold a NUL character itself
            yield {"key": {"$regex": "^" + re.escape(self.key_prefix).replace("\0", r"\x00")}}
        if self.category:
            yield _of_category(self.category)
        if self.tier:
            yield {"type": self.tier}
        if self.tags:
            yield {"tags": {"$all": self.tags}}
        if self.graph_id:
            yield behind(self.graph_id)


def naming(node_key: str | Document) -> Document:
    return {"$or": [{"triples.subject_key": node_key}, {"triples.object_key": node_key}]}


def behind(graph_id: str) -> Document:
    """Match the facts that a node or an edge is derived from. Only a node's id has a slash, after its kind."""
    _, slash, node_key = graph_id.partition("/")
    return IS_FACT | (naming(node_key) if slash else {"triples.edge_key": graph_id})


def _of_category(category: Category) -> Document:
    """A document with no category is given one as `Memory` does."""
    implied = {"profile": {"$or": LASTING}, "episode": {"$nor": LASTING}}.get(category)
    return {"$or": [{"category": category}, *([{"category": None} | implied] if implied else [])]}
