"""`memstream dlq`, and records that retention took."""

import json

import pytest
from confluent_kafka import TopicPartition, admin

from support.audit import audit
from support.conversations import say
from support.rig import FAULTY, one_line_error, succeeded
from support.waiting import SECONDS

pytestmark = pytest.mark.real_kafka


def listed(rig, *options):
    return [json.loads(line) for line in succeeded(rig.cli("dlq", "list", "--json", *options)).splitlines()]


def expire(rig, record):
    """As retention does: this record and all before it."""
    client = admin.AdminClient({"bootstrap.servers": rig.settings.kafka_bootstrap_servers})
    (deleting,) = client.delete_records(
        [TopicPartition(record.topic(), record.partition(), record.offset() + 1)]
    ).values()
    deleting.result(SECONDS)


def test_a_replay_after_the_fix_keeps_the_position_and_spares_what_was_erased(new_rig):
    rig = new_rig()
    worker = rig.start_worker(program=FAULTY, FAULT="has_a_bug", FAULT_TEXT="cursed")
    long_text = "cursed " + "and long " * 9_000  # more than a dead letter keeps
    rig.publish([{"user_id": "ana", "content": long_text}, {"user_id": "gone", "content": "cursed too"}, b"{oops"])
    rig.publish([{"type": "erase", "user_id": "gone"}], "commands")
    rig.drain()
    letters = {letter["code"]: letter for letter in listed(rig)}
    assert {code: letter["user_id"] for code, letter in letters.items()} == {
        "processing_failed": "ana",
        "invalid_json": None,
    }
    assert '"error": "KeyError"' in worker.child.log.read_text()
    assert "cursed" not in worker.child.log.read_text()
    worker.child.stop()

    rig.start_worker(wait=False)
    assert "no dead letter 'zz'" in one_line_error(rig.cli("dlq", "replay", "zz"))
    assert "replayed: 2" in succeeded(rig.cli("dlq", "replay"))
    assert "replayed: 1" in succeeded(rig.cli("dlq", "replay", letters["processing_failed"]["id"][:12]))
    rig.drain()
    (event,) = rig.find("cognitive_events")
    assert (event["source"], event["attachments"][0]["kind"]) == (letters["processing_failed"]["source"], "text")
    assert [letter["id"] for letter in listed(rig)] == [letters["invalid_json"]["id"]]
    assert "processing_failed (replayed)" in succeeded(rig.cli("dlq", "list", "--include-replayed", "--user", "ana"))

    expire(rig, next(record for record in rig.records("events") if record.value() == b"{oops"))
    assert "no longer holds" in one_line_error(rig.cli("dlq", "replay", "--code", "invalid_json"))


def test_offsets_that_retention_took_are_counted_and_aborted_ones_are_not(new_rig):
    rig = new_rig()
    sent = say("ana", *(f"note {number}" for number in range(8)))
    rig.publish(sent[:6])
    expire(rig, rig.records("events")[2])
    producer = rig.producer(**{"transactional.id": rig.name})
    producer.init_transactions(SECONDS)
    for event, end in ((sent[6], producer.abort_transaction), (sent[7], producer.commit_transaction)):
        producer.begin_transaction()
        producer.produce(rig.topic("events"), json.dumps(event), "ana")
        producer.flush(SECONDS)
        end(SECONDS)

    worker = rig.start_worker()
    rig.drain(close=True)
    assert worker.metric("memstream_offsets_overtaken_total", stage="intake") == 3
    assert "never read 3 offsets" in worker.child.log.read_text()
    audit(rig, [*sent[3:6], sent[7]], [*rig.messages("chains"), *rig.messages("promotions"), *rig.messages("facts")])
