"""A collection of one model."""

from collections.abc import AsyncIterator, Container, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from bson import DBRef, Timestamp
from pymongo import DeleteMany, IndexModel, InsertOne, ReplaceOne, UpdateOne
from pymongo.errors import BulkWriteError, PyMongoError

from ...schemas.base import Scoped, in_parts
from ...schemas.errors import REFUSED_BY_STORE, BadInput, Conflict
from ...schemas.ids import User
from ..guard import Guard
from ..kafka.connection import shard

Document = dict[str, Any]
M = TypeVar("M", bound=Scoped)
Owners = User | Iterable[User] | None  # None is anybody, as for a job, whose replay may not find the same users

guard = Guard("mongo", PyMongoError, quoting=r", full error: .*")

_DUPLICATE_KEY = 11000
_OUR_UNIQUE_INDEXES = [
    {"_id"},
    {"userKey", "seq"},
    {"userKey", "_from", "_to", "relation"},
    {"_from", "_to", "relation"},
]
_TOO_LARGE = {10334, 17419, 17420}
# By a validator, or by an index that cannot hold the value: of parallel arrays, geospatial, hashed, or of text.
_REFUSED = {121, 171, 201, 13026, 13027, 13067, 13068, 16755, 16766, 17261, 17262, 17280}
_IDS_PER_CALL = 50_000
_COUNTED_EXACTLY = 1_000_000
USERS_PER_PAGE = 50
Mark = Timestamp  # a document's `changed`
NEVER = Timestamp(0, 0)
CHANGES = IndexModel([("userKey", 1), ("changed", 1)])


class Page(NamedTuple):
    """The next few users of one Kafka partition."""

    partition: int
    partitions: int
    after: str  # a user key


def owned_by(owners: Owners) -> Document:
    if owners is None:
        return {}
    keys = [owners.key] if isinstance(owners, User) else sorted({user.key for user in owners})
    return {"userKey": keys[0] if len(keys) == 1 else {"$in": keys}}


def of_partition(page: Page) -> Document:
    return {"shard": {"$mod": [page.partitions, page.partition]}}


def with_id(key: str, owner: User) -> Document:
    return {"_id": key, "userKey": owner.key}


def after_cursor(time_field: str, cursor: tuple[datetime, str] | None) -> Document:
    """Match what follows a time and an id, in a list that is sorted by both with the latest first."""
    if cursor is None:
        return {}
    return {"$or": [{time_field: {"$lt": cursor[0]}}, {time_field: cursor[0], "_id": {"$lt": cursor[1]}}]}


async def write(collection: Any, operations: Sequence[Any]) -> int:
    """Return the number of documents that the filters matched."""
    if not operations:
        return 0
    with guard():
        try:
            return (await collection.bulk_write(operations)).matched_count
        except BulkWriteError as error:
            for failure in error.details["writeErrors"]:
                if cause := _cause_of(failure, collection.name):
                    raise cause from error
            raise


def _cause_of(failure: Document, name: str) -> Conflict | BadInput | None:
    """Tell a document's own fault from an outage. The server's message quotes the document, so it is not passed on."""
    code, fields = failure["code"], failure.get("keyPattern", {}).keys()
    if code == _DUPLICATE_KEY and (not fields or set(fields) in _OUR_UNIQUE_INDEXES):
        return Conflict(f"another owner wrote to {name} first")
    if code == _DUPLICATE_KEY:
        index = f"a unique index on {', '.join(fields)}, which is not memstream's,"
        return BadInput(REFUSED_BY_STORE, f"{index} refuses it in {name}: drop that index")
    if code in _TOO_LARGE:
        return BadInput("too_large", f"it would make a document in {name} too large")
    if code in _REFUSED:
        return BadInput(REFUSED_BY_STORE, f"a validator or an index of {name} refuses it, with MongoDB's code {code}")
    return None


