"""Vectors for passages. Each comes from the cache or from Milvus, or else is embedded and stored."""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence

from cachetools import LRUCache

from ..cognition.embedding.embedder import Embedder, Vector
from ..cognition.ranking.passages import embedded_passages, is_long
from ..schemas.chains import Chain
from ..schemas.events import Event
from ..schemas.ids import User
from .blobs import Blobs, read_whole_text
from .guard import Guard
from .milvus import Passage, Space
from .stores import Stores

# Any text can be embedded, so a failure is never the record's fault.
_guard = Guard("embedder", Exception, quoting=r"(?<=Error code: \d{3}).*")
_CACHED_VECTORS = 6_000
_EVENTS_PER_PAGE = _PASSAGES_PER_PAGE = 512


class Encoder:
    """Runs the embedder off the event loop, one call at a time, since each call already uses every core."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._turn = asyncio.Lock()

    async def embed(self, texts: Iterable[str]) -> dict[str, Vector]:
        if not (distinct := list(dict.fromkeys(texts))):
            return {}
        async with self._turn:
            vectors = await _guard.in_thread(self._embedder.embed, distinct)
        # Copies, so that a cached row does not keep its whole batch alive.
        return {text: vector.copy() for text, vector in zip(distinct, vectors, strict=True)}

    def embed_blocking(self, texts: Sequence[str]) -> Vector:
        """Embed from a thread, for rules that find out only there which texts they need."""
        with _guard():
            return self._embedder.embed(texts)


class VectorIndex:
    """One stage's view of one collection.

    A stored vector is never computed again: int8 results shift with the batch that a text is in.
    """

    def __init__(self, space: Space, stores: Stores, encoder: Encoder) -> None:
        self._space = space
        self._milvus = stores.milvus
        self._mongo = stores.mongo
        self._blobs = stores.blobs
        self._encoder = encoder
        self._cache: LRUCache[str, tuple[str, Vector]] = LRUCache(_CACHED_VECTORS)

    def drop_caches(self) -> None:
        self._cache.clear()

    def uncache(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._cache.pop(key, None)

    def has_cached(self, key: str) -> bool:
        return key in self._cache

    async def ensure(
        self,
        passages: Sequence[Passage],
        *,
        new: Collection[str] = (),
        embedded: Mapping[str, Vector] | None = None,
    ) -> dict[str, Vector]:
        """Return each passage's vector, having stored those that were missing.

        `new` names keys that cannot be in Milvus yet, which saves the look-up. `embedded` holds vectors,
        by text, that the caller has computed already.
        """
        vectors: dict[str, Vector] = {}
        for passage in passages:
            if (cached := self._cache.get(passage.key)) and cached[0] == passage.text_digest:
                vectors[passage.key] = cached[1]
        unknown = [passage for passage in passages if passage.key not in vectors]
        # Not `find`: a vector that was deleted a moment ago must be stored again.
        vectors |= await self._milvus.get(self._space, [passage for passage in unknown if passage.key not in new])
        missing = [passage for passage in unknown if passage.key not in vectors]
        by_text = dict(embedded or {})
        by_text |= await self._encoder.embed(passage.text for passage in missing if passage.text not in by_text)
        vectors |= {passage.key: by_text[passage.text] for passage in missing}
        await self._milvus.upsert(self._space, missing, vectors)
        for passage in unknown:
            self._cache[passage.key] = passage.text_digest, vectors[passage.key]
        return vectors

    async def reconcile(self, user: User, on_events: Callable[[list[Event]], None] = lambda _: None) -> int:
        """Make the user's vectors agree with MongoDB, and return their number. `on_events` is for showing progress.

        Milvus is listed first. A document is written before its vector, so a new one is never taken for a stray.
        """
        wanted: set[str] = set()
        for may_delete in (True, False):  # the second round restores a chain that was revived during the deleting
            stored, wanted = await self._milvus.digests_of(self._space, user), set()
            async for passages in self.wanted(user, on_events):
                wanted.update(passage.key for passage in passages)
                if outdated := [passage for passage in passages if stored.get(passage.key) != passage.text_digest]:
                    self.drop_caches()
                    await self.ensure(outdated)
            if not may_delete or not (strays := stored.keys() - wanted):
                break
            await self._milvus.delete(self._space, sorted(strays))
        return len(wanted)

    async def wanted(
        self, user: User, on_events: Callable[[list[Event]], None] = lambda _: None
    ) -> AsyncIterator[list[Passage]]:
        """Yield what should have a vector, which is all that is not archived, removed or short-term."""
        mongo, seq = self._mongo, 0
        if self._space is Space.CHAINS:
            yield [Passage.of(chain) for chain in await mongo.chains.of_user(user) if chain.status == "active"]
        elif self._space is Space.MEMORIES:
            yield [Passage.of(memory) for memory in await mongo.memories.of_user(user) if memory.has_vector]
        else:
            while events := await mongo.events.after(user, seq, _EVENTS_PER_PAGE):
                chains = await mongo.chains.get(user, {event.chain_id for event in events if event.chain_id})
                segments = await mongo.segments.get(
                    user, {e.segment_id for e in events if e.segment_id and not e.chain_id}
                )
                archived = {key for key, subject in (chains | segments).items() if subject.status == "archived"}
                warm = [event for event in events if (event.chain_id or event.segment_id) not in archived]
                if self._space is Space.PASSAGES:
                    async for passages in _passages_of(warm, self._blobs):
                        yield passages
                else:
                    yield [Passage.of(event) for event in warm]
                on_events(events)
                seq = events[-1].seq


async def _passages_of(events: Iterable[Event], blobs: Blobs) -> AsyncIterator[list[Passage]]:
    """Yield a page at a time, since a batch of documents can have many thousands."""
    page: list[Passage] = []
    for event in (event for event in events if is_long(event.text)):
        page += Passage.within(event, await asyncio.to_thread(embedded_passages, await read_whole_text(blobs, event)))
        if len(page) >= _PASSAGES_PER_PAGE:
            yield page
            page = []
    if page:
        yield page


async def store_passages(events: Iterable[Event], stores: Stores, encoder: Encoder, *, are_new: bool = False) -> None:
    """Call it before the events' own vectors are stored: a read asks for the passages once it has found those."""
    async for passages in _passages_of(events, stores.blobs):
        new = {passage.key for passage in passages} if are_new else ()
        await VectorIndex(Space.PASSAGES, stores, encoder).ensure(passages, new=new)


async def restore_vectors(chain: Chain, stores: Stores, encoder: Encoder) -> None:
    """Bring back the vectors of a revived chain and of its events."""
    events = await stores.mongo.events.of_chain(chain)
    await store_passages(events, stores, encoder)
    await VectorIndex(Space.EVENTS, stores, encoder).ensure([Passage.of(event) for event in events])
    await VectorIndex(Space.CHAINS, stores, encoder).ensure([Passage.of(chain)])
