"""Waiting for the pipeline to catch up, and running a job to its end."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from datetime import datetime

from ..schemas.base import utc_now
from ..schemas.errors import SetupError
from ..schemas.topics import Job, StageName, Topic
from ..sinks.kafka.progress import LagReader
from ..sinks.kafka.publisher import Outgoing
from ..sinks.stores import Stores
from .console import console

_PASS_SECONDS, _LONGEST_PASS_SECONDS = 0.15, 1
_MOST_RECORDS_A_SECOND = 2_000  # more than a worker does, so a long backlog need not be looked at often
_REPORT_SECONDS = 10


async def drain(stores: Stores, patience: float, *, close: bool = False) -> None:
    """Wait until every stage has caught up, and give up after `patience` seconds without progress."""
    await (run_job(stores, Job.CLOSE, utc_now(), patience) if close else _catch_up(stores, patience))
    if stores.settings.redis_mirror and await stores.mongo.mirror_backlog.count():
        await run_job(stores, Job.MIRROR, utc_now(), patience)
        if users := await stores.mongo.mirror_backlog.count():
            console.print(f"The Redis mirror is still behind for {users:,} users: see `memstream status`.")


async def run_job(stores: Stores, job: Job, now: datetime, patience: float) -> None:
    """Run the job once, over everything that was published before this call, and wait for it to finish."""
    await _catch_up(stores, patience)
    await stores.publisher.publish(Outgoing.ticks(job, range(stores.settings.partitions), now))
    await _catch_up(stores, patience)


async def pass_through(stores: Stores, stages: Sequence[StageName], patience: float) -> None:
    """Wait until each stage in turn has done what is waiting for it. Records that arrive meanwhile do not count."""
    for stage in stages:
        ends, watch = await stores.cluster.end_offsets(stores.settings.inputs(stage)), _Watch(stores, patience)
        while records := sum(lag.records for lag in await stores.cluster.lag(stage, ends)):
            watch.check({stage: records})
            await asyncio.sleep(_PASS_SECONDS)


class _Watch:
    """Gives up on stages that make no progress."""

    def __init__(self, stores: Stores, patience: float) -> None:
        settings = stores.settings  # formation makes no progress while it waits for the LLM
        self._patience = patience + (
            settings.llm_patience_seconds + settings.llm_timeout_seconds if settings.llm_model else 0
        )
        self._moved_at = time.monotonic()
        self._behind: Mapping[StageName, int] = {}

    def check(self, behind: Mapping[StageName, int]) -> str:
        """Take each stage's waiting records, and return them in words."""
        now = time.monotonic()
        if not behind or any(behind.get(stage, 0) < records for stage, records in self._behind.items()):
            self._moved_at = now
        self._behind = behind
        summary = ", ".join(f"{stage} {records:,}" for stage, records in behind.items()) or "nothing"
        if now - self._moved_at > self._patience:
            raise SetupError(
                f"no progress for {self._patience:g} seconds, with records waiting in {summary}: "
                "check that `memstream worker` is running, and see `memstream status`"
            )
        return summary


async def _catch_up(stores: Stores, patience: float) -> None:
    """Return once two checks in a row find no lag, and no topic has grown between them."""
    previous, watch, reported_at = None, _Watch(stores, patience), time.monotonic()
    reader = LagReader(stores.cluster, stores.settings)
    with console.status("Waiting for the stages") as status:
        while True:
            ends = await stores.cluster.end_offsets([*Topic, *stores.settings.mappings])
            lags = {stage: sum(lag.records for lag in await reader.lag(stage, ends)) for stage in StageName}
            behind = {stage: records for stage, records in lags.items() if records}
            if not behind and previous == ends:
                return
            previous = None if behind else ends

            summary = watch.check(behind)
            status.update(f"Records waiting: {summary}")
            if not console.is_terminal and time.monotonic() - reported_at > _REPORT_SECONDS:
                console.print(f"Records waiting: {summary}")
                reported_at = time.monotonic()
            soonest = max(behind.values(), default=0) / _MOST_RECORDS_A_SECOND
            await asyncio.sleep(min(max(_PASS_SECONDS, soonest), _LONGEST_PASS_SECONDS))
