"""An upgrade must open all that the release stored, finish the work that it left waiting, and carry on from there.

`make_sample.py` tells what happened to each user before the release was stopped. Every test keeps to users of its own,
or only reads, so that all of them can share one upgraded deployment and run in any order.
"""

import base64
import json
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from memstream.client import Client
from support.documents import RULE, handbook
from support.model_server import fails, model_server, says
from support.rig import Rig, succeeded
from support.waiting import wait_for

from .sample import PARTITIONS, PAYLOAD, TENANT, blob_folder, restore, samples

SETTINGS = {
    "MEMSTREAM_PARTITIONS": PARTITIONS,
    "MEMSTREAM_REQUIRE_AUTH": "true",
    "MEMORY_OS_PROMOTER_THRESHOLD": 0.2,  # lower than it was, which gives the waiting promote tick something to do
}
EVENT_VECTORS, CHAIN_VECTORS, MEMORY_VECTORS = VECTORS = "stm_embeddings", "segment_embeddings", "memory_embeddings"
RECORDS_OF_ERASURE = {"tombstones", "erased", "commands"}


def judge_only(request):
    """The LLM settles Dan's two statements, and refuses all else, so that segments are read by the local method."""
    return says({"verdict": "supersedes"}) if "I am a musician" in json.dumps(request) else fails(400)


@pytest.fixture(scope="module", params=samples(), ids=lambda path: path.name.removesuffix(".json.gz"))
def rig(request, supervisor, servers):
    """The present worker and API on the release's data, once they have caught up."""
    rig = Rig(supervisor, servers, SETTINGS, prepare=False)
    with model_server() as model:
        model.answer = judge_only
        try:
            rig.sample = restore(rig, request.param)
            rig.worker, rig.api = rig.start_worker(wait=False, **model.settings), rig.start_api(wait=False)
            rig.api.http.headers["X-API-Key"] = rig.sample["keys"]["valid"]
            rig.worker.wait_ready()
            rig.api.wait_ready()
            rig.drain()
            yield rig
        finally:
            rig.close()


def client_of(rig, user):
    return Client(rig.api.url, api_key=rig.sample["keys"]["valid"], user_id=user)


def stored_before(rig, collection, user):
    return [document for document in rig.sample["mongo"][collection] if document["user_id"] == user]


def published(rig, topic, **wanted):
    return [m for record in rig.sample["kafka"][topic] if wanted.items() <= (m := json.loads(record["value"])).items()]


def tick_id(rig, topic, job):
    (tick,) = published(rig, topic, kind="tick", job=job)
    return tick["id"]


def memories(rig, user):
    return {memory["content"]: memory for memory in rig.find("memories", user_id=user)}


def announced(rig, topic, user):
    return [message["type"] for message in rig.messages(topic, user_id=user)]


def read_blob(uri):
    return Path(url2pathname(urlsplit(uri).path)).read_bytes()


def blobs_of(rig, user_key):
    return [path for path in (blob_folder(rig) / user_key).rglob("*") if path.is_file()]


def traces_of(rig, user):
    """The places that still hold something of a user who has been erased."""
    collections = set(rig.mongo.list_collection_names()) - RECORDS_OF_ERASURE
    return [
        *(name for name in collections if rig.mongo[name].find_one({"user_id": user})),
        *(name for name in VECTORS if rig.vectors(name, user_id=user)),
        *rig.redis.keys(f"*:{TENANT}:{user}:*"),
        *blobs_of(rig, stored_before(rig, "tombstones", user)[0]["userKey"]),
    ]


