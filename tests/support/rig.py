"""A deployment on the tests' servers, and clients for it that share no code with memstream's own."""

import asyncio
import itertools
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path

import confluent_kafka
import httpx
import pymongo
import redis
from confluent_kafka.admin import AdminClient
from prometheus_client.parser import text_string_to_metric_families
from pymilvus import MilvusClient

from memstream.ops.drain import drain, run_job
from memstream.ops.local.processes import LOOPBACK, free_port
from memstream.ops.local.servers import Broker
from memstream.ops.local.stack import initialise_when_up, is_ready
from memstream.schemas.settings import Settings
from memstream.schemas.topics import Topic
from memstream.sinks.stores import Stores

from .forking import run_forked, spawn_forked
from .waiting import SECONDS

MEMSTREAM = [sys.executable, "-m", "memstream.ops"]
FAULTY = [sys.executable, Path(__file__).with_name("faulty.py")]

_COMMAND_SECONDS = 300
_numbers = itertools.count(1)


def run_cli(*arguments, environment=None, stdin=None, cwd=None):
    """Run a command in a new interpreter. `Rig.cli` is several times faster."""
    command = [*MEMSTREAM, *map(str, arguments)]
    return subprocess.run(
        command,
        env=os.environ | (environment or {}),
        input=stdin or "",
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=_COMMAND_SECONDS,
    )


def succeeded(result):
    assert (result.returncode, "Traceback" in result.stderr) == (0, False), result.stderr
    return result.stdout


def one_line_error(result):
    assert result.returncode == 1, result.stdout + result.stderr
    (line,) = result.stderr.splitlines()
    return line


class Service:
    """A worker or the API, as a process."""

    def __init__(self, child, port):
        self.child = child
        self.url = f"http://{LOOPBACK}:{port}"
        self.http = httpx.Client(base_url=self.url, timeout=SECONDS)

    def wait_ready(self):
        self.child.wait_until(lambda: is_ready(self.url))
        return self

    def metric(self, name, **labels):
        samples = [s for f in text_string_to_metric_families(self.http.get("/metrics").text) for s in f.samples]
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    def kill(self):
        self.child.stop(grace_seconds=0)


