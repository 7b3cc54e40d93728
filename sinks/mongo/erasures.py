"""Tombstones, and the ids of what each erasure took."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from cachetools import LRUCache
from pymongo import DeleteMany, IndexModel, UpdateMany, UpdateOne

from ...schemas.base import Position
from ...schemas.erasure import ErasedItem, Tombstone
from ...schemas.ids import User
from ...schemas.topics import StageName
from .collection import Collection, Document, Page, guard, of_partition, owned_by, with_id, write

Ends = Mapping[tuple[str, int], int]  # by topic and partition

TOKENS = "tombstone_tokens"
FEW_TOMBSTONES, _CACHED = 20, 50_000
_UNSETTLED = {"settledAt": None, "recheckAt": None, "failed": {"$ne": True}}


class Tombstones(Collection[Tombstone]):
    """Every read and every batch asks for its users' tombstones, so those of a user who has many are cached.

    Each change gives the user a new token in `tombstone_tokens`, after the change and before anything relies on it.
    """

    name = "tombstones"
    model = Tombstone
    indexes = [  # noqa: RUF012
        IndexModel("userKey"),
        IndexModel("recheckAt"),
        IndexModel("settledAt"),
        IndexModel("failed", partialFilterExpression={"failed": True}),
    ]

    def __init__(self, database: Any) -> None:
        super().__init__(database)
        self._tokens = database[TOKENS]
        self._cache: LRUCache[User, tuple[str, list[Tombstone]]] = LRUCache(_CACHED, lambda held: 1 + len(held[1]))

    async def of_users(self, users: Iterable[User]) -> list[Tombstone]:
        if not (users := set(users)):
            return []
        if not any(user in self._cache for user in users):
            found = await self._find(owned_by(users), limit=FEW_TOMBSTONES)
            if len(found) < FEW_TOMBSTONES:
                return sorted(found, key=lambda tombstone: tombstone.id)
        with guard():
            tokens = {row["_id"]: row["token"] async for row in self._tokens.find({"_id": owned_by(users)["userKey"]})}
        held = {u: self._cache[u][1] for u in users if u in self._cache and self._cache[u][0] == tokens.get(u.key)}
        loaded: dict[User, list[Tombstone]] = {user: [] for user in users - held.keys()}
        for tombstone in await self._find(owned_by(loaded), sort=["_id"]) if loaded else ():
            loaded[tombstone.user].append(tombstone)
        for user, own in loaded.items():
            self._cache.pop(user, None)
            if user.key in tokens and FEW_TOMBSTONES <= len(own) < _CACHED:
                self._cache[user] = tokens[user.key], own
        return [tombstone for own in (held | loaded).values() for tombstone in own]

    async def add(self, tombstone: Tombstone) -> None:
        await self.keep_first([tombstone])
        await self._renew_token(tombstone.user)

    async def mark(self, tombstone: Tombstone, stage: StageName) -> None:
        """Raise the stage's mark. Only a change of the number matters, so a replay may raise it again."""
        await self._update(tombstone, {"$inc": {f"marks.{stage}": 1}})

    async def end_round(self, tombstone: Tombstone, recheck_at: datetime | None, *, failed: bool = False) -> None:
        await self._update(tombstone, {"$set": {"recheckAt": recheck_at, "failed": failed, "settledAt": None}})

    async def settle(self, tombstone: Tombstone, now: datetime, needed_below: Sequence[Position]) -> None:
        fields = {"settledAt": now, "neededBelow": [position.model_dump() for position in needed_below]}
        await self._update(tombstone, {"$set": fields}, _UNSETTLED)

    async def remove(self, user: User, ids: Sequence[str]) -> None:
        await self.delete(user, ids)
        with guard():
            await self._tokens.delete_one({"_id": user.key})
        if await self._find(owned_by(user), limit=1):
            await self._renew_token(user)

    async def _update(self, tombstone: Tombstone, update: Document, only_if: Document | None = None) -> None:
        await self._write([UpdateOne(with_id(tombstone.id, tombstone.user) | (only_if or {}), update)])
        await self._renew_token(tombstone.user)

    async def _renew_token(self, user: User) -> None:
        await write(self._tokens, [UpdateOne({"_id": user.key}, {"$set": {"token": uuid.uuid4().hex}}, upsert=True)])

    async def count_failed(self) -> int:
        return await self._count({"failed": True})

    async def unsettled(self, page: Page) -> list[Tombstone]:
        """Return those that have no further round scheduled. The first round of some may still be running."""
        return await self._find(_UNSETTLED | of_partition(page))

    async def settled_before(self, page: Page, time: datetime) -> list[Tombstone]:
        return await self._find({"settledAt": {"$lte": time}} | of_partition(page))

    async def due(self, page: Page, now: datetime) -> list[Tombstone]:
        return await self._find({"recheckAt": {"$lte": now}} | of_partition(page))

    async def furthest_ends(self) -> Ends:
        by_partition = {"_id": ["$ends.topic", "$ends.partition"], "offset": {"$max": "$ends.offset"}}
        with guard():
            found = self._collection.aggregate([{"$unwind": "$ends"}, {"$group": by_partition}])
            return {(row["_id"][0], row["_id"][1]): row["offset"] async for row in found}

    async def drop_ends_of(self, topics: Iterable[str]) -> None:
        pulls = [UpdateMany({}, {"$pull": {field: {"topic": t}}}) for t in topics for field in ("ends", "neededBelow")]
        if pulls:
            await self._write(pulls)
            with guard():
                await self._tokens.update_many({}, {"$set": {"token": uuid.uuid4().hex}})


class ErasedItems(Collection[ErasedItem]):
    name = "erased"
    model = ErasedItem
    indexes = [IndexModel("tombstoneId"), IndexModel("userKey")]  # noqa: RUF012

    async def record(self, erased_items: Sequence[ErasedItem]) -> None:
        await self._write(
            [UpdateOne(with_id(c.id, c.user), {"$set": self._document(c)}, upsert=True) for c in erased_items]
        )

    async def of(self, user: User, tombstone_ids: Sequence[str]) -> list[ErasedItem]:
        return await self._find({"userKey": user.key, "tombstoneId": {"$in": tombstone_ids}}, sort=["_id"])

    async def remove_of(self, user: User, tombstone_ids: Sequence[str]) -> None:
        await self._write([DeleteMany({"userKey": user.key, "tombstoneId": {"$in": tombstone_ids}})])
