"""`worker --processes` in new interpreters, with every stage."""

import sys

import psutil
import pytest
from confluent_kafka.admin import AdminClient

from memstream.schemas.topics import StageName
from support.waiting import SECONDS, wait_for

pytestmark = pytest.mark.real_kafka

HASHING = [sys.executable, "-m", "memstream.ops.hashing_worker"]


def loaded(process):
    return " ".join(mapping.path for mapping in process.memory_maps())


def owners(rig):
    """For each stage, the partitions of each of its members."""
    admin = AdminClient({"bootstrap.servers": rig.settings.kafka_bootstrap_servers})
    groups = admin.describe_consumer_groups([rig.settings.group(stage) for stage in StageName])
    members = [group.result(SECONDS).members for group in groups.values()]
    return [sorted(sorted({tp.partition for tp in m.assignment.topic_partitions}) for m in ms) for ms in members]


def test_a_light_parent_speaks_for_a_frozen_child_and_stops_on_sigterm(new_rig):
    rig = new_rig()
    worker = rig.start_worker("--processes=2", program=HASHING)
    parent = psutil.Process(worker.child.pid)
    children = parent.children()
    wait_for(lambda: owners(rig) == [[[0, 1], [2, 3]]] * len(StageName))
    rig.ingest([{"user_id": f"user-{number}", "content": "I keep bees"} for number in range(40)])
    assert worker.metric("memstream_events_in_total") == len(rig.find("cognitive_events")) == 40
    assert not [name for name in ("faust", "grpc", "onnxruntime") if name in loaded(parent)]
    assert all("faust" in loaded(child) and "onnxruntime" not in loaded(child) for child in children)

    children[0].suspend()
    live = worker.http.get("/health/live")
    assert (live.status_code, f"(pid {children[0].pid}): it did not answer" in live.text) == (503, True)
    assert (worker.metric("memstream_events_in_total"), worker.metric("memstream_stage_ready")) == (40, 0)
    children[0].resume()
    worker.wait_ready()

    parent.terminate()
    wait_for(lambda: worker.child.exit_status is not None)
    assert (worker.child.exit_status, [child.is_running() for child in children]) == (0, [False, False])


def test_children_end_when_the_parent_is_killed(new_rig):
    worker = new_rig().start_worker("--stages=intake", MEMSTREAM_PROCESSES="3")
    parent = psutil.Process(worker.child.pid)
    children = parent.children()
    assert len(children) == 3
    parent.kill()
    wait_for(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))


def test_a_port_that_is_taken_is_told_once(new_rig):
    rig = new_rig()
    port = rig.start_worker("--stages=commands").url.rpartition(":")[2]
    result = rig.cli("worker", "--processes=2", "--stages=intake", MEMSTREAM_METRICS_PORT=port)
    assert (result.returncode, result.stderr.count("cannot serve metrics")) == (1, 1)
