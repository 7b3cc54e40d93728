"""One user's events, chains and memories, laid out for search.

An index holds only the scopes that were asked for, so no step of a read can show another, or be swayed by it.
Of a long history it holds the search pages, and whole only what is later than those.
"""

import time
from array import array
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...cognition.ranking.columns import NOBODY, Column
from ...cognition.ranking.labels import label
from ...cognition.ranking.observations import Observations
from ...cognition.ranking.packed import SEEN
from ...cognition.ranking.transcript import Transcript, as_milliseconds
from ...schemas.chains import Chain, Segment
from ...schemas.errors import Outage
from ...schemas.events import Event
from ...schemas.ids import User
from ...schemas.memories import Memory
from ...schemas.search_pages import PageKind
from ...sinks.milvus import Passage, Space
from ...sinks.mongo import Mongo
from .fetching import Erased, Fetched
from .indexed_items import IndexedItems
from .paged import Paged, PagedEvents
from .pending_vectors import PendingVectors
from .sources import Sources

_CHARS_PER_UNIT = 500  # a text counts as one event, and one more for each of these and for each passage's vector
_EMPTY_INDEX_UNITS, _PAGED_ROWS_PER_UNIT = 10, 10
SETTLED_SECONDS = 60  # by then, what was ingested or saved has its vector


class View(NamedTuple):
    """What one read sees of one user."""

    user: User
    scopes: frozenset[str | None]  # with None, for what has no scope


class Documents:
    """Where the documents of an index's paged rows come from."""

    def __init__(self, user: User, mongo: Mongo, sources: Sources) -> None:
        self._user, self._mongo, self._sources = user, mongo, sources
        self.events = Fetched[int, tuple[Event, str]](self._events, lambda both: _event_units(*both))  # by `seq`
        self.chains = Fetched[str, Chain](lambda ids: mongo.chains.get(user, ids), lambda _: 1)
        self.memories = Fetched[str, Memory](lambda ids: mongo.memories.get(user, ids), _memory_units)
        self.is_cut_short = False  # the present read has only the start of a text

    @property
    def units(self) -> int:
        return self.events.units + self.chains.units + self.memories.units

    def trim(self) -> None:
        if self.is_cut_short:
            self.is_cut_short = False
            self.events.trim(0)
        for fetched in (self.events, self.chains, self.memories):
            fetched.trim()

    async def _events(self, seqs: list[int]) -> dict[int, tuple[Event, str]]:
        return {
            event.seq: (event, await self._text_of(event)) for event in await self._mongo.events.at(self._user, seqs)
        }

    async def _text_of(self, event: Event) -> str:
        try:
            return await self._sources.whole_text(event)
        except Outage:
            self.is_cut_short = True
            return event.text