def as_far_as(old, new):
    """Return the new answer without the fields that have been added since the old one."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


# What was stored


def test_the_api_answers_about_stored_data_as_the_release_did(rig):
    for url, old in rig.sample["answers"].items():
        for chain in old.get("chains", ()):
            chain.pop("heat", None)  # it falls by the second
        assert as_far_as(old, rig.api.http.get(url).json()) == old, url


def test_an_export_holds_all_that_the_release_exported(rig):
    lines = succeeded(rig.cli("export", "--tenant", TENANT, "--user", "ana")).splitlines()
    exported = [json.loads(line) for line in lines]
    for kind in {record["kind"] for record in rig.sample["export"]}:
        old, new = ([r["data"] for r in records if r["kind"] == kind] for records in (rig.sample["export"], exported))
        assert as_far_as(old, new) == old, kind

    blobs = {r["data"]["uri"]: base64.b64decode(r["data"]["base64"]) for r in exported if r["kind"] == "blob"}
    (event,) = rig.events("ana", event_id="ana-bees-2")
    assert blobs.pop(event["blobUri"]) == read_blob(event["blobUri"]) == PAYLOAD
    (bundle,) = map(json.loads, blobs.values())
    assert [event["event_id"] for event in bundle["events"]] == [f"ana-bees-{n}" for n in range(4)]


def test_search_and_context_find_what_was_stored(rig):
    with client_of(rig, "ana") as ana:
        for kind, query, wanted in [
            ("memory", "Where do I live?", "Ghent"),
            ("memory", "When is the plumber coming?", "Friday"),
            ("event", "Which fruit tree needs cutting back?", "pear"),
            ("event", "Why did the bees swarm?", "swarm"),  # archived, so it has no vector
            ("chain", "What was slow in the database?", "vacuum"),
            ("edge", "Postgres", "Postgres"),
        ]:
            found = ana.search(query, kinds=[kind], touch=False)
            assert (any(wanted in hit.content for hit in found.results), found.degraded) == (True, False), found
        text = ana.context("Where do I live?", touch=False).text
    assert ("Ghent" in text, "pear tree" in text, "flowerpot" in text) == (True, True, False)


def test_a_long_text_gets_passages_though_init_has_not_been_run(rig):
    with client_of(rig, "reader") as reader:
        reader.add(handbook(20))
        assert RULE in reader.search("may my puppy come along?", only_relevant=True).results[0].snippet


def test_the_old_keys_keep_their_standing(rig):
    def status(key):
        return rig.api.http.get("/api/v1/memories?user_id=ana", headers={"X-API-Key": key}).status_code

    assert {state: status(key) for state, key in rig.sample["keys"].items()} == {"valid": 200, "revoked": 401}


# What was waiting


def test_no_waiting_message_became_a_dead_letter(rig):
    assert rig.messages("dead-letters") == []


def test_the_input_topics_are_read_from_where_the_release_stopped(rig):
    assert [event["content"] for event in rig.events("ida")] == ["The ferry leaves at noon."]
    assert list(memories(rig, "ida")) == ["I own a green canoe"]
    assert rig.messages("results", user_id="ana") == []  # her commands were not run again


def test_waiting_events_are_stored_with_their_payload(rig):
    events = rig.events("xia")
    assert [(event["event_id"], event["seq"]) for event in events] == [(f"xia-bees-{n}", n + 1) for n in range(4)]
    assert read_blob(events[2]["blobUri"]) == PAYLOAD
    assert (len(rig.vectors(EVENT_VECTORS, user_id="xia")), rig.redis.llen(f"stm:{TENANT}:xia:helper")) == (4, 4)


@pytest.mark.parametrize("user", ["kit", "wes", "sam"], ids=["close", "segment", "chain.promoted"])
def test_a_conversation_goes_on_to_its_fact_from_wherever_it_waited(rig, user):
    assert stored_before(rig, "memories", user) == []
    (chain,) = rig.find("cognitive_chains", user_id=user)
    assert [event["chainId"] for event in rig.events(user)] == [chain["chainID"]] * 2
    assert [f"{user}-postgres-0"] in [m["sources"] for text, m in memories(rig, user).items() if "Postgres" in text]
    assert "fact.added" in announced(rig, "facts", user)


def test_waiting_commands_are_carried_out(rig):
    outcomes = {message["subject_id"]: message["type"] for message in rig.messages("results", user_id="oli")}
    kinds = ["remember", "update", "delete", "restore", "promote", "resolve"]
    assert outcomes == dict.fromkeys(kinds, "command.succeeded")
    now = memories(rig, "oli")
    assert {text: memory["status"] for text, memory in now.items() if memory["status"] != "active"} == {
        "I drive a van": "deleted"
    }
    assert {"I own a telescope", "I play the viola", "I grow tomatoes"} <= now.keys()
    assert (now["I speak Welsh"]["type"], now["I am a teacher"]["contradicts"]) == ("long-term", [])


def test_a_waiting_read_is_counted(rig):
    assert memories(rig, "jo")["I bake rye bread"]["accessCount"] == 1


def test_a_waiting_recall_revives_its_chain(rig):
    assert [chain["status"] for chain in rig.find("cognitive_chains", user_id="rey")] == ["active"]
    assert announced(rig, "chains", "rey") == ["chain.revived"]
    assert [len(rig.vectors(name, user_id="rey")) for name in (EVENT_VECTORS, CHAIN_VECTORS)] == [4, 1]


def test_a_waiting_doubt_is_put_to_the_llm_and_old_news_of_a_promotion_changes_nothing(rig):
    now = {text: (memory["status"], memory["contradicts"]) for text, memory in memories(rig, "dan").items()}
    assert now == {
        "I am a teacher": ("superseded", []),
        "I am a musician": ("active", []),
        "I own a tandem": ("active", []),
    }
    assert (
        memories(rig, "dan")["I own a tandem"]["version"] == published(rig, "promotions", user_id="dan")[0]["version"]
    )


def test_what_waited_to_be_archived_is_bundled(rig):
    (chain,) = rig.find("cognitive_chains", user_id="bea")
    bundles = [json.loads(path.read_text()) for path in blobs_of(rig, chain["userKey"]) if path.name == "bundle.json"]
    assert sorted(len(bundle["events"]) for bundle in bundles) == [1, 4]  # a rejected segment, and a chain
    (event,) = rig.events("bea", event_id="bea-bees-2")
    assert ("/archive/" in event["blobUri"], read_blob(event["blobUri"])) == (True, PAYLOAD)
    assert [rig.vectors(name, user_id="bea") for name in (EVENT_VECTORS, CHAIN_VECTORS)] == [{}, {}]


def test_waiting_repairs_remove_the_vectors_that_were_written_late(rig):
    before = [sum(row["user_id"] == "max" for row in rig.sample["milvus"][name]["rows"]) for name in VECTORS]
    assert (before, [len(rig.vectors(name, user_id="max")) for name in VECTORS]) == ([4, 1, 2], [0, 0, 1])


def test_waiting_ticks_run_their_jobs(rig):
    assert [cut["reason"] for cut in rig.find("cuts", user_id="cal")] == ["close", "idle", "close"]

    (chain,) = rig.find("cognitive_chains", _id=stored_before(rig, "cognitive_chains", "cal")[0]["_id"])
    assert chain["members"][0]["promotion"]["cause"] == tick_id(rig, "internal.formation", "promote")
    assert (chain["status"], chain["statusCause"]) == ("archived", tick_id(rig, "internal.formation", "archive"))

    now = memories(rig, "cal")
    assert "The parcel is at the depot" not in now
    assert now["I use Redis"]["status"] in ("stale", "active")  # the release let a profile go stale
    assert (stored_before(rig, "Communities", "cal"), bool(rig.find("Communities", user_id="cal"))) == ([], True)


@pytest.mark.parametrize("user", ["ned", "gus", "eli", "ben"], ids=["chain-break", "formation", "graph", "blobs"])
def test_an_erasure_is_finished_from_whichever_stage_it_waited_for(rig, user):
    assert traces_of(rig, user) == []
    assert announced(rig, "results", user) == ["command.succeeded"]
    assert rig.api.http.get(f"/api/v1/commands/erase?user_id={user}").json()["status"] == "succeeded"


def test_a_waiting_erasure_of_one_event_spares_the_rest(rig):
    assert [event["event_id"] for event in rig.events("hal")] == ["hal-postgres-1"]
    assert (memories(rig, "hal"), list(rig.vectors(EVENT_VECTORS, user_id="hal"))) == ({}, ["hal-postgres-1"])


def test_a_waiting_second_pass_of_an_erasure_goes_through_every_stage(rig):
    (before,), (after,) = stored_before(rig, "tombstones", "zoe"), rig.find("tombstones", user_id="zoe")
    assert [stage for stage, mark in before["marks"].items() if after["marks"][stage] <= mark] == []


# What comes next


def test_new_events_follow_the_old_and_repeats_are_not_doubled(rig):
    scope = {"tenant_id": TENANT, "user_id": "lou", "agent_id": "helper", "session_id": "open"}
    new = scope | {"event_id": "lou-open-1", "content": "Vacuum the orders table tonight. I use Postgres."}
    rig.publish([*published(rig, "events", user_id="lou"), new])
    rig.publish([scope | {"type": "close"}], topic="commands")
    rig.drain()

    ids = ["lou-postgres-0", "lou-postgres-1", "lou-open-0", "lou-open-1"]
    assert [(event["seq"], event["event_id"]) for event in rig.events("lou")] == list(enumerate(ids, 1))
    window = [json.loads(entry)["event_id"] for entry in rig.redis.lrange(f"stm:{TENANT}:lou:helper", 0, -1)]
    assert window == ids[::-1]
    assert [segment["eventIds"] for segment in rig.find("segments", user_id="lou")] == [ids[:2], ids[2:]]
    assert memories(rig, "lou")["I use Postgres."]["sources"] == [ids[0], ids[3]]
    assert rig.messages("dead-letters") == []


def test_an_old_command_that_is_sent_again_has_no_second_effect(rig):
    (command,) = published(rig, "commands", user_id="jo")
    with client_of(rig, "jo") as jo:
        written = jo.remember(command["content"], command_id=command["command_id"])
    (before,) = stored_before(rig, "memories", "jo")
    assert (written.id, written.version, written.deduplicated) == (before["_id"], before["version"], False)
    assert rig.find("commands", user_id="jo") == stored_before(rig, "commands", "jo")


def test_a_search_revives_a_chain_that_the_release_archived(rig):
    with client_of(rig, "dov") as dov:
        dov.search("Why did the bees swarm out of the hive?")
    wait_for(lambda: rig.vectors(CHAIN_VECTORS, user_id="dov"), "the chain's vector")
    assert [chain["status"] for chain in rig.find("cognitive_chains", user_id="dov")] == ["active"]
    assert len(rig.vectors(EVENT_VECTORS, user_id="dov")) == 4
    assert read_blob(rig.events("dov")[2]["blobUri"]) == PAYLOAD


def test_a_replay_does_not_bring_an_erased_user_back(rig):
    producer = rig.producer()
    replayed = [record for record in rig.sample["kafka"]["events"] if record["key"] == "zoe"]
    for record in replayed:
        position = {"topic": rig.topic("events"), "partition": record["partition"], "offset": record["offset"]}
        origin = {"memstream-origin": json.dumps({"position": position, "timestamp": None})}  # as `dlq replay` adds
        producer.produce(rig.topic("events"), record["value"], record["key"], headers=origin)
    assert (len(replayed), producer.flush(10)) == (4, 0)
    rig.drain()
    assert (traces_of(rig, "zoe"), rig.messages("dead-letters")) == ([], [])


# The routes that OpenAPI does not describe


@pytest.mark.parametrize(
    ("service", "path", "fields"),
    [
        ("worker", "/health/live", {"live": True, "failure": None}),
        ("worker", "/health/ready", {"ready": True, "problems": {}}),
        ("api", "/health/live", {"live": True}),
        ("api", "/health/ready", {"status": "healthy"}),
        ("api", "/health", {"status": "healthy"}),
    ],
)
def test_the_health_routes_answer_as_they_did(rig, service, path, fields):
    http = getattr(rig, service).http
    wait_for(lambda: http.get(path).status_code == 200, path)
    assert as_far_as(fields, http.get(path).json()) == fields


def test_the_metrics_and_the_page_are_served_where_they_were(rig):
    assert rig.api.http.get("/").headers["content-type"].startswith("text/html")
    assert rig.api.metric("memstream_http_latency_seconds_count", route="page", status="200") > 0
    for stage in ("intake", "commands", "chain-break", "formation", "graph", "blobs"):
        assert rig.worker.metric("memstream_records_total", stage=stage) > 0
