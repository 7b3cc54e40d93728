"""Memories of both tiers, their audit trail, and the outcomes of commands."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Container, Iterable, Mapping, Sequence
from collections.abc import Collection as Items
from datetime import datetime

from pymongo import DeleteMany, IndexModel, InsertOne, UpdateMany

from ...schemas.base import in_parts
from ...schemas.commands import Receipt
from ...schemas.errors import Conflict
from ...schemas.ids import User
from ...schemas.memories import CURRENT, FADING, REMOVED, Change, KeyedTriple, Memory, Order, ScopedKey, Tier
from ...schemas.outlines import Outline, OutlinePage, later, shared
from .audit_rows import Version, last_whole, may_be_short, shortened, states_of, version_before, version_of
from .collection import CHANGES, ChangeTracked, Collection, Document, Owners, Page, after_cursor, guard, owned_by
from .memory_filters import HAS_TRIPLE, IS_CURRENT, IS_FACT, LASTING, MemoryFilter, behind, naming

_SHORT_TERM = {"type": "short-term"}
_UNFINISHED = {"pending.version": {"$gte": 1}}
_ROWS_PER_NODE = 50
_OUTLINES_PER_PAGE, _IDS_PER_UPDATE = 250, 1_000
_OUTLINE_FIELDS = [
    *("content", "scope", "key", "status", "category", "wordings", "periods", "imported.id"),
    *(f"observations.{name}" for name in ("source", "speaker", "order")),
]


class Memories(ChangeTracked[Memory]):
    name = "memories"
    model = Memory
    counter = "revision"
    indexes = [  # noqa: RUF012
        IndexModel([("userKey", 1), ("sources", 1)]),
        IndexModel([("userKey", 1), ("createdAt", -1), ("_id", -1)]),
        IndexModel([("userKey", 1), ("expiresAt", 1)], partialFilterExpression=_SHORT_TERM),
        IndexModel([("tenant_id", 1), ("user_id", 1)]),
        IndexModel([("userKey", 1), ("scope", 1), ("key", 1)]),
        CHANGES,
        # With these, a write reads only the memories that bear on it.
        IndexModel([("userKey", 1), ("type", 1), ("status", 1), ("category", 1), ("importance", 1)]),
        IndexModel([("userKey", 1), ("observations.wording", 1)]),
        IndexModel([("userKey", 1), ("observations.timestamp", 1)], partialFilterExpression=HAS_TRIPLE),
        IndexModel([("userKey", 1), ("pending.version", 1)], partialFilterExpression=_UNFINISHED),
        IndexModel([("userKey", 1), ("imported.id", 1)], partialFilterExpression={"imported.id": {"$exists": True}}),
        *(
            IndexModel(key, sparse=True)
            for key in ("links.by", "links.of", "triples.subject_key", "triples.object_key")
        ),
    ]

    async def owners(self, page: Page, tenant_id: str | None) -> list[User]:
        return await self.users(page, {"tenant_id": tenant_id} if tenant_id else None)

    async def users_to_sweep(self, page: Page, now: datetime, reads: int) -> list[User]:
        """Find users with a short-term memory that has expired, or that was read often enough to be promoted."""
        return await self.users(page, _to_sweep(now, reads))

    async def to_sweep(self, user: User, now: datetime, reads: int) -> list[Memory]:
        return await self._find({"userKey": user.key} | _to_sweep(now, reads))

    async def owner_of(self, memory_id: str) -> User | None:
        """For a request that names no user. On a sharded cluster, this asks every shard."""
        found = await self._find({"_id": memory_id})
        return found[0].user if found else None

    async def existing(self, user: User, ids: Iterable[str]) -> set[str]:
        return await self._ids({"userKey": user.key, "_id": {"$in": list(ids)}})

    async def count_keyed(self, user: User, scopes: Iterable[str | None]) -> int:
        query = owned_by(user) | {"scope": {"$in": list(scopes)}, "key": {"$gt": ""}}
        return await self._count(query)

    async def all_if_few(self, user: User, limit: int) -> list[Memory] | None:
        """Return all of the user's memories, or None if there are more than `limit`."""
        with guard():
            documents = await self._collection.find({"userKey": user.key}, limit=limit + 1).to_list(None)
        return None if len(documents) > limit else [self._parse(document) for document in documents]

    async def count_current(self, user: User, tier: Tier) -> int:
        return await self._count({"userKey": user.key, "type": tier} | IS_CURRENT)

    async def has_unfinished(self, user: User) -> bool:
        return bool(await self._ids({"userKey": user.key} | _UNFINISHED))

    async def from_events(self, event_ids: Mapping[User, Items[str]]) -> list[Memory]:
        return await self._of_each("sources", event_ids, lambda document: document["sources"])

    async def worded(self, wording_keys: Mapping[User, Items[str]]) -> list[Memory]:
        return await self._of_each("observations.wording", wording_keys, lambda document: document["wordings"])

    async def _of_each(
        self, field: str, wanted: Mapping[User, Items[str]], values_of: Callable[[Document], Iterable[str]]
    ) -> list[Memory]:
        """One query serves all the users, so it may also find one user's rows by another's values."""
        if not (by_key := {user.key: set(values) for user, values in wanted.items() if values}):
            return []
        query = {"userKey": {"$in": list(by_key)}, field: {"$in": list(set().union(*by_key.values()))}}
        with guard():
            documents = await self._collection.find(query).to_list(None)
        return await self._open([one for one in documents if not by_key[one["userKey"]].isdisjoint(values_of(one))])

    async def outlines(self, user: User, ids: Items[str] | None = None) -> AsyncIterator[OutlinePage]:
        """Yield the outlines of the memories that have a vector, oldest first. `ids` keeps it to those."""
        query = {"userKey": user.key, "type": "long-term", "status": {"$nin": REMOVED}, "content": {"$gt": ""}}
        query |= {} if ids is None else {"_id": {"$in": list(ids)}}
        found = self._collection.find(query, _OUTLINE_FIELDS, sort=["createdAt"], batch_size=_OUTLINES_PER_PAGE)
        while True:
            with guard():
                documents = await found.to_list(_OUTLINES_PER_PAGE)
            if not documents:
                return
            orders = (seen.get("order", 0) for document in documents for seen in document["observations"])
            yield OutlinePage(list(map(_outline, documents)), max(orders, default=0))

    async def with_keys(self, user: User, keys: Items[ScopedKey]) -> list[Memory]:
        return await self._find({"$or": [owned_by(user) | key._asdict() for key in keys]}) if keys else []

    async def imported_as(self, user: User, import_ids: Items[str]) -> list[Memory]:
        return await self._find({"userKey": user.key, "imported.id": {"$in": list(import_ids)}}) if import_ids else []

    async def with_links(self, user: User, ids: Items[str], apart_from: Items[str]) -> list[Memory]:
        """Return the memories that have these ids, and those that store a link to one of them."""
        named = [{field: {"$in": list(ids)}} for field in ("_id", "links.by", "links.of")]
        query = {"userKey": user.key, "$or": named, "$expr": _none_of(apart_from)}
        return sorted(await self._find(query), key=lambda memory: memory.id)

    async def least_important(self, user: User, limit: int) -> list[Memory]:
        """Return fading facts from conversations that are not pinned, and are unlikely to have replaced another."""
        query = {"userKey": user.key, "pinned": False} | IS_FACT
        query |= {"links.kind": {"$nin": ["ends", "covers"]}, "observations.position.topic": {"$exists": False}}
        # Asked apart, each is read from the index in order. Release 0.1.0 stored no category.
        kinds = {"category": {"$in": FADING}}, {"category": None, "$nor": LASTING}
        found = [row for kind in kinds for row in await self._find(query | kind, sort=["importance"], limit=limit)]
        return sorted(found, key=lambda memory: memory.importance)[:limit]

    async def first_naming(self, user: User, node_keys: Items[str]) -> list[Memory]:
        """Return at least one memory for each of the nodes that any memory names."""
        found: list[Memory] = []
        left = set(node_keys)
        while left and (more := await self._find(owned_by(user) | naming({"$in": list(left)}), limit=len(left))):
            found += more
            left -= {key for memory in more for triple in memory.triples for key, _ in triple.ends}
        return found

    async def on_edges(self, user: User, triples: Sequence[KeyedTriple], apart_from: Container[str]) -> list[Memory]:
        """Return the facts that lie on the triples' edges."""
        if not triples:
            return []
        keys = {f"triples.{key}": {"$in": [getattr(one, key) for one in triples]} for key in ("object_key", "edge_key")}
        with guard():
            documents = await self._collection.find(owned_by(user) | keys | IS_FACT).to_list(None)
        return await self._open([document for document in documents if document["_id"] not in apart_from])

    async def on_nodes(self, user: User, node_keys: Items[str]) -> list[Memory]:
        """Return enough facts to derive the nodes."""
        found = await asyncio.gather(*(self._on_node(user, key) for key in node_keys))
        return list({memory.id: memory for memories in found for memory in memories}.values())

    async def _on_node(self, user: User, key: str) -> list[Memory]:
        """A node takes only its times from its facts, so of very many, the first and the last said are enough."""
        query = owned_by(user) | naming(key) | IS_FACT
        if len(found := await self._find(query, limit=_ROWS_PER_NODE)) < _ROWS_PER_NODE:
            return found
        query |= HAS_TRIPLE
        return [row for way in (1, -1) for row in await self._find(query, [("observations.timestamp", way)], 1)]

    async def sources_behind(self, user: User, graph_id: str) -> list[str]:
        """Return the ids of the events and commands that a node or an edge is derived from."""
        with guard():
            return await self._collection.distinct("sources", owned_by(user) | behind(graph_id))

    async def listed(
        self, user: User, wanted: MemoryFilter, order: Order, cursor: tuple[datetime, str] | None, limit: int
    ) -> list[Memory]:
        """Return the latest first. `cursor` is the time and the id of the last one on the previous page."""
        field = Memory.model_fields[order].alias or order
        query = owned_by(user) | {"$and": [*wanted.clauses(), after_cursor(field, cursor)]}
        return await self._find(query, sort=[(field, -1), ("_id", -1)], limit=limit)

    async def count_listed(self, user: User, wanted: MemoryFilter) -> int:
        return await self._count(owned_by(user) | {"$and": list(wanted.clauses())})

    async def clear_pending(self, memories: Sequence[Memory]) -> None:
        """Raise `Conflict` if another owner changed one meanwhile, as we may have overwritten its vector or edges."""
        ids: dict[tuple[User, int], list[str]] = defaultdict(list)
        for memory in memories:
            ids[memory.user, memory.revision].append(memory.id)
        queries = (
            owned_by(user) | {"_id": {"$in": part}, "revision": revision, "pending": {"$ne": []}}
            for (user, revision), own in ids.items()
            for part in in_parts(own, _IDS_PER_UPDATE)
        )
        if await self._write([UpdateMany(query, {"$set": {"pending": []}}) for query in queries]) < len(memories):
            raise Conflict("another owner wrote to memories meanwhile")