class UserIndex:
    def __init__(self, view: View, dimensions: int, documents: Documents, paged: Mapping[PageKind, Paged]) -> None:
        self.view, self.user, self.documents, self.is_paged = view, view.user, documents, bool(paged)
        self.lacks_some = False  # as the present read began
        events, passages = paged["events"].finish() if "events" in paged else (None, None)
        (chains,), (memories,) = (paged[kind].finish() if kind in paged else [None] for kind in ("chains", "memories"))
        self.transcript = Transcript(dimensions, events, passages)
        self.transcript.events.read, self.transcript.texts.read = self._paged_event, self._paged_text
        self.chains = IndexedItems[Chain](Space.CHAINS, dimensions, documents.chains, chains)
        self.memories = IndexedItems[Memory](Space.MEMORIES, dimensions, documents.memories, memories)
        self._paged_events = PagedEvents(events.rows) if events else None
        self._paged_seen = memories.seen if memories else np.zeros(0, SEEN)
        self.paged_keys = {row: key for row, key in enumerate(memories.names if memories else ()) if key}
        # The ids of all the memories with keys, whether or not they are searched.
        self.keyed = {memories.ids[row] for row in self.paged_keys} if memories else set[str]()
        self._created = array("q", memories.rows["created"].tobytes() if memories else b"")  # both by a memory's row
        self._importance = array("d", memories.rows["importance"].tobytes() if memories else b"")
        rows = sum(len(table.rows) for table in (events, passages, chains, memories) if table)
        self.size = _EMPTY_INDEX_UNITS + rows // _PAGED_ROWS_PER_UNIT

        self._rows: dict[str, int] = {}  # of the events that are held, by event_id
        self._event_vectors = PendingVectors(Space.EVENTS, self.transcript, self._want_passages)
        self._passage_vectors = PendingVectors(Space.PASSAGES, self.transcript.passages.vectors)
        self.pending = {
            Space.EVENTS: self._event_vectors,
            Space.CHAINS: self.chains.vectors,
            Space.MEMORIES: self.memories.vectors,
        }
        self._archived_rows: set[int] = set()
        self.segment_ids: set[str] = set()
        self.chains_changed_at = 0.0
        # A chain keeps its number when it gets a new row.
        self._chain_ids = list(dict.fromkeys(chains.ids if chains else ()))
        self._chain_numbers = {key: number for number, key in enumerate(self._chain_ids)}
        self._chain_of = array("i", [NOBODY]) * len(self.transcript)  # each event's, by its number
        self._paged_members = np.zeros((2, 0), dtype=np.uint64)  # the labels of events' ids, and their chains' numbers
        self._members_on_page: dict[str, int] = {}
        if chains:
            self._members_on_page = dict(zip(chains.ids, chains.rows["members"].tolist(), strict=True))
            numbers = np.array([self._chain_numbers[key] for key in chains.ids], dtype=np.uint64)
            self._paged_members = np.array([chains.labels["label"], numbers[chains.labels["row"]]], dtype=np.uint64)

    @property
    def degraded(self) -> bool:
        return self.lacks_some or self.documents.is_cut_short

    @property
    def exists(self) -> Column:
        """Mark the events that are not known to be erased."""
        held = np.ones(len(self._rows), dtype=np.bool_)
        return np.concatenate([self._paged_events.exists, held]) if self._paged_events else held

    @cached_property
    def observations(self) -> Observations:
        memories, paged = self.memories, None
        if memories.texts.paged:
            seen, is_paged = self._paged_seen, memories.is_paged[self._paged_seen["row"]]
            columns = seen["row"], self._paged_seen_in, seen["milliseconds"], seen["first_day"], seen["last_day"]
            paged = np.array([column[is_paged] for column in columns], dtype=np.int64)
        return Observations(((memories.rows[key], memory) for key, memory in memories.held.items()), self.row, paged)

    @cached_property
    def _paged_seen_in(self) -> Column:
        """The events that pages name were stored before those pages, so the first load has them."""
        return self._rows_of_labels(self._paged_seen["source"])

    @cached_property
    def chain_row_of_events(self) -> Column:
        rows = np.array([*(self.chains.rows.get(key, NOBODY) for key in self._chain_ids), NOBODY], dtype=np.int32)
        return rows[np.array(self._chain_of)]

    @property
    def lacks_vectors(self) -> bool:
        return any(pending.has_work for pending in (self._passage_vectors, *self.pending.values()))

    def row(self, event_id: str) -> int:
        row = self._rows.get(event_id, NOBODY)
        return self._paged_events.row(event_id) if row == NOBODY and self._paged_events else row

    def rows(self, event_ids: Iterable[str]) -> list[int]:
        return [row for row in map(self.row, event_ids) if row != NOBODY]

    def events(self, rows: Iterable[int]) -> list[Event]:
        self.fetch_events(rows := list(rows))
        return [self.transcript.events[row] for row in rows]

    def fetch_events(self, rows: Iterable[int]) -> None:
        if paged := self._paged_events:
            self.documents.events.want(int(paged.seqs[row]) for row in rows if 0 <= row < len(paged.seqs))

    def chain_id_of(self, row: int) -> str | None:
        return None if (number := self._chain_of[row]) == NOBODY else self._chain_ids[number]

    def chain_rows(self, chain: Chain) -> Column:
        return np.flatnonzero(np.array(self._chain_of) == self._chain_numbers.get(chain.id, len(self._chain_ids)))

    def creation_and_importance(self, rows: Column) -> tuple[Column, Column]:
        """Of the memories at these rows, in milliseconds and from 0 to 1."""
        created, importance = np.asarray(self._created), np.asarray(self._importance)
        return created[rows], importance[rows]

    def unknown_members(self, chain: Chain) -> list[str]:
        """The ids of the chain's segments that are neither on its page nor added yet."""
        on_page = self._members_on_page.get(chain.id, 0)
        return [member.segment_id for member in chain.members[on_page:] if member.segment_id not in self.segment_ids]

    def add_event(self, event: Event, text: str, *, just_stored: bool) -> None:
        row = self._rows[event.event_id] = self.transcript.add(event, text)
        self._chain_of.append(NOBODY)
        is_recent = just_stored or time.time() - event.ingested_at.timestamp() < SETTLED_SECONDS
        self._event_vectors.want(row, Passage.of(event), grace=is_recent or event.segment_id is not None)
        self.size += _event_units(event, text) + len(self.transcript.passages.vector_rows(row))
        self._forget("chain_row_of_events")

    def link_pages(self) -> None:
        """Give the events their paged chains. Call it once the first load has added the events."""
        labels, numbers = self._paged_members
        if len(labels):
            rows = self._rows_of_labels(labels)
            np.asarray(self._chain_of)[rows[rows != NOBODY]] = numbers[rows != NOBODY]
            self._paged_members = self._paged_members[:, :0].copy()
            archived = self.chains.is_paged.copy()
            archived[archived] = ~self.chains.columns["active"][archived]
            of_events = self.chain_row_of_events[self.transcript.paged :]
            self._set_archived(
                self.transcript.paged + np.flatnonzero(np.isin(of_events, np.flatnonzero(archived))), True
            )

    def add_segment(self, segment: Segment) -> None:
        self.segment_ids.add(segment.id)
        for row in (rows := self.rows(segment.event_ids)):
            self.transcript.set_segment(row, segment.id)
            if segment.chain_id:
                self._chain_of[row] = self._number_of(segment.chain_id)
        if not segment.chain_id:
            self._set_archived(rows, segment.status == "archived")
        self._forget("chain_row_of_events")

    def put_chain(self, chain: Chain) -> None:
        row = self.chains.rows.get(chain.id)
        self.chains.put(chain)
        if row != self.chains.rows[chain.id]:
            self._forget("chain_row_of_events")
        if chain.status == "archived" or self._archived_rows:
            self._set_archived(self.chain_rows(chain), chain.status == "archived")

    def put_memory(self, memory: Memory) -> None:
        known, row = self.memories.held.get(memory.id), self.memories.rows.get(memory.id)
        self.size += (not known) * _memory_units(memory)
        if memory.key:
            self.keyed.add(memory.id)
        self.memories.put(memory)
        if (now_at := self.memories.rows.get(memory.id)) is not None:
            self._created[now_at : now_at + 1] = array("q", [as_milliseconds(memory.created_at)])
            self._importance[now_at : now_at + 1] = array("d", [memory.importance])
        if not known or row != now_at or _without_reads(known) != _without_reads(memory):
            self._forget("observations")  # not for a read, which is the commonest change

    def remove_memory(self, key: str) -> None:
        self.memories.remove(key)
        self.keyed.discard(key)
        self._forget("observations")

    def keep_only(self, event_ids: dict[int, str]) -> None:
        """Hide the paged events that have been erased. Take the ids of all that exist, by their `seq`."""
        if self._paged_events:
            self._paged_events.keep_only(event_ids)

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
        chains_are_settled = time.time() - self.chains_changed_at > SETTLED_SECONDS
        if space is Space.CHAINS:
            return chains_are_settled
        chain = self.chains.held.get(self.chain_id_of(row) or "")
        if chain and chain.status_cause:  # it was revived, and its events' vectors come after that
            return chains_are_settled
        return bool(self.chain_id_of(row) or self.transcript.events[row].segment_id)

    def _paged(self, row: int) -> tuple[Event, str]:
        assert self._paged_events
        found = self.documents.events.get(int(self._paged_events.seqs[row]))
        if not (found and self._paged_events.is_at(row, found[0].event_id) and found[0].scope in self.view.scopes):
            raise Erased
        return found

    def _paged_event(self, row: int) -> Event:
        return self._paged(row)[0]

    def _paged_text(self, row: int) -> str:
        """A text that is cut short is padded, so that its passages still lie within it."""
        passages = self.transcript.passages
        return self._paged(row)[1].ljust(passages.end[rows[-1]] if (rows := passages.rows(row)) else 0)

    def _rows_of_labels(self, labels: Column) -> Column:
        rows = self._paged_events.rows(labels) if self._paged_events else np.full(len(labels), NOBODY)
        held = {label(event_id): row for event_id, row in self._rows.items()}
        others = np.flatnonzero(rows == NOBODY)
        rows[others] = [held.get(one, NOBODY) for one in labels[others].tolist()]
        return rows

    def _number_of(self, chain_id: str) -> int:
        if chain_id not in self._chain_numbers:
            self._chain_numbers[chain_id] = len(self._chain_ids)
            self._chain_ids.append(chain_id)
        return self._chain_numbers[chain_id]

    def _forget(self, cached: str) -> None:
        vars(self).pop(cached, None)

    def _want_passages(self, row: int) -> None:
        """An event's passages are stored before its own vector, so by now they are there if they ever were."""
        if texts := self.transcript.embedded_passages(row):
            for one, passage in zip(texts, Passage.within(self.transcript.events[row], texts.values()), strict=True):
                self._passage_vectors.want(one, passage)

    def _set_archived(self, rows: Sequence[int] | Column, archived: bool) -> None:
        """A cached index drops archived vectors, so that it answers as a new one would. A page keeps its own."""
        for row in (int(row) for row in rows if row >= self.transcript.paged):
            if archived:
                self._archived_rows.add(row)
                self._event_vectors.drop(row)
                for one in self.transcript.passages.vector_rows(row):
                    self._passage_vectors.drop(one)
            elif row in self._archived_rows:
                self._archived_rows.remove(row)
                self._event_vectors.want(row, Passage.of(self.transcript.events[row]))


def _event_units(event: Event, text: str) -> int:
    return 1 + (len(text) + len(str(event.metadata))) // _CHARS_PER_UNIT


def _memory_units(memory: Memory) -> int:
    return 1 + (len(memory.content) + len(memory.value or "")) // _CHARS_PER_UNIT + len(memory.observations) // 4


def _without_reads(memory: Memory) -> object:
    return memory.status, memory.content, memory.triples, memory.observations, memory.periods
