"""The batch loop, the ticks and the workarounds for Faust, in this process, on a real broker."""

import asyncio
import time
from contextlib import asynccontextmanager
from datetime import timedelta
from functools import partial

import httpx
import pytest
from aiokafka import AIOKafkaConsumer
from aiokafka.errors import GroupAuthorizationFailedError, RequestTimedOutError

from memstream.cognition.language.text import words
from memstream.ops.local.processes import free_port
from memstream.schemas.errors import Outage
from memstream.schemas.topics import Job, StageName
from memstream.sinks.kafka import aiokafka_fixes
from memstream.sinks.stores import Stores
from memstream.streams.stage import Stage
from memstream.topologies.faust_fixes import BatchConsumer
from memstream.topologies.ticks import send_if_due
from memstream.topologies.worker import Worker
from support.waiting import SECONDS, eventually

pytestmark = pytest.mark.real_kafka


class Recorder(Stage):
    name = StageName.INTAKE

    def __init__(self, name=StageName.INTAKE):
        self.name, self.seen, self.fault, self.forgot = name, [], lambda values: None, 0

    async def process(self, records):
        values = [record.value for record in records]
        self.fault(values)
        self.seen += values
        return []

    def drop_caches(self):
        self.forgot += 1


@pytest.fixture
def rig(new_rig):
    return new_rig()


@asynccontextmanager
async def running(rig, stage):
    port, stop = free_port(), asyncio.Event()
    async with Stores(rig.settings.model_copy(update={"metrics_port": port})) as stores:
        worker = Worker([stage], stores)
        worker.url, worker.task = f"http://127.0.0.1:{port}", asyncio.create_task(worker.run(stop))
        (worker.stage_app,) = worker._apps
        try:
            await eventually(lambda: worker.stage_app.not_ready is None)
            yield worker
        finally:
            stop.set()
            await worker.task


async def lag(rig):
    async with Stores(rig.settings) as stores:
        return sum(part.records for part in await stores.cluster.lag(StageName.INTAKE))


async def test_a_record_that_keeps_failing_is_found_and_the_others_go_on(rig):
    def fault(values):
        if b"5" in values:
            raise KeyError("a bug")

    stage = Recorder()
    stage.fault = fault
    rig.publish([b"%d" % number for number in range(9)])
    async with running(rig, stage):
        await eventually(lambda: b"8" in stage.seen)
    assert stage.seen == [b"%d" % number for number in range(9) if number != 5]
    assert [(m["code"], m["record"]) for m in rig.messages("dead-letters")] == [("processing_failed", "5")]
    assert await lag(rig) == 0


async def test_a_rebalance_in_an_outage_commits_nothing_and_the_batch_comes_again(rig):
    def down(values):
        raise Outage("mongo", ConnectionError("refused"))

    first, second = Recorder(), Recorder()
    first.fault = second.fault = down
    values = [
        b"%d" % number for number in range(600)
    ]  # more than a batch, so some wait in the backlog, and are dropped
    async with running(rig, first) as worker:
        rig.publish(values)
        await eventually(lambda: "mongo" in (worker.stage_app.not_ready or ""))
        generation = worker.stage_app.app.consumer_generation_id
        async with Stores(rig.settings.model_copy(update={"metrics_port": 0})) as stores:
            stop = asyncio.Event()
            task = asyncio.create_task(Worker([second], stores).run(stop))
            await eventually(lambda: worker.stage_app.app.consumer_generation_id > generation)
            stop.set()
            await task
        assert await lag(rig) == len(values)
        first.fault = lambda values: None
        await eventually(lambda: values[-1] in first.seen)
    assert list(dict.fromkeys(first.seen)) == values
    assert first.forgot >= 2
    assert rig.messages("dead-letters") == []


async def test_a_rebalance_drops_what_is_cached_though_no_record_follows(rig):
    stage = Recorder()
    async with running(rig, stage):
        dropped, said = stage.forgot, words("I keep bees")
        async with running(rig, Recorder()):
            await eventually(lambda: stage.forgot > dropped)
    assert words("I keep bees") is not said


async def test_records_that_are_dropped_in_a_rebalance_come_again_though_nothing_is_committed_yet(rig, monkeypatch):
    stage, rewinds = Recorder(), []
    fetch, seek = BatchConsumer._getmany, BatchConsumer.perform_seek

    async def fetch_as_a_rebalance_begins(consumer, **options):
        if (records := await fetch(consumer, **options)) and not rewinds:
            consumer.stop_flow()
            monkeypatch.setattr(consumer, "perform_seek", partial(seek_and_resume, consumer))
        return records

    async def seek_and_resume(consumer):
        rewinds.append(await seek(consumer))
        consumer.resume_flow()

    monkeypatch.setattr(BatchConsumer, "_getmany", fetch_as_a_rebalance_begins)
    async with running(rig, stage):
        rig.publish([b"first"])
        await eventually(lambda: rewinds)
        rig.publish([b"second"])
        await eventually(lambda: b"second" in stage.seen)
    assert stage.seen == [b"first", b"second"]


