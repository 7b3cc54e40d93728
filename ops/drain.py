"""Waiting for the pipeline to catch up, and running a job to its end."""

import asyncio
import time
from datetime import datetime

from ..schemas.base import utc_now
from ..schemas.errors import SetupError
from ..schemas.topics import Job, StageName, Topic
from ..sinks.kafka.publisher import Outgoing
from ..sinks.stores import Stores
from .console import console

_PASS_SECONDS = 0.15
_REPORT_SECONDS = 10


async def drain(stores: Stores, patience: float, *, close: bool = False) -> None:
    """Wait until every stage has caught up, and give up after `patience` seconds without progress."""
    await (run_job(stores, Job.CLOSE, utc_now(), patience) if close else _catch_up(stores, patience))


async def run_job(stores: Stores, job: Job, now: datetime, patience: float) -> None:
    """Run the job once, over everything that was published before this call, and wait for it to finish."""
    await _catch_up(stores, patience)
    await stores.publisher.publish(Outgoing.ticks(job, range(stores.settings.partitions), now))
    await _catch_up(stores, patience)


async def _catch_up(stores: Stores, patience: float) -> None:
    """Return once two checks in a row find no lag, and no topic has grown between them."""
    if stores.settings.llm_model:  # formation makes no progress while it waits for the LLM
        patience += stores.settings.llm_patience_seconds + stores.settings.llm_timeout_seconds
    previous = None
    moved_at = reported_at = time.monotonic()
    last_behind: dict[StageName, int] = {}
    with console.status("Waiting for the stages") as status:
        while True:
            ends = await stores.cluster.end_offsets([*Topic, *stores.settings.mappings])
            lags = {stage: sum(lag.records for lag in await stores.cluster.lag(stage, ends)) for stage in StageName}
            behind = {stage: records for stage, records in lags.items() if records}
            if not behind and previous == ends:
                return
            previous = None if behind else ends

            now = time.monotonic()
            if not behind or any(lags[stage] < records for stage, records in last_behind.items()):
                moved_at = now
            last_behind = behind
            summary = ", ".join(f"{stage} {records:,}" for stage, records in behind.items()) or "nothing"
            if now - moved_at > patience:
                raise SetupError(
                    f"no progress for {patience:g} seconds, with records waiting in {summary}: "
                    "check that `memstream worker` is running, and see `memstream status`"
                )
            status.update(f"Records waiting: {summary}")
            if not console.is_terminal and now - reported_at > _REPORT_SECONDS:
                console.print(f"Records waiting: {summary}")
                reported_at = now
            await asyncio.sleep(_PASS_SECONDS)
