"""The LangGraph store, with LangGraph's own package. It is imported late, since that takes seconds."""

import asyncio
import random
from datetime import timedelta

import pytest

from memstream.client import AsyncClient, Client, MemstreamError
from support.waiting import wait_for

NOTES = ("notes",)


@pytest.fixture
def client(live, user):
    with Client(live.api.url, user_id=user) as client:
        yield client


@pytest.fixture
def new_store(client, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")  # of LangSmith's switches, this one comes first
    from memstream.client.langgraph import MemstreamStore

    return lambda client=client, **options: MemstreamStore(client, **options)


@pytest.fixture
def store(new_store):
    return new_store()


def keys(items):
    return [item.key for item in items]


def put_all(store, namespace, values):
    from langgraph.store.base import PutOp

    store.batch([PutOp(namespace, key, value) for key, value in values.items()])


def random_op(rng):
    from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp

    def labels(least, *more):
        return tuple(rng.choices(["a", "a", "ab", "A", "é/%+ \n", *more], k=rng.randint(least, 2 + least)))

    def value():
        nested = {"on": rng.random() < 0.5, "list": rng.choice([[], [1, "x"], [1, {"y": None}]])}
        return {"n": rng.randint(0, 3), "deep": nested} | rng.choice([{}, {"word": "red"}, {"word": "blue"}])

    filters = [
        None,
        {"word": rng.choice(["red", None, {"$ne": "red"}, {"$eq": "blue"}])},
        {"n": {rng.choice(["$gt", "$gte"]): rng.randint(0, 2), rng.choice(["$lt", "$lte"]): 2.0}},
        {"deep": {"on": True}, "n": {"$ne": 1}},
        {"deep": {"list": rng.choice([[], (1, "x"), [{"$gt": 0}, {"y": None}]])}},
    ]
    namespace, key = labels(1)[: rng.choice([1, 1, 2, 3])], rng.choice(["k", "k", "", ".k..", "\0 ?&#🐝"])
    conditions = tuple(MatchCondition(kind, labels(0, "*")) for kind in rng.sample(["prefix", "suffix"], 2))
    page = {"limit": rng.choice([2, 100]), "offset": rng.choice([0, 0, 1])}
    ops = [
        PutOp(namespace, key, value(), index=rng.choice([None, False, ["word"]])),
        PutOp(namespace, key, None),
        GetOp(namespace, key),
        SearchOp(labels(0), rng.choice(filters), limit=1_000, query=rng.choice([None, "red"])),
        ListNamespacesOp(conditions[: rng.randint(0, 2)], rng.choice([None, 1, 2]), **page),
    ]
    return rng.choices(ops, [4, 1, 3, 3, 2])[0]


async def test_random_batches_give_what_langgraphs_own_store_gives(store):
    from langgraph.store.base import Item
    from langgraph.store.memory import InMemoryStore

    def plain(result):
        """The contract gives no order to a search's results."""
        if isinstance(result, Item):
            return result.namespace, result.key, result.value
        if result and isinstance(result[0], Item):
            return sorted(map(plain, result), key=lambda found: found[:2])
        return result

    rng, model, answered = random.Random(1), InMemoryStore(), 0
    for turn in range(16):
        ops = [random_op(rng) for _ in range(16)]
        results = await store.abatch(ops) if turn % 2 else store.batch(iter(ops))
        for op, result in zip(ops, results, strict=True):
            if not hasattr(op, "value"):
                # InMemoryStore goes on listing a namespace that was emptied, or only read. The SQL stores do not.
                for namespace in [namespace for namespace, items in model._data.items() if not items]:
                    del model._data[namespace]
                assert plain(result) == plain(model.batch([op])[0]), op
                answered += bool(result)
        model.batch(ops)
    assert answered > 50


def test_an_item_comes_back_as_given_and_keeps_its_creation_time(store):
    value = {"$set": {"a.b": [1, 2.5, None, ""], "": {}}, "long": "ü" * 30_000, "nul": "\0"}
    store.put(NOTES, "k", {})
    first = store.get(NOTES, "k")
    assert (first.value, first.updated_at) == ({}, first.created_at)

    with pytest.warns(UserWarning, match="first 10,000 characters"):
        store.put(NOTES, "k", value)
    second = store.get(NOTES, "k")
    assert (second.value, second.created_at) == (value, first.created_at)
    assert second.updated_at > first.updated_at


def test_a_query_ranks_the_indexed_fields_and_puts_unindexed_items_last(new_store):
    store = new_store(index={"fields": ["title"]})
    store.put(NOTES, "bees", {"title": "Keeping bees", "body": "tax return"})
    store.put(NOTES, "tax", {"title": "Keeping bees", "parts": [{"text": "My tax return"}]}, index=["parts[*].text"])
    store.put(NOTES, "hidden", {"title": "tax return"}, index=False)
    store.put(("notes2",), "elsewhere", {"title": "tax return"})

    found = store.search(NOTES, query="tax return")
    assert keys(found) == ["tax", "bees", "hidden"]
    assert found[0].score > found[1].score
    assert found[2].score is None
    assert keys(store.search(NOTES, query="honey and hives", limit=1)) == ["bees"]
    assert keys(store.search(NOTES, query="honey and hives", limit=1, offset=1)) == ["tax"]
    assert keys(store.search(NOTES, limit=2, offset=1)) == ["tax", "bees"]
    assert keys(store.search(NOTES, query="tax return " * 1_000, limit=1)) == ["tax"]
    assert len(store.client.search("tax return", kinds=["memory"], limit=100).results) == 3


def test_matches_beyond_the_apis_hundred_hits_are_found_and_ranked(store):
    rare = {"rare-1": {"text": "A sweet dessert"}, "rare-2": {"text": "Oil the gearbox"}}
    put_all(store, NOTES, {key: value | {"rare": True} for key, value in rare.items()})
    put_all(store, NOTES, {f"{n:03}": {"text": f"Apple pie recipe {n}"} for n in range(104)})

    found = store.search(NOTES, query="apple pie recipe", filter={"rare": True})
    assert keys(found) == ["rare-1", "rare-2"]
    assert found[0].score > found[1].score
    assert keys(store.search(NOTES, query="apple pie recipe", offset=104)) == ["rare-1", "rare-2"]
    assert len(store.search(NOTES, limit=1_000)) == 106


def test_filters_also_take_paths_and_text_as_the_sql_stores_do(store):
    put_all(store, NOTES, {"old": {"on": {"day": "2026-01-05"}}, "new": {"on": {"day": "2026-03-01"}}, "none": {}})
    assert keys(store.search(NOTES, filter={"on.day": {"$gte": "2026-02"}})) == ["new"]


def test_an_item_expires_after_its_minutes_unless_a_read_renews_it(new_store, client):
    def expiries():
        return {memory.key.rpartition(".")[2]: memory.expires_at for memory in client.list()}

    store = new_store(ttl={"default_ttl": 0.5, "refresh_on_read": False})
    for key in ("got", "found", "unread"):
        store.put(NOTES, key, {"name": key})
    store.put(NOTES, "kept", {}, ttl=None)
    store.put(("brief",), "brief", {}, ttl=0.005)  # once this is gone, a hundredth of the others' time has passed
    wait_for(lambda: store.get(("brief",), "brief") is None)
    assert store.list_namespaces() == [NOTES]

    before, item = expiries(), store.get(NOTES, "unread")
    assert (before["kept"], before["unread"]) == (
        None,
        pytest.approx(item.created_at + timedelta(seconds=30), abs=timedelta(seconds=1)),
    )
    got = store.get(NOTES, "got", refresh_ttl=True)
    new_store().search(NOTES, filter={"name": "found"})
    assert {key for key, expiry in expiries().items() if expiry != before[key]} == {"got", "found"}
    assert store.get(NOTES, "got") == got


def test_a_label_names_the_user_so_erasing_one_spares_the_others(live, new_store, user):
    from langgraph.store.base import InvalidNamespaceError

    ana, ben = f"{user}-ana", f"{user}-ben"
    with Client(live.api.url) as client:
        store = new_store(client, user_label=1)
        store.put(("memories", ana), "k", {"text": "I am allergic to sesame"})
        store.put(("memories", ben, "work"), "k", {"text": "I use Postgres"})
        assert "I am allergic to sesame" in client.context("what can I eat?", user_id=ana).text
        assert store.list_namespaces(prefix=("memories", ben, "*")) == [("memories", ben, "work")]
        for across_users in (lambda: store.search(("memories",)), lambda: store.list_namespaces(prefix=("*", ana))):
            with pytest.raises(InvalidNamespaceError, match="names no user"):
                across_users()

        client.erase(user_id=ana)
        assert store.search(("memories", ana), query="sesame") == []
        assert keys(store.search(("memories", ben), query="sesame")) == ["k"]


def test_a_store_sees_only_its_own_scope_and_no_other_memories(live, new_store, store, client, user):
    client.remember("I keep bees", key="bees")
    store.put(NOTES, "k", {"text": "I keep bees"})
    with Client(live.api.url, user_id=user, scope="work") as scoped:
        at_work = new_store(scoped)
        at_work.put(NOTES, "k", {"text": "I keep the books"})
        assert [item.value for item in at_work.search((), query="bees", limit=1)] == [{"text": "I keep the books"}]
    assert [item.value for item in store.search((), query="bees")] == [{"text": "I keep bees"}]


def test_bad_input_is_named_and_leaves_the_batch_unwritten(live, new_store, store):
    from langgraph.store.base import GetOp, PutOp, SearchOp

    refused = {
        "not a JSON object": PutOp(NOTES, "k", {"n": float("nan")}),
        "positive number of minutes": PutOp(NOTES, "k", {}, ttl=0),
        "cannot contain periods": GetOp(("a.b",), "k"),
        r"'\$near' is not known": SearchOp(NOTES, {"n": {"$near": 1}}),
        "cannot be negative": SearchOp(NOTES, offset=-1),
        "not an operation": "put",
    }
    for reason, op in refused.items():
        with pytest.raises(ValueError, match=reason):
            store.batch([PutOp(NOTES, "good", {}), op])
    with pytest.raises(MemstreamError, match="128 KiB"):
        store.put(NOTES, "k", {"text": "x" * 200_000}, index=False)
    with pytest.raises(MemstreamError, match="1024 characters"):
        store.put(NOTES, "k" * 2_000, {})
    assert store.search(()) == []
    with pytest.raises(TypeError, match="give a `Client`"):
        new_store(AsyncClient(live.api.url))
    with pytest.raises(ValueError, match="position"):
        new_store(user_label="user_id")


def test_a_langchain_agents_tools_reach_the_store_from_any_event_loop(store):
    from langchain.agents import create_agent
    from langchain.tools import ToolRuntime
    from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
    from langchain_core.messages import AIMessage

    class Scripted(FakeMessagesListChatModel):
        def bind_tools(self, tools, **_):
            return self

    async def save(text: str, runtime: ToolRuntime) -> str:
        """Remember something."""
        await runtime.store.aput(NOTES, "k", {"text": text})
        return "saved"

    async def recall(text: str, runtime: ToolRuntime) -> str:
        """Look something up."""
        return (await runtime.store.asearch(NOTES, query=text))[0].value["text"]

    def tool_output(name, text):
        script = [AIMessage("", tool_calls=[{"id": "1", "name": name, "args": {"text": text}}]), AIMessage("Done")]
        agent = create_agent(Scripted(responses=script), [save, recall], store=store)
        return asyncio.run(agent.ainvoke({"messages": [("user", "Hello")]}))["messages"][-2].text

    assert tool_output("save", "Ana keeps bees") == "saved"
    assert tool_output("recall", "hobbies") == "Ana keeps bees"