async def test_a_batch_that_was_frozen_or_abandoned_asks_for_a_repair(rig):
    stage, requested = Recorder(), []
    stage.repair_requests = lambda records: requested.append([record.value for record in records]) or []

    def fault(values):
        if values == [b"frozen"]:
            time.sleep(0.6 * rig.settings.session_timeout_seconds)  # the fault: the whole process stands still
        if values == [b"abandoned"]:
            raise Outage("milvus", "gone")

    stage.fault = fault
    async with running(rig, stage) as worker:
        for value in (b"quick", b"frozen"):
            rig.publish([value])
            await eventually(lambda value=value: value in stage.seen)
        rig.publish([b"abandoned"])
        await eventually(lambda: "milvus" in (worker.stage_app.not_ready or ""))
    assert requested == [[b"frozen"], [b"abandoned"]]


async def test_a_failed_commit_is_tried_again(rig, monkeypatch):
    real, failures = AIOKafkaConsumer.commit, [RequestTimedOutError()] * 2

    async def commit(self, offsets):
        if failures:
            raise failures.pop()
        await real(self, offsets)

    monkeypatch.setattr(AIOKafkaConsumer, "commit", commit)
    async with running(rig, Recorder()) as worker:
        rig.publish([b"only"])
        await eventually(lambda: not failures)
        await asyncio.wait_for(worker._stores.cluster.wait_for_intake(), SECONDS)
        assert worker.failure is None


async def test_an_idle_stage_lets_the_broker_hold_its_fetches_until_a_record_comes(rig, monkeypatch):
    stage, waits, real = Recorder(), [], aiokafka_fixes._Fetcher._proc_fetch_request

    async def fetch(self, assignment, node_id, request):
        waits.append(request._max_wait_ms)
        return await real(self, assignment, node_id, request)

    monkeypatch.setattr(aiokafka_fixes, "_IDLE_AFTER_SECONDS", 0.3)
    monkeypatch.setattr(aiokafka_fixes._Fetcher, "_proc_fetch_request", fetch)
    async with running(rig, stage):
        await eventually(lambda: 2_000 in waits)
        waits.clear()
        rig.publish([b"awake"])
        await eventually(lambda: stage.seen == [b"awake"] and 250 in waits)


async def test_a_parked_group_error_is_cleared(rig):
    stage = Recorder()
    async with running(rig, stage) as worker:
        coordinator = worker.stage_app.app.consumer._thread._consumer._coordinator
        coordinator._pending_exception = GroupAuthorizationFailedError()  # as aiokafka leaves it after a failed join
        await eventually(lambda: coordinator._pending_exception is None)
        assert worker.failure is None
        rig.publish([b"after"])
        await eventually(lambda: stage.seen == [b"after"])


async def test_two_topics_of_a_stage_have_one_owner_a_partition(rig):
    async with running(rig, Recorder(StageName.GRAPH)) as one, running(rig, Recorder(StageName.GRAPH)) as other:
        await eventually(lambda: len(one.stage_app.partitions) == len(other.stage_app.partitions) == 2)
        assert one.stage_app.partitions | other.stage_app.partitions == {0, 1, 2, 3}


async def test_a_dead_agent_fails_the_health_check_and_commits_nothing(rig, monkeypatch):
    def die(values):
        raise asyncio.CancelledError

    stage = Recorder()
    stage.fault = die
    async with running(rig, stage) as worker, httpx.AsyncClient(base_url=worker.url) as http:
        assert (await http.get("/health/live")).status_code == 200
        released, real = asyncio.Event(), worker.stage_app.stop

        async def stop():  # holds the worker's exit back, so that its last answer can be read
            await released.wait()
            await real()

        monkeypatch.setattr(worker.stage_app, "stop", stop)
        rig.publish([b"fatal"])
        await eventually(lambda: worker.failure)
        assert (await http.get("/health/live")).status_code == 503
        released.set()
        assert "intake" in await worker.task
    assert await lag(rig) == 1


async def test_a_job_runs_once_an_interval_and_the_idle_job_waits_for_intake(rig):
    async with Stores(rig.settings) as stores:
        for every in (timedelta(0), timedelta(hours=1)):
            await send_if_due(Job.PROMOTE, every, [1], stores, {})
        assert [record.partition() for record in rig.records("internal.formation")] == [1]

        rig.publish([b"not yet taken in"])
        idle = asyncio.create_task(send_if_due(Job.IDLE, timedelta(0), [0], stores, {}))
        stage = Recorder()
        ticks_before_intake = []
        stage.fault = lambda values: ticks_before_intake.extend(rig.records("internal.chain-break"))
        async with running(rig, stage):
            await asyncio.wait_for(idle, SECONDS)
    assert (len(ticks_before_intake), len(rig.records("internal.chain-break"))) == (0, 1)
