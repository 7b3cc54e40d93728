"""Streams events through real workers and servers while it breaks them. docs/guarantees.md has the figures.

The seed decides the traffic and the order of the faults. The scheduler has a say in everything else.
"""

import asyncio
import random
import time
from collections import Counter
from datetime import timedelta
from functools import cached_property
from typing import get_args

from pymongo.errors import ConnectionFailure

from memstream.ops.drain import drain, run_job
from memstream.ops.local import programs
from memstream.ops.local.servers import Servers
from memstream.schemas.base import utc_now
from memstream.schemas.errors import Outage, SetupError
from memstream.schemas.facts import Category
from memstream.schemas.topics import Job, StageName
from memstream.sinks.kafka.publisher import Outgoing

from .audit import audit_bucket, audit_no_trace, audit_nobody_else, audit_topics
from .fault_traffic import ERASED_WORD, Traffic
from .forking import run_forked, start_fork_server
from .replicated import KafkaCluster, ReplicaSet
from .rig import MEMSTREAM, Rig
from .seaweed import start_seaweed

_PATIENCE_SECONDS = 300  # several runs may share a small machine
_POLL_SECONDS = 0.2
_NEW_INTERPRETER_EVERY = 4  # workers must agree although each interpreter has a hash seed of its own
# The run starts the jobs itself, so that none changes the stores while the audit reads them.
_NO_TIMED_JOBS = dict.fromkeys(
    [
        "MEMORY_OS_PROMOTER_INTERVAL_MIN",
        "MEMORY_OS_ARCHIVER_INTERVAL_MIN",
        "MEMSTREAM_ANALYTICS_INTERVAL_MINUTES",
        "STM_SWEEP_INTERVAL_MS",
    ],
    100_000_000,
)


