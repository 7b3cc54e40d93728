"""Formation: store each segment once, then start a chain with it or merge it into one.

This stage owns the chains, so promotion, archiving and recalls run in it too. So does the pair resolver, which is as
slow as a reader can be and would otherwise hold up the graph sink.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from ...cognition.embedding.embedder import Vector
from ...cognition.lifecycle.chains import add_segment, at_version, place
from ...cognition.reading.reader import SegmentReader
from ...cognition.reading.segments import describe_segment
from ...cognition.revising.judge import PairResolver
from ...schemas.base import in_parts, utc_now
from ...schemas.chains import Chain, Segment
from ...schemas.erasure import Tombstone
from ...schemas.ids import User
from ...schemas.internal import FlaggedPair, Purge, Recalled, Reread, SegmentClosed
from ...schemas.topics import Job, StageName
from ...sinks.kafka.publisher import Outgoing
from ...sinks.milvus import Passage, Space
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder, VectorIndex
from ..results import chain_result, segment_result
from ..stage import DispatchingStage, Handlers, JobHandler, Run, count_decision
from .archiving import archive_cold, users_to_archive
from .erasure import erase_chains
from .flagged_pairs import resolve_pairs
from .promotion import announce_promotion, promote, rescore_chains, users_to_promote
from .recalls import apply_recalls
from .related import related_memories
from .rereading import reread

_SEGMENTS_AT_ONCE = 16  # so that their sentences are still cached when the next rule reads them
_MERGE_CANDIDATES = 20


@dataclass
class _Batch:
    """What one batch has read and changed."""

    segments: dict[str, Segment]
    chains: dict[str, Chain] = field(default_factory=dict)
    read_versions: dict[str, int] = field(default_factory=dict)
    chain_vectors: dict[str, Vector] = field(default_factory=dict)
    candidates: dict[User, list[str]] = field(default_factory=lambda: defaultdict(list))  # the chains to merge into

    def read(self, chains: Iterable[Chain]) -> None:
        for chain in chains:
            self.chains[chain.id] = chain
            self.read_versions[chain.id] = chain.version

    def changed(self) -> dict[str, Chain]:
        return {key: chain for key, chain in self.chains.items() if chain.version != self.read_versions.get(key)}


class Formation(DispatchingStage):
    name = StageName.FORMATION

    def __init__(self, stores: Stores, encoder: Encoder, reader: SegmentReader, resolver: PairResolver | None) -> None:
        self._mongo = stores.mongo
        self._settings = stores.settings
        self._encoder = encoder
        self._reader = reader
        self._related = partial(related_memories, stores=stores, encoder=encoder)
        self._vectors = VectorIndex(Space.CHAINS, stores, encoder)
        self.batch_limit = reader.batch_limit
        handlers = Handlers(
            messages={
                SegmentClosed: self._form,
                Reread: lambda run: reread(run.messages, stores.mongo, reader, self._related),
                Recalled: lambda run: apply_recalls(run.messages, stores, encoder),
                FlaggedPair: (lambda run: resolve_pairs(run.messages, stores.mongo, resolver)) if resolver else None,
            },
            jobs={
                Job.PROMOTE: JobHandler(partial(users_to_promote, stores), partial(rescore_chains, stores)),
                Job.ARCHIVE: JobHandler(partial(users_to_archive, stores), partial(archive_cold, stores)),
            },
            erase=self._erase,
            repair=self._vectors.reconcile,
        )
        super().__init__(stores, handlers)

    def drop_caches(self) -> None:
        self._vectors.drop_caches()

    async def _erase(self, tombstone: Tombstone, purge: Purge) -> list[Outgoing]:
        self._reader.drop_caches()
        return await erase_chains(tombstone, purge, self._stores, self._vectors)

    async def _form(self, run: Run[SegmentClosed]) -> list[Outgoing]:
        ids, now = list(dict.fromkeys(message.segment_id for message in run.messages)), utc_now()
        users = {message.user for message in run.messages}
        batch = _Batch(await self._mongo.segments.get(users, ids))
        joined = [segment.chain_id for segment in batch.segments.values() if segment.chain_id]
        batch.read((await self._mongo.chains.get(users, joined)).values())
        new = await self._describe(users, [key for key in ids if key not in batch.segments])
        unplaced = [segment for segment in new.values() if segment.gate.passed or segment.workflows]
        summaries = await self._encoder.embed(segment.summary for segment in unplaced)
        await self._read_candidates(batch, unplaced)
        batch.segments |= new

        ids = [key for key in ids if key in batch.segments]
        for key in ids:
            if key in new:
                self._place(batch, batch.segments[key], summaries)
            await self._join(batch, batch.segments[key], now)

        segments = [batch.segments[key] for key in ids]
        # Segments are saved first. They hold the decisions, and a replay derives the rest from them.
        await self._mongo.segments.insert([batch.segments[key] for key in new])
        self._reader.drop_caches()
        await self._mongo.chains.save(batch.changed(), batch.read_versions)
        await self._mongo.events.assign_chains(segments)
        touched = [batch.chains[key] for key in {segment.chain_id for segment in segments if segment.chain_id}]
        passages = [Passage.of(chain) for chain in touched if chain.status == "active"]
        await self._vectors.ensure(passages, new=batch.changed(), embedded=summaries)

        for key in new:
            count_decision(self.name, _outcome(batch, batch.segments[key]))
        return [message for segment in segments for message in _announce(batch, segment)]

    async def _describe(self, users: set[User], ids: list[str]) -> dict[str, Segment]:
        described: dict[str, Segment] = {}
        for part in in_parts(ids, self.batch_limit or _SEGMENTS_AT_ONCE):
            described |= await self._describe_some(users, part)
        return described

    async def _describe_some(self, users: set[User], ids: Sequence[str]) -> dict[str, Segment]:
        cuts = await self._mongo.cuts.get(users, ids)
        stored = await self._mongo.events.get(users, (key for cut in cuts.values() for key in cut.event_keys))
        # An erasure may have taken a cut, or some of its events, since it was announced.
        events = {key: [stored[event] for event in cut.event_keys if event in stored] for key, cut in cuts.items()}
        ids = [key for key in ids if events.get(key)]
        readings = await self._reader.read({key: events[key] for key in ids}, self._related)
        return await asyncio.to_thread(
            lambda: {key: describe_segment(key, events[key], readings[key], self._settings) for key in ids}
        )

    async def _read_candidates(self, batch: _Batch, segments: Sequence[Segment]) -> None:
        places = {(segment.user, segment.agent_id, segment.scope) for segment in segments}
        found = await asyncio.gather(*(self._mongo.chains.recent(*where, _MERGE_CANDIDATES) for where in places))
        candidates = [chain for chains in found for chain in chains]
        batch.read(candidates)
        for chain in candidates:
            batch.candidates[chain.user].append(chain.id)
        batch.chain_vectors = await self._vectors.ensure([Passage.of(chain) for chain in candidates])

    def _place(self, batch: _Batch, segment: Segment, summaries: dict[str, Vector]) -> None:
        if (vector := summaries.get(segment.summary)) is None:
            return
        own = [batch.chains[key] for key in batch.candidates[segment.user]]
        placed = batch.segments[segment.id] = place(segment, vector, own, batch.chain_vectors, self._settings)
        if placed.chain_id and placed.chain_id not in batch.chain_vectors:
            batch.chain_vectors[placed.chain_id] = vector
            batch.candidates[segment.user].append(placed.chain_id)

    async def _join(self, batch: _Batch, segment: Segment, now: datetime) -> None:
        if (chain_id := segment.chain_id) is None:
            return
        chain = batch.chains.get(chain_id)
        members = [member.segment_id for member in chain.members] if chain else []
        batch.segments |= await self._mongo.segments.get(segment.user, set(members) - batch.segments.keys())
        if segment.id not in members:
            chain = add_segment(chain, segment, batch.segments)
            at_once = [segment.id] if segment.facts else []
            batch.chains[chain_id] = promote(chain, chain.version, segment.id, now, self._settings, always=at_once)


def _joined_at(chain: Chain, segment: Segment) -> int:
    return next(member.version for member in chain.members if member.segment_id == segment.id)


def _outcome(batch: _Batch, segment: Segment) -> str:
    if segment.chain_id is None:
        return "rejected"
    return "formed" if _joined_at(batch.chains[segment.chain_id], segment) == 1 else "merged"


def _announce(batch: _Batch, segment: Segment) -> list[Outgoing]:
    if segment.chain_id is None:
        as_rejected = {"version": 1, "status": "active", "archived_at": None}  # it may since have been archived
        return [segment_result("segment.rejected", segment.model_copy(update=as_rejected))]
    chain = batch.chains[segment.chain_id]
    then = at_version(chain, _joined_at(chain, segment), batch.segments)
    return [chain_result(f"chain.{_outcome(batch, segment)}", then, segment.id), *announce_promotion(then, segment.id)]
