"""What one request may return.

Filters apply to events and direct writes. Anything derived from them is returned only if one of its sources passes.
"""

import numpy as np

from ...cognition.ranking.ranker import Column
from ...schemas.api import SearchRequest
from ...schemas.base import utc_now
from ...schemas.chains import Chain
from ...schemas.events import Event
from ...schemas.ids import DEFAULT
from ...schemas.memories import Memory, Observation
from ...schemas.parsing import metadata_of
from .user_index import UserIndex


class Candidates:
    def __init__(self, index: UserIndex, request: SearchRequest) -> None:
        self.index, self.request, self.now = index, request, utc_now()
        self.visible = _visible_events(index, request)

    def events_of(self, chain: Chain) -> list[Event]:
        """The chain's events that pass the filters."""
        if self.request.as_of and chain.last_event_at > self.request.as_of:
            return []  # its summary could give away what was said after `as_of`
        return self.index.events(row for row in self.index.chain_rows(chain) if self.visible[row])

    def observations_of(self, memory: Memory) -> list[Observation]:
        """The observations that pass the filters, if the memory holds at the time asked about."""
        if not memory.holds(self.now, self.request.as_of):
            return []
        return [seen for seen in memory.observations if self._passes(seen, memory)]

    def _passes(self, seen: Observation, memory: Memory) -> bool:
        request = self.request
        if seen.position is None:
            return any(self.visible[row] for row in self.index.rows([seen.source]))
        return (
            (seen.agent_id == DEFAULT or request.agent_id in (None, seen.agent_id))
            and request.session_id in (None, seen.session_id)
            and (request.metadata or {}).items() <= memory.metadata.items()
            and (request.since or seen.timestamp) <= seen.timestamp
            and all(seen.timestamp <= end for end in (request.until, request.as_of) if end)
        )


def _visible_events(index: UserIndex, request: SearchRequest) -> Column:
    """Mark the events that pass the filters. Time bounds are inclusive, and refer to event time."""
    events, times = index.transcript.events, np.array(index.transcript.milliseconds)
    visible = np.ones(len(events), dtype=np.bool_)
    if request.since:
        visible &= times >= round(request.since.timestamp() * 1000)
    for end in filter(None, (request.until, request.as_of)):
        visible &= times <= round(end.timestamp() * 1000)
    if events and (request.agent_id or request.session_id or request.metadata):
        wanted = metadata_of(request.metadata).items()
        visible &= [
            request.agent_id in (None, e.agent_id)
            and request.session_id in (None, e.session_id)
            and wanted <= e.metadata.items()
            for e in events
        ]
    return visible
