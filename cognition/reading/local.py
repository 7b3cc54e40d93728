"""The default reader, which uses rules for English and needs no model."""

import asyncio
from collections.abc import Mapping, Sequence

from ...schemas.events import Event
from .quality import score_importance
from .reader import Reading, SegmentReader
from .statements import statements_without_triples
from .summary import summarise
from .titles import name_topic
from .triples import extract_triples


def read_locally(events: Sequence[Event]) -> Reading:
    triples = extract_triples(events)
    summary = summarise(events, triples)
    said = [*triples, *statements_without_triples(events, triples)]
    return Reading(name_topic(events, summary), summary, score_importance(events, len(said)), said)


class LocalReader(SegmentReader):
    batch_limit = None

    async def read(self, segments: Mapping[str, Sequence[Event]]) -> dict[str, Reading]:
        return await asyncio.to_thread(lambda: {key: read_locally(events) for key, events in segments.items()})