class Collection(Generic[M]):
    """Each document also gets `userKey`, for filters, and `shard`, by which a job finds its partition's users.

    A filter names `userKey` even beside an `_id`, so that a sharded cluster sends it to the user's shard alone.
    """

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
        return self.model.model_validate(document).compacted()

    async def _open(self, documents: list[Document]) -> list[M]:
        """A collection whose documents lean on others overrides this, to fetch those."""
        return [self._parse(document) for document in documents]

    async def _find(self, query: Document, sort: Any = None, limit: int = 0) -> list[M]:
        with guard():
            documents = await self._collection.find(query, sort=sort, limit=limit).to_list(None)
        return await self._open(documents)

    async def _ids(self, query: Document) -> set[str]:
        with guard():
            return {document["_id"] async for document in self._collection.find(query, ["_id"])}

    async def _count(self, query: Document) -> int:
        with guard():
            return await self._collection.count_documents(query)

    async def ids_of(self, user: User) -> set[str]:
        return await self._ids({"userKey": user.key})

    async def get(self, owners: Owners, ids: Iterable[str]) -> dict[str, M]:
        """Return those of the documents that exist and belong to one of `owners`."""
        if not (ids := list(ids)):
            return {}
        with guard():
            # Unsorted, the order would depend on whether MongoDB chose the index of `_id` or one of `userKey`.
            found = self._collection.find(owned_by(owners) | {"_id": {"$in": ids}}, sort=["_id"])
            documents = await found.to_list(None)
        return {document["_id"]: self._parse(document) for document in documents}

    async def one(self, owner: User, key: str) -> M | None:
        return (await self.get(owner, [key])).get(key)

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
            yield await self._open(documents)

    async def estimate(self) -> int:
        """Count at once from the collection's metadata, which drifts when MongoDB is killed."""
        with guard():
            return await self._collection.estimated_document_count()

    async def count(self) -> int:
        """Count exactly, unless there are so many documents that it would take seconds."""
        if (estimate := await self.estimate()) > _COUNTED_EXACTLY:
            return estimate
        return await self._count({})

    async def users(self, page: Page, query: Document | None = None) -> list[User]:
        """Return a page of the users who have a document that matches `query`, in the order of their keys."""
        users: list[User] = []
        mine = (query or {}) | of_partition(page)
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

    async def scope_names(self, user: User, after: str, limit: int) -> list[str]:
        return await self._distinct("scope", owned_by(user), after, limit)

    async def scopes_among(self, user: User, scopes: Iterable[str]) -> set[str]:
        """Return those of the scopes in which the user has a document."""
        with guard():
            return set(await self._collection.distinct("scope", owned_by(user) | {"scope": {"$in": list(scopes)}}))

    async def tenant_ids(self, after: str, limit: int) -> list[str]:
        return await self._distinct("tenant_id", {}, after, limit)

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
            ReplaceOne(with_id(key, item.user) | {self.counter: read_versions[key]}, self._document(item))
            if key in read_versions
            else InsertOne(self._document(item))
            for key, item in items.items()
        ]
        if await self._write(operations) < len(items.keys() & read_versions):
            raise Conflict(f"another owner wrote to {self.name} first")

    async def keep_first(self, items: Iterable[M]) -> None:
        """Insert those that are not there yet."""
        await self._keep_first(map(self._document, items))

    async def _keep_first(self, documents: Iterable[Document]) -> None:
        filters = (({"_id": d["_id"], "userKey": d["userKey"]}, d) for d in documents)
        await self._write([UpdateOne(query, {"$setOnInsert": d}, upsert=True) for query, d in filters])

    async def delete(self, owners: Owners, ids: Iterable[str]) -> None:
        scope, parts = owned_by(owners), in_parts(list(ids), _IDS_PER_CALL)
        await self._write([DeleteMany(scope | {"_id": {"$in": part}}) for part in parts])

    async def _write(self, operations: Sequence[Any]) -> int:
        return await write(self._collection, operations)


class ChangeTracked(Collection[M]):
    """A collection whose readers can ask what is new. It needs the index `CHANGES`."""

    def _document(self, item: M) -> Document:
        # The server replaces an empty timestamp with its own clock, which only rises. No worker's clock is trusted.
        return super()._document(item) | {"changed": NEVER}

    async def changed(
        self, user: User, scopes: Container[str | None], since: Mark, limit: int = 0
    ) -> tuple[list[M], Mark, bool]:
        """Return the user's documents that were saved after `since`, the next `since`, and whether that was all."""
        with guard():
            query = {"userKey": user.key, "changed": {"$gt": since}}
            documents = await self._collection.find(query, sort=["changed"], limit=limit).to_list(None)
        # The others move `since` on too, or every later call would scan them again.
        wanted = [self._parse(document) for document in documents if document.get("scope") in scopes]
        return wanted, documents[-1]["changed"] if documents else since, not limit or len(documents) < limit

    async def count_changed(self, user: User, since: Mark, most: int) -> int:
        with guard():
            return await self._collection.count_documents(owned_by(user) | {"changed": {"$gt": since}}, limit=most)

    async def last_change(self, user: User) -> Timestamp:
        with guard():
            last = await self._collection.find_one({"userKey": user.key}, ["changed"], sort=[("changed", -1)])
        return last["changed"] if last else NEVER
