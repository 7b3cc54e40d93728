"""The graph in MongoDB, used until ARANGODB_URL is set."""

from collections.abc import Sequence

from pymongo import UpdateOne

from ...schemas.facts import Community, Edge, Node
from ...schemas.ids import User
from ..mongo import Mongo
from ..mongo.collection import guard
from .store import EDGES, INDEXES, Document, GraphStore


class MongoGraph(GraphStore):
    def __init__(self, mongo: Mongo) -> None:
        self._mongo = mongo
        self._database = mongo.database

    async def prepare(self) -> None:
        with guard():
            for name, fields, unique in INDEXES:
                await self._database[name].create_index(fields, **({"unique": True} if unique else {}))
            await self._database[EDGES].create_index("_to")

    async def ping(self) -> None:
        await self._mongo.ping()

    async def _merge(self, collection: str, items: Sequence[Node | Edge | Community]) -> None:
        operations = [
            UpdateOne({"_id": item.key}, {"$set": item.model_dump(by_alias=True, exclude_none=True)}, upsert=True)
            for item in items
        ]
        with guard():
            await self._database[collection].bulk_write(operations)

    async def _delete(self, collection: str, keys: list[str]) -> None:
        with guard():
            await self._database[collection].delete_many({"_id": {"$in": keys}})

    async def _of_user(self, collection: str, user: User) -> list[Document]:
        with guard():
            return await self._database[collection].find(user._asdict()).to_list(None)

    async def _traverse(self, user: User, node_ids: list[str], hops: int, min_confidence: float) -> list[Document]:
        edges: list[Document] = []
        reached = set(node_ids)
        for _ in range(hops):
            ends = {"$in": list(reached)}
            query = user._asdict() | {"confidence": {"$gte": min_confidence}, "$or": [{"_from": ends}, {"_to": ends}]}
            with guard():
                edges = await self._database[EDGES].find(query).to_list(None)
            reached |= {edge[end] for edge in edges for end in ("_from", "_to")}
        return edges
