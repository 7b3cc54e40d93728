"""Streams events through real workers and servers while it breaks them. docs/guarantees.md has the figures.

The seed decides the traffic, the order of the faults, their victims and their delays. The scheduler decides the rest.
"""

import asyncio
import json
import random
import signal
import time
from collections import Counter
from datetime import timedelta
from typing import NamedTuple, get_args

from memstream.ops.drain import drain
from memstream.ops.local import programs
from memstream.ops.local.servers import Servers
from memstream.schemas.base import utc_now
from memstream.schemas.errors import Outage
from memstream.schemas.facts import Category
from memstream.schemas.topics import Job, StageName
from memstream.sinks.kafka.publisher import Outgoing

from .audit import audit_bucket, audit_nobody_else, audit_topics
from .rig import Rig
from .seaweed import start_seaweed
from .waiting import SECONDS, wait_for
from .workload import events_for

_HEALTH_NAMES = {"kafka": "kafka", "mongo": "mongo", "redis": "redis", "milvus": "milvus", "s3": "blobs"}


class Plan(NamedTuple):
    events: int
    users: int
    kills: int
    freezes: int
    resizes: int
    full_outages: bool  # past the rebalance time-out, with a rebalance in each; otherwise until a worker notices
    settings: dict


LONG = Plan(6_000, 50, 6, 2, 2, True, {"MEMSTREAM_SESSION_TIMEOUT_SECONDS": 15, "MEMSTREAM_BATCH_SIZE": 64})
SHORT = Plan(900, 12, 1, 1, 1, False, {"MEMSTREAM_STORE_TIMEOUT_SECONDS": 3, "MEMSTREAM_BATCH_SIZE": 16})


