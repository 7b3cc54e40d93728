"""A real worker with a slow or rate-limited LLM."""

import time
from threading import Event

import pytest

from support.audit import audit_topics
from support.conversations import numbered
from support.model_server import fails, model_server, says, turns_of
from support.rig import Rig
from support.waiting import SECONDS, wait_for

TOPICS = ["the kiln and its glaze", "the ferry timetable", "Postgres vacuum", "beehive frames", "Welsh mutations"]


def notes(request):
    if "verdict" in request["messages"][0]["content"]:
        return says({"verdict": "compatible"})
    first = turns_of(request)[0]
    return says({"summary": first["text"], "facts": [{"text": first["text"], "turn": 1}], "triples": []})


@pytest.fixture(scope="module")
def rig(supervisor, servers):
    with model_server() as model:
        rig = Rig(supervisor, servers, model.settings)
        rig.model, rig.api, rig.worker = model, rig.start_api(wait=False), rig.start_worker()
        rig.api.wait_ready()
        yield rig
        rig.close()


def test_everything_is_searchable_before_the_first_reply_and_calls_follow_topics(rig):
    released = Event()
    rig.model.answer = lambda request: released.wait(SECONDS) and notes(request)
    sent = [
        {"event_id": f"m-{n}", "user_id": "ana", "content": f"Another note on {TOPICS[n // 20]}, with code zq{n}x"}
        for n in range(100)
    ]
    try:
        rig.publish(sent)
        wait_for(lambda: len(rig.events("ana")) == 100 and rig.worker.metric("memstream_llm_pending_segments") > 0)
        for event in sent:
            hits = rig.search("ana", event["content"].split()[-1], kinds=["event"], limit=3)
            assert event["event_id"] in [hit["id"] for hit in hits]
        assert rig.find("segments", user_id="ana") == []
    finally:
        released.set()
    rig.drain(close=True)
    assert len(TOPICS) <= len(rig.model.requests) == len(rig.find("segments", user_id="ana")) <= 2 * len(TOPICS)
    assert rig.worker.metric("memstream_llm_tokens_total", kind="prompt") == 100 * len(rig.model.requests)


def test_calls_for_several_users_overlap(rig):
    first_seen, released = Event(), Event()

    def answer(request):
        if turns_of(request)[0]["text"] == "blocker":
            first_seen.set()
            released.wait(SECONDS)
        else:
            wait_for(lambda: len(rig.model.requests) == 5)  # none is answered until all four have been made
        return notes(request)

    rig.model.requests.clear()
    rig.model.answer = answer
    rig.publish([{"user_id": "blocker", "content": "blocker"}])
    rig.publish([{"type": "close", "user_id": "blocker"}], topic="commands")
    assert first_seen.wait(SECONDS)  # holds formation, so that the next four arrive as one batch
    users = [f"parallel-{n}" for n in range(4)]
    rig.publish([{"user_id": user, "content": "hello"} for user in users])
    rig.publish([{"type": "close", "user_id": user} for user in users], topic="commands")
    wait_for(lambda: rig.worker.metric("memstream_consumer_lag", stage="formation") >= 5)
    released.set()
    rig.drain()
    assert [rig.find("segments", user_id=user)[0]["method"] for user in users] == ["llm:scripted"] * 4


def test_a_spell_of_429s_is_visible_honoured_and_leaves_the_state_of_a_clean_run(rig):
    def state(user):
        segments = [(s["eventIds"], s["summary"], s["method"]) for s in rig.find("segments", user_id=user)]
        return segments, sorted((m["content"], m["sources"]) for m in rig.find("memories", user_id=user))

    def halves(user):
        # A session for each event, so that both runs are cut alike whatever int8 vectors do.
        events = [event | {"session_id": event["event_id"]} for event in numbered([user], 20)]
        return events[:10], events[10:]

    rig.model.answer = notes
    for half in halves("clean"):
        rig.ingest(half)

    first, second = halves("limited")
    rig.ingest(first)
    refused_at = []
    rig.model.answer = lambda request: refused_at.append(time.monotonic()) or fails(429, retry_after="2")
    rig.publish(second)
    rig.publish([{"type": "close", "user_id": "limited"}], topic="commands")
    wait_for(lambda: refused_at and refused_at[-1] - refused_at[0] >= 2)
    assert rig.worker.metric("memstream_llm_pending_segments") > 0
    assert rig.worker.metric("memstream_llm_calls_total", outcome="rate_limited") > 0
    wait_for(lambda: rig.worker.metric("memstream_consumer_lag", stage="formation") > 0)
    rig.model.answer = notes
    rig.drain()

    assert len(refused_at) <= 8 * (2 + (refused_at[-1] - refused_at[0]) / 2)  # one round of calls for each Retry-After
    assert state("limited") == state("clean")
    assert rig.worker.metric("memstream_llm_fallbacks_total") == 0
    audit_topics(rig, first + second)
