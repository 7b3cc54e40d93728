"""Search and context, over HTTP."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from memstream.ops.local.processes import Supervisor
from memstream.ops.local.servers import Servers
from memstream.schemas.limits import INLINE_TEXT_CHARS
from memstream.schemas.topics import Job
from support.conversations import demo, say
from support.rig import succeeded
from support.samples import write_lines
from support.waiting import wait_for


@pytest.fixture(scope="module")
def talk(live):
    live.ingest(demo("talk"))
    return {"tenant_id": "talk"}


def ids(hits):
    return [hit["id"] for hit in hits]


def context(http, user, **fields):
    response = http.post("/api/v1/context", json={"user_id": user} | fields)
    assert response.status_code == 200, response.text
    return response.json()


def test_every_kind_is_found_best_first_and_points_at_its_events(live, talk):
    hits = live.search("ana", "billing on Postgres", limit=50, **talk)
    assert {hit["kind"] for hit in hits} == {"event", "chain", "memory", "edge"}
    assert hits == sorted(hits, key=lambda hit: -hit["score"])
    stored = {event["event_id"] for event in live.events("ana", **talk)}
    assert all(hit["sources"] and set(hit["sources"]) <= stored for hit in hits)
    for kind in ("event", "chain", "memory", "edge"):
        assert "ana-1" in next(hit for hit in hits if hit["kind"] == kind)["sources"]


def test_edges_come_from_two_hops_by_weight(live, user):
    live.ingest(say(user, "Ines uses Zig.", "Ines uses Vim.", "Ines uses Vim.", "Tomas uses Vim.", "Tomas uses Perl."))
    hits = live.search(user, "Zig", kinds=["edge"])
    assert [hit["content"] for hit in hits][:1] == ["Ines USES Vim"]
    assert "Ines USES Zig" in [hit["content"] for hit in hits]
    assert "Tomas USES Perl" not in [hit["content"] for hit in hits]


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ({}, {"a", "b", "c"}),
        ({"agent_id": "chef"}, {"b"}),
        ({"session_id": 1}, {"a"}),
        ({"metadata": {"ticket": 7}}, {"c"}),
        ({"since": "2026-01-02"}, {"b", "c"}),
        ({"since": "2026-01-02", "until": "2026-01-02T00:00:00Z"}, {"b"}),
        ({"as_of": "2025-01-01"}, set()),
    ],
)
def test_filters_hold_for_every_kind(live, wanted, expected):
    if not live.events("filtered"):
        said = {"user_id": "filtered", "content": "I keep bees"}
        live.ingest(
            [
                said | {"event_id": "a", "session_id": "1", "timestamp": "2026-01-01"},
                said | {"event_id": "b", "agent_id": "chef", "timestamp": "2026-01-02"},
                said | {"event_id": "c", "metadata": {"ticket": "7"}, "timestamp": "2026-01-03"},
            ]
        )
    hits = live.search("filtered", "bees", limit=20, **wanted)
    assert {source for hit in hits for source in hit["sources"]} == expected
    assert {hit["kind"] for hit in hits} == ({"event", "chain", "memory", "edge"} if expected else set())


def test_a_point_in_time_query_returns_nothing_later(live, user):
    first, second = say(user, "I keep bees in the garden", "I keep goats in the garden")
    live.ingest([first | {"timestamp": "2026-03-02T10:00:00+02:00"}, second | {"timestamp": "2026-03-02T09:30:00Z"}])
    hits = live.search(user, "what do I keep in the garden", as_of="2026-03-02T09:00:00Z")
    assert {source for hit in hits for source in hit["sources"]} == {"e-0"}
    assert "goats" not in str(hits)


def test_a_fact_as_of_a_time_has_the_wording_of_that_time(live, user):
    later, backfilled = say(user, "I use Postgres since the layoffs.", "I use Postgres.")
    live.ingest([later | {"timestamp": "2025-01-01"}, backfilled | {"timestamp": "2021-01-01"}])
    assert [hit["content"] for hit in live.search(user, "Postgres", kinds=["memory"], as_of="2022-01-01")] == [
        "I use Postgres."
    ]


def test_an_event_is_searchable_before_its_segment_closes_and_by_any_part(live, user):
    live.search(user, "anything")  # so that the index is already cached
    long = "The audit log repeats this line. " * (INLINE_TEXT_CHARS // 20) + "It ends with code ZK-9."
    live.ingest(say(user, "hello", long, "goodbye"), close=False)
    assert ids(live.search(user, "zk9"))[0] == "e-1"


def test_only_a_relevant_hit_warms_its_chain_and_only_when_asked(live, user):
    live.ingest(say(user, "I keep bees"))

    def strength_after(query, **fields):
        live.search(user, query, **fields)
        live.drain()
        return live.find("cognitive_chains", user_id=user)[0]["recallStrength"]

    assert strength_after("quarterly tax return", touch=True) == 1
    assert strength_after("bees", touch=False) == 1
    assert strength_after("bees", touch=True, as_of="2999-01-01") == 1
    wait_for(lambda: strength_after("bees", touch=True) > 1)  # the answer does not wait for Kafka
    assert strength_after("bees", touch=True) == 1.5  # within the cooldown


def test_archived_and_degraded_recall_answer_from_keywords(new_rig, tmp_path):
    with Supervisor(tmp_path / "milvus", throwaway=True) as supervisor:
        own = Servers(supervisor)
        milvus = own.milvus()
        own.wait()
        rig = new_rig(**milvus, MEMSTREAM_SEARCH_CACHE_EVENTS=1)
        rig.api = rig.start_api(wait=False)
        rig.start_worker()
        rig.api.wait_ready()
        rig.ingest(say("ana", "I keep bees behind the shed") + say("ben", "我下周去成都出差", "Мой кот любит рыбу"))
        assert ids(rig.search("ana", "honey", kinds=["event"])) == ["e-0"]

        rig.job(Job.ARCHIVE, datetime.now(UTC) + timedelta(days=30))
        assert rig.search("ana", "honey", kinds=["event"]) == []
        assert ids(rig.search("ana", "what is behind the shed", kinds=["event"], touch=True)) == ["e-0"]
        wait_for(lambda: rig.messages("chains", type="chain.revived", user_id="ana"))
        rig.drain()
        assert len(rig.messages("chains", type="chain.revived", user_id="ana")) == 1
        assert ids(rig.search("ana", "honey", kinds=["event"])) == ["e-0"]

        own.children["milvus"].stop(grace_seconds=0)
        wait_for(lambda: context(rig.api.http, "ana")["degraded"])
        rig.api = rig.start_api()  # one that starts in the outage
        for query, event_id in (("成都", "e-0"), ("кот", "e-1")):
            answer = rig.api.http.post("/api/v1/search", json={"user_id": "ben", "query": query}).json()
            assert (answer["degraded"], answer["results"][0]["id"]) == (True, event_id)
        cold = context(rig.api.http, "ana", query="bees")
        assert (cold["degraded"], "I keep bees" in cold["text"]) == (True, True)


def test_context_holds_the_summary_and_then_the_recent_turns_word_for_word(live, http, user):
    kiln = [
        "How long should the kiln cool after a glaze firing?",
        "Let the kiln cool for fourteen hours after a glaze firing, because the pots crack if they meet cold air.",
        "Can the kiln lid be opened a little sooner?",
        "Open the kiln lid only below one hundred degrees.",
        "Then the pots stay in the kiln overnight.",
    ]
    recent = ["Which ferry goes to Arran?", "The one from Ardrossan, at 09:45.", "Book two seats <today>, please."]
    events = [
        event | {"role": "agent" if n in (1, 3, 6) else "user"} for n, event in enumerate(say(user, *kiln, *recent))
    ]
    live.ingest(events[:5])
    live.publish(events[5:])

    found = context(http, user, after_event_id="e-7", window=3)
    (chain,) = found["chains"]
    assert (found["caught_up"], found["degraded"], chain["sources"]) == (True, False, [f"e-{n}" for n in range(5)])
    places = [found["text"].index(text) for text in (chain["content"], *recent)]
    assert places == sorted(places)
    assert [hit["content"] for hit in found["window"]] == recent


def test_context_puts_the_relevant_first_and_keeps_to_its_budget(http, talk):
    found = context(http, "ben", query="what can I not eat?", max_tokens=200, session_id="none", touch=False, **talk)
    assert found["window"] == []
    assert "sesame" in found["facts"][0]["content"]
    assert len(found["text"]) / 4 <= found["tokens"] <= 200


def test_context_says_when_the_awaited_event_has_not_come(http, user):
    assert context(http, user, after_event_id="never-sent") | {"tokens": 0} == {
        **dict.fromkeys(["window", "facts", "profile", "instructions", "chains", "events"], []),  # noqa: RUF024
        **{"text": "", "tokens": 0, "caught_up": False, "degraded": False},
    }


def test_eval_recall_scores_a_file_through_a_stack_of_its_own(live, tmp_path):
    turns = [
        {
            "id": f"t{n}",
            "session": n,
            "timestamp": "2023-05-01T10:00:00",
            "speaker": "Ana",
            "content": f"Parcel {n} is red",
        }
        for n in range(30)
    ]
    everything = {"question": "what is red?", "evidence": [turn["id"] for turn in turns]}
    path = tmp_path / "recall.jsonl"
    path.write_text(
        json.dumps({"turns": turns, "questions": [{"question": "parcel 17", "evidence": ["t17"]}, everything]})
    )
    result = live.cli("eval", "recall", path, "--json", "--ablate", "--broker", "memory")
    assert result.returncode == 0, result.stderr
    figures = json.loads(result.stdout)
    assert [figures[f"recall_at_{k}"] for k in (5, 10, 20)] == pytest.approx(
        [(1 + k / 30) / 2 for k in (5, 10, 20)], abs=1e-3
    )
    assert {"keywords", "neighbours", "chains"} <= figures["without"].keys()
    assert live.events("0", tenant_id="default") == []


def test_eval_context_scores_a_file_through_a_stack_of_its_own(live, tmp_path):
    turns = [{"id": "t", "content": "The spare key is with Mrs Okafor."}]
    asked = {"question": "who has the spare key?", "key_words": ["Okafor", "absent"]}
    rows = [{"turns": turns, "questions": [asked]}, {"turns": turns, "questions": [asked | {"key_words": []}]}]
    path = write_lines(tmp_path / "context.jsonl", rows)
    budgets = ["--max-tokens=500", "--max-tokens=9"]
    figures = json.loads(succeeded(live.cli("eval", "context", path, "--pool", *budgets, "--json", "--broker=memory")))
    assert (figures["users"], figures["turns"], figures["questions"]) == (1, 2, 1)
    assert [at["key_words"] for at in figures["budgets"]] == [0.5, 0]
