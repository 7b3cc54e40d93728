"""What one request may return.

Filters apply to events and direct writes. Anything derived from them is returned only if one of its sources passes.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from zoneinfo import ZoneInfo

import numpy as np

from ...cognition.ranking.columns import NOBODY, Column, at
from ...cognition.ranking.labels import label
from ...cognition.ranking.transcript import as_milliseconds
from ...schemas.api import ContextRequest, ReadRequest
from ...schemas.base import utc_now
from ...schemas.chains import Chain
from ...schemas.events import Event
from ...schemas.ids import DEFAULT
from ...schemas.memories import MAX_SOURCES, Memory, Observation
from ...schemas.plain_events import metadata_of
from .user_index import UserIndex

_LATEST_CHAINS = 5


class Candidates:
    """In a context, the session filters only the window, and the agent filters everything except the memories."""

    def __init__(self, index: UserIndex, request: ReadRequest) -> None:
        self.index, self.request, self.now = index, request, utc_now()
        self.zone = ZoneInfo(request.timezone)
        is_context = isinstance(request, ContextRequest)
        self._agent_id, self._session_id = (None, None) if is_context else (request.agent_id, request.session_id)
        # The events whose memories may be returned, and those that may be returned themselves.
        self.sources = self.visible = _passing_events(index, request, self._agent_id, self._session_id)
        if request.tags or request.categories or request.key_prefix:  # only memories have these
            self.visible = np.zeros_like(self.sources)
        elif is_context and request.agent_id:
            self.visible = _passing_events(index, request, request.agent_id, None)
        if isinstance(request, ContextRequest) and request.known_event_ids:
            self.visible = self.visible.copy()
            self.visible[list(index.rows(request.known_event_ids))] = False

    def window_rows(self, size: int) -> list[int]:
        """The latest events that pass the filters, newest first."""
        passing = self.visible
        if (session_id := self.request.session_id) is not None:
            passing = passing & self.index.transcript.labels.mark(len(passing), label("session", session_id))
        self.index.fetch_events(rows := np.flatnonzero(passing)[::-1][:size].tolist())
        return rows

    def latest_chains(self, limit: int = _LATEST_CHAINS) -> list[Chain]:
        indexed = self.index.chains
        chains = list(indexed.held.values())
        if paged := indexed.texts.paged:
            among = indexed.columns["active"] & self.wanted_chains[:paged]
            chains = indexed.with_paged(among, [indexed.columns["last_event"]], limit)
        chains = [chain for chain in chains if chain.status == "active"]
        chains.sort(key=lambda chain: (chain.last_event_at, chain.last_ingested_at), reverse=True)
        return list(islice((chain for chain in chains if len(self.rows_of(chain))), limit))

    def rows_of(self, chain: Chain) -> Column:
        """The rows of the chain's events that pass the filters."""
        rows = self.index.memberships.events_in(chain)
        if self.request.as_of and chain.last_event_at > self.request.as_of:
            return rows[:0]  # its summary could give away what was said after `as_of`
        return rows[self.visible[rows]]

    def latest_of(self, rows: Column) -> int:
        return int(rows[np.asarray(self.index.transcript.milliseconds)[rows].argmax()])

    def events_of(self, chain: Chain) -> list[Event]:
        """Those that its hit needs: the last of the events that pass the filters, and the latest said."""
        rows = self.rows_of(chain)
        return self.index.events(sorted({self.latest_of(rows), *rows[-MAX_SOURCES:].tolist()})) if len(rows) else []

    def holds(self, memory: Memory) -> bool:
        """Return whether the memory is true at the time asked about."""
        return memory.holds(self.now, self.request.as_of)

    def observations_of(self, memory: Memory) -> list[Observation]:
        """The observations that pass the filters, if the memory holds."""
        return self.history_of(memory) if self.holds(memory) else []

    def history_of(self, memory: Memory) -> list[Observation]:
        """The observations that pass the filters, even if the memory has ended."""
        tags, categories = self.request.tags, self.request.categories
        if (tags and not set(tags) <= set(memory.tags)) or (categories and memory.category not in categories):
            return []
        if not (memory.key or "").startswith(self.request.key_prefix or ""):
            return []
        return [] if memory.expired(self.now) else [seen for seen in memory.observations if self._passes(seen, memory)]

    def _passes(self, seen: Observation, memory: Memory) -> bool:
        request = self.request
        if seen.position is None:
            return (row := self.index.row(seen.source)) != NOBODY and self.sources[row]
        return (
            (seen.agent_id == DEFAULT or self._agent_id in (None, seen.agent_id))
            and self._session_id in (None, seen.session_id)
            and (request.metadata or {}).items() <= memory.metadata.items()
            and (request.since or seen.timestamp) <= seen.timestamp
            and all(seen.timestamp <= end for end in (request.until, request.as_of) if end)
        )

    # These two leave out the paged rows that surely fail the filters, so that their documents are not fetched.

    @cached_property
    def wanted_chains(self) -> Column:
        chains = self.index.chains
        wanted = np.ones(len(chains.texts) + 1, dtype=np.bool_)  # the last is for NOBODY
        if chains.texts.paged and not self.visible.all():
            wanted[:] = False
            wanted[self.index.chain_row_of_events[self.visible]] = True
        if chains.texts.paged and self.request.as_of:
            is_later = chains.columns["last_event"] > as_milliseconds(self.request.as_of)
            wanted[: chains.texts.paged] &= ~(is_later & chains.is_paged)
        return wanted[:-1]

    @cached_property
    def wanted_memories(self) -> Column:
        memories = self.index.memories
        wanted = np.ones(len(memories.texts), dtype=np.bool_)
        if paged := memories.texts.paged:
            wanted[:paged] = ~memories.is_paged | np.logical_and.reduce(list(self._paged_conditions(paged)))
        return wanted

    def _paged_conditions(self, count: int) -> Iterator[Column]:
        request, columns, labels = self.request, self.index.memories.columns, self.index.memories.labels
        yield columns["begun"] <= as_milliseconds(request.as_of) if request.as_of else columns["current"]
        yield from (labels.mark(count, label("tag", tag)) for tag in request.tags or ())
        if request.categories:
            yield labels.mark(count, *(label("category", category) for category in request.categories))
        if prefix := request.key_prefix:
            yield np.isin(
                np.arange(count), [row for row, key in self.index.memories.paged_keys.items() if key.startswith(prefix)]
            )
        of_writes = [[label("metadata", *pair)] for pair in (request.metadata or {}).items()]
        of_writes += [[label("agent", self._agent_id), label("agent", DEFAULT)]] if self._agent_id else []
        of_writes += [[label("session", self._session_id)]] if self._session_id else []
        if of_writes or request.since or request.until or request.as_of:
            seen, everyone = self.index.observations, len(self.index.memories.texts)
            written = (seen.event == NOBODY) & _in_time(seen.milliseconds, request)
            for any_of in of_writes:
                written &= labels.mark(everyone, *any_of)[seen.memory]
            passing = written | (at(self.sources, seen.event, False) if len(self.sources) else False)
            yield np.bincount(seen.memory[passing], minlength=count)[:count] > 0


def _passing_events(index: UserIndex, request: ReadRequest, agent_id: str | None, session_id: str | None) -> Column:
    passing, transcript = index.exists, index.transcript
    if request.since or request.until or request.as_of:
        passing &= _in_time(np.array(transcript.milliseconds), request)
    wanted = [label(name, value) for name, value in (("agent", agent_id), ("session", session_id)) if value]
    if request.metadata and len(passing):
        wanted += [label("metadata", *pair) for pair in metadata_of(request.metadata).items()]
    for one in wanted:
        passing &= transcript.labels.mark(len(passing), one)
    return passing


def _in_time(times: Column, request: ReadRequest) -> Column:
    """Time bounds are inclusive, and refer to event time."""
    passing = np.ones(len(times), dtype=np.bool_)
    if request.since:
        passing &= times >= as_milliseconds(request.since)
    for end in filter(None, (request.until, request.as_of)):
        passing &= times <= as_milliseconds(end)
    return passing
