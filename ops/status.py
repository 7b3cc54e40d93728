"""The state of the stores and the stages."""

from ..schemas.base import Model
from ..schemas.topics import StageName, Topic
from ..sinks.stores import Stores


class Status(Model):
    healthy: bool
    stores: dict[str, str]  # "ok", or what is wrong
    lag: dict[str, int] | None = None
    dead_letters: int | None = None  # that Kafka still holds
    counts: dict[str, int] | None = None


async def read_status(stores: Stores) -> Status:
    health = await stores.health()
    status = Status(healthy=not any(health.values()), stores={name: why or "ok" for name, why in health.items()})
    if not health["kafka"]:
        cluster = stores.cluster
        status.lag = {stage: sum(lag.records for lag in await cluster.lag(stage)) for stage in StageName}
        starts = await cluster.start_offsets([Topic.DEAD_LETTERS])
        ends = await cluster.end_offsets([Topic.DEAD_LETTERS])
        status.dead_letters = sum(ends.values()) - sum(starts.values())
    if not health["mongo"]:
        mongo = stores.mongo
        status.counts = {
            "events": await mongo.events.count(),
            "open_events": await mongo.events.count_open(),
            "segments": await mongo.segments.count(),
            "chains": await mongo.chains.count(),
            "memories": await mongo.memories.count(),
        }
    return status
