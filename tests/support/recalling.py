"""Search and context on a pump's stores, with no API."""

from memstream.recall.present.context import build_context
from memstream.recall.present.search import search
from memstream.recall.retrieve.retriever import Retriever
from memstream.schemas.api import ContextRequest, SearchRequest
from memstream.schemas.ids import User
from memstream.sinks.vectors import Encoder


class Reader:
    """It keeps its index between reads, as the API does."""

    def __init__(self, pump, embedder, user):
        self.retriever, self._user = Retriever(pump.stores, Encoder(embedder)), User("default", user)

    async def search(self, query, **fields):
        found = await search(self.retriever, self._user, SearchRequest(query=query, touch=False, **fields))
        assert not found.degraded
        return found.results

    async def context(self, query=None, **fields):
        """It is asked in a new session, unless one is given."""
        request = ContextRequest(query=query, touch=False, **{"session_id": "new"} | fields)
        return await build_context(self.retriever, self._user, request)
