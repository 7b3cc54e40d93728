"""Sending to Kafka."""

import asyncio
import uuid
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, Self

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, MessageSizeTooLargeError
from pydantic import BaseModel

from ...schemas.errors import BadInput
from ...schemas.ids import User
from ...schemas.internal import Tick
from ...schemas.limits import MAX_RECORD_BYTES
from ...schemas.settings import Settings
from ...schemas.topics import JOB_TOPICS, Job, Topic
from .connection import connection_options, guard, with_real_cause


class Outgoing(NamedTuple):
    topic: Topic
    message: BaseModel | bytes | None
    user: User | None = None  # the key
    partition: int | None = None
    headers: Sequence[tuple[str, bytes]] = ()
    raw_key: bytes | None = None  # of a replayed record, in place of a user

    @classmethod
    def tick(cls, tick: Tick) -> Self:
        return cls(JOB_TOPICS[tick.job], tick, partition=tick.partition)

    @classmethod
    def ticks(cls, job: Job, partitions: Iterable[int], now: datetime, tenant_id: str | None = None) -> list[Self]:
        ticks = (Tick(id=uuid.uuid4().hex, job=job, partition=p, now=now, tenant_id=tenant_id) for p in partitions)
        return [cls.tick(tick) for tick in ticks]


class Publisher:
    """An idempotent producer. Faust's own is not idempotent, so its retries could reorder a user's events."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._producer: AIOKafkaProducer | None = None
        self._starting = asyncio.Lock()

    async def publish(self, messages: Iterable[Outgoing]) -> None:
        """Send in order, and return once the broker has acknowledged every message."""
        if not (messages := list(messages)):
            return
        with guard():
            producer = await self._started()
            acks = []
            try:
                for topic, message, user, partition, headers, raw_key in messages:
                    value = message.model_dump_json().encode() if isinstance(message, BaseModel) else message
                    # aiokafka refuses a record that has neither a key nor a value.
                    key = user.kafka_key if user else raw_key or (None if value else b"")
                    name = self._settings.topic(topic)
                    acks.append(await producer.send(name, value, key, partition, headers=list(headers)))
                await asyncio.gather(*acks)
            except KafkaError as error:
                await self._discard(producer)
                if isinstance(error, MessageSizeTooLargeError):  # no retry can help
                    raise BadInput("too_large", "the record is larger than the topic allows: split it") from error
                raise

    async def publish_within(self, messages: Iterable[Outgoing], seconds: float) -> None:
        """Publish with a time-out. The producer never gives up, so the messages may still arrive after it."""
        with guard():
            await asyncio.wait_for(self.publish(messages), seconds)

    async def _started(self) -> AIOKafkaProducer:
        async with self._starting:
            if self._producer is None:
                producer = AIOKafkaProducer(
                    **connection_options(self._settings),
                    enable_idempotence=True,
                    compression_type="lz4",
                    max_batch_size=256 * 1024,
                    max_request_size=MAX_RECORD_BYTES + 4096,
                )
                try:
                    async with with_real_cause(self._settings):
                        await producer.start()
                except BaseException:
                    await producer.stop()
                    raise
                self._producer = producer
            return self._producer

    async def _discard(self, producer: AIOKafkaProducer) -> None:
        """A failed send leaves a hole in an idempotent producer's sequence numbers, so the next gets a new one."""
        if self._producer is producer:
            self._producer = None
            # Stopping flushes, which never ends while the broker is away.
            await asyncio.wait([asyncio.ensure_future(producer.stop())], timeout=2)

    async def close(self) -> None:
        if self._producer:
            await self._discard(self._producer)
