"""The real stages on the real stores, with lists in place of Kafka, so that a test decides every delivery."""

import asyncio
import json
from collections import defaultdict
from functools import cache, partial

import numpy as np
from aiokafka import TopicPartition

from memstream.schemas.base import Position, utc_now
from memstream.schemas.internal import Tick
from memstream.schemas.topics import STAGE_INPUTS, Job, StageName, Topic
from memstream.sinks.kafka.cluster import Lag
from memstream.sinks.kafka.publisher import Outgoing
from memstream.streams.record import Record
from memstream.topologies.batch_loop import BatchLoop
from memstream.topologies.stages import build_stages

from .waiting import SECONDS


class Crash(BaseException):
    """Stands for `kill -9`."""


class SteadyEmbedder:
    """The real model, one text at a time, so that a vector does not depend on its batch."""

    def __init__(self, embedder):
        self._one = cache(lambda text: embedder.embed([text])[0])

    def embed(self, texts):
        return np.stack([self._one(text) for text in texts])


class CountingEmbedder:
    def __init__(self, embedder):
        self._embedder, self.texts = embedder, []

    def embed(self, texts):
        self.texts += texts
        return self._embedder.embed(texts)


class _Lists:
    """What the stages ask of Kafka itself."""

    def __init__(self, pump):
        self._pump = pump

    async def end_offsets(self, topics):
        return {TopicPartition(topic, 0): len(self._pump.topics[topic]) for topic in topics}

    high_watermarks = end_offsets

    async def start_offsets(self, topics):
        return {TopicPartition(topic, 0): self._pump.deleted_below[topic] for topic in topics}

    async def partition_counts(self):
        return dict.fromkeys(Topic, 1)

    async def lag(self, stage, ends):
        return [Lag(stage, *tp, max(0, end - self._pump.committed[tp.topic])) for tp, end in ends.items()]

    async def wait_for_intake(self):
        """The pump always runs intake first."""

    async def publish(self, messages):
        self._pump.send(messages)

    async def close(self):
        pass


class Pump:
    def __init__(self, stores, embedder):
        self.stores = stores
        stores.cluster = stores.publisher = _Lists(self)
        self._embedder = embedder
        self.topics = defaultdict(list)
        self.committed = defaultdict(int)
        self.deleted_below = defaultdict(int)  # as Kafka's retention would have it
        self.sets_aside = False  # whether an error goes to the batch loop, as in a worker, or to the test
        self.restart()

    def restart(self):
        self.stages = {stage.name: stage for stage in build_stages(list(StageName), self.stores, self._embedder)}

    def send(self, messages):
        for topic, message, *_ in messages:
            value = message if isinstance(message, bytes | None) else message.model_dump_json().encode()
            position = Position(topic=topic, partition=0, offset=len(self.topics[topic]))
            self.topics[topic].append(Record(position, value, 1_700_000_000.0))

    def publish(self, records, topic=Topic.EVENTS):
        self.send(Outgoing(topic, json.dumps(r).encode() if isinstance(r, dict) else r) for r in records)

    def tick(self, job, now=None):
        for partition in range(self.stores.settings.partitions):
            name = f"{id(self)}-{sum(map(len, self.topics.values()))}"
            self.send([Outgoing.tick(Tick(id=name, job=job, partition=partition, now=now or utc_now()))])

    async def run(self, batch_size=lambda: 256, skip=()):
        """Until nothing is left to deliver."""
        while pending := [
            (name, topic)
            for name, topics in STAGE_INPUTS.items()
            for topic in topics
            if name not in skip and self.committed[topic] < len(self.topics[topic])
        ]:
            name, topic = pending[0]
            batch = self.topics[topic][self.committed[topic] :][: batch_size()]
            if self.sets_aside:
                loop = BatchLoop(self.stages[name], self.stores.publisher, self.stores.settings)
                async with asyncio.timeout(SECONDS):  # the loop waits out an outage for ever
                    await loop.run(batch, lambda: True, partial(asyncio.sleep, 0))
            else:
                self.send(await self.stages[name].process(batch))
            self.committed[topic] += len(batch)

    async def ingest(self, records):
        self.publish(records)
        await self.run()
        self.tick(Job.CLOSE)
        await self.run()

    async def command(self, kind, user, **fields):
        """Carry it out, and return its outcome."""
        command = {"type": kind, "user_id": user, "command_id": f"c-{len(self.topics[Topic.COMMANDS])}"} | fields
        self.publish([command], Topic.COMMANDS)
        await self.run()
        return self.messages(Topic.RESULTS, user_id=user)[-1]["data"]

    def rewind(self):
        """Every stage reads its topics again from the start."""
        self.committed.clear()
        self.restart()

    def messages(self, *topics, **wanted):
        found = [json.loads(record.value) for topic in topics for record in self.topics[topic]]
        return [message for message in found if wanted.items() <= message.items()]
