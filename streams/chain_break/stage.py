"""Chain-break: store and embed events, decide where segments end, and mirror to Redis.

A thread's whole state is its events that have no `segmentId`, so any worker can go on from MongoDB.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import timedelta
from functools import partial

import numpy as np

from ...cognition.segmenting.boundaries import find_boundaries
from ...schemas.base import in_parts
from ...schemas.chains import Cut, CutReason
from ...schemas.erasure import Tombstone
from ...schemas.events import Event, Thread
from ...schemas.ids import User, digest
from ...schemas.internal import Accepted, Close, Purge, SegmentClosed, Tick
from ...schemas.results import CommandOutcome
from ...schemas.topics import Job, StageName, Topic
from ...sinks.kafka.publisher import Outgoing
from ...sinks.milvus import Passage, Space
from ...sinks.mongo.collection import Owners
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder, VectorIndex, store_passages
from ..dead_letters import dead_letter
from ..record import Record
from ..results import command_result
from ..stage import DispatchingStage, Handlers, JobHandler, Run, count_decision, one_by_one, readable
from .erasure import erase_events
from .event_log import append, as_producer_record
from .mirroring import Mirroring
from .open_threads import OpenThreads
from .prefetch import Prefetcher
from .retention import erase_past_retention, users_past_retention

_THREADS_AT_ONCE = 50  # an imported history leaves thousands open, whose events would fill the RAM


class ChainBreak(DispatchingStage):
    name = StageName.CHAIN_BREAK

    def __init__(self, stores: Stores, encoder: Encoder) -> None:
        self._mongo = stores.mongo
        self._settings = stores.settings
        self._encoder = encoder
        self._vectors = VectorIndex(Space.EVENTS, stores, encoder)
        self._threads = OpenThreads(stores.mongo.events)
        self._prefetcher = Prefetcher(encoder)
        self._mirroring = Mirroring(stores)
        self._had_repeats = False
        closing = JobHandler(lambda _, page: stores.mongo.events.users_with_open(page), self._on_tick)
        handlers = Handlers(
            messages={Accepted: self._on_events, Close: one_by_one(self._on_close)},
            jobs={
                Job.IDLE: closing,
                Job.CLOSE: closing,
                Job.RETENTION: JobHandler(partial(users_past_retention, stores), partial(erase_past_retention, stores)),
                Job.MIRROR: JobHandler(self._mirroring.users_behind, self._mirroring.catch_up),
            },
            erase=self._erase,
            repair=self._reconcile_vectors,
        )
        super().__init__(stores, handlers)

    def look_ahead(self, records: Sequence[Record], following: Sequence[Record]) -> None:
        # A batch of mostly repeats is a replay, so the next one's vectors are probably stored already.
        self._prefetcher.expect(*([] if self._had_repeats else map(_texts, (records, following))))

    def drop_caches(self) -> None:
        self._vectors.drop_caches()
        self._threads.drop_caches()
        self._prefetcher.expect()

    async def _reconcile_vectors(self, user: User) -> None:
        await VectorIndex(Space.PASSAGES, self._stores, self._encoder).reconcile(user)
        await self._vectors.reconcile(user)

    async def _erase(self, tombstone: Tombstone, _: Purge) -> list[Outgoing]:
        self.drop_caches()
        await erase_events(tombstone, self._stores, self._mirroring)
        return []

    async def _on_events(self, run: Run[Accepted]) -> list[Outgoing]:
        appended = await append(run.messages, run.tombstones, self._mongo, self._stores.blobs, self._threads)
        # A cut's cause is its thread's last event in the batch. After a crash, its replay announces the cut again.
        causes = {event.thread: event.key for event in appended.events.values()}
        new = list(appended.new.values())
        events = await self._threads.open_in(causes, new)
        cuts = await self._cut(events, causes.__getitem__, new=appended.new)
        self._threads.remember(events, cuts, new)
        repeats = [key for key in appended.events if key not in appended.new]
        self._had_repeats = len(repeats) > len(appended.new)
        cuts += await self._mongo.cuts.caused_by((thread.user for thread in causes), repeats)
        await self._mirroring.push(appended.events.values())

        count_decision(self.name, "stored", len(new))
        count_decision(self.name, "duplicate", len(run.messages) - len(new) - len(appended.refused) - appended.erased)
        count_decision(self.name, "erased", appended.erased)
        letters = [
            dead_letter(self.name, Record(event.source, as_producer_record(event)), error)
            for event, error in appended.refused
        ]
        return _announce(cuts) + letters

    async def _on_close(self, close: Close) -> list[Outgoing]:
        cause = digest("close", *close.user, close.command_id)
        threads = [
            thread
            for thread in await self._mongo.events.open_threads([close.user])
            if close.agent_id in (None, thread.agent_id) and close.session_id in (None, thread.session_id)
            if close.scope in (None, thread.scope)
        ]
        outcome = CommandOutcome(command_id=close.command_id, command_type="close")
        return [*await self._close(close.user, threads, "close", cause), command_result(close.user, outcome)]

    async def _on_tick(self, tick: Tick, users: Sequence[User]) -> list[Outgoing]:
        last_ingested = await self._mongo.events.open_threads(users)
        silent_since = tick.now - timedelta(seconds=self._settings.segment_idle_seconds)
        threads = [thread for thread, last in last_ingested.items() if tick.job is not Job.IDLE or last <= silent_since]
        return await self._close(None, threads, "idle" if tick.job is Job.IDLE else "close", tick.id)

    async def _close(self, owners: Owners, threads: Sequence[Thread], reason: CutReason, cause: str) -> list[Outgoing]:
        self._threads.drop_caches(threads)
        cuts = []
        for part in in_parts(threads, _THREADS_AT_ONCE):
            cuts += await self._cut(await self._mongo.events.open_in(part), lambda _: cause, closing=reason)
        return _announce(cuts + await self._mongo.cuts.caused_by(owners, [cause]))

    async def _cut(
        self,
        events: Sequence[Event],
        cause_of: Callable[[Thread], str],
        closing: CutReason | None = None,
        new: Collection[str] = (),
    ) -> list[Cut]:
        """Embed open events, and take from them the segments that have ended."""
        passages = [Passage.of(event) for event in events]
        # Not only the batch's: a worker that died may have stored later events, which a replay can cut early.
        unseen = [event for event in events if not self._vectors.has_cached(event.key)]
        await store_passages(unseen, self._stores, self._encoder, are_new=all(event.key in new for event in unseen))
        embedded = await self._prefetcher.vectors(passage.text for passage in passages if passage.key in new)
        vectors = await self._vectors.ensure(passages, new=new, embedded=embedded)
        # A cut that was stored just before a crash is finished as it is, and not decided again.
        earlier = [event for event in events if event.key not in new]
        unfinished = await self._mongo.cuts.holding((e.user for e in earlier), [e.key for e in earlier])
        taken = {key for cut in unfinished for key in cut.event_keys}
        threads: dict[Thread, list[Event]] = defaultdict(list)
        for event in events:
            if event.key not in taken:
                threads[event.thread].append(event)

        cuts = []
        for thread, members in threads.items():
            start = 0
            matrix = np.stack([vectors[event.key] for event in members])
            for end, reason, score in find_boundaries(members, matrix, self._settings, closing):
                cuts.append(_new_cut(members[start:end], reason, score, cause_of(thread)))
                start = end
        await self._mongo.cuts.insert(cuts)
        await self._mongo.events.assign_segments(unfinished + cuts)
        for cut in cuts:
            self._vectors.uncache(cut.event_keys)  # only an open event's vector is read again
            count_decision(self.name, f"cut_{cut.reason}")
        return unfinished + cuts


def _texts(records: Sequence[Record]) -> list[str]:
    return [message.event.embedded_text for message in readable(records) if isinstance(message, Accepted)]


def _new_cut(events: Sequence[Event], reason: CutReason, score: float | None, cause: str) -> Cut:
    first = events[0]
    return Cut(
        **first.thread_fields,
        id=digest("segment", first.key, str(first.source)),  # an erased event's id can be used again
        event_keys=[event.key for event in events],
        first_seq=first.seq,
        reason=reason,
        score=score,
        cause=cause,
    )


def _announce(cuts: Iterable[Cut]) -> list[Outgoing]:
    in_order = sorted({cut.id: cut for cut in cuts}.values(), key=lambda cut: cut.first_seq)
    return [Outgoing(Topic.TO_FORMATION, SegmentClosed(**c.user._asdict(), segment_id=c.id), c.user) for c in in_order]
