"""One user's events, chains and memories, laid out for search.

An index holds only the scopes that were asked for, so no step of a read can show another, or be swayed by it.
Of a long history it holds the search pages, and whole only what is later than those.
"""

import time
import weakref
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ...cognition.ranking.columns import NOBODY, Column
from ...cognition.ranking.labels import label
from ...cognition.ranking.observations import Observations
from ...cognition.ranking.transcript import Transcript
from ...schemas.chains import Chain, Segment
from ...schemas.events import Event
from ...schemas.ids import User
from ...schemas.memories import Memory
from ...schemas.search_pages import PageKind
from ...sinks.milvus import Passage, Space
from .fetching import Documents, Erased, event_units, memory_units
from .indexed_items import IndexedItems
from .indexed_memories import IndexedMemories
from .memberships import Memberships
from .paged import Paged, PagedEvents
from .pending_vectors import PendingVectors
from .sources import Sources

_EMPTY_INDEX_UNITS, _PAGED_ROWS_PER_UNIT = 10, 14
_SMALL_UNITS = 4_000
_SETTLED_SECONDS = 60  # by then, what was ingested or saved has its vector


class View(NamedTuple):
    """What one read sees of one user."""

    user: User
    scopes: frozenset[str | None]  # with None, for what has no scope


class UserIndex:
    def __init__(self, view: View, dimensions: int, documents: Documents, paged: Mapping[PageKind, Paged]) -> None:
        self.view, self.user, self.documents, self.is_paged = view, view.user, documents, bool(paged)
        self.lacks_some = False  # as the present read began
        events, passages = paged["events"].finish() if "events" in paged else (None, None)
        (chains,), (memories,) = (paged[kind].finish() if kind in paged else [None] for kind in ("chains", "memories"))
        rows = sum(len(table.rows) for table in (events, passages, chains, memories) if table)
        self.size = _EMPTY_INDEX_UNITS + rows // _PAGED_ROWS_PER_UNIT
        self.transcript = Transcript(dimensions, events, passages)
        # Its parts call back weakly, so that an index is freed as soon as it is dropped. The API collects rarely.
        weakly = weakref.proxy(self)
        self.transcript.events.read = partial(UserIndex._paged_event, weakly)
        self.transcript.texts.read = partial(UserIndex._paged_text, weakly)
        self.chains = IndexedItems[Chain](Space.CHAINS, dimensions, documents.chains, chains)
        self.memories = IndexedMemories(dimensions, documents.memories, memories)
        self.memberships = Memberships(len(self.transcript), chains)
        self.chains_changed_at = 0.0
        self._paged_events = PagedEvents(events.rows) if events else None
        self._rows: dict[str, int] = {}  # of the events that are held, by event_id
        self._chain_rows: Column | None = None  # made when a read needs it
        self._archived_rows: set[int] = set()
        self._event_vectors = PendingVectors(Space.EVENTS, self.transcript, partial(UserIndex._want_passages, weakly))
        self._passage_vectors = PendingVectors(Space.PASSAGES, self.transcript.passages.vectors)
        self.pending = {
            Space.EVENTS: self._event_vectors,
            Space.CHAINS: self.chains.vectors,
            Space.MEMORIES: self.memories.vectors,
        }

    @property
    def is_small(self) -> bool:
        """Whether it is searched so quickly that a thread would only cost time."""
        return not self.is_paged and self.size <= _SMALL_UNITS

    @property
    def degraded(self) -> bool:
        return self.lacks_some or self.documents.is_cut_short

    @property
    def exists(self) -> Column:
        """Mark the events that are not known to be erased."""
        held = np.ones(len(self._rows), dtype=np.bool_)
        return np.concatenate([self._paged_events.exists, held]) if self._paged_events else held

    @property
    def observations(self) -> Observations:
        return self.memories.observations(self.row)

    @property
    def chain_row_of_events(self) -> Column:
        if self._chain_rows is None:
            self._chain_rows = self.memberships.chain_rows(self.chains.rows)
        return self._chain_rows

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

    def add_event(self, event: Event, text: str, *, just_stored: bool) -> None:
        row = self._rows[event.event_id] = self.transcript.add(event, text)
        self.memberships.add_event()
        is_recent = just_stored or time.time() - event.ingested_at.timestamp() < _SETTLED_SECONDS
        self._event_vectors.want(row, Passage.of(event), grace=is_recent or event.segment_id is not None)
        self.size += event_units(event, text) + len(self.transcript.passages.vector_rows(row))
        self._chain_rows = None

    def link_pages(self) -> None:
        """Call it once the first load has added the events. Those that pages name were stored before those pages."""
        self.memberships.link_pages(self._rows_of_labels)
        self.memories.link_pages(self._rows_of_labels)
        if self.chains.texts.paged:
            archived, first = self.chains.is_paged & ~self.chains.columns["active"], self.transcript.paged
            in_archived = np.isin(self.chain_row_of_events[first:], np.flatnonzero(archived))
            self._set_archived(first + np.flatnonzero(in_archived), True)

    def add_segment(self, segment: Segment) -> None:
        for row in (rows := self.rows(segment.event_ids)):
            self.transcript.set_segment(row, segment.id)
        self.memberships.add_segment(segment, rows)
        if not segment.chain_id:
            self._set_archived(rows, segment.status == "archived")
        self._chain_rows = None

    def put_chain(self, chain: Chain) -> None:
        row = self.chains.rows.get(chain.id)
        self.chains.put(chain)
        if row != self.chains.rows[chain.id]:
            self._chain_rows = None
        if chain.status == "archived" or self._archived_rows:
            self._set_archived(self.memberships.events_in(chain), chain.status == "archived")

    def put_memory(self, memory: Memory) -> None:
        self.size += (memory.id not in self.memories.held) * memory_units(memory)
        self.memories.put(memory)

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
        chains_are_settled = time.time() - self.chains_changed_at > _SETTLED_SECONDS
        if space is Space.CHAINS:
            return chains_are_settled
        chain = self.chains.held.get((chain_id := self.memberships.chain_id_of(row)) or "")
        if chain and chain.status_cause:  # it was revived, and its events' vectors come after that
            return chains_are_settled
        return bool(chain_id or self.transcript.events[row].segment_id)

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
