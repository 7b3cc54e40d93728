"""Finding the moment at which the pipeline ran out of work. `drain` would add its pauses to the time."""

import asyncio
import time
from collections.abc import Callable

from ...schemas.base import utc_now
from ...schemas.errors import SetupError
from ...schemas.topics import Job, StageName
from ...sinks.kafka.cluster import Offsets
from ...sinks.kafka.publisher import Outgoing
from ...sinks.stores import Stores

PATIENCE_SECONDS = 300

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.025, 1
_PAUSE_SHARE = 0.01  # of the time so far, so that a long run is asked seldom and is still timed to 1%
_QUIET_SECONDS = 5


class Settling:
    """Make one when the work starts. `check_alive` raises if a process of the stack has ended."""

    def __init__(self, stores: Stores, check_alive: Callable[[], None]) -> None:
        self._stores, self._check_alive = stores, check_alive
        self._started = time.perf_counter()

    async def close_and_finish(self) -> float:
        """Close every segment. The ticks queue behind the events, so they can go as soon as intake has passed those."""
        await self._reach(StageName.INTAKE, await self._ends())
        await self._stores.publisher.publish(
            Outgoing.ticks(Job.CLOSE, range(self._stores.settings.partitions), utc_now())
        )
        return await self.finish()

    async def finish(self) -> float:
        """Return the seconds from the start until no stage had work left."""
        ends = await self._ends()
        while True:
            for stage in StageName:
                await self._reach(stage, ends)
            reached, seconds = ends, time.perf_counter() - self._started
            # A stage commits only after its own messages are acknowledged, so any further work shows here.
            if (ends := await self._ends()) == reached:
                return seconds

    async def _ends(self) -> Offsets:
        return await self._stores.cluster.end_offsets(self._stores.settings.inputs(*StageName))

    async def _reach(self, stage: StageName, ends: Offsets) -> None:
        settings = self._stores.settings
        topics = set(map(settings.topic, settings.inputs(stage)))
        partitions = [tp for tp, end in ends.items() if end and tp.topic in topics]
        before, moved_at = None, time.perf_counter()
        while partitions:
            committed, now = await self._stores.cluster.committed(stage, partitions), time.perf_counter()
            if all(committed[tp] >= ends[tp] for tp in partitions):
                return
            if committed != before:
                before, moved_at = committed, now
            elif now - moved_at > PATIENCE_SECONDS:
                raise SetupError(f"{stage} made no progress for {PATIENCE_SECONDS} seconds")
            elif now - moved_at > _QUIET_SECONDS:
                self._check_alive()
            await asyncio.sleep(min(_LONGEST_PAUSE, max(_SHORTEST_PAUSE, _PAUSE_SHARE * (now - self._started))))
