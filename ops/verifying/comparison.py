"""One look at the derived stores, and one repair of what it found."""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from ...schemas.events import Window
from ...schemas.ids import User
from ...sinks.inventory import blob_user_keys, user_with_key
from ...sinks.milvus import Space
from ...sinks.search_pages import PageWriter
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder, VectorIndex
from ..rebuilding import restore_graph, until_steady
from .blobs import compare_blobs, is_shared, repair_blobs
from .findings import Finding, Kind, Store
from .graph import compare_graph
from .search_pages import compare_pages
from .vectors import compare_vectors
from .windows import compare_windows, repair_windows


class Owner(NamedTuple):
    """Whose data to look at. Milvus and the blob store list only keys, so a user whom MongoDB lacks has no name."""

    key: str
    user: User | None = None


@dataclass
class Comparison:
    stores: Stores
    encoder: Encoder
    absent: set[Space] = field(default_factory=set)
    _shared_blobs: bool = True
    _marked: dict[User, set[Window]] = field(default_factory=lambda: defaultdict(set))
    _with_vectors: dict[Space, set[str]] = field(default_factory=dict)

    async def prepare(self) -> None:
        self.absent = await self.stores.milvus.missing_collections()
        self._shared_blobs = await is_shared(self.stores)
        for user, window in await self.stores.mirror.marked() if self.stores.settings.redis_mirror else ():
            self._marked[user].add(window)

    async def owners(self) -> dict[str, Owner]:
        """Return, by key, everybody of whom a derived store holds something."""
        await self._list_vectors()
        keys = (await blob_user_keys(self.stores)).union(*self._with_vectors.values())
        named = await self.stores.graph.users() | await self.stores.mongo.search_pages.owners() | self._marked.keys()
        return {key: Owner(key) for key in keys} | {user.key: Owner(user.key, user) for user in named}

    async def before_look(self, owners: Collection[Owner]) -> None:
        if not all(owner.user for owner in owners):
            await self._list_vectors()

    async def _list_vectors(self) -> None:
        self._with_vectors = {s: await self.stores.milvus.user_keys(s) for s in Space if s not in self.absent}

    async def look(self, owner: Owner, only: Collection[Store]) -> set[Finding]:
        """Compare these stores. What a worker is writing just now shows as a finding too."""
        return {finding for store in only async for finding in self._compare(store, owner)}

    async def _compare(self, store: Store, owner: Owner) -> AsyncIterator[Finding]:
        stores = self.stores
        if not (user := owner.user):
            findings = self._compare_nameless(store, owner.key)
        elif store is Store.MILVUS:
            findings = compare_vectors(user, stores, self.encoder, self.absent)
        elif store is Store.GRAPH:
            findings = compare_graph(user, stores)
        elif store is Store.PAGES:
            findings = compare_pages(user, stores)
        elif store is Store.REDIS:
            findings = compare_windows(user, stores, self._marked.get(user, ()))
        else:
            are_ours = not self._shared_blobs and bool(await user_with_key(stores.mongo, user.key))
            findings = compare_blobs(user, stores, are_ours=are_ours)
        async for finding in findings:
            yield finding

    async def _compare_nameless(self, store: Store, key: str) -> AsyncIterator[Finding]:
        if await user_with_key(self.stores.mongo, key):
            return  # their first event has been stored since
        if store is Store.MILVUS:
            for space in (space for space, keys in self._with_vectors.items() if key in keys):
                yield Finding(store, f"users in {space.collection}", Kind.STRAY, None, key)
        elif store is Store.BLOBS and await self.stores.blobs.under(f"{key}/"):
            yield Finding(store, "users", Kind.UNCLAIMED, None, key)

    async def repair(self, owner: Owner, findings: Collection[Finding]) -> None:
        """Rebuild the parts that differ. Only another look tells whether that worked."""
        stores, user = self.stores, owner.user
        if not user:
            for space in Space:
                await stores.milvus.delete_user(space, owner.key)
            if not (user := await user_with_key(stores.mongo, owner.key)):  # they may have begun just now
                return
        fixable = [finding for finding in findings if finding.kind not in (Kind.LOST, Kind.UNREADABLE)]
        by_store = {store: [finding for finding in fixable if finding.store is store] for store in Store}

        async def rebuild() -> None:
            if by_store[Store.BLOBS]:  # first, since archiving deletes the vectors of a chain that may just be revived
                await repair_blobs(user, stores, by_store[Store.BLOBS])
            for space in Space if by_store[Store.MILVUS] or by_store[Store.BLOBS] else ():
                await VectorIndex(space, stores, self.encoder).reconcile(user)
            if by_store[Store.PAGES]:
                await PageWriter(user, stores, self.encoder).rebuild()
            if by_store[Store.GRAPH]:
                await restore_graph(user, stores)
            if by_store[Store.REDIS]:
                await repair_windows(user, stores, by_store[Store.REDIS])

        await until_steady(user, stores, rebuild)
