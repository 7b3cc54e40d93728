"""Memories of both tiers, their audit trail, and the outcomes of commands."""

from collections.abc import Collection as Items
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from pymongo import DeleteMany, IndexModel, UpdateOne

from ...schemas.commands import Receipt
from ...schemas.errors import Conflict
from ...schemas.ids import User
from ...schemas.memories import CURRENT, Change, Memory, Tier
from .collection import CHANGES, ChangeTracked, Collection, Document, Page, guard

_SHORT_TERM = {"type": "short-term"}


class Memories(ChangeTracked[Memory]):
    name = "memories"
    model = Memory
    counter = "revision"
    indexes = [  # noqa: RUF012
        IndexModel([("userKey", 1), ("sources", 1)]),
        IndexModel([("userKey", 1), ("createdAt", -1), ("_id", -1)]),
        IndexModel([("userKey", 1), ("expiresAt", 1)], partialFilterExpression=_SHORT_TERM),
        IndexModel([("tenant_id", 1), ("user_id", 1)]),
        CHANGES,
    ]

    async def owners(self, page: Page, tenant_id: str | None) -> list[User]:
        return await self.users(page, {"tenant_id": tenant_id} if tenant_id else None)

    async def users_to_sweep(self, page: Page, now: datetime, reads: int) -> list[User]:
        """Find users with a short-term memory that has expired, or that was read often enough to be promoted."""
        due = [{"expiresAt": {"$lte": now}}, {"accessCount": {"$gte": reads}, "status": "active"}]
        return await self.users(page, _SHORT_TERM | {"$or": due})

    async def existing(self, ids: Iterable[str]) -> set[str]:
        return await self._ids({"_id": {"$in": list(ids)}})

    async def from_event(self, user: User, event_id: str) -> list[Memory]:
        return await self._find({"userKey": user.key, "sources": event_id})

    async def newest(
        self,
        user: User,
        now: datetime,
        limit: int,
        *,
        before: tuple[datetime, str] | None,
        current_only: bool,
        tier: Tier | None,
        tags: Sequence[str],
    ) -> list[Memory]:
        """`before` is the creation time and id of the last one on the previous page."""
        query: Document = {"userKey": user.key, "expiresAt": {"$not": {"$lte": now}}}
        if before:
            query["$or"] = [{"createdAt": {"$lt": before[0]}}, {"createdAt": before[0], "_id": {"$lt": before[1]}}]
        if current_only:
            query["status"] = {"$in": CURRENT}
        if tier:
            query["type"] = tier
        if tags:
            query["tags"] = {"$all": tags}
        return await self._find(query, sort=[("createdAt", -1), ("_id", -1)], limit=limit)

    async def clear_pending(self, memories: Sequence[Memory]) -> None:
        """Raise `Conflict` if another owner changed one meanwhile, as we may have overwritten its vector or edges."""
        operations = [
            UpdateOne({"_id": m.id, "revision": m.revision, "pending": {"$ne": []}}, {"$set": {"pending": []}})
            for m in memories
        ]
        if await self._write(operations) < len(operations):
            raise Conflict("another owner wrote to memories meanwhile")


class Audits(Collection[Change]):
    name = "memory_audits"
    model = Change
    indexes = [IndexModel([("memoryId", 1), ("version", 1)]), IndexModel("cause"), IndexModel("userKey")]  # noqa: RUF012

    async def caused_by(self, causes: Items[str]) -> list[Change]:
        return await self._find({"cause": {"$in": list(causes)}}) if causes else []

    async def of_memory(self, user: User, memory_id: str, below: int | None, limit: int) -> list[Change]:
        """Return a memory's entries, newest first."""
        query = {"memoryId": memory_id, "userKey": user.key} | ({} if below is None else {"version": {"$lt": below}})
        return await self._find(query, sort=[("version", -1)], limit=limit)

    async def delete_from(self, versions: Mapping[str, int]) -> None:
        """For each memory, delete the entries at the given version and later."""
        await self._write([DeleteMany({"memoryId": key, "version": {"$gte": v}}) for key, v in versions.items()])

    async def retain(self, user: User, memory_ids: Iterable[str]) -> None:
        with guard():
            await self._collection.delete_many({"userKey": user.key, "memoryId": {"$nin": list(memory_ids)}})


class Receipts(Collection[Receipt]):
    name = "commands"
    model = Receipt
    indexes = [IndexModel("userKey")]  # noqa: RUF012
