"""The store's tests and one whole pipeline on a real Milvus server, which differs from Lite in what a read sees.

With `-s`, this prints the figures of docs/recall.md.
"""

import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import SimpleNamespace

import pytest
from stores.conftest import pump, steady, stores  # noqa: F401
from stores.test_milvus_contract import *  # noqa: F403
from stores.test_milvus_contract import put
from stores.test_milvus_ownership import *  # noqa: F403
from stores.test_milvus_ownership import ANA, assert_refused, make
from stores.test_reconciling import test_missing_outdated_and_stray_vectors_are_all_put_right  # noqa: F401

from memstream.schemas.base import utc_now
from memstream.schemas.errors import SetupError
from memstream.schemas.ids import User
from memstream.schemas.topics import Job
from memstream.sinks.milvus import Space
from support.audit import audit_nobody_else, audit_topics
from support.conversations import say
from support.documents import handbook
from support.milvus_standalone import can_isolate, start_milvus
from support.rig import Rig, one_line_error, succeeded
from support.waiting import wait_for
from support.workload import events_for

STRONG_SECONDS = 0.2  # a Strong read waits for at least one of the server's time ticks


@pytest.fixture(scope="module")
def standalone(supervisor):
    if not can_isolate():
        pytest.skip("needs Linux's `unshare`, to keep the server off the network")
    child, uri = start_milvus(supervisor)
    yield SimpleNamespace(child=child, uri=uri)
    child.stop(grace_seconds=0)


@pytest.fixture(scope="module")
def milvus_server(standalone):
    return standalone.uri


@pytest.fixture(scope="module")
def deploy(supervisor, servers, milvus_server):
    ours = SimpleNamespace(environment=servers.environment | {"MILVUS_URI": milvus_server}, broker=servers.broker)
    rigs = []

    def make_rig():
        rigs.append(Rig(supervisor, ours, {}))
        return rigs[-1]

    yield make_rig
    for rig in rigs:
        rig.close()


@pytest.fixture(scope="module")
def idle(deploy):
    return deploy()


@pytest.fixture(scope="module")
def running(deploy):
    rig = deploy()
    rig.worker, rig.api = rig.start_worker(wait=False), rig.start_api()
    rig.worker.wait_ready()
    return rig


def ask(rig, user, query="honey"):
    started = time.monotonic()
    body = {"user_id": user, "query": query, "touch": False, "kinds": ["event"]}
    answer = rig.api.http.post("/api/v1/search", json=body).raise_for_status().json()
    return SimpleNamespace(**answer, seconds=time.monotonic() - started)


def test_a_whole_pipeline(running):
    rig, users = running, ["ana", "ben", "cho"]
    rig.ingest([*say("keeper", "I keep bees behind the shed", handbook(4)), *say("gone", "I keep newts")])
    assert rig.search("keeper", "honey", kinds=["event"])[0]["id"] == "e-0"

    rig.job(Job.ARCHIVE, utc_now() + timedelta(days=30))
    assert rig.vectors("stm_embeddings", user_id="keeper") == rig.vectors("passage_embeddings", user_id="keeper") == {}
    assert not ask(rig, "keeper").degraded
    rig.search("keeper", "what is behind the shed", kinds=["event"], touch=True)
    wait_for(lambda: rig.messages("chains", type="chain.revived", user_id="keeper"))
    rig.drain()
    assert ask(rig, "keeper").results[0]["id"] == "e-0"

    # Only now, since the audit is for chains that were never archived.
    sent = events_for(users, 30, 1, scopes=[None, "billing"])
    rig.ingest([*sent, {"user_id": "gone", "event_id": "warm", "content": handbook(5)}])
    succeeded(rig.cli("erase", "--user", "gone"))
    audit_nobody_else(rig, {*users, "keeper"})

    for space in Space:
        rig.milvus.drop_collection(space.collection)
    succeeded(rig.cli("reindex"))
    rig.drain()
    audit_topics(rig, sent)
    assert "e-0" in rig.vectors("stm_embeddings", user_id="keeper")
    assert rig.api.metric("memstream_reads_missing_vectors_total") == 0


