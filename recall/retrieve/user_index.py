"""One user's events, chains and memories, held in memory for search.

Every read first asks MongoDB what has changed since the last, so the index is never stale.
"""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from ...cognition.ranking.transcript import Texts, Transcript
from ...schemas.base import in_parts
from ...schemas.chains import Chain, Segment
from ...schemas.errors import Outage, SetupError
from ...schemas.events import Event
from ...schemas.ids import User
from ...schemas.memories import REMOVED, Memory
from ...sinks.blobs import read_attachment
from ...sinks.milvus import Passage, Space
from ...sinks.mongo.collection import NEVER
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder

Item = TypeVar("Item", Chain, Memory)

_FETCH_SECONDS = 3
_VECTORS_PER_FETCH, _TEXTS_PER_EMBEDDING = 1_000, 64
_CHARS_PER_UNIT = 500  # a text counts as one event, and one more for each of these
_EMPTY_INDEX_UNITS = 10


class PendingVectors:
    """The rows whose vectors must still be read from Milvus or computed."""

    def __init__(self, space: Space, texts: Texts) -> None:
        self._space = space
        self._texts = texts
        self._wanted: dict[int, Passage] = {}
        self._to_embed: dict[int, str] = {}

    def want(self, row: int, passage: Passage) -> None:
        self._wanted[row] = passage

    def want_embedded(self, row: int, text: str) -> None:
        """A short-term memory has no vector in Milvus, so it is embedded here."""
        self._to_embed[row] = text

    def drop(self, row: int) -> None:
        self._wanted.pop(row, None)
        self._to_embed.pop(row, None)
        self._texts.set_vector(row, None)

    async def fetch(self, stores: Stores) -> None:
        """A stage writes MongoDB before Milvus, so a vector that is not there yet stays wanted."""
        for part in in_parts(list(self._wanted.items()), _VECTORS_PER_FETCH):
            found = await asyncio.wait_for(stores.milvus.get(self._space, [p for _, p in part]), _FETCH_SECONDS)
            for row, passage in part:
                if passage.key in found:
                    self._texts.set_vector(row, found[passage.key])
                    del self._wanted[row]

    async def embed(self, encoder: Encoder) -> None:
        for part in in_parts(list(self._to_embed.items()), _TEXTS_PER_EMBEDDING):
            vectors = await encoder.embed(text for _, text in part)
            for row, text in part:
                self._texts.set_vector(row, vectors[text])
                del self._to_embed[row]


class IndexedItems(Generic[Item]):
    """A user's chains or memories. An item whose text changes gets a new row."""

    def __init__(self, space: Space, dimensions: int) -> None:
        self.texts = Texts(dimensions)
        self.vectors = PendingVectors(space, self.texts)
        self.items: dict[str, Item] = {}
        self.rows: dict[str, int] = {}
        self._searched: dict[str, str] = {}

    def put(self, item: Item, text: str) -> None:
        if self._searched.get(item.id) != text:
            if item.id in self.rows:
                self.vectors.drop(self.rows[item.id])
            self.rows[item.id], self._searched[item.id] = self.texts.add_text(text), text
        elif self.items[item.id].status == item.status:
            self.items[item.id] = item
            return
        self.items[item.id] = item
        if item.status == "archived":
            self.vectors.drop(self.rows[item.id])
        elif isinstance(item, Memory) and not item.has_vector:
            self.vectors.want_embedded(self.rows[item.id], item.content)
        else:
            self.vectors.want(self.rows[item.id], Passage.of(item))

    def remove(self, key: str) -> None:
        if self.items.pop(key, None):
            self.vectors.drop(self.rows.pop(key))
            del self._searched[key]


