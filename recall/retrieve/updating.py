"""Brings an index up to date for a read, and tells a vector that Milvus has lost from one that is on its way."""

import asyncio
import logging
import time
from collections.abc import Awaitable

from ...schemas import metrics
from ...schemas.errors import Outage, SetupError
from ...sinks.milvus import Passage, Space
from ...sinks.milvus_collections import NoCollection
from ...sinks.mongo import Mongo
from ...sinks.mongo.stamps import Stamp
from .following import Follower
from .pace import Pace
from .sources import Sources
from .user_index import UserIndex

log = logging.getLogger(__name__)

_WARNING_SECONDS = 60


class Updater:
    def __init__(self, mongo: Mongo, sources: Sources) -> None:
        self._mongo, self._sources = mongo, sources
        self._quiet_until = 0.0

    async def update(self, follower: Follower, stamp: Stamp, pace: Pace) -> bool:
        """Return whether the index is whole. If it is not, what it holds stays usable."""
        failures = await self._load(follower, stamp, pace)
        if not failures and (suspects := _overdue(follower.index)):
            # An archive job, an edit or an erasure may have removed a vector since MongoDB was read.
            failures = await self._load(follower, await follower.take_stamp(), pace)
            if not failures:
                await self._give_up(follower.index, suspects)
        lacks_vectors = any(pending.missing for pending in follower.index.pending.values())
        if (lacks_vectors and not failures) or any(isinstance(failure, NoCollection) for failure in failures):
            self._report_missing()
        return not (failures or lacks_vectors or follower.cut_short)

    async def _load(self, follower: Follower, stamp: Stamp, pace: Pace) -> list[Exception]:
        await follower.refresh(stamp, pace)
        index = follower.index
        if not index.lacks_vectors:  # as for most reads, which then start no task
            try:
                await self._sources.check_milvus()
            except Outage as outage:
                return [outage]
            return []
        return await _failures(index.memories.vectors.embed(self._sources), self._fetch(index))

    async def _fetch(self, index: UserIndex) -> None:
        sources = self._sources
        await sources.check_milvus()
        fetches = index.fetch_event_vectors, index.chains.vectors.fetch, index.memories.vectors.fetch
        if sources.milvus_timed_out:  # only one call at a time may try it
            for fetch in fetches:
                await fetch(sources)
        elif failures := await _failures(*(fetch(sources) for fetch in fetches)):
            raise next((failure for failure in failures if isinstance(failure, NoCollection)), failures[0])

    async def _give_up(self, index: UserIndex, suspects: dict[Space, set[Passage]]) -> None:
        """An index learns of an erasure's deletions only when it ends, so MongoDB is asked what still exists."""
        mongo = self._mongo
        documents = {Space.EVENTS: mongo.events, Space.CHAINS: mongo.chains, Space.MEMORIES: mongo.memories}
        for space, overdue in _overdue(index).items():
            pending, existing = index.pending[space], await documents[space].ids_of(index.user)
            lost = {passage for passage in overdue & suspects.get(space, set()) if passage.key in existing}
            pending.give_up(row for row, passage in pending.wanted.items() if passage in lost)

    def _report_missing(self) -> None:
        metrics.MISSING_VECTORS.inc()
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _WARNING_SECONDS
            log.warning(
                "reads are degraded, as Milvus lacks vectors that it should hold: run `memstream verify --repair`"
            )


def _overdue(index: UserIndex) -> dict[Space, set[Passage]]:
    found = {
        space: {p for row, p in pending.wanted.items() if pending.is_late(row) or index.is_settled(space, row)}
        for space, pending in index.pending.items()
    }
    return {space: passages for space, passages in found.items() if passages}


async def _failures(*work: Awaitable[None]) -> list[Exception]:
    """Run all to their end, since none may change the index once the read has begun."""
    errors = [error for error in await asyncio.gather(*work, return_exceptions=True) if error is not None]
    expected: list[Exception] = [error for error in errors if isinstance(error, Outage | SetupError)]
    for error in errors:
        if error not in expected:
            raise error
    return expected