class FaultRun:
    def __init__(self, supervisor, plan, seed):
        self.plan, self.seed, self._started = plan, seed, time.monotonic()
        self.dice, self.workers, self.faults = random.Random(seed), [], Counter()
        start_fork_server()
        self.rig = Rig(supervisor, self._start_servers(supervisor), _NO_TIMED_JOBS | plan.settings)
        self.traffic = Traffic(self.rig, self.dice, plan, seed)
        self._with_next_fault, self._longest_fault = [], 0.0

    def _start_servers(self, supervisor):
        servers = Servers(supervisor)
        environment = start_seaweed(supervisor)
        environment |= servers.milvus() | servers.redis(programs.find(programs.REDIS))
        if self.plan.replicated:
            self.kafka, self.mongo = KafkaCluster(servers, supervisor.folder), ReplicaSet(servers)
            servers.wait()
            self.mongo.initiate()
            self._wait_for_clusters()
            environment |= self.kafka.environment | self.mongo.environment
        else:
            environment |= servers.kafka() | servers.mongo(programs.find(programs.MONGOD))
            servers.wait()
        servers.environment, self.stores = environment, {}
        for child in supervisor.children:
            self.stores.setdefault("blobs" if child.name == "s3" else child.name.partition("-")[0], []).append(child)
        return servers

    def run(self):
        steps = list(Counter(self.plan.faults).elements())
        self.dice.shuffle(steps)
        erasures = {len(steps) * (2 * n + 1) // (2 * self.plan.erasures): n for n in range(self.plan.erasures)}
        self.add_workers(2)
        for number, (fault, *arguments) in enumerate(steps):
            name = " ".join([fault.__name__, *arguments])
            self._say(f"{number + 1}/{len(steps)} {name}, after {self.traffic.streamed:,} events")
            # A fault feeds twice, and one share is left for after the last.
            self._share = max(20, (self.plan.events - self.traffic.streamed) // (2 * (len(steps) - number) + 1))
            if number in erasures:
                extent = ("scope", "user", "session_id")[erasures[number] % 3]
                self._with_next_fault.append(self.traffic.prepare_erasure(f"leaver-{number}", extent))
            if number == len(steps) // 3:
                self._with_next_fault.append(self._start_archiving)
            struck = time.monotonic()
            fault(self, *arguments)
            self.faults[name] += 1
            # The stages must recover from each fault by themselves, before the next one's rebalance can help them.
            self.keep_up()
            self.wait(lambda: all(self.health("ready", "ready")), "the workers to be ready")
            self._longest_fault = max(self._longest_fault, time.monotonic() - struck)
        self._finish()

    def _finish(self):
        self._say("catching up")
        self.feed(max(1, self.plan.events - self.traffic.streamed))
        self.traffic.flush()
        if self.plan.replicated:
            self._wait_for_clusters()
        self._with_stores(lambda stores: drain(stores, _PATIENCE_SECONDS, close=True))
        later = utc_now() + timedelta(minutes=6)  # when every erasure's second purge is due
        self._with_stores(lambda stores: run_job(stores, Job.SWEEP, later, _PATIENCE_SECONDS))
        self._minutes = (time.monotonic() - self._started) / 60

    def _start_archiving(self):
        ticks = Outgoing.ticks(Job.ARCHIVE, range(self.rig.settings.partitions), utc_now() + timedelta(days=8))
        self._with_stores(lambda stores: stores.publisher.publish(ticks))

    @property
    def fault_count(self):
        return self.faults.total()

    # Results

    def audit(self):
        rig, traffic, events = self.rig, self.traffic, self.traffic.events
        audit_topics(rig, events, traffic.commands, traffic.partly_erased)
        audit_bucket(rig, events, ERASED_WORD)
        audit_nobody_else(rig, {event["user_id"] for event in events})
        audit_no_trace(rig, traffic.partly_erased, ERASED_WORD)
        assert self._with_stores(_lag) == 0, "lag"
        assert set(rig.mongo["memories"].distinct("category")) == set(get_args(Category)), "categories"

    def verify(self):
        return run_forked(self.rig.supervisor, [*MEMSTREAM, "verify"], self.rig.environment, 6 * _PATIENCE_SECONDS)

    @cached_property
    def messages(self):
        return [m for topic in ("chains", "promotions", "archives", "facts") for m in self.rig.messages(topic)]

    def report(self):
        results = [message["id"] for message in (*self.messages, *self.rig.messages("results"))]
        commands = Counter(command["type"] for command in self.traffic.commands)
        figures = {
            "seed": self.seed,
            "events stored once": self.rig.mongo["cognitive_events"].count_documents({}),
            "  of them in a scope": self.rig.mongo["cognitive_events"].count_documents({"scope": {"$ne": None}}),
            "direct writes": commands["remember"] + commands["delete"],
            "  of them by key": sum("key" in command for command in self.traffic.commands),
            "erasures": commands["erase"],
            "faults": self.fault_count,
            **{f"  {name}": count for name, count in sorted(self.faults.items())},
            **{name: self.rig.mongo[name].count_documents({}) for name in ("segments", "memories")},
            "result messages": len(set(results)),
            "sent again": len(results) - len(set(results)),
            "seconds of the longest fault": round(self._longest_fault),
            "minutes until caught up": round(self._minutes, 1),
            "minutes with the checks": round((time.monotonic() - self._started) / 60, 1),
        }
        print("", *(f"{name:<40}{figure:>8,}" for name, figure in figures.items()), sep="\n")

    # What the faults use

    def feed(self, count=None):
        self.traffic.feed(count or self._share)

    def get_busy(self):
        """Return at a random moment while fresh events are on their way through the stages."""
        self.feed()
        self.traffic.flush()
        time.sleep(self.dice.uniform(0.05, min(1, self._share / 150)))  # the moment of the fault, not a wait
        while self._with_next_fault:
            self._with_next_fault.pop()()
        self.top_up()

    def top_up(self):
        """Return once Kafka has been seen to hold events that MongoDB does not."""

        def in_flight():
            if not self.traffic.unstored():
                self.feed(10)
                self.traffic.flush()
            return self.traffic.unstored()

        self.wait(in_flight, "events to be in flight")

    def add_workers(self, count):
        for _ in range(count):
            self.rig.forks = len(self.rig.services) % _NEW_INTERPRETER_EVERY != 0
            self.workers.append(self.rig.start_worker(wait=False))
        for worker in self.workers:
            worker.wait_ready()

    def take_worker(self):
        return self.workers.pop(self.dice.randrange(len(self.workers)))

    def health(self, route, field):
        return [worker.http.get(f"/health/{route}").json()[field] for worker in self.workers]

    def wait_until_stored(self):
        self.wait(lambda: not self.traffic.unstored(), "the latest events to be stored")

    def keep_up(self):
        """Wait until each stage has done what is waiting for it now. What it passes on meanwhile stays in flight."""
        ends = {}

        async def pass_ends(stores):
            ends.update(ends or await stores.cluster.end_offsets(stores.settings.inputs(*StageName)))
            for stage in StageName:
                while sum(lag.records for lag in await stores.cluster.lag(stage, ends)):
                    self._check(deadline, f"the {stage} stage to go on")
                    await asyncio.sleep(2 * _POLL_SECONDS)

        self.traffic.flush()
        deadline = time.monotonic() + 2 * _PATIENCE_SECONDS
        self._with_stores(pass_ends)

    def wait(self, condition, what):
        """Return the first true value of `condition()`."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                if value := condition():
                    return value
            except (Outage, SetupError, ConnectionFailure):  # a server that has just come back, or an election
                if time.monotonic() > deadline:
                    raise
            self._check(deadline, what)
            time.sleep(_POLL_SECONDS)

    def _check(self, deadline, what):
        for worker in self.workers:
            assert worker.child.exit_status is None, f"{worker.child.name} died: {worker.child.last_words}"
        assert time.monotonic() < deadline, f"gave up waiting for {what}"

    def _with_stores(self, work):
        return self.wait(lambda: [self.rig.with_stores(work)], "the stores to answer")[0]

    def _wait_for_clusters(self):
        self.wait(lambda: self.kafka.is_whole() and self.mongo.is_whole(), "all the servers to be in step")

    def _say(self, text):
        print(f"{time.monotonic() - self._started:5.0f} s  {text}", flush=True)


async def _lag(stores):
    return sum([lag.records for stage in StageName for lag in await stores.cluster.lag(stage)])