class UserIndex:
    def __init__(self, user: User, dimensions: int) -> None:
        self.user = user
        self.lock = asyncio.Lock()  # held from the refresh to the end of the read
        self.erasures = 0  # the summed `progress` of the user's tombstones, when this was last emptied
        self._dimensions = dimensions
        self._empty()

    def _empty(self) -> None:
        dimensions = self._dimensions
        self.size = _EMPTY_INDEX_UNITS
        self.transcript = Transcript(dimensions)
        self.chains: IndexedItems[Chain] = IndexedItems(Space.CHAINS, dimensions)
        self.memories: IndexedItems[Memory] = IndexedItems(Space.MEMORIES, dimensions)
        self.segments: dict[str, Segment] = {}
        self.row_of: dict[str, int] = {}  # by event_id
        self.chain_of: dict[int, str] = {}  # by row
        self._event_vectors = PendingVectors(Space.EVENTS, self.transcript)
        self._archived_rows: set[int] = set()
        self._marks = (NEVER, NEVER, NEVER)

    def rows(self, event_ids: Iterable[str]) -> list[int]:
        return [self.row_of[event_id] for event_id in event_ids if event_id in self.row_of]

    def events(self, rows: Iterable[int]) -> list[Event]:
        return [self.transcript.events[row] for row in rows]

    def chain_rows(self, chain: Chain) -> list[int]:
        segments = filter(None, (self.segments.get(member.segment_id) for member in chain.members))
        return sorted(row for segment in segments for row in self.rows(segment.event_ids))

    async def refresh(self, stores: Stores) -> None:
        mongo, user = stores.mongo, self.user
        if (erasures := sum(t.progress for t in await mongo.tombstones.of_users([user]))) != self.erasures:
            self.erasures = erasures
            self._empty()
        # These are read in the reverse order of writing, so whatever a document refers to is found too.
        (chains, chain_mark), (memories, memory_mark) = await asyncio.gather(
            mongo.chains.changed(user, self._marks[0]), mongo.memories.changed(user, self._marks[1])
        )
        segments, segment_mark = await mongo.segments.changed(user, self._marks[2])
        known = self.transcript.events
        events = await mongo.events.after(user, known[-1].seq if known else 0)
        texts = [await _whole_text(event, stores) for event in events]
        if events or segments or chains or memories:
            await asyncio.to_thread(self._apply, events, texts, segments, chains, memories)
        self._marks = chain_mark, memory_mark, segment_mark
        if short_term := {key for key, memory in self.memories.items.items() if memory.type == "short-term"}:
            for key in short_term - await mongo.memories.existing(short_term):  # the sweep job has deleted these
                self.memories.remove(key)

    async def fetch_vectors(self, stores: Stores, encoder: Encoder) -> bool:
        """Return False if Milvus or the embedder is unavailable. The vectors already held stay usable."""
        try:
            await asyncio.wait_for(self.memories.vectors.embed(encoder), _FETCH_SECONDS)
            await stores.milvus.check_port()
            for vectors in (self._event_vectors, self.chains.vectors, self.memories.vectors):
                await vectors.fetch(stores)
        except (Outage, SetupError, TimeoutError):
            return False
        return True

    def _apply(
        self,
        events: Sequence[Event],
        texts: Sequence[str],
        segments: Sequence[Segment],
        chains: Sequence[Chain],
        memories: Sequence[Memory],
    ) -> None:
        for event, text in zip(events, texts, strict=True):
            row = self.row_of[event.event_id] = self.transcript.add(event, text)
            self._event_vectors.want(row, Passage.of(event))
            self.size += 1 + (len(text) + len(str(event.metadata))) // _CHARS_PER_UNIT
        for segment in segments:
            self.segments[segment.id] = segment
            for row in (rows := self.rows(segment.event_ids)):
                self.transcript.set_segment(row, segment.id)
                if segment.chain_id:
                    self.chain_of[row] = segment.chain_id
            if not segment.chain_id:
                self._set_archived(rows, segment.status == "archived")
        for chain in chains:
            self.chains.put(chain, f"{chain.topic}\n{chain.summary}\n{' '.join(chain.entities)}")
            self._set_archived(self.chain_rows(chain), chain.status == "archived")
        for memory in memories:
            self.size += (memory.id not in self.memories.items) * (1 + len(memory.content) // _CHARS_PER_UNIT)
            if memory.status in REMOVED:
                self.memories.remove(memory.id)
            else:
                links = (f"{triple.predicate} {triple.object.name}" for triple in memory.triples)
                self.memories.put(memory, "\n".join([memory.content, *links]))

    def _set_archived(self, rows: Iterable[int], archived: bool) -> None:
        """Archived vectors are dropped here too, so that a cached index answers as a new one would."""
        for row in rows:
            if archived:
                self._archived_rows.add(row)
                self._event_vectors.drop(row)
            elif row in self._archived_rows:
                self._archived_rows.remove(row)
                self._event_vectors.want(row, Passage.of(self.transcript.events[row]))


async def _whole_text(event: Event, stores: Stores) -> str:
    """An event holds only the start of a very long text."""
    for attachment in event.attachments:
        if attachment.kind == "text" and (data := await read_attachment(stores.blobs, event, attachment)):
            return data.decode()
    return event.text
