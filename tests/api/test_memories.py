"""The `/memories` routes, and the commands behind them."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from support.waiting import wait_for

MEMORIES = "/api/v1/memories"


@pytest.fixture
def remember(http, user):
    def post(content, **fields):
        response = http.post(MEMORIES, json={"user_id": user, "content": content} | fields)
        assert response.status_code == 200, response.text
        return response.json()

    return post


def peek(http, memory):
    return http.get(f"{MEMORIES}/{memory['id']}", params={"touch": False}).json()


def lifetime(memory):
    return (datetime.fromisoformat(memory["expires_at"]) - datetime.fromisoformat(memory["created_at"])).total_seconds()


def test_the_tier_follows_the_content_and_a_ttl_is_clamped(remember):
    assert remember("I prefer aisle seats")["type"] == "long-term"
    assert lifetime(remember("I am working on the slides today")) == 86_400
    assert [lifetime(remember(f"Gate {ttl}", ttl=ttl)) for ttl in (1, 600, 10**9)] == [60, 600, 604_800]


def test_three_searches_promote_a_short_term_memory_in_place(live, http, remember, user):
    memory = remember("The spare key is under the blue pot", type="short-term")
    for reads in (1, 2, 3):
        assert peek(http, memory)["type"] == "short-term"
        assert live.search(user, "where is the spare key?", touch=True)[0]["id"] == memory["id"]
        wait_for(lambda reads=reads: peek(http, memory)["access_count"] == reads)
    promoted = peek(http, memory)
    assert (promoted["type"], promoted["expires_at"], promoted["content"]) == ("long-term", None, memory["content"])
    wait_for(lambda: live.messages("promotions", type="memory.promoted", subject_id=memory["id"]))
    assert set(live.vectors("memory_embeddings", user_id=user)) == {memory["id"]}


def test_of_simultaneous_updates_one_wins_and_the_rest_get_409(http, remember):
    memory = remember("The staging database is called heron")

    def update(number):
        return http.patch(f"{MEMORIES}/{memory['id']}", json={"version": 1, "tags": [f"t{number}"]})

    with ThreadPoolExecutor(6) as pool:
        answers = sorted(pool.map(update, range(6)), key=lambda answer: answer.status_code)
    assert [answer.status_code for answer in answers] == [200] + [409] * 5
    assert answers[1].json()["code"] == "version_conflict"
    assert (peek(http, memory)["tags"], peek(http, memory)["version"]) == (answers[0].json()["tags"], 2)


def test_an_edit_a_delete_and_a_restore_reach_search_the_trail_and_the_topic(live, http, remember, user):
    path = f"{MEMORIES}/{remember('I use Vim')['id']}"
    http.patch(path, json={"version": 1, "content": "I use Helix"}).raise_for_status()
    assert [hit["content"] for hit in live.search(user, "Vim", kinds=["memory"])] == ["I use Helix"]
    assert [node["name"] for node in live.find("Tools", user_id=user)] == ["Helix"]
    http.delete(path).raise_for_status()
    assert (http.get(path).status_code, live.search(user, "Helix")) == (404, [])
    assert http.post(f"{path}/restore").json()["status"] == "active"

    trail = http.get(f"{path}/audit").json()["audit"]
    assert [entry["action"] for entry in trail] == ["restore", "delete", "update", "create"]
    assert (trail[2]["before"]["content"], trail[2]["after"]["content"]) == ("I use Vim", "I use Helix")
    wait_for(lambda: len(live.messages("facts", user_id=user)) == 4)
    published = [(m["version"], m["type"], m["data"]["reason"]) for m in live.messages("facts", user_id=user)]
    assert published == [
        (1, "fact.added", None),
        (2, "fact.updated", None),
        (3, "fact.removed", "deleted"),
        (4, "fact.added", None),
    ]


def test_metadata_cannot_forge_a_state_and_secrets_are_redacted(remember):
    forged = {"status": "superseded", "pinned": "true", "importance": "1", "supersededBy": "x"}
    memory = remember("The deploy password=hunter2hunter2 is in the vault", metadata=forged)
    assert (memory["status"], memory["pinned"], memory["importance"] < 0.9) == ("active", False, True)
    assert (memory["metadata"], "hunter2" in memory["content"]) == (forged, False)


def test_a_retry_has_no_second_effect_and_another_use_of_its_id_is_refused(http, remember, user):
    first, again = (remember("I keep bees", command_id="once") for _ in range(2))
    assert (again["id"], again["observation_count"]) == (first["id"], 1)
    repeat = remember("i keep bees.")
    assert (repeat["id"], repeat["observation_count"], repeat["deduplicated"]) == (first["id"], 2, True)
    other = http.post(MEMORIES, json={"user_id": user, "content": "I keep goats", "command_id": "once"})
    assert (other.status_code, other.json()["code"]) == (409, "id_conflict")
    assert http.get("/api/v1/commands/once", params={"user_id": user}).json()["status"] == "succeeded"


def test_a_category_is_chosen_or_given_and_can_be_filtered_on(live, http, remember, user):
    def listed(category):
        page = http.get(MEMORIES, params={"user_id": user, "category": category}).json()
        return [(memory["content"], memory["category"]) for memory in page["memories"]]

    order, old = remember("Always reply in French"), remember("I keep bees")
    remember("The deploy needs the CI token", category="lesson")
    live.mongo["memories"].update_one({"_id": old["id"]}, {"$unset": {"category": ""}})  # as release 0.1.0 stored it
    assert listed("instruction") == [("Always reply in French", "instruction")]
    assert (listed("profile"), listed("episode")) == ([("I keep bees", "profile")], [])
    http.patch(f"{MEMORIES}/{order['id']}", json={"version": order["version"], "category": "lesson"})
    assert [category for _, category in listed("lesson")] == ["lesson"] * 2


def test_pages_hold_each_memory_once(http, remember, user):
    ids = [remember(f"Note {number}", type="short-term")["id"] for number in range(5)]
    seen, query = [], {"user_id": user, "limit": 2}
    while True:
        page = http.get(MEMORIES, params=query).json()
        seen += [memory["id"] for memory in page["memories"]]
        if not page["next_cursor"]:
            break
        query["cursor"] = page["next_cursor"]
    assert seen == ids[::-1]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"content": " "}, "content"),
        ({"content": "x" * 200_000}, "content"),
        ({"type": "forever"}, "type"),
        ({"type": "long-term", "ttl": 60}, "ttl"),
        ({"timestamp": "01/02/2026"}, "timestamp"),
        ({"pined": True}, "pined"),
    ],
    ids=["blank", "long", "tier", "ttl", "time", "misspelt"],
)
def test_a_bad_write_names_its_field(live, http, user, fields, named):
    refused = http.post(MEMORIES, json={"user_id": user, "content": "I keep bees"} | fields)
    assert (refused.status_code, named in refused.text) == (400, True)
    assert live.find("memories", user_id=user) == []


def test_somebody_elses_memory_does_not_exist(guarded, key_for, token_for):
    own = token_for("walled", "ana")
    path = f"{MEMORIES}/{guarded.http.post(MEMORIES, json={'content': 'I keep bees'}, headers=own).json()['id']}"
    attempts = [("GET", ""), ("PATCH", ""), ("DELETE", ""), ("POST", "/promote"), ("GET", "/audit")]
    scope = {"tenant_id": "walled", "user_id": "ana"}
    for headers in (token_for("walled", "ben"), token_for("other", "ana"), key_for("other")):
        for method, tail in attempts:
            body = {"version": 1, "pinned": True} if method == "PATCH" else None
            assert (
                guarded.http.request(method, path + tail, params=scope, json=body, headers=headers).status_code == 404
            )
        assert guarded.http.get(MEMORIES, params=scope, headers=headers).json()["memories"] == []
        assert guarded.http.post("/api/v1/erase", json=scope, headers=headers).status_code == 200
    assert guarded.http.get(path, headers=own).json()["version"] == 1


def test_commands_on_the_topic_are_answered_on_the_results_topic(live, user):
    commands = [
        {"command_id": "1", "type": "remember", "userId": user, "content": "I keep bees", "memoryType": "long_term"},
        {"command_id": "2", "type": "delete", "user_id": user, "memory_id": "none"},
        {"command_id": "3", "type": "remember", "user_id": user},
        {"command_id": "4", "type": "forget", "user_id": user},
    ]
    live.publish(commands, topic="commands")
    live.drain()
    outcomes = {m["subject_id"]: (m["type"], m["data"]["code"]) for m in live.messages("results", user_id=user)}
    assert outcomes == {
        "1": ("command.succeeded", None),
        "2": ("command.failed", "not_found"),
        "3": ("command.failed", "invalid_field"),
        "4": ("command.failed", "unknown_command"),
    }
