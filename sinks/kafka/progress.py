"""How far the stages have got."""

from collections.abc import Iterable, Sequence

from ...schemas.base import Position
from ...schemas.settings import Settings
from ...schemas.topics import StageName
from .cluster import Cluster, Lag, Offsets


class LagReader:
    """For one who asks again and again. A stage that had no lag still has none, unless its topics have grown."""

    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster = cluster
        self._settings = settings
        self._last: dict[StageName, tuple[Offsets, list[Lag]]] = {}

    async def lag(self, stage: StageName, ends: Offsets) -> list[Lag]:
        """`ends` may hold other stages' topics too."""
        topics = set(map(self._settings.topic, self._settings.inputs(stage)))
        own = {tp: end for tp, end in ends.items() if tp.topic in topics}
        last_ends, lags = self._last.get(stage, (None, []))
        if own != last_ends or any(lag.records for lag in lags):
            lags = await self._cluster.lag(stage, own)
            self._last[stage] = own, lags
        return lags


async def have_passed(
    stages: Sequence[StageName], positions: Iterable[Position], cluster: Cluster, settings: Settings
) -> bool:
    readable = await cluster.end_offsets(settings.inputs(*stages))
    noted = {(position.topic, position.partition): position.offset for position in positions}
    ends = {tp: noted.get((tp.topic, tp.partition), 0) for tp in readable}
    if any(readable[tp] < end for tp, end in ends.items()):  # an open transaction hides earlier records
        return False
    lags = [lag for stage in stages for lag in await cluster.lag(stage, ends)]
    return not any(lag.records for lag in lags)
