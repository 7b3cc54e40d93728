"""One user's events, chains and memories, held in memory for search.

An index holds only the scopes that were asked for, so no step of a read can show another, or be swayed by it.
Every read first asks MongoDB what has changed since the last, so the index is never stale.
"""

import asyncio
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...cognition.language.caches import clear_text_caches
from ...cognition.ranking.columns import NOBODY, Column
from ...cognition.ranking.observations import Observations
from ...cognition.ranking.transcript import Transcript
from ...schemas.chains import Chain, Segment
from ...schemas.erasure import Tombstone
from ...schemas.errors import Outage
from ...schemas.events import Event
from ...schemas.ids import User
from ...schemas.memories import REMOVED, Memory
from ...sinks.milvus import Passage, Space
from ...sinks.mongo import Mongo
from ...sinks.mongo.collection import NEVER
from ...sinks.mongo.stamps import Stamp
from .indexed_items import IndexedItems
from .pending_vectors import GRACE_SECONDS, PendingVectors
from .sources import Sources

_CHARS_PER_UNIT = 500  # a text counts as one event, and one more for each of these and for each passage's vector
_EMPTY_INDEX_UNITS = 10
_SETTLED_SECONDS = 60  # by then, what was ingested or saved has its vector


def erasures_of(tombstones: Iterable[Tombstone]) -> frozenset[tuple[str, int]]:
    """Return a value that changes when a purge starts or ends, even if tombstones are merged or expire meanwhile."""
    return frozenset((tombstone.id, tombstone.progress) for tombstone in tombstones)


class View(NamedTuple):
    """What one read sees of one user."""

    user: User
    scopes: frozenset[str | None]  # with None, for what has no scope


