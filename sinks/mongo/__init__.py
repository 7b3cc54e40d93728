"""MongoDB, the truth from which every other store is derived."""

from typing import Any

from motor.motor_asyncio import AsyncIOMotorClient
from pymongo.errors import ConfigurationError

from ...schemas.errors import SetupError, one_line
from ...schemas.settings import Settings
from .chains import Chains, Cuts, Segments
from .collection import Collection, guard
from .erasures import ErasedItems, Tombstones
from .events import Events, Sessions
from .keys import Keys
from .memories import Audits, Memories, Receipts
from .meta import Meta
from .mirror_backlog import MirrorBacklog
from .search_pages import SearchPages
from .stamps import Stamps


class Mongo:
    def __init__(self, settings: Settings) -> None:
        timeout_ms = int(settings.store_timeout_seconds * 1000)
        try:
            # The only place that knows the driver is motor.
            self._client: Any = AsyncIOMotorClient(
                settings.required("mongodb_uri"),
                tz_aware=True,
                # An offset is committed on the strength of these writes, so they must outlive a crash.
                w="majority",
                journal=True,
                readPreference="primary",  # whatever the URI says, since a secondary may lack what was just written
                serverSelectionTimeoutMS=min(timeout_ms, 3000),
                socketTimeoutMS=timeout_ms,
            )
        except (ConfigurationError, ValueError) as error:
            raise SetupError(f"MEMORY_OS_MONGODB_URI is not valid: {one_line(error)}") from error
        self.database = self._client[settings.mongodb_database]
        self.events = Events(self.database)
        self.sessions = Sessions(self.database)
        self.cuts = Cuts(self.database)
        self.segments = Segments(self.database)
        self.chains = Chains(self.database)
        self.memories = Memories(self.database)
        self.audits = Audits(self.database)
        self.receipts = Receipts(self.database)
        self.tombstones = Tombstones(self.database)
        self.erased_items = ErasedItems(self.database)
        self.mirror_backlog = MirrorBacklog(self.database)
        self.search_pages = SearchPages(self.database)
        self.stamps = Stamps(self.database)
        self.keys = Keys(self.database)
        self.meta = Meta(self.database)

    async def prepare(self) -> None:
        for collection in vars(self).values():
            if isinstance(collection, Collection | Keys):
                await collection.create_indexes()

    async def size(self) -> int:
        """Bytes on disk, with the indexes."""
        with guard():
            await self._client.admin.command("fsync")
            return int((await self.database.command("dbStats"))["totalSize"])

    async def ping(self) -> None:
        with guard():
            await self.database.command("ping")

    async def close(self) -> None:
        self._client.close()
