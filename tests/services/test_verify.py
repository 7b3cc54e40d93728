"""`verify` beside a running worker, and on the data of each release."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from release.sample import PARTITIONS, restore, samples

from memstream.schemas.base import utc_now
from memstream.schemas.topics import Job
from support.rig import Rig, succeeded
from support.workload import events_for


def test_there_is_no_false_alarm_while_events_erasures_and_jobs_flow(new_rig):
    rig, users = new_rig(MEMSTREAM_BATCH_SIZE=32), [f"user-{n}" for n in range(4)]
    rig.start_worker()
    sent = events_for(users, 320, 1, scopes=[None, "billing"])

    def feed():
        for number in range(4):
            rig.publish(sent[80 * number :][:80])
            if number % 2:
                rig.publish([{"type": "erase", "user_id": users[number % 4], "command_id": f"c-{number}"}], "commands")
            rig.job(Job.ARCHIVE if number % 3 else Job.ANALYTICS, utc_now() + timedelta(days=8))
        rig.drain(close=True)

    runs = 0
    with ThreadPoolExecutor(1) as thread:
        feeding = thread.submit(feed)
        while not feeding.done():
            result = rig.cli("verify", "--timeout", 120)
            assert result.returncode == 0, result.stdout + result.stderr
            runs += 1
        feeding.result()
    assert runs > 1
    report = json.loads(succeeded(rig.cli("verify", "--json")))
    assert (report["differences"], report["left_alone"]) == ([], [])

    rig.milvus.delete("memory_embeddings", filter='user_id == "user-0"')
    rig.publish(events_for(["user-0"], 380, 2)[320:])
    assert "Differences from MongoDB: 0." in succeeded(rig.cli("verify", "--repair", "--timeout", 120))


@pytest.mark.parametrize("sample", samples(), ids=lambda path: path.name.removesuffix(".json.gz"))
def test_the_data_of_a_release_lacks_nothing_but_passages(supervisor, servers, sample):
    rig = Rig(supervisor, servers, {"MEMSTREAM_PARTITIONS": PARTITIONS}, prepare=False)
    try:
        restore(rig, sample)
        rig.start_worker()
        rig.drain()
        report = json.loads(rig.cli("verify", "--json").stdout)
        assert report["users"] > 5
        assert [tally for tally in report["differences"] if tally["part"] != "passage_embeddings"] == []
    finally:
        rig.close()
