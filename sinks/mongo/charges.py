"""What each event counts against its tenant's storage quota, and each tenant's total. None of it holds text."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from pymongo import IndexModel, UpdateOne

from ...schemas.errors import Conflict
from ...schemas.ids import User
from ...schemas.tenants import BYTES_PER_ITEM, Charge, Usage
from .collection import Collection, guard, with_id
from .erasures import Tombstones
from .memories import Memories


class Charges(Collection[Charge]):
    name = "storage_charges"
    model = Charge
    indexes = [IndexModel("userKey"), IndexModel([("tenant_id", 1), ("user_id", 1), ("size", 1)])]  # noqa: RUF012

    async def record(self, charges: Sequence[Charge]) -> None:
        upserts = [UpdateOne(with_id(c.id, c.user), {"$set": self._document(c)}, upsert=True) for c in charges]
        while True:
            with suppress(Conflict):  # another process inserted one at the same moment, and the next try finds it
                await self._write(upserts)
                return

    async def times_of(self, user: User) -> dict[str, datetime]:
        with guard():
            found = self._collection.find({"userKey": user.key}, ["chargedAt"])
            return {document["_id"]: document["chargedAt"] async for document in found}


class Usages:
    def __init__(self, database: Any) -> None:
        self._database = database
        self._collection = database["storage_usage"]

    async def of(self, tenant_id: str) -> Usage:
        with guard():
            return Usage.model_validate(await self._collection.find_one({"_id": tenant_id}) or {})

    async def add(self, tenant_id: str, size: int) -> None:
        with guard():
            await self._collection.update_one({"_id": tenant_id}, {"$inc": {"size": size}}, upsert=True)

    async def add_up(self, tenant_id: str, counted_at: datetime | None, last_erasure: datetime | None) -> None:
        """Replace the total by the sum of the tenant's charges and of the memories that were written directly."""
        tenant = {"tenant_id": tenant_id}
        direct = tenant | {"observations.position.topic": {"$exists": True}}
        text = {"$concat": ["$content", {"$ifNull": ["$value", ""]}]}
        memory_size = {"$add": [BYTES_PER_ITEM, {"$strLenBytes": text}, {"$bsonSize": "$metadata"}]}
        size = await self._sum(Memories.name, direct, memory_size) + await self._sum(Charges.name, tenant, "$size")
        update = {"$set": {"size": size}, "$max": {"countedAt": counted_at, "lastErasure": last_erasure}}
        with guard():
            await self._collection.update_one({"_id": tenant_id}, update, upsert=True)

    async def _sum(self, name: str, query: dict[str, Any], size: Any) -> int:
        steps = [{"$match": query}, {"$group": {"_id": None, "size": {"$sum": size}}}]
        with guard():
            return sum(row["size"] for row in await self._database[name].aggregate(steps).to_list(None))

    async def erasures_after(self, tenant_id: str, last_erasure: datetime | None) -> dict[User, datetime]:
        """Return the users whose erasures have just ended. Only those have a `recheckAt`, and it is indexed."""
        query = {"tenant_id": tenant_id, "recheckAt": {"$gt": last_erasure} if last_erasure else {"$type": "date"}}
        with guard():
            found = self._database[Tombstones.name].find(query, ["user_id", "recheckAt"], sort=["recheckAt"])
            return {User(tenant_id, document["user_id"]): document["recheckAt"] async for document in found}
