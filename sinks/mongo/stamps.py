"""Tells in one round trip whether anything that a read depends on has changed for a user."""

from typing import Any, NamedTuple

from bson import Timestamp

from ...schemas.ids import User
from .chains import Chains, Segments
from .collection import NEVER, Document, guard, owned_by
from .erasures import FEW_TOMBSTONES, TOKENS, Tombstones
from .events import Events
from .memories import Memories

Branch = tuple[str, list[Document]]  # a collection, and the steps of an aggregation


class Stamp(NamedTuple):
    """It covers all scopes. A sweep deletes memories and leaves no change to find, so they are counted."""

    seq: int = 0
    segments: Timestamp = NEVER
    chains: Timestamp = NEVER
    memories: Timestamp = NEVER
    short_term: int | None = None  # None if they were not counted
    keyed: int | None = None
    erasures: frozenset[str] = frozenset()  # each tombstone with its marks, or the token that stands for many
    has_many_erasures: bool = False


class Stamps:
    def __init__(self, database: Any) -> None:
        self._database = database

    async def read(self, user: User, earlier: Stamp | None, *, short_term: bool = False, keyed: bool = False) -> Stamp:
        """Each branch reads an index of one shard. `earlier` saves a second round trip if there are many tombstones."""
        own, has_many = owned_by(user), bool(earlier and earlier.has_many_erasures)
        counted = [part for part, is_wanted in (("short_term", short_term), ("keyed", keyed)) if is_wanted]
        branches: list[Branch] = [
            *[(TOKENS, [{"$match": {"_id": user.key}}])] * has_many,
            *(_highest(name, own, "changed", part) for part, name in _TRACKED.items()),
            _highest(Events.name, own, "seq", "seq"),
            *((Memories.name, [{"$match": own | _COUNTED[part]}, {"$count": part}]) for part in counted),
        ]
        steps = [{"$match": own}, {"$limit": FEW_TOMBSTONES}, {"$project": {"marks": 1}}]
        steps += [{"$unionWith": {"coll": name, "pipeline": branch}} for name, branch in branches]
        with guard():  # a cursor would take a second turn in one of motor's threads
            answer = await self._database.command("aggregate", Tombstones.name, pipeline=steps, cursor={})
        rows = answer["cursor"]["firstBatch"]
        erasures = frozenset(str(row) for row in rows if "_id" in row)
        if len(erasures) == FEW_TOMBSTONES and not has_many:
            return await self.read(user, Stamp(has_many_erasures=True), short_term=short_term, keyed=keyed)
        parts: Document = dict.fromkeys(counted, 0) | {k: v for row in rows if "_id" not in row for k, v in row.items()}
        return Stamp(**parts, erasures=erasures, has_many_erasures=len(erasures) >= FEW_TOMBSTONES)


_TRACKED = {"chains": Chains.name, "memories": Memories.name, "segments": Segments.name}
_COUNTED = {"short_term": {"type": "short-term"}, "keyed": {"key": {"$gt": ""}}}


def _highest(collection: str, own: Document, field: str, part: str) -> Branch:
    steps = [{"$match": own}, {"$sort": {field: -1}}, {"$limit": 1}, {"$project": {"_id": 0, part: f"${field}"}}]
    return collection, steps
