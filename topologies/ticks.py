"""Periodic jobs. A partition's owner sends its ticks, and the last run is stored, so a restart delays none."""

import asyncio
import logging
from collections.abc import Iterable
from datetime import datetime, timedelta

from ..schemas.base import utc_now
from ..schemas.errors import Outage, SetupError
from ..schemas.settings import Settings
from ..schemas.topics import JOB_TOPICS, STAGE_INPUTS, Job
from ..sinks.kafka.publisher import Outgoing
from ..sinks.stores import Stores
from .stage_app import StageApp

log = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 10.0

LastRuns = dict[tuple[Job, int], datetime]  # by job and partition


def _intervals(settings: Settings) -> dict[Job, timedelta]:
    intervals = {
        Job.IDLE: timedelta(seconds=settings.segment_idle_seconds / 6),
        Job.RETENTION: timedelta(minutes=settings.retention_interval_minutes if settings.tenants_file else 0),
        Job.PROMOTE: timedelta(minutes=settings.promoter_interval_minutes),
        Job.ARCHIVE: timedelta(minutes=settings.archiver_interval_minutes),
        Job.ANALYTICS: timedelta(minutes=settings.analytics_interval_minutes),
        Job.SWEEP: timedelta(milliseconds=settings.sweep_interval_ms),
        Job.DECAY: timedelta(milliseconds=settings.decay_interval_ms),
        Job.CONSOLIDATE: timedelta(milliseconds=settings.consolidation_interval_ms),
    }
    return {job: every for job, every in intervals.items() if every}  # 0 switches a job off


async def run_ticks(stage: StageApp, stores: Stores) -> None:
    jobs = {
        job: every for job, every in _intervals(stores.settings).items() if JOB_TOPICS[job] in STAGE_INPUTS[stage.name]
    }
    last_runs: LastRuns = {}
    while jobs:
        await asyncio.sleep(min(_LONGEST_WAIT_SECONDS, min(jobs.values()).total_seconds() / 2))
        for job, every in jobs.items():
            try:
                await send_if_due(job, every, stage.partitions, stores, last_runs)
            except (Outage, SetupError) as error:
                log.info("the %s job waits: %s", job, error)


async def send_if_due(
    job: Job, every: timedelta, partitions: Iterable[int], stores: Stores, last_runs: LastRuns
) -> None:
    """`last_runs` keeps what was read. A last run only moves forward, so it is read again only when it looks due."""
    now, due = utc_now(), []
    for partition in partitions:
        if (known := last_runs.get((job, partition))) is None or now - known >= every:
            last_runs[job, partition] = await stores.mongo.meta.last_run(job, partition, now)
            if now - last_runs[job, partition] >= every:
                due.append(partition)
    if due and job is Job.IDLE:
        # Events that are waiting in intake must be ahead of the tick, or an active thread would look silent.
        await stores.cluster.wait_for_intake()
    await stores.publisher.publish(Outgoing.ticks(job, due, now))
    for partition in due:
        await stores.mongo.meta.record_run(job, partition, now)
        last_runs[job, partition] = now
