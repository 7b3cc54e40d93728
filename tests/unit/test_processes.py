"""The rules of a worker with several processes."""

import uuid
from types import SimpleNamespace

import pytest
from aiokafka.coordinator.assignors.range import RangePartitionAssignor
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from memstream.ops.serving.capacity import Capacity, count_processes, count_processes_for_up, find_capacity, share_out
from memstream.ops.serving.combining import combine
from memstream.schemas.settings import Settings
from memstream.topologies.assignor import ProcessRangeAssignor

GB = 2**30


@pytest.mark.parametrize(
    ("cores", "gigabytes", "given", "expected"),
    [
        (1, 16, {}, 1),
        (2, 16, {}, 1),
        (4, 16, {}, 2),
        (6, 16, {}, 2),  # with three, one would still have two of the four partitions
        (64, 16, {}, 4),
        (64, 16, {"MEMSTREAM_PARTITIONS": 32}, 16),
        (64, 0.7, {}, 1),
        (64, 16, {"MEMSTREAM_EMBEDDER": "sentence-transformers"}, 1),
        (64, 16, {"LLM_MODEL_NAME": "any", "LLM_CONCURRENCY": 2}, 2),
        (1, 1, {"MEMSTREAM_PROCESSES": 3}, 3),
    ],
)
def test_the_number_of_processes_suits_the_cores_the_memory_and_the_partitions(cores, gigabytes, given, expected):
    assert count_processes(Settings.load(given), Capacity(cores, int(gigabytes * GB))) == expected


@pytest.mark.parametrize(
    ("cores", "workers", "given", "expected"),
    [(2, 1, {}, 1), (4, 1, {}, 2), (16, 1, {}, 2), (16, 2, {}, 1), (16, 2, {"MEMSTREAM_PROCESSES": 4}, 4)],
)
def test_up_takes_at_most_two_processes_unless_it_is_told(cores, workers, given, expected):
    assert count_processes_for_up(Settings.load(given), Capacity(cores, 16 * GB), workers) == expected


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"cpu.max": "50000 100000", "memory.max": "1000"}),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "100000 100000", "a/b/memory.max": "1000"}),
        (
            "4:memory:/docker/x\n3:cpu,cpuacct:/docker/x",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "1000",
            },
        ),
    ],
)
def test_a_containers_limits_count(tmp_path, groups, files):
    assert find_capacity(tmp_path).memory_bytes > GB
    for name, text in {"../../../proc/self/cgroup": groups, **files}.items():
        path = (tmp_path / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    assert find_capacity(tmp_path) == (1, 1000)


def test_a_workers_limits_are_divided_among_its_processes():
    shares = share_out(Settings.load(), 3, cores=2)
    limits = [(share.embedder_threads, share.llm_concurrency, share.llm_calls_per_minute) for share in shares]
    assert limits == [(1, 3, 17), (1, 3, 17), (1, 2, 16)]


def exported(records, ready, lag):
    registry = CollectorRegistry()
    Counter("memstream_records_total", "", ["stage"], registry=registry).labels("intake").inc(records)
    Histogram("memstream_chain_heat", "", buckets=[2], registry=registry).observe(records)
    Gauge("memstream_stage_ready", "", ["stage"], registry=registry).labels("intake").set(ready)
    Gauge("memstream_consumer_lag", "", registry=registry).set(lag)
    Gauge("memstream_llm_pending_segments", "", registry=registry).set(records)
    return generate_latest(registry).decode()


def values(text):
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {" ".join([s.name.removeprefix("memstream_"), *s.labels.values()]): s.value for s in samples}


def test_counts_are_summed_readiness_needs_all_and_lag_is_not_counted_twice():
    first, second = exported(records=1, ready=1, lag=7), exported(records=3, ready=0, lag=9)
    assert values(combine([first, second]).decode()) == values(first) | {
        "records_total intake": 4,
        "chain_heat_bucket 2.0": 1,
        "chain_heat_bucket +Inf": 2,
        "chain_heat_count": 2,
        "chain_heat_sum": 4,
        "stage_ready intake": 0,
        "consumer_lag": 9,
        "llm_pending_segments": 4,
    }


def test_a_silent_process_keeps_its_counts_and_is_not_ready():
    found = values(combine([exported(records=1, ready=1, lag=7)], [exported(records=3, ready=1, lag=9)]).decode())
    assert [found[name] for name in ("records_total intake", "stage_ready intake", "consumer_lag")] == [4, 0, 7]


def partitions_by_process(assignor, processes, topics):
    cluster = SimpleNamespace(partitions_for_topic=lambda _: set(range(8)))
    members = {str(uuid.uuid4()): SimpleNamespace(subscription=topics, user_data=name) for name in processes}
    assigned = assignor.assign(cluster, members)
    return {members[member].user_data: [owned for _, owned in assigned[member].assignment] for member in members}


def test_every_group_gives_a_process_the_same_partitions_also_beside_an_earlier_release():
    old = RangePartitionAssignor.metadata(["a"]).user_data
    assert ProcessRangeAssignor.name == RangePartitionAssignor.name
    assert ProcessRangeAssignor.metadata(["a"]).user_data != old
    for _ in range(20):
        assert partitions_by_process(ProcessRangeAssignor, [b"y:1", old, b"x:2"], ["a", "b"]) == {
            old: [[0, 1, 2]] * 2,
            b"x:2": [[3, 4, 5]] * 2,
            b"y:1": [[6, 7]] * 2,
        }