class UserIndex:
    def __init__(self, view: View, dimensions: int) -> None:
        self.view, self.user = view, view.user
        self.lock = asyncio.Lock()  # held from the refresh to the end of the read
        self.erasures = erasures_of([])  # as they were when this was last emptied
        self.degraded = False  # whether the present read lacks something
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
        self._event_vectors = PendingVectors(Space.EVENTS, self.transcript, self._want_passages)
        self._passage_vectors = PendingVectors(Space.PASSAGES, self.transcript.passages.vectors)
        self.pending = {
            Space.EVENTS: self._event_vectors,
            Space.CHAINS: self.chains.vectors,
            Space.MEMORIES: self.memories.vectors,
        }
        self.cut_short: Event | None = None  # an event that is indexed by its start, as the blob store gave no answer
        self._refreshed_at = 0.0
        self._observations: Observations | None = None  # these two are made when a read needs them
        self._chain_rows: Column | None = None
        self._archived_rows: set[int] = set()
        self._keyed: set[str] = set()  # the ids of all the memories with keys, whether or not they are searched
        self._short_term: set[str] = set()
        self._marks = (NEVER, NEVER, NEVER)
        self.stamp: Stamp | None = None  # while MongoDB gives this one, nothing has changed

    @property
    def observations(self) -> Observations:
        if self._observations is None:
            memories = self.memories
            self._observations = Observations(
                ((row, memories.items[key]) for key, row in memories.rows.items()), self.row_of
            )
        return self._observations

    @property
    def chain_row_of_events(self) -> Column:
        if self._chain_rows is None:
            of_events = (self.chain_of.get(row, "") for row in range(len(self.transcript)))
            self._chain_rows = np.array([self.chains.rows.get(key, NOBODY) for key in of_events], dtype=np.int32)
        return self._chain_rows

    @property
    def lacks_vectors(self) -> bool:
        """A passage that is missing is not asked for again."""
        return bool(self._passage_vectors.wanted) or any(pending.has_work for pending in self.pending.values())

    def rows(self, event_ids: Iterable[str]) -> list[int]:
        return [self.row_of[event_id] for event_id in event_ids if event_id in self.row_of]

    def events(self, rows: Iterable[int]) -> list[Event]:
        return [self.transcript.events[row] for row in rows]

    def chain_rows(self, chain: Chain) -> list[int]:
        segments = filter(None, (self.segments.get(member.segment_id) for member in chain.members))
        return sorted(row for segment in segments for row in self.rows(segment.event_ids))

    async def take_stamp(self, mongo: Mongo) -> Stamp:
        counted = {"short_term": bool(self._short_term), "keyed": bool(self._keyed)}
        return await mongo.stamps.read(self.user, self.stamp, **counted)

    async def refresh(self, mongo: Mongo, sources: Sources, stamp: Stamp) -> None:
        """`stamp` was taken for this read. What it shows to be unchanged is not asked for."""
        started = time.time()
        if self.cut_short:
            with suppress(Outage):
                await sources.whole_text(self.cut_short)
                self._empty()
        if stamp != self.stamp:
            memory_mark = self._marks[1]
            await self._read_changes(mongo, sources, stamp)
            # A memory that is later than the stamp could be swept, which would make the stamp come true again.
            self.stamp = stamp if self._marks[1] <= max(memory_mark, stamp.memories) else None
        self._refreshed_at = started

    async def _read_changes(self, mongo: Mongo, sources: Sources, stamp: Stamp) -> None:
        (user, scopes), earlier, self.stamp = self.view, self.stamp, None
        if not earlier or stamp.erasures != earlier.erasures:
            tombstones = await mongo.tombstones.of_users([user]) if stamp.erasures or self.erasures else []
            if erasures_of(tombstones) != self.erasures:
                self.erasures = erasures_of(tombstones)
                self._empty()
                clear_text_caches()
        keyed_count = await mongo.memories.count_keyed(user, scopes) if self._keyed else None
        (chain_mark, memory_mark, segment_mark), chains, memories = self._marks, [], []
        # These are read in the reverse order of writing, so whatever a document refers to is found too.
        if stamp.chains > chain_mark:
            chains, chain_mark = await mongo.chains.changed(user, scopes, chain_mark)
        if stamp.memories > memory_mark:
            memories, memory_mark = await mongo.memories.changed(user, scopes, memory_mark)
        segments, segment_mark = await mongo.segments.changed(user, scopes, segment_mark)
        known = self.transcript.events
        events = await mongo.events.in_scopes_after(user, scopes, known[-1].seq if known else 0)
        texts = [await self._text_of(event, sources) for event in events]
        if events or segments or chains or memories:
            await asyncio.to_thread(self._apply, events, texts, segments, chains, memories)
        self._marks = chain_mark, memory_mark, segment_mark
        await self._drop_swept(mongo, keyed_too=keyed_count not in (None, len(self._keyed)))

    async def _drop_swept(self, mongo: Mongo, *, keyed_too: bool) -> None:
        """A sweep leaves no change to find. A key can have gained its `ttl`, and been swept, since the last read."""
        self._short_term = {key for key, memory in self.memories.items.items() if memory.type == "short-term"}
        if doubtful := self._short_term | self._keyed if keyed_too else self._short_term:
            for key in doubtful - await mongo.memories.existing(self.user, doubtful):
                self.memories.remove(key)
                self._keyed.discard(key)
                self._observations = None

    async def _text_of(self, event: Event, sources: Sources) -> str:
        if not self.cut_short:
            try:
                return await sources.whole_text(event)
            except Outage:
                self.cut_short = event
        return event.text

    async def fetch_event_vectors(self, sources: Sources) -> None:
        """Release 0.1.0 stored no passages, so one that is absent is no fault. `reindex` adds them."""
        await self._event_vectors.fetch(sources)
        await self._passage_vectors.fetch(sources)
        self._passage_vectors.give_up(self._passage_vectors.wanted)

    def is_settled(self, space: Space, row: int) -> bool:
        """Return whether MongoDB shows that a stage has finished writing the row's vector."""
        if space is Space.MEMORIES:
            memory = self.memories.at(row)
            return memory is not None and not memory.pending
        chains_are_settled = time.time() - self._marks[0].time > _SETTLED_SECONDS
        if space is Space.CHAINS:
            return chains_are_settled
        chain = self.chains.items.get(self.chain_of.get(row, ""))
        if chain and chain.status_cause:  # it was revived, and its events' vectors come after that
            return chains_are_settled
        return row in self.chain_of or self.transcript.events[row].segment_id is not None

    def _want_passages(self, row: int) -> None:
        """An event's passages are stored before its own vector, so by now they are there if they ever were."""
        if texts := self.transcript.embedded_passages(row):
            for one, passage in zip(texts, Passage.within(self.transcript.events[row], texts.values()), strict=True):
                self._passage_vectors.want(one, passage)

    def _apply(
        self,
        events: Sequence[Event],
        texts: Sequence[str],
        segments: Sequence[Segment],
        chains: Sequence[Chain],
        memories: Sequence[Memory],
    ) -> None:
        self._chain_rows, now = None, time.time()
        just_stored = now - self._refreshed_at < GRACE_SECONDS  # even if a backlog held them up for long
        for event, text in zip(events, texts, strict=True):
            row = self.row_of[event.event_id] = self.transcript.add(event, text)
            is_recent = just_stored or now - event.ingested_at.timestamp() < _SETTLED_SECONDS
            self._event_vectors.want(row, Passage.of(event), grace=is_recent or event.segment_id is not None)
            self.size += 1 + (len(text) + len(str(event.metadata))) // _CHARS_PER_UNIT
            self.size += len(self.transcript.passages.vector_rows.get(row, ()))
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
            known = self.memories.items.get(memory.id)
            if not known or _without_reads(known) != _without_reads(memory):
                self._observations = None  # not for a read, which is the commonest change
            self.size += (memory.id not in self.memories.items) * (1 + _length(memory) // _CHARS_PER_UNIT)
            if memory.key:
                self._keyed.add(memory.id)
            if memory.status in REMOVED or not memory.content:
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
                for one in self.transcript.passages.vector_rows.get(row, ()):
                    self._passage_vectors.drop(one)
            elif row in self._archived_rows:
                self._archived_rows.remove(row)
                self._event_vectors.want(row, Passage.of(self.transcript.events[row]))


def _length(memory: Memory) -> int:
    return len(memory.content) + len(memory.value or "")


def _without_reads(memory: Memory) -> object:
    return memory.status, memory.content, memory.triples, memory.observations, memory.periods