class FaultRun:
    def __init__(self, supervisor, plan, seed):
        self.plan, self.dice, self.started = plan, random.Random(seed), time.monotonic()
        servers = Servers(supervisor)
        servers.environment = servers.kafka() | servers.milvus() | servers.mongo(programs.find(programs.MONGOD))
        servers.environment |= servers.redis(programs.find(programs.REDIS)) | start_seaweed(supervisor)
        servers.wait()
        self.servers = {child.name: child for child in supervisor.children}
        self.rig = Rig(supervisor, servers, plan.settings)
        self.rig.forks = False  # workers must agree although each interpreter has a hash seed of its own
        self.workers, self.faults = [], Counter()

        self.users = [f"user-{number}" for number in range(plan.users)]
        self.events, self.commands, self._published = events_for(self.users, plan.events, seed), [], 0
        self._producer = self.rig.producer(**{"enable.idempotence": True, "message.timeout.ms": 0})
        self._undelivered = []

    def run(self):
        plan = self.plan
        steps = [(self.outage, name) for name in _HEALTH_NAMES] + [(self.kill_worker,)] * plan.kills
        steps += [(self.freeze_worker,)] * plan.freezes + [(self.add_and_remove_worker,)] * plan.resizes
        self.dice.shuffle(steps)
        self._slice = plan.events // (2 * len(steps) + plan.resizes + 1)
        self._add_workers(2)
        self._produce("events", events_for(["leaver"], 40, 0))
        self.feed()
        for number, (step, *arguments) in enumerate(steps):
            self._say(" ".join([step.__name__, *arguments]))
            if number == len(steps) // 3:
                self._command("erase", "leaver")
            if number == len(steps) // 2:  # in flight during this step
                self._tick(Job.ARCHIVE, utc_now() + timedelta(days=8))
            step(*arguments)
            self.faults[step.__name__] += 1
            self._wait_for_workers()
        self.feed(plan.events)
        self._catch_up(close=True)

    def audit(self):
        audit_topics(self.rig, self.events, self.commands)
        audit_bucket(self.rig, self.events)
        audit_nobody_else(self.rig, set(self.users))
        assert self.rig.with_stores(_lag) == 0, "lag"
        assert set(self.rig.mongo["memories"].distinct("category")) == set(get_args(Category)), "categories"

    def report(self):
        counts = {name: self.rig.mongo[name].count_documents({}) for name in ("segments", "memories", "MemoryEdges")}
        results = [
            m["id"] for t in ("chains", "promotions", "archives", "facts", "results") for m in self.rig.messages(t)
        ]
        self._say(
            f"{len(self.events)} events, {len(self.commands)} commands, {dict(self.faults)}; {counts}; "
            f"{len(set(results))} result messages, and {len(results) - len(set(results))} redeliveries"
        )

    # Faults

    def kill_worker(self):
        self._while_busy()
        self.workers.pop(self.dice.randrange(len(self.workers))).kill()
        self.feed()
        self._add_workers(1)

    def freeze_worker(self):
        victim = self.dice.choice(self.workers)
        self._while_busy()
        victim.child.signal(signal.SIGSTOP)
        self.feed()
        self._catch_up()  # which only the partitions' new owner can do
        victim.child.signal(signal.SIGCONT)

    def add_and_remove_worker(self):
        self.feed()
        self._add_workers(1)
        self._while_busy()
        leaver = self.workers.pop(self.dice.randrange(len(self.workers)))
        leaver.child.stop()
        assert leaver.child.exit_status == 0, "a worker did not stop by itself"
        self.feed()

    def outage(self, name):
        if self.plan.full_outages:
            self._add_workers(1)
        self._while_busy()
        self.servers[name].stop(grace_seconds=0)
        ends = time.monotonic() + self.rig.settings.rebalance_timeout_seconds + 5
        self.feed()
        witness = self.workers[0].http
        wait_for(lambda: _HEALTH_NAMES[name] in witness.get("/health/ready").json()["problems"], f"{name}'s absence")
        if self.plan.full_outages:
            self.workers.pop(self.dice.randrange(1, len(self.workers))).kill()
            time.sleep(max(0, ends - time.monotonic()))  # its length is the fault
        assert all(worker.http.get("/health/live").is_success for worker in self.workers)
        self.servers[name].start()

    # Traffic

    def feed(self, count=None):
        """The next events, some repeats of earlier ones, and a direct write."""
        fresh = self.events[self._published :][: count or self._slice]
        self._published += len(fresh)
        self._produce("events", fresh + self.dice.sample(self.events[: self._published], 5))
        content = f"Locker {len(self.commands)} holds the spare keys"
        self._command("remember", self.dice.choice(self.users), content=content, memory_type="long-term")

    def _command(self, kind, user, **fields):
        self._flush()  # an erasure covers only what was published before it
        self.commands.append({"type": kind, "command_id": f"c-{len(self.commands)}", "user_id": user, **fields})
        self._produce("commands", self.commands[-1:])

    def _produce(self, topic, records):
        for record in records:
            self._producer.produce(
                self.rig.topic(topic),
                json.dumps(record),
                record["user_id"],
                on_delivery=lambda error, _: error and self._undelivered.append(error),
            )

    def _flush(self):
        if self.servers["kafka"].exit_status is None:
            assert (self._producer.flush(SECONDS), self._undelivered) == (0, [])

    def _tick(self, job, now):
        ticks = Outgoing.ticks(job, range(self.rig.settings.partitions), now)
        self.rig.with_stores(lambda stores: stores.publisher.publish(ticks))

    # Waiting

    def _while_busy(self):
        """Return at a random moment while fresh events are on their way through the stages."""
        self.feed()
        self._flush()
        time.sleep(self.dice.uniform(0.05, self._slice / 150))  # the moment of the fault, not a wait for anything

    def _add_workers(self, count):
        self.workers += [self.rig.start_worker(wait=False) for _ in range(count)]
        self._wait_for_workers()

    def _wait_for_workers(self):
        for worker in self.workers:
            worker.wait_ready()  # fails if it has died, which no fault but a kill may cause

    def _catch_up(self, close=False):
        async def patiently(stores):
            async with asyncio.timeout(5 * SECONDS):
                while True:
                    try:
                        return await drain(stores, SECONDS, close=close)
                    except Outage:  # a broker that has just come back is still loading its groups
                        await asyncio.sleep(0.5)

        self._flush()
        self.rig.with_stores(patiently)

    def _say(self, text):
        print(f"{time.monotonic() - self.started:5.0f} s  {text}", flush=True)


async def _lag(stores):
    return sum([lag.records for stage in StageName for lag in await stores.cluster.lag(stage)])
