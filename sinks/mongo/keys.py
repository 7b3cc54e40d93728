"""API keys."""

from datetime import datetime
from typing import Any

from ...schemas.keys import ApiKey
from .collection import guard


class Keys:
    def __init__(self, database: Any) -> None:
        self._collection = database["api_keys"]

    async def create_indexes(self) -> None:
        with guard():
            await self._collection.create_index("hash", unique=True)

    async def add(self, key: ApiKey) -> None:
        with guard():
            await self._collection.insert_one(key.model_dump(by_alias=True))

    async def valid(self, key_hash: str) -> ApiKey | None:
        with guard():
            document = await self._collection.find_one({"hash": key_hash, "revoked_at": None})
        return ApiKey.model_validate(document) if document else None

    async def all(self, tenant_id: str | None) -> list[ApiKey]:
        with guard():
            found = self._collection.find({"tenant_id": tenant_id} if tenant_id else {}, sort=["created_at"])
            return [ApiKey.model_validate(document) async for document in found]

    async def revoke(self, key_id: str, now: datetime) -> bool:
        """Return False if there is no such key."""
        with guard():
            first_time = [{"$set": {"revoked_at": {"$ifNull": ["$revoked_at", now]}}}]
            return (await self._collection.update_one({"_id": key_id}, first_time)).matched_count > 0
