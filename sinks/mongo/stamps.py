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
    """It covers all of the user's scopes. A sweep deletes memories and leaves no change to find, so they are counted."""

    seq: int = 0
    segments: Timestamp = NEVER
    chains: Timestamp = NEVER
    memories: Timestamp = NEVER
    short_term: int = 0
    keyed: int = 0
    erasures: frozenset[str] = frozenset()  # each tombstone with its marks, or the token that stands for many
    has_many_erasures: bool = False


class Stamps:
    def __init__(self, database: Any) -> None:
        self._database = database

    async def read(self, user: User, earlier: Stamp | None = None) -> Stamp:
        """Each branch reads an index of one shard. `earlier` saves a second round trip if there are many tombstones."""
        own, has_many = owned_by(user), bool(earlier and earlier.has_many_erasures)
        (first, steps), *others = [
            (Tombstones.name, [{"$match": own}, {"$limit": FEW_TOMBSTONES}, {"$project": {"marks": 1}}]),
            *[(TOKENS, [{"$match": {"_id": user.key}}])] * has_many,
            *(_highest(name, own, "changed", part) for part, name in _TRACKED.items()),
            _highest(Events.name, own, "seq", "seq"),
            (Memories.name, [{"$match": own | {"type": "short-term"}}, {"$count": "short_term"}]),
            (Memories.name, [{"$match": own | _KEYED}, {"$count": "keyed"}]),
        ]
        steps += [{"$unionWith": {"coll": name, "pipeline": branch}} for name, branch in others]
        with guard():
            rows = (await self._database.command("aggregate", first, pipeline=steps, cursor={}))["cursor"]["firstBatch"]
        erasures = [row for row in rows if "_id" in row]
        if not has_many and len(erasures) == FEW_TOMBSTONES:
            return await self.read(user, Stamp(has_many_erasures=True))
        parts = {name: value for row in rows if "_id" not in row for name, value in row.items()}
        return Stamp(**parts, erasures=frozenset(map(str, erasures)), has_many_erasures=len(erasures) >= FEW_TOMBSTONES)


_TRACKED = {"chains": Chains.name, "memories": Memories.name, "segments": Segments.name}
_KEYED = {"key": {"$gt": ""}}


def _highest(collection: str, own: Document, field: str, part: str) -> Branch:
    steps = [{"$match": own}, {"$sort": {field: -1}}, {"$limit": 1}, {"$project": {"_id": 0, part: f"${field}"}}]
    return collection, steps
