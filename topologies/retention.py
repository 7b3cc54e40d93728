"""Notices records that Kafka deleted before a stage read them, which the consumer skips silently."""

import logging
from collections.abc import Sequence

from aiokafka import TopicPartition
from faust.types import Message

from ..schemas import metrics
from ..schemas.topics import StageName
from ..sinks.kafka.cluster import Offsets
from ..sinks.stores import Stores

log = logging.getLogger(__name__)


class RetentionWatch:
    def __init__(self, stage: StageName, stores: Stores) -> None:
        self._stage = stage
        self._cluster = stores.cluster
        self._inputs = stores.settings.inputs(stage)
        self._expected: Offsets = {}

    def drop_caches(self) -> None:
        self._expected = {}

    async def check(self, messages: Sequence[Message]) -> None:
        partitions = [TopicPartition(*message.tp) for message in messages]
        expected = dict(self._expected)
        if unknown := set(partitions) - expected.keys():
            expected |= await self._cluster.committed(self._stage, unknown)
        gaps = []
        for tp, message in zip(partitions, messages, strict=True):
            if message.offset > expected[tp]:
                gaps.append((tp, expected[tp], message.offset))
            expected[tp] = message.offset + 1
        # Transactions leave gaps too, but those lie above the start of the log.
        starts = await self._cluster.start_offsets(self._inputs) if gaps else {}
        for tp, first, following in gaps:
            if (lost := min(starts[tp], following) - first) > 0:
                metrics.OVERTAKEN.labels(self._stage, tp.topic).inc(lost)
                log.error(
                    "%s never read %d offsets of %s[%d], from %d: Kafka deleted them", self._stage, lost, *tp, first
                )
        self._expected = expected
