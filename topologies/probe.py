"""A worker's regular look at the stores and the lag. An idle stage calls no store, and would not notice an outage."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from ..schemas import metrics
from ..schemas.base import utc_now
from ..schemas.errors import Outage, SetupError
from ..schemas.topics import Job, StageName
from ..sinks.kafka.progress import LagReader
from ..sinks.kafka.publisher import Outgoing
from ..sinks.mongo.verifications import export_verification
from ..sinks.stores import Stores
from .stage_app import StageApp

_PROBE_SECONDS = 3


class Probe:
    def __init__(self, apps: Sequence[StageApp], stores: Stores) -> None:
        self._apps = apps
        self._stores = stores
        self.problems: dict[str, str] = {}  # by store
        self._lags = LagReader(stores.cluster, stores.settings)

    async def run(self) -> None:
        while True:
            self.problems = {name: why for name, why in (await self._stores.health()).items() if why}
            for store, look in (("kafka", self._measure_lag), ("mongo", self._watch_mirror), ("mongo", self._export)):
                if store not in self.problems:
                    with suppress(Outage, SetupError):
                        await look()
            await asyncio.sleep(_PROBE_SECONDS)

    async def _measure_lag(self) -> None:
        ends = await self._stores.cluster.end_offsets(self._stores.settings.inputs(*(app.name for app in self._apps)))
        for app in self._apps:
            for stage, topic, partition, records in await self._lags.lag(app.name, ends):
                metrics.CONSUMER_LAG.labels(stage, topic, partition).set(records)

    async def _export(self) -> None:
        metrics.ERASURES_FAILED.set(await self._stores.mongo.tombstones.count_failed())
        await export_verification(self._stores.mongo)

    async def _watch_mirror(self) -> None:
        """Once Redis takes writes again, start the job that catches it up."""
        settings, backlog = self._stores.settings, self._stores.mongo.mirror_backlog
        behind = await backlog.count() if settings.redis_mirror else 0
        metrics.MIRROR_BEHIND.set(behind)
        if behind and not self.problems.keys() & {"redis", "kafka"}:
            owned = {
                partition for app in self._apps if app.name is StageName.CHAIN_BREAK for partition in app.partitions
            }
            ticks = Outgoing.ticks(Job.MIRROR, owned & await backlog.partitions(settings.partitions), utc_now())
            await self._stores.publisher.publish_within(ticks, _PROBE_SECONDS)