def _none_of(ids: Items[str]) -> Document:
    """As an expression, this cannot tempt MongoDB to scan the index of `_id`."""
    return {"$not": {"$in": ["$_id", {"$literal": list(ids)}]}}


def _outline(document: Document) -> Outline:
    """This gives what `Outline.of` would, without the cost of a whole `Memory`."""
    seen, periods = document["observations"], document["periods"]
    return Outline(
        id=document["_id"],
        content=document["content"],
        scope=shared(document.get("scope")),
        speaker=shared(next((one["speaker"] for one in seen if one.get("speaker")), None)),
        source=seen[0]["source"],
        is_lesson=document.get("category") == "lesson",
        has_one_source=all(one["source"] == seen[0]["source"] for one in seen),
        has_key=bool(document.get("key")),
        is_imported=bool(document.get("imported")),
        later_wordings=later([wording["content"] for wording in document["wordings"].values()]),
        ended=None if document["status"] in CURRENT else tuple((p["valid_from"], p["valid_to"]) for p in periods),
    )


def _to_sweep(now: datetime, reads: int) -> Document:
    read_often = {"accessCount": {"$gte": reads}, "status": "active", "key": None}
    return _SHORT_TERM | {"$or": [{"expiresAt": {"$lte": now}}, read_often]}