def test_a_collection_that_is_dropped_and_made_again_degrades_reads_until_it_is_filled(running):
    rig = running
    rig.ingest(say("dee", "I keep bees behind the shed"))
    before = rig.api.metric("memstream_reads_missing_vectors_total")
    rig.milvus.drop_collection("stm_embeddings")
    assert ask(rig, "dee").degraded
    succeeded(rig.cli("init"))
    answers = [ask(rig, "dee") for _ in range(9)]
    assert all(answer.degraded for answer in answers)
    assert statistics.median(answer.seconds for answer in answers) < STRONG_SECONDS
    assert rig.api.metric("memstream_reads_missing_vectors_total") == before + 10

    succeeded(rig.cli("reindex"))
    wait_for(lambda: not ask(rig, "dee").degraded)
    assert ask(rig, "dee").results[0]["id"] == "e-0"


def test_a_search_with_new_vectors_does_not_wait_for_a_strong_read(running):
    users = [f"first{number}" for number in range(15)]
    running.ingest([event for user in users for event in say(user, "I keep bees", "I use Rust", handbook(2))])
    assert running.vectors("stm_embeddings", user_id=users[-1])
    answers = [ask(running, user) for user in users]
    assert [(answer.degraded, answer.results[0]["id"]) for answer in answers] == [(False, "e-0")] * len(users)
    print(f"\nA first search: {1000 * (median := statistics.median(answer.seconds for answer in answers)):.0f} ms")
    assert median < STRONG_SECONDS


def test_searches_come_back_degraded_while_the_server_is_frozen(running, standalone):
    users = [f"frozen{number}" for number in range(21)]
    running.ingest([event for user in users for event in say(user, "I keep bees")])
    standalone.child.signal(signal.SIGSTOP)
    try:
        with ThreadPoolExecutor(40) as threads:
            at_once = list(threads.map(lambda user: ask(running, user, "bees"), users[1:] + users[:1] * 20))
        in_turn = [ask(running, user, "bees") for user in users]
    finally:
        standalone.child.signal(signal.SIGCONT)
    assert all(answer.degraded and answer.results for answer in at_once + in_turn)
    slowest, usual = max(a.seconds for a in at_once + in_turn), statistics.median(a.seconds for a in in_turn)
    print(f"\nFrozen: at most {slowest:.1f} s, and in turn a median of {1000 * usual:.0f} ms")
    assert (slowest < 8, usual < 0.5) == (True, True)
    wait_for(lambda: not ask(running, users[0]).degraded)
    assert ask(running, users[1]).results[0]["id"] == "e-0"


async def test_a_bounded_read_is_much_faster_than_a_strong_one(stores, user):  # noqa: F811
    milvus, owner, medians = stores.milvus, User("default", user), {}
    passages = await put(milvus, Space.EVENTS, owner, map(str, range(1_000)))
    for read in (milvus.get, milvus.peek, milvus.find):
        seconds = []
        for number in range(30):
            started = time.monotonic()
            assert len(await read(Space.EVENTS, passages[10 * number :][:10])) == 10
            seconds.append(time.monotonic() - started)
        medians[read.__name__] = round(1000 * statistics.median(seconds), 1)
    print(f"\nTen vectors by key, in ms: {medians}")
    assert 5 * medians["find"] < medians["get"]


async def test_the_description_tells_whose_a_collection_is_where_properties_are_lost(database):
    make(database.client, Space.EVENTS, ANA.key, description="Another program's")
    await assert_refused(database, database.open(), Space.EVENTS)

    database.client.drop_collection(Space.EVENTS.collection)
    make(database.client, Space.EVENTS, description="memstream's vectors from an older model")
    await database.open().check_ownership()
    for space in (Space.CHAINS, Space.MEMORIES):
        make(database.client, space)
    await database.open(EMBEDDING_MODEL_NAME="an older model").check_embedder()
    with pytest.raises(SetupError, match="stm_embeddings holds vectors from an older model"):
        await database.open().check_embedder()


def test_every_command_refuses_another_programs_collection(deploy):
    rig = deploy()
    rig.milvus.drop_collection("stm_embeddings")
    make(rig.milvus, Space.EVENTS, "theirs", without=("user_key", "text_digest"))
    for command in ("init", "reindex", "worker", "api"):
        line = one_line_error(rig.cli(command))
        assert ("stm_embeddings is not memstream's" in line, "reindex" in line) == (True, False)
    assert len(rig.milvus.query("stm_embeddings", "created_at >= 0", limit=10)) == 1
