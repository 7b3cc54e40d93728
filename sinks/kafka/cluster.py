"""Topics and offsets."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import CoordinatorNotAvailableError

from ...schemas.errors import SetupError
from ...schemas.settings import Settings
from ...schemas.topics import AnyTopic, StageName, Topic
from .connection import bootstrap_servers, connection_options, guard
from .failover import Failover
from .new_topics import create_topics

Offsets = dict[TopicPartition, int]

_POLL_SECONDS = 0.05
# One request gets a part of the store time-out, which leaves time to turn from a frozen broker to another.
_REQUESTS_PER_TIMEOUT, _SHORTEST_REQUEST_SECONDS = 6, 2


class Lag(NamedTuple):
    stage: StageName
    topic: str
    partition: int
    records: int


def no_topic(name: str) -> SetupError:
    return SetupError(f"the topic {name} does not exist, or this client may not see it: run `memstream init`")


class Cluster:
    """Each call answers, or raises `Outage`, within the store time-out. Only `wait_for_intake` may take longer."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._brokers: list[str] = []  # as the cluster names them, in case those of the settings are gone
        self._admin = Failover(settings, lambda: AIOKafkaAdminClient(**self._options()))
        self._committed_reader = Failover(settings, partial(self._consumer, "read_committed"))
        self._uncommitted_reader = Failover(settings, partial(self._consumer, "read_uncommitted"))
        self._assigning = asyncio.Lock()  # a consumer has one assignment, so its users take turns

    def _options(self) -> dict[str, Any]:
        seconds = max(_SHORTEST_REQUEST_SECONDS, self._settings.store_timeout_seconds / _REQUESTS_PER_TIMEOUT)
        return connection_options(self._settings) | {
            "bootstrap_servers": list({*bootstrap_servers(self._settings), *self._brokers}),
            "request_timeout_ms": int(seconds * 1000),
        }

    def _consumer(self, isolation_level: str) -> AIOKafkaConsumer:
        return AIOKafkaConsumer(
            **self._options(),
            enable_auto_commit=False,
            isolation_level=isolation_level,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=20,
            max_partition_fetch_bytes=64 * 1024,
        )

    @asynccontextmanager
    async def _in_time(self) -> AsyncIterator[None]:
        with guard():
            try:
                async with asyncio.timeout(self._settings.store_timeout_seconds):
                    yield
            except TimeoutError as error:
                raise TimeoutError(f"no answer in {self._settings.store_timeout_seconds:g} seconds") from error

    async def close(self) -> None:
        await asyncio.gather(self._admin.close(), self._committed_reader.close(), self._uncommitted_reader.close())

    async def ping(self) -> None:
        await self.partition_counts()

    async def partition_counts(self) -> dict[str, int]:
        """Return the partition count of every topic that this client may see, by name."""
        async with self._in_time():
            # Asking for every topic, since asking by name makes some brokers create them.
            topics = await self._admin.call(AIOKafkaAdminClient.describe_topics)
            if len({node for topic in topics for part in topic["partitions"] for node in part["isr"]}) > len(
                self._brokers
            ):
                cluster = await self._admin.call(AIOKafkaAdminClient.describe_cluster)
                self._brokers = [_address(broker["host"], broker["port"]) for broker in cluster["brokers"]]
        return {topic["topic"]: len(topic["partitions"]) for topic in topics if topic["partitions"]}

    async def create_topics(self, topics: Iterable[AnyTopic] = Topic) -> None:
        """Create the missing ones. Those that exist are left as they are."""
        async with self._in_time():
            if missing := set(map(self._settings.topic, topics)) - set(await self.partition_counts()):
                await self._admin.call(partial(create_topics, names=missing, settings=self._settings))
                while missing - set(await self.partition_counts()):  # noqa: ASYNC110 - Kafka has nothing to await
                    await asyncio.sleep(_POLL_SECONDS)

    async def high_watermarks(self, topics: Iterable[AnyTopic]) -> Offsets:
        """Return the offsets below which every acknowledged record lies, even one behind an open transaction."""
        async with self._in_time():
            partitions = await self._partitions(topics)
            return await self._uncommitted_reader.call(lambda consumer: consumer.end_offsets(partitions))

    async def end_offsets(self, topics: Iterable[AnyTopic]) -> Offsets:
        """Return how far a stage can read now. That stops short of any transaction that is still open."""
        async with self._in_time():
            partitions = await self._partitions(topics)
            return await self._committed_reader.call(lambda consumer: consumer.end_offsets(partitions))

    async def start_offsets(self, topics: Iterable[AnyTopic]) -> Offsets:
        async with self._in_time():
            partitions = await self._partitions(topics)
            return await self._committed_reader.call(lambda consumer: consumer.beginning_offsets(partitions))

    async def _partitions(self, topics: Iterable[AnyTopic]) -> list[TopicPartition]:
        counts, names = await self.partition_counts(), [self._settings.topic(topic) for topic in topics]
        if missing := [name for name in names if name not in counts]:
            raise no_topic(missing[0])
        return [TopicPartition(name, index) for name in names for index in range(counts[name])]

    async def committed(self, stage: StageName, partitions: Iterable[TopicPartition]) -> Offsets:
        """Return the stage's committed offsets, with 0 where it has committed nothing yet."""
        partitions = list(partitions)

        async def fetch(admin: AIOKafkaAdminClient) -> Offsets:
            found = await admin.list_consumer_group_offsets(self._settings.group(stage), partitions=partitions)
            if partitions and not found:  # aiokafka drops the error of a coordinator that has moved, or is loading
                raise CoordinatorNotAvailableError
            return {tp: max(0, found[tp].offset) if tp in found else 0 for tp in partitions}

        async with self._in_time():
            return await self._admin.call(fetch)

    async def lag(self, stage: StageName, ends: Offsets | None = None) -> list[Lag]:
        """Return how far a stage is from `ends`, by default from the present end of its topics."""
        inputs = self._settings.inputs(stage)
        names = [self._settings.topic(topic) for topic in inputs]
        async with self._in_time():
            ends = {tp: end for tp, end in (ends or await self.end_offsets(inputs)).items() if tp.topic in names}
            at = await self.committed(stage, ends)
            if unread := [tp for tp in ends if at[tp] < ends[tp]]:
                starts = await self._committed_reader.call(lambda consumer: consumer.beginning_offsets(unread))
                at |= {tp: max(starts[tp], at[tp]) for tp in unread}
            behind = {tp: offset for tp, offset in at.items() if offset < ends[tp]}
            if behind and stage in (StageName.INTAKE, StageName.COMMANDS):  # only producers use transactions
                at |= await self._committed_reader.call(partial(self._next_records, offsets=behind, ends=ends))
        return [Lag(stage, tp.topic, tp.partition, max(0, end - at[tp])) for tp, end in ends.items()]

    async def _next_records(self, consumer: AIOKafkaConsumer, offsets: Offsets, ends: Offsets) -> Offsets:
        """Skip transaction markers and aborted records: no stage ever gets them, so they are not lag."""
        found: Offsets = {}
        async with self._assigning:
            consumer.assign(list(offsets))
            try:
                for tp, offset in offsets.items():
                    consumer.seek(tp, offset)
                while waiting := [tp for tp in offsets if tp not in found]:
                    fetched = await consumer.getmany(*waiting, timeout_ms=50)
                    for tp in waiting:
                        if tp in fetched:
                            found[tp] = fetched[tp][0].offset
                        elif await consumer.position(tp) >= ends[tp]:
                            found[tp] = ends[tp]
            finally:
                consumer.unsubscribe()
        return found

    async def wait_for_intake(self) -> None:
        """Return once intake has passed on every event published before this call."""
        ends = await self.end_offsets(self._settings.inputs(StageName.INTAKE))
        while any(lag.records for lag in await self.lag(StageName.INTAKE, ends)):  # noqa: ASYNC110
            await asyncio.sleep(4 * _POLL_SECONDS)


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