class Audits(Collection[Change]):
    """Callers give and get whole changes. `audit_rows` says how they are stored."""

    name = "memory_audits"
    model = Change
    indexes = [IndexModel([("memoryId", 1), ("version", 1)]), IndexModel("cause"), IndexModel("userKey")]  # noqa: RUF012

    async def add(self, items: Iterable[Change]) -> bool:
        """Insert those that are not there yet, and return whether that was all of them."""
        rows = [self._document(item) for item in items]
        states = await self._states(rows, filter(may_be_short, rows))
        befores = (states.get(version_before(row)) if may_be_short(row) else None for row in rows)
        rows = [shortened(row, old) if old else row for row, old in zip(rows, befores, strict=True)]
        try:
            await self._write(list(map(InsertOne, rows)))  # it costs less, and only a replay finds a row there
        except Conflict:
            await self._keep_first(rows)
            return False
        return True

    async def _open(self, documents: list[Document]) -> list[Change]:
        """A short row with none before it is left out. Only an erasure leaves one so, and deletes it too."""
        states = await self._states(documents, (row for row in documents if "after" not in row))
        return [self._parse(row | {"after": state}) for row in documents if (state := states.get(version_of(row)))]

    async def _states(self, rows: list[Document], short: Iterable[Document]) -> dict[Version, Document]:
        """Return the states at `rows`, and at the versions before those of them that are `short`."""
        at_hand = set(map(version_of, rows))
        earlier = [
            {"userKey": row["userKey"], "memoryId": row["memoryId"]}
            | {"version": {"$gte": last_whole(row["version"]), "$lt": row["version"]}}
            for row in short
            if version_before(row) not in at_hand
        ]
        fields = ["memoryId", "version", "after", "difference"]
        with guard():
            found = await self._collection.find({"$or": earlier}, fields).to_list(None) if earlier else []
        return states_of([*found, *rows])

    async def caused_by(self, owners: Owners, causes: Items[str], apart_from: Items[str] = ()) -> list[Change]:
        query = owned_by(owners) | {"cause": {"$in": list(causes)}}
        return await self._find(query | ({"$expr": _none_of(apart_from)} if apart_from else {})) if causes else []

    async def of_memory(self, user: User, memory_id: str, below: int | None, limit: int) -> list[Change]:
        """Return a memory's entries, newest first, with as many sources as the memory itself shows."""
        query = {"memoryId": memory_id, "userKey": user.key} | ({} if below is None else {"version": {"$lt": below}})
        changes = await self._find(query, sort=[("version", -1)], limit=limit)
        memory = await Memories(self._collection.database).one(user, memory_id)
        return [change.with_earlier_sources(memory) for change in changes] if memory else changes

    async def delete_from(self, user: User, versions: Mapping[str, int]) -> None:
        """For each memory, delete the entries at the given version and later."""
        entries = ({"memoryId": key, "version": {"$gte": version}} for key, version in versions.items())
        await self._write([DeleteMany(owned_by(user) | query) for query in entries])

    async def retain(self, user: User, memory_ids: Iterable[str]) -> None:
        with guard():
            await self._collection.delete_many({"userKey": user.key, "memoryId": {"$nin": list(memory_ids)}})


class Receipts(Collection[Receipt]):
    name = "commands"
    model = Receipt
    indexes = [IndexModel("userKey")]  # noqa: RUF012
