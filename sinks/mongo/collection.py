"""A collection of one model."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from bson import DBRef, Timestamp
from pymongo import DeleteMany, IndexModel, InsertOne, ReplaceOne, UpdateOne
from pymongo.errors import BulkWriteError, PyMongoError

from ...schemas.base import Scoped, in_parts
from ...schemas.errors import BadInput, Conflict
from ...schemas.ids import User
from ..guard import Guard
from ..kafka.connection import shard

Document = dict[str, Any]
M = TypeVar("M", bound=Scoped)

guard = Guard("mongo", PyMongoError, quoting=r", full error: .*")

_DUPLICATE_KEY = 11000
_TOO_LARGE = {10334, 17419, 17420}
_IDS_PER_CALL = 50_000
_COUNTED_EXACTLY = 1_000_000
USERS_PER_PAGE = 50
NEVER = Timestamp(0, 0)
CHANGES = IndexModel([("userKey", 1), ("changed", 1)])


class Page(NamedTuple):
    """The next few users of one Kafka partition."""

    partition: int
    partitions: int
    after: str  # a user key


class Collection(Generic[M]):
    """Each document also gets `userKey`, for filters, and `shard`, by which a job finds its partition's users."""

    name: ClassVar[str]
    indexes: ClassVar[list[IndexModel]]
    counter: ClassVar[str] = "version"  # the field that `save` compares
    model: type[M]

    def __init__(self, database: Any) -> None:
        self._collection = database[self.name]

    async def create_indexes(self) -> None:
        with guard():
            await self._collection.create_indexes(self.indexes)

    def _document(self, item: M) -> Document:
        return item.model_dump(by_alias=True) | {"userKey": item.user.key, "shard": shard(item.user)}

    def _parse(self, document: Document) -> M:
        if isinstance(metadata := document.get("metadata"), DBRef):  # how the driver reads keys named $ref and $id
            document["metadata"] = metadata.as_doc().to_dict()
        return self.model.model_validate(document)

    async def _find(self, query: Document, sort: Any = None, limit: int = 0) -> list[M]:
        with guard():
            documents = await self._collection.find(query, sort=sort, limit=limit).to_list(None)
        return [self._parse(document) for document in documents]

    async def _ids(self, query: Document) -> set[str]:
        with guard():
            return {document["_id"] async for document in self._collection.find(query, ["_id"])}

    async def ids_of(self, user: User) -> set[str]:
        return await self._ids({"userKey": user.key})

    async def get(self, ids: Iterable[str]) -> dict[str, M]:
        """Find documents by ids that memstream made. Those are hashes that include the user, so no filter is needed."""
        if not (ids := list(ids)):
            return {}
        with guard():
            documents = await self._collection.find({"_id": {"$in": ids}}).to_list(None)
        return {document["_id"]: self._parse(document) for document in documents}

    async def of_user(self, user: User) -> list[M]:
        return await self._find({"userKey": user.key})

    async def scan(self, size: int = 256, user: User | None = None) -> AsyncIterator[list[M]]:
        after, scope = "", {"userKey": user.key} if user else {}
        while True:
            with guard():
                found = self._collection.find(scope | {"_id": {"$gt": after}}, sort=["_id"], limit=size)
                documents = await found.to_list(None)
            if not documents:
                return
            after = documents[-1]["_id"]
            yield [self._parse(document) for document in documents]

    async def estimate(self) -> int:
        """Count at once from the collection's metadata, which drifts when MongoDB is killed."""
        with guard():
            return await self._collection.estimated_document_count()

    async def count(self) -> int:
        """Count exactly, unless there are so many documents that it would take seconds."""
        if (estimate := await self.estimate()) > _COUNTED_EXACTLY:
            return estimate
        with guard():
            return await self._collection.count_documents({})

    async def users(self, page: Page, query: Document | None = None) -> list[User]:
        """Return a page of the users who have a document that matches `query`, in the order of their keys."""
        users: list[User] = []
        mine = (query or {}) | {"shard": {"$mod": [page.partitions, page.partition]}}
        with guard():
            # This takes one index seek for each user, where grouping would read all their documents.
            while len(users) < USERS_PER_PAGE:
                after = {"userKey": {"$gt": users[-1].key if users else page.after}}
                found = await self._collection.find_one(mine | after, ["tenant_id", "user_id"], sort=[("userKey", 1)])
                if found is None:
                    break
                users.append(User(found["tenant_id"], found["user_id"]))
        return users

    async def user_ids(self, tenant_id: str, after: str, limit: int) -> list[str]:
        return await self._distinct("user_id", {"tenant_id": tenant_id}, after, limit)

    async def tenant_ids(self, limit: int) -> list[str]:
        return await self._distinct("tenant_id", {}, "", limit)

    async def _distinct(self, field: str, query: Document, after: str, limit: int) -> list[str]:
        """Return the field's distinct values in order, with one index seek for each."""
        values = [after]
        with guard():
            while len(values) <= limit and (
                found := await self._collection.find_one(query | {field: {"$gt": values[-1]}}, [field], sort=[field])
            ):
                values.append(found[field])
        return values[1:]

    async def insert(self, items: Sequence[M]) -> None:
        """Insert in order, and raise `Conflict` at the first document that exists."""
        await self._write([InsertOne(self._document(item)) for item in items])

    async def save(self, items: Mapping[str, M], read_versions: Mapping[str, int]) -> None:
        """Replace each document if it still has the version that was read, and otherwise raise `Conflict`."""
        # Never an upsert, which would bring back a document that was erased since it was read.
        operations = [
            ReplaceOne({"_id": key, self.counter: read_versions[key]}, self._document(item))
            if key in read_versions
            else InsertOne(self._document(item))
            for key, item in items.items()
        ]
        if await self._write(operations) < len(items.keys() & read_versions):
            raise Conflict(f"another owner wrote to {self.name} first")

    async def keep_first(self, items: Iterable[M]) -> None:
        """Insert those that are not there yet."""
        documents = map(self._document, items)
        await self._write([UpdateOne({"_id": d["_id"]}, {"$setOnInsert": d}, upsert=True) for d in documents])

    async def delete(self, ids: Iterable[str]) -> None:
        await self._write([DeleteMany({"_id": {"$in": part}}) for part in in_parts(list(ids), _IDS_PER_CALL)])

    async def _write(self, operations: Sequence[Any]) -> int:
        """Return the number of documents that the filters matched."""
        if not operations:
            return 0
        with guard():
            try:
                return (await self._collection.bulk_write(operations)).matched_count
            except BulkWriteError as error:
                codes = {failure["code"] for failure in error.details["writeErrors"]}
                if _DUPLICATE_KEY in codes:
                    raise Conflict(f"another owner wrote to {self.name} first") from error
                if codes & _TOO_LARGE:  # waiting would not help, and would stall every other user
                    raise BadInput("too_large", f"it would make a document in {self.name} too large") from error
                raise


class ChangeTracked(Collection[M]):
    """A collection whose readers can ask what is new. It needs the index `CHANGES`."""

    def _document(self, item: M) -> Document:
        # The server replaces an empty timestamp with its own clock, which only rises. No worker's clock is trusted.
        return super()._document(item) | {"changed": NEVER}

    async def changed(self, user: User, since: Timestamp) -> tuple[list[M], Timestamp]:
        """Return the user's documents that were inserted or saved after `since`, and the `since` for the next call."""
        with guard():
            query = {"userKey": user.key, "changed": {"$gt": since}}
            documents = await self._collection.find(query, sort=["changed"]).to_list(None)
        return [self._parse(document) for document in documents], documents[-1]["changed"] if documents else since

    async def last_change(self, user: User) -> Timestamp:
        with guard():
            last = await self._collection.find_one({"userKey": user.key}, ["changed"], sort=[("changed", -1)])
        return last["changed"] if last else NEVER