class Rig:
    forks = True  # whether its processes are forked (see forking.py), or are new interpreters

    def __init__(self, supervisor, servers, overrides, prepare=True):
        number = next(_numbers)
        shared = servers.environment
        self.name = f"rig{number}"
        self.supervisor = supervisor
        self.services = []
        self.environment = shared | {
            "MEMSTREAM_TOPIC_PREFIX": f"{self.name}.",
            "MEMSTREAM_GROUP_PREFIX": f"{self.name}.",
            "MEMORY_OS_MONGODB_DATABASE": self.name,
            "REDIS_URL": shared["REDIS_URL"].removesuffix("0") + str(number),
            "MILVUS_URI": f"{shared['MILVUS_URI']}/{self.name}",
            "MEMSTREAM_BLOB_DIR": str(supervisor.folder / self.name),
            "MEMSTREAM_PROCESSES": "1",  # however many cores there are
            "MEMSTREAM_SESSION_TIMEOUT_SECONDS": "4",
            "MEMSTREAM_SEGMENT_IDLE_SECONDS": "36000",  # so that only a test closes segments
            **{name: str(value) for name, value in overrides.items()},
        }
        MilvusClient(shared["MILVUS_URI"]).create_database(self.name)
        self._kafka = {"bootstrap.servers": shared["KAFKA_BOOTSTRAP_SERVERS"], "log_level": 0}
        self._broker = servers.broker
        if servers.broker is Broker.MEMORY:
            producer = self.producer()
            for topic in Topic:
                producer.list_topics(self.topic(topic), timeout=SECONDS)
        if prepare:
            asyncio.run(initialise_when_up(self.settings))

    @property
    def settings(self):
        return Settings.load(self.environment)

    def topic(self, name):
        return self.environment["MEMSTREAM_TOPIC_PREFIX"] + name

    def close(self):
        for service in self.services:
            service.kill()
        if self._broker is not Broker.MEMORY:
            self._delete_topics()

    def _delete_topics(self):
        """Every client reads the list of all topics again and again, so those left behind slow all later tests."""
        admin = AdminClient(self._kafka)
        if own := [name for name in admin.list_topics(timeout=SECONDS).topics if name.startswith(f"{self.name}.")]:
            for deleting in admin.delete_topics(own, operation_timeout=SECONDS).values():
                deleting.exception(SECONDS)  # a topic may be gone already

    # Processes

    def _can_fork(self, command):
        return self.forks and (command[: len(MEMSTREAM)] == MEMSTREAM or command[: len(FAULTY)] == FAULTY)

    def _start(self, name, command, port, environment, wait):
        spawn = partial(spawn_forked, self.supervisor) if self._can_fork(command) else self.supervisor.spawn
        child = spawn(f"{self.name}-{name}-{port}", command, self.environment | environment)
        self.services.append(Service(child, port))
        return self.services[-1].wait_ready() if wait else self.services[-1]

    def start_worker(self, *arguments, wait=True, program=None, **environment):
        port = free_port()
        command = [*(program or MEMSTREAM), "worker", *arguments]
        return self._start("worker", command, port, environment | {"MEMSTREAM_METRICS_PORT": str(port)}, wait)

    def start_api(self, wait=True, **environment):
        port = free_port()
        self.environment.setdefault("MEMSTREAM_URL", f"http://{LOOPBACK}:{port}")
        return self._start("api", [*MEMSTREAM, "api"], port, environment | {"MEMORY_OS_PORT": str(port)}, wait)

    def cli(self, *arguments, stdin=None, **environment):
        if self.forks and stdin is None:
            command = [*MEMSTREAM, *arguments]
            return run_forked(self.supervisor, command, self.environment | environment, _COMMAND_SECONDS)
        return run_cli(*arguments, environment=self.environment | environment, stdin=stdin)

    def with_stores(self, work):
        async def run():
            async with Stores(self.settings) as stores:
                return await work(stores)

        with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
            return thread.submit(asyncio.run, run()).result()

    def drain(self, close=False):
        self.with_stores(lambda stores: drain(stores, SECONDS, close=close))

    def job(self, job, now):
        self.with_stores(lambda stores: run_job(stores, job, now, SECONDS))

    # Kafka

    def producer(self, **config):
        return confluent_kafka.Producer(self._kafka | {"message.max.bytes": 30_000_000} | config)

    def publish(self, records, topic="events", keyed=True, **config):
        """Records are dicts, bytes or None. Keyed ones keep their order."""
        producer, failures = self.producer(**{"enable.idempotence": True} | config), []
        for record in records:
            is_json = isinstance(record, dict)
            key = str(record.get("user_id") if is_json else "raw") if keyed else None
            value = json.dumps(record).encode() if is_json else record
            producer.produce(self.topic(topic), value, key, on_delivery=lambda error, _: failures.append(error))
        assert producer.flush(SECONDS) == 0
        assert not any(failures)

    def ingest(self, records, close=True):
        self.publish(records)
        self.drain(close=close)

    def records(self, topic):
        """All that the topic holds now."""
        options = {
            "group.id": "tests",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
        }
        consumer, name = confluent_kafka.Consumer(self._kafka | options), self.topic(topic)
        unread = set(consumer.list_topics(name, timeout=SECONDS).topics[name].partitions)
        consumer.assign([confluent_kafka.TopicPartition(name, p, confluent_kafka.OFFSET_BEGINNING) for p in unread])
        found = []
        while unread:
            message = consumer.poll(SECONDS)
            if message.error():
                assert message.error().code() == confluent_kafka.KafkaError._PARTITION_EOF
                unread.discard(message.partition())
            else:
                found.append(message)
        consumer.close()
        return found

    def messages(self, topic, **wanted):
        return [m for record in self.records(topic) if wanted.items() <= (m := json.loads(record.value())).items()]

    # Stores

    @cached_property
    def mongo(self):
        return pymongo.MongoClient(self.environment["MEMORY_OS_MONGODB_URI"], tz_aware=True)[self.name]

    @cached_property
    def redis(self):
        return redis.Redis.from_url(self.environment["REDIS_URL"], decode_responses=True)

    @cached_property
    def milvus(self):
        return MilvusClient(self.environment["MILVUS_URI"])

    def find(self, collection, **query):
        return list(self.mongo[collection].find(query).sort([("seq", 1), ("firstSeq", 1), ("_id", 1)]))

    def events(self, user, **query):
        return self.find("cognitive_events", user_id=user, **query)

    def vectors(self, collection, **scope):
        expression = " and ".join(f"{name} == {json.dumps(value, ensure_ascii=False)}" for name, value in scope.items())
        rows = self.milvus.query(collection, expression or 'user_key != ""', output_fields=["*"], limit=16_000)
        return {row["source_id"]: dict(row) for row in rows}

    def search(self, user, query, api=None, **fields):
        body = {"user_id": user, "query": query, "touch": False} | fields
        response = (api or self.api).http.post("/api/v1/search", json=body)
        assert response.status_code == 200, response.text
        return response.json()["results"]
