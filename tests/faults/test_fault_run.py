"""The fault run, and proof that its audit can fail. `python3 run.py faults` makes it the long one."""

import json

import pytest

from support.audit import audit, audit_bucket
from support.fault_run import LONG, SHORT, FaultRun
from support.scratch import throwaway_supervisor
from support.seaweed import s3_client


@pytest.fixture(scope="module")
def finished(request, kafka_program):
    options = request.config.option
    with throwaway_supervisor("faults") as supervisor:
        run = FaultRun(supervisor, LONG if options.long else SHORT, options.seed)
        try:
            run.run()
        except Exception:
            for worker in run.workers:
                print(worker.child.name, worker.child.log.read_text()[-6_000:], sep="\n")
            raise
        yield run


def test_nothing_is_lost_or_doubled(finished):
    finished.audit()
    finished.report()


def test_logs_are_json_and_hold_no_text_or_secret(finished):
    lines = [line for service in finished.rig.services for line in service.child.log.read_text().splitlines()]
    assert {"info", "warning"} <= {json.loads(line)["level"] for line in lines}
    for private in ("autovacuum", "swarm", "Welsh", "spare keys", finished.rig.environment["BLOB_SECRET_KEY"]):
        assert [line for line in lines if private in line] == []


def audit_of(run, user, without=None):
    topics = ("chains", "promotions", "archives", "facts")
    messages = [message for topic in topics for message in run.rig.messages(topic) if message["id"] != without]
    audit(run.rig, [event for event in run.events if event["user_id"] == user], messages, run.commands)


@pytest.mark.parametrize(
    ("collection", "complaint"),
    [
        ("cognitive_events", "events"),
        ("segments", "segments"),
        ("cognitive_chains", "chains|event vectors"),
        ("memories", "facts"),
        ("MemoryEdges", "edges"),
        ("memory_audits", "audit trail"),
    ],
)
def test_the_audit_misses_no_document(finished, collection, complaint):
    taken = finished.rig.mongo[collection].find_one_and_delete({})
    try:
        with pytest.raises(AssertionError, match=f"^({complaint})"):
            audit_of(finished, taken["user_id"])
    finally:
        finished.rig.mongo[collection].insert_one(taken)


def test_the_audit_misses_no_message_window_entry_vector_or_blob(finished):
    rig, (one, two, three, *_) = finished.rig, finished.users
    with pytest.raises(AssertionError, match=r"^messages"):
        audit_of(finished, one, without=rig.messages("chains", user_id=one)[0]["id"])
    rig.redis.lpop(f"stm:default:{two}:default")
    with pytest.raises(AssertionError, match=r"^window"):
        audit_of(finished, two)
    rig.milvus.delete("stm_embeddings", ids=[rig.events(three)[-1]["_id"]])
    with pytest.raises(AssertionError, match=r"^event vectors"):
        audit_of(finished, three)
    s3, bucket = s3_client(rig.environment), rig.environment["BLOB_BUCKET"]
    s3.delete_object(Bucket=bucket, Key=s3.list_objects_v2(Bucket=bucket)["Contents"][0]["Key"])
    with pytest.raises(AssertionError, match=r"^blobs"):
        audit_bucket(rig, finished.events)
