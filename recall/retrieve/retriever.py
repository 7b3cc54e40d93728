"""A read's access to the stores. Only MongoDB is essential: without the others, a read is degraded."""

import asyncio

from ...cognition.embedding.embedder import Vector
from ...schemas.errors import Outage
from ...schemas.facts import Edge
from ...schemas.ids import User
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder
from ..touches import Touches
from .index_cache import IndexCache

_HOPS = 2
_MIN_CONFIDENCE = 0.5
_GRAPH_SECONDS, _EMBED_SECONDS = 3, 5


class Retriever:
    def __init__(self, stores: Stores, encoder: Encoder) -> None:
        self.stores, self.encoder = stores, encoder
        self.indexes = IndexCache(stores)
        self.touches = Touches(stores.publisher)

    async def embed(self, text: str) -> Vector | None:
        try:
            return (await asyncio.wait_for(self.encoder.embed([text]), _EMBED_SECONDS))[text]
        except (Outage, TimeoutError):
            return None

    async def edges_around(self, user: User, node_ids: list[str]) -> list[Edge] | None:
        try:
            walk = self.stores.graph.around(user, node_ids, _HOPS, _MIN_CONFIDENCE)
            return await asyncio.wait_for(walk, _GRAPH_SECONDS)
        except (Outage, TimeoutError):
            return None
