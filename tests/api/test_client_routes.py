"""Both clients' methods against the live API."""

import base64

import pytest

from memstream.client import NO_SCOPE, AsyncClient, Client, MemstreamError
from memstream.schemas.keys import Right
from support.lossy_proxy import lossy_proxy


def code_of(method, *args, **kwargs):
    with pytest.raises(MemstreamError) as failed:
        method(*args, **kwargs)
    return failed.value.code


def contents(items):
    return [item.content for item in items]


def test_a_write_whose_answer_is_lost_takes_effect_once(live, new_client, user, waits):
    with lossy_proxy(live.api.http) as proxy:
        client = new_client(proxy.url, user_id=user)

        def twice(method, *args, **kwargs):
            proxy.to_lose, proxy.relayed = 1, 0
            answer = method(*args, **kwargs)
            assert proxy.relayed == 2
            return answer

        added = twice(client.add, [{"content": "ok"}, {"content": "fine", "event_id": "own"}], session_id="s")
        turn = twice(client.sessions.add_interaction, "s", "hi", "hello")
        thought = twice(client.sessions.add_event, "s", "hm", type="thought")
        assert added.event_ids[1] == "own"
        stored = [event.event_id for event in client.events(page_size=2)]
        assert stored[::-1] == [*added.event_ids, *turn.event_ids, thought.event_id]

        memory = twice(client.remember, "I keep bees", type="short-term")
        assert (memory.deduplicated, memory.observation_count) == (False, 1)
        twice(client.update, memory.id, version=memory.version, content="I keep wasps")
        for method in (client.promote, client.delete, client.restore):
            twice(method, memory.id)
        actions = [entry.action for entry in twice(client.audit, memory.id)]
        assert actions == ["restore", "delete", "promote", "update", "create"]

        proxy.to_lose = 1
        assert code_of(client.sessions.create) == "unreachable"
        assert len(live.find("sessions", user_id=user)) == 2  # "s", and the one whose id was lost


def test_memories_are_listed_read_and_changed(live, new_client, user):
    client = new_client(live.api.url, user_id=user)
    bees = client.remember("I keep bees", type="long-term", tags=["farm", "a&b"], command_id="../a/b?c#d%2F.")
    leeds = client.remember("I live in Leeds", type="short-term")
    assert contents(client.list(page_size=1)) == [leeds.content, bees.content]
    assert contents(client.list(tags=["farm", "a&b"])) == contents(client.list(type="long-term")) == [bees.content]
    assert client.get(bees.id, touch=False).tags == bees.tags
    assert client.command(bees.command_id).memory_id == bees.id

    mark = client.changes().mark
    assert client.update(bees.id, version=bees.version, tags=[]).tags == []
    assert client.changes().mark != mark
    assert code_of(client.update, bees.id, version=bees.version, pinned=True) == "version_conflict"
    assert [entry.action for entry in client.audit(bees.id, page_size=1)] == ["update", "create"]
    assert code_of(client.resolve, bees.id, leeds.id, "compatible") == "not_flagged"
    assert code_of(client.get, bees.id, user_id="somebody else") == "not_found"

    for odd in (".", "..", "../health", f"{bees.id}/audit", f"{bees.id}?touch=false", f"{bees.id}#", "%2E%2E", ""):
        assert code_of(client.get, odd) == code_of(client.delete, odd) == "not_found"
        assert not odd or client.command(odd).command_id == odd


@pytest.mark.parametrize("new_client", [Client], indirect=True)
def test_a_client_with_a_scope_keeps_to_it(live, new_client, user):
    everywhere, work = new_client(live.api.url, user_id=user), new_client(live.api.url, user_id=user, scope="a/work")
    work.remember("I keep bees", scope=NO_SCOPE)
    work.remember("The garden has a pond", scope="home", key="k")
    work.remember("Billing runs on Postgres", key="k", value={"version": 17})
    work.add({"content": "ok", "payload": b"\xff\x00"})

    assert work.get(key="k").value == {"version": 17}
    assert code_of(everywhere.get, key="k") == "not_found"
    assert contents(work.list()) == contents(work.list(key_prefix="k")) == ["Billing runs on Postgres"]
    assert [base64.b64decode(event.payload) for event in work.events(payloads=True)] == [b"\xff\x00"]
    assert work.scopes() == ["a/work", "home"]
    found = work.search("bees, pond, Postgres", kinds=["memory"], touch=False).results
    assert {hit.scope for hit in found} == {None, "a/work"}

    assert work.delete(key="k").status == "deleted"
    assert code_of(work.delete, key="k") == "not_found"
    assert work.erase().status == "succeeded"
    assert work.events() == work.list(include="all") == []
    assert contents(everywhere.list() + everywhere.list(scope="home")) == ["I keep bees", "The garden has a pond"]


@pytest.mark.parametrize("new_client", [AsyncClient], indirect=True)
def test_athenas_routes_are_under_sessions(live, new_client, user):
    sessions = new_client(live.api.url, user_id=user).sessions
    made = sessions.create(agent_id="helper", metadata={"app": "farm"})
    assert sessions.get(made.session_id) == made
    name = made.session_id
    sessions.add_interaction(name, "I keep bees")
    assert contents(sessions.context(name).stm_events) == contents(sessions.search(name, "bees").results)
    assert contents(sessions.context(name).stm_events) == ["I keep bees"]
    assert sessions.segments(name).segments == sessions.topics(name).topics == sessions.heat(name).chains == []
    assert sessions.end(name).success
    assert code_of(sessions.get, name) == "not_found"


@pytest.mark.parametrize("new_client", [Client], indirect=True)
def test_an_admin_sees_its_own_tenant(guarded, key_for, new_client, user):
    tenant = f"{user}-tenant"
    admin = new_client(guarded.url, api_key=key_for(tenant, [Right.ADMIN])["X-API-Key"], user_id=user)
    admin.add("ok")
    assert admin.users() == [user]
    assert admin.graph(regroup=True).edges == admin.pipeline().dead_letters == []
    assert admin.health().dependencies["mongo"] == "healthy"
    assert admin.start_analytics().success
    assert "event" in {record["kind"] for record in admin.export_tenant(tenant)}
    assert code_of(admin.export_tenant, "another") == code_of(admin.erase_tenant, "another") == "wrong_tenant"
