"""A pytest plugin that puts `MemstreamStore` in the place of LangGraph's SQLite stores, for LangGraph's own tests."""

import sys
import uuid
from contextlib import asynccontextmanager, contextmanager
from unittest.mock import MagicMock

from memstream.client import Client
from memstream.client.langgraph import MemstreamStore


class SyncStore(MemstreamStore):
    @classmethod
    @contextmanager
    def from_conn_string(cls, _, index=None, ttl=None):
        """Each is empty, as a new database is."""
        with Client(user_id=uuid.uuid4().hex) as client:
            yield cls(client, index=index and {"fields": index.get("text_fields")}, ttl=ttl)

    def setup(self):
        pass


class AsyncStore(SyncStore):
    @classmethod
    @asynccontextmanager
    async def from_conn_string(cls, name, **options):
        with super().from_conn_string(name, **options) as store:
            yield store

    async def setup(self):
        pass


for module in ("langgraph.store.sqlite", "langgraph.store.sqlite.base"):
    sys.modules[module] = MagicMock(SqliteStore=SyncStore, AsyncSqliteStore=AsyncStore)
