"""The fault run, and proof that its audit can fail. `python3 run.py faults` makes it the long one."""

import json
import warnings

import pytest

from support.audit import audit, audit_bucket, audit_no_trace, is_marker
from support.fault_plans import LONG, SHORT
from support.fault_run import FaultRun
from support.scratch import keep_logs, throwaway_supervisor
from support.seaweed import s3_client


@pytest.fixture(scope="module")
def finished(request, kafka_program):
    options, failures = request.config.option, request.session.testsfailed
    plan = LONG.scaled(options.scale) if options.long else SHORT
    with throwaway_supervisor("faults") as supervisor:
        try:
            run = FaultRun(supervisor, plan, options.seed)
            run.run()
        except BaseException as error:
            error.add_note(f"The logs of the servers and workers are in {keep_logs(supervisor)}")
            raise
        yield run
        if request.session.testsfailed > failures:
            warnings.warn(f"The logs of the fault run are in {keep_logs(supervisor)}", stacklevel=1)


def test_the_run_was_as_long_as_promised(request, finished):
    is_full = request.config.option.long and request.config.option.scale >= 1
    assert finished.traffic.streamed >= (50_000 if is_full else finished.plan.events)
    assert finished.fault_count >= (100 if is_full else len(finished.plan.faults))


def test_the_run_had_scoped_writes_and_keys_that_were_written_again(finished):
    assert finished.rig.find("cognitive_chains", scope="billing")
    assert finished.rig.find("memories", key="editor", version={"$gt": 2})


def test_nothing_is_lost_or_doubled(finished):
    finished.audit()


def test_verify_finds_nothing_to_repair(finished):
    result = finished.verify()
    finished.report()
    assert result.returncode == 0, result.stdout + result.stderr


def test_logs_are_json_and_hold_no_text_or_secret(finished):
    lines = [line for service in finished.rig.services for line in service.child.log.read_text().splitlines()]
    assert {"info", "warning"} <= {json.loads(line)["level"] for line in lines}
    for private in ("autovacuum", "swarm", "Welsh", "spare keys", finished.rig.environment["BLOB_SECRET_KEY"]):
        assert [line for line in lines if private in line] == []


def audit_of(run, user, without=None):
    sent = [event for event in run.traffic.events if event["user_id"] == user]
    audit(run.rig, sent, [message for message in run.messages if message["id"] != without], run.traffic.commands)


@pytest.mark.parametrize(
    ("collection", "complaint"),
    [
        ("cognitive_events", "events"),
        ("segments", "segments"),
        ("cognitive_chains", "chains|event vectors"),
        ("memories", "facts|keys"),
        ("MemoryEdges", "edges"),
        ("memory_audits", "audit trail"),
    ],
)
def test_the_audit_misses_no_document(finished, collection, complaint):
    taken = finished.rig.mongo[collection].find_one_and_delete({"user_id": {"$in": finished.traffic.users}})
    try:
        with pytest.raises(AssertionError, match=f"^({complaint})"):
            audit_of(finished, taken["user_id"])
    finally:
        finished.rig.mongo[collection].insert_one(taken)


def test_the_audit_misses_no_message_window_entry_vector_or_blob(finished):
    rig, (one, two, three, *_) = finished.rig, finished.traffic.users
    with pytest.raises(AssertionError, match=r"^messages"):
        audit_of(finished, one, without=next(m["id"] for m in finished.messages if m["user_id"] == one))
    rig.redis.lpop(next(rig.redis.scan_iter(f"stm:default:{two}:default*")))
    with pytest.raises(AssertionError, match=r"^window"):
        audit_of(finished, two)
    rig.milvus.delete("stm_embeddings", ids=[rig.events(three)[-1]["_id"]])
    with pytest.raises(AssertionError, match=r"^event vectors"):
        audit_of(finished, three)
    s3, bucket = s3_client(rig.environment), rig.environment["BLOB_BUCKET"]
    keys = [item["Key"] for item in s3.list_objects_v2(Bucket=bucket)["Contents"]]
    s3.delete_object(Bucket=bucket, Key=next(key for key in keys if not is_marker(key)))
    with pytest.raises(AssertionError, match=r"^blobs"):
        audit_bucket(rig, finished.traffic.events)


def test_the_audit_finds_a_word_that_was_not_erased(finished):
    with pytest.raises(AssertionError, match=r"^traces"):
        audit_no_trace(finished.rig, finished.traffic.users[:12], "Postgres")
