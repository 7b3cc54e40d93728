"""Search pages, and the positions of the documents that they are made from."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bson import Timestamp
from pymongo import IndexModel, ReplaceOne

from ...schemas.base import in_parts
from ...schemas.ids import User, digest, sha256
from ...schemas.search_pages import PageKind, SearchPage
from .chains import Chains
from .collection import Collection, Document, guard, owned_by, with_id
from .events import Events
from .memories import Memories

_PIECE_BYTES = 8 * 2**20
_COUNTER_BITS = 30  # of a timestamp, which leaves room for its seconds in a signed integer
_COLLECTIONS: dict[PageKind, str] = {"events": Events.name, "chains": Chains.name, "memories": Memories.name}


class Source(NamedTuple):
    position: int
    id: str
    mark: str  # it differs if the document is another, or has been saved again


def digest_of(sources: Iterable[Source]) -> str:
    return digest(*(source.mark for source in sources))


def as_mark(position: int) -> Timestamp:
    """Return the `changed` of a chain or a memory at this position."""
    return Timestamp(*divmod(position, 2**_COUNTER_BITS))


def piece_ids(page: SearchPage) -> list[str]:
    named = "page", *page.user, page.kind, page.layout, page.after, page.upto, page.sources, page.content
    return [digest(*named, piece) for piece in range(page.pieces)]


class SearchPages(Collection[SearchPage]):
    """Callers give and get a page as its first piece, and its data apart from that."""

    name = "search_pages"
    model = SearchPage
    indexes = [IndexModel("userKey")]  # noqa: RUF012

    async def heads(self, user: User) -> list[SearchPage]:
        """Return every piece that is stored, without its data."""
        with guard():
            return list(map(self._parse, await self._collection.find(owned_by(user), {"data": 0}).to_list(None)))

    async def usable(self, heads: Sequence[SearchPage], layout: str) -> dict[PageKind, list[SearchPage]]:
        """Choose whole pages that follow each other from the start. The others are left over from a crash."""
        stored, by_start = {head.id for head in heads}, defaultdict[tuple[PageKind, int], list[SearchPage]](list)
        for head in heads:
            if head.layout == layout and not head.piece and (head.pieces == 1 or stored.issuperset(piece_ids(head))):
                by_start[head.kind, head.after].append(head)
        found: dict[PageKind, list[SearchPage]] = {kind: [] for kind in _COLLECTIONS}
        for kind, pages in found.items():
            while following := by_start[kind, pages[-1].upto if pages else 0]:
                pages.append(max(following, key=lambda page: (page.upto, page.id)))
        found["events"] = await self._anchored(found["events"])
        return found

    async def _anchored(self, pages: list[SearchPage]) -> list[SearchPage]:
        """Leave out the last pages if their last events were erased, as new events may have taken those numbers."""
        for tried in (pages[-1:], pages[:-1]) if pages else ():
            ends = owned_by(pages[0].user) | {"seq": {"$in": [page.upto for page in tried]}}
            marks = {source.mark for source in await self._sources("events", ends)}
            if intact := [page.upto for page in tried if page.anchor in marks]:
                return [page for page in pages if page.upto <= intact[-1]]
        return []

    async def data_of(self, user: User, pages: Sequence[SearchPage]) -> list[bytes | None]:
        """None is for a page that has been deleted."""
        ids = [piece_ids(page) if page.pieces > 1 else [page.id] for page in pages]
        with guard():
            found = self._collection.find(owned_by(user) | {"_id": {"$in": [k for own in ids for k in own]}}, ["data"])
            data = {row["_id"]: row["data"] for row in await found.to_list(None)}
        return [b"".join(map(data.__getitem__, own)) if data.keys() >= set(own) else None for own in ids]

    async def add(self, page: SearchPage, data: bytes) -> SearchPage:
        """`page` needs no id and no content."""
        parts = in_parts(data, _PIECE_BYTES)
        page = page.model_copy(update={"content": sha256(data), "size": len(data), "pieces": len(parts)})
        pieces = [page.model_copy(update={"id": key, "piece": place}) for place, key in enumerate(piece_ids(page))]
        stored = {one.id: self._document(one) | {"data": part} for one, part in zip(pieces, parts, strict=True)}
        await self._write([ReplaceOne(with_id(key, page.user), one, upsert=True) for key, one in stored.items()])
        return pieces[0]

    async def users_among(self, users: Iterable[User]) -> list[User]:
        """Return those who have pages."""
        by_key = {user.key: user for user in users}
        with guard():
            keys = await self._collection.distinct("userKey", owned_by(by_key.values())) if by_key else []
        return [by_key[key] for key in keys]

    async def owners(self) -> set[User]:
        steps = [{"$group": {"_id": {name: f"${name}" for name in User._fields}}}]
        with guard():
            return {User(**row["_id"]) async for row in self._collection.aggregate(steps)}

    async def count_sources(self, user: User, kind: PageKind, most: int = 0) -> int:
        with guard():
            collection = self._collection.database[_COLLECTIONS[kind]]
            return await collection.count_documents(owned_by(user), **{"limit": most} if most else {})

    async def sources(self, user: User, kind: PageKind, after: int = 0, limit: int = 0) -> list[Source]:
        """List the documents past a position, in order."""
        later = {"seq": {"$gt": after}} if kind == "events" else {"changed": {"$gt": as_mark(after)}}
        return await self._sources(kind, owned_by(user) | later, limit)

    async def _sources(self, kind: PageKind, query: Document, limit: int = 0) -> list[Source]:
        collection = self._collection.database[_COLLECTIONS[kind]]
        fields = ["seq", "source"] if kind == "events" else ["changed"]
        with guard():
            return list(map(_source, await collection.find(query, fields, sort=fields[:1], limit=limit).to_list(None)))


def _source(row: Document) -> Source:
    if changed := row.get("changed"):
        position = (changed.time << _COUNTER_BITS) + changed.inc
        return Source(position, row["_id"], f"{row['_id']} {position}")
    return Source(row["seq"], row["_id"], f"{row['_id']} {row['seq']} {row['source']['offset']}")
