"""What the client sends, and when it sends it again. No server answers here."""

import base64
import inspect
import json
import pickle
import re
import ssl
import sys
from collections import defaultdict
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import partialmethod
from types import SimpleNamespace

import httpx
import pytest
from langchain_core.messages import ToolMessage
from pydantic import BaseModel

from memstream.client import NO_SCOPE, AsyncClient, AsyncSessions, Client, MemstreamError, Sessions
from memstream.recall.http.app import create_app
from memstream.schemas.fields import fold
from memstream.schemas.settings import Settings
from memstream.sinks.stores import Stores

URL = "http://127.0.0.1:8080"
ADDED = httpx.Response(200, json={"event_ids": ["e"], "stored": True})


def problem(status, code, retry_after=None):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return httpx.Response(status, json={"code": code, "message": "no"}, headers=headers)


@pytest.fixture
def api(monkeypatch, waits):
    """It notes each request in `sent`, and gives the `answers` in turn, the last of them for ever."""
    api = SimpleNamespace(sent=[], answers=[problem(400, "refused")])

    def handle(request):
        api.sent.append(request)
        answer = api.answers.pop(0) if api.answers[1:] else api.answers[0]
        if isinstance(answer, Exception):
            raise answer
        return copy(answer) if answer.is_closed else answer  # a whole answer may be given again

    for kind in (httpx.Client, httpx.AsyncClient):
        monkeypatch.setattr(kind, "__init__", partialmethod(kind.__init__, transport=httpx.MockTransport(handle)))
    return api


def failure(method, *args, **kwargs):
    with pytest.raises(MemstreamError) as failed:
        method(*args, **kwargs)
    return failed.value


def fields_of(request):
    return dict(request.url.params) | json.loads(request.content or "{}")


def methods_of(kind):
    found = inspect.getmembers(kind, inspect.isfunction)
    return {
        name: inspect.signature(method) for name, method in found if name[0] != "_" and name not in ("close", "tail")
    }


def route_fields():
    """By method and path, the names of what each route takes in its query and its body."""
    document = create_app(SimpleNamespace(stores=Stores(Settings.model_construct()))).openapi()
    routes = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            names = {one["name"] for one in operation.get("parameters", ()) if one["in"] == "query"}
            for model in re.findall(r"#/components/schemas/([\w-]+)", str(operation.get("requestBody"))):
                names |= document["components"]["schemas"][model]["properties"].keys()
            routes[method.upper(), path] = set(map(fold, names))
    return routes


def test_every_route_has_a_method_that_can_send_each_of_its_fields_and_no_other(api):
    client = Client(URL, tenant_id="x")
    for owner in (client, client.sessions):
        for name, signature in methods_of(type(owner)).items():
            given = {p: b"x" if p == "payload" else "x" for p in signature.parameters if p != "self"}
            either = {"memory_id", "key"} <= given.keys()
            for left_out in ({"memory_id"}, {"key", "scope"}) if either else ((),):
                with suppress(MemstreamError):
                    next(getattr(owner, name)(**{p: value for p, value in given.items() if p not in left_out}))

    routes, sent = route_fields(), defaultdict(set)
    templates = {re.sub(r"{\w+}", "x", path): path for _, path in routes}
    for request in api.sent:
        path = templates.get(request.url.path, request.url.path)
        sent[request.method, path] |= set(map(fold, fields_of(request)))
    assert sent.keys() == routes.keys()
    del routes["POST", "/api/v1/events"]  # it takes whatever a producer may publish
    cursors = {"cursor", "before", "after"}
    assert {route: sent[route] - cursors for route in routes} == {route: routes[route] - cursors for route in routes}


def test_the_async_client_has_the_same_methods():
    assert methods_of(AsyncClient) == methods_of(Client)
    assert methods_of(AsyncSessions) == methods_of(Sessions)


def test_a_scope_is_the_calls_or_else_the_clients(api):
    client = Client(URL, user_id="ana", scope="work")

    def sent(method, *args, **kwargs):
        failure(method, *args, **kwargs)
        return {name: value for name, value in fields_of(api.sent.pop()).items() if name in ("scope", "scopes")}

    for method in (client.add, client.remember):
        assert sent(method, "x") == {"scope": "work"}
        assert sent(method, "x", scope="home") == {"scope": "home"}
        assert sent(method, "x", scope=NO_SCOPE) == {}
    for method in (client.search, client.context):
        assert sent(method, "x", scopes=["home", "work"]) == {"scopes": ["work", "home"]}
        assert sent(method, "x", scopes="home", scope=NO_SCOPE) == {"scopes": ["home"]}
    assert sent(client.erase) == sent(client.erase, scope=None, session_id="s") == {"scope": "work"}


def test_a_call_that_could_do_more_than_was_meant_is_not_sent(api):
    client = Client(URL, user_id="ana", scope="work")
    refusals = [
        ("scope", failure(client.erase, scope=NO_SCOPE)),
        ("scope", failure(client.erase, scope="")),
        ("scope", failure(client.add, "x", scope=" ")),
        ("scope", failure(Client, URL, scope="")),
        ("memory_id", failure(client.delete)),
        ("memory_id", failure(client.delete, "m", key="k")),
        ("memory_id", failure(client.delete, "m", scope="home")),
        ("event_ids", failure(next, client.events(event_ids=[]))),
        ("session_id", failure(client.sessions.get, "s/segments")),
        ("messages", failure(client.add, {"content": object()})),
        ("key", failure(client.get, key="\ud800")),
        ("retries", failure(Client, URL, retries=-1)),
    ]
    assert [(error.code, error.field) for _, error in refusals] == [("invalid_field", field) for field, _ in refusals]
    assert api.sent == []


def test_objects_and_bytes_in_messages_become_json(api):
    picture = b"\x89PNG\xff"
    encoded = base64.b64encode(picture).decode()

    class Said(BaseModel):
        content: list[dict]

    @dataclass
    class Plain:
        content: str

    client = Client(URL, user_id="ana")
    mixed = [Said(content=[{"data": picture}]), Plain("hi"), {"payload": b"plain text", "content": b"hi"}]
    for messages in ([*mixed, {"payload": encoded.encode()}], Plain("hi"), iter([{"content": "hi"}])):
        failure(client.add, messages)
    all_kinds, *single = (fields_of(request)["messages"] for request in api.sent)
    assert single == [[{"content": "hi"}]] * 2
    assert all_kinds == [
        {"content": [{"data": encoded}]},
        {"content": "hi"},
        {"payload": base64.b64encode(b"plain text").decode(), "content": "hi"},
        {"payload": encoded},
    ]


def test_a_model_that_encodes_its_own_bytes_does_so_and_a_tools_artifact_is_left_out(api):
    class Blob(BaseModel, ser_json_bytes="base64"):
        data: bytes

    failure(Client(URL).add, [Blob(data=b"abcd"), ToolMessage("3 rows", tool_call_id="c", artifact=object())])
    blob, result = fields_of(api.sent[0])["messages"]
    assert (blob, result["content"]) == ({"data": "YWJjZA=="}, "3 rows")


def test_an_applications_own_variables_matter_only_to_tail(api, monkeypatch):
    monkeypatch.setenv("REDIS_URL", "sentinel://cache")
    api.answers = [ADDED]
    client = Client(URL, user_id="ana")
    assert client.add("x").stored
    assert str(failure(next, client.tail("facts"))).startswith("not_configured: REDIS_URL is not valid")


def test_tail_names_the_extra_that_it_needs(api, monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    assert "[tail]" in failure(next, Client(URL).tail("facts")).message


def bad_certificate():
    error = httpx.ConnectError("certificate verify failed")
    error.__cause__ = ssl.SSLCertVerificationError()
    return error


@pytest.mark.parametrize(
    ("answer", "attempts_with_an_id", "attempts_without"),
    [
        (httpx.ConnectError("refused"), 4, 4),
        (problem(429, "rate_limited", 1), 4, 4),
        (problem(503, "overloaded", 2), 4, 4),
        (httpx.Response(429, text="slow down"), 4, 4),
        (httpx.ReadTimeout("silence"), 4, 1),
        (httpx.RemoteProtocolError("closed"), 4, 1),
        (problem(503, "timed_out", 2), 4, 1),
        (problem(503, "unavailable", 2), 4, 1),
        (httpx.Response(502, text="Bad gateway"), 4, 1),
        (problem(429, "storage_quota_exceeded", 1), 1, 1),
        (problem(429, "rate_limited", 31), 1, 1),
        (problem(500, "internal_error"), 1, 1),
        (problem(409, "id_conflict"), 1, 1),
        (httpx.UnsupportedProtocol("no scheme"), 1, 1),
        (bad_certificate(), 1, 1),
    ],
)
def test_a_call_is_repeated_only_if_that_is_safe_and_may_help(
    api, new_client, answer, attempts_with_an_id, attempts_without
):
    api.answers, client = [answer], new_client(URL, user_id="ana")
    error = failure(client.add, "x")
    assert [fields_of(request)["event_id"] for request in api.sent] == [error.write_id] * attempts_with_an_id
    for without_an_id in (client.sessions.create, lambda: client.sessions.end("s"), client.start_analytics):
        api.sent.clear()
        failure(without_an_id)
        assert len(api.sent) == attempts_without


def test_it_waits_as_long_as_it_is_asked_to_and_otherwise_longer_each_time(api, new_client, waits):
    api.answers = [problem(429, "rate_limited", 7), httpx.ConnectError("down"), httpx.ConnectError("down"), ADDED]
    assert new_client(URL, user_id="ana").add("x").stored
    asked, second, third = waits
    assert 7 <= asked < 7.5 and 0.5 <= second <= 1 <= third <= 2


def test_a_pending_command_gives_its_id_and_is_not_sent_again(api):
    api.answers = [httpx.Response(202, json={"status": "pending"})]
    for error in (failure(Client(URL, user_id="ana").delete, "m"), failure(Client(URL).erase_tenant, "acme")):
        error = pickle.loads(pickle.dumps(error))
        assert (error.code, error.write_id) == ("pending", fields_of(api.sent.pop(0))["command_id"])
    assert api.sent == []


def test_an_unhealthy_api_is_an_answer(api):
    api.answers = [httpx.Response(503, json={"status": "unhealthy", "dependencies": {}, "timestamp": "2026-03-02"})]
    assert (Client(URL).health().status, len(api.sent)) == ("unhealthy", 1)


def test_users_are_fetched_a_page_at_a_time_as_they_are_needed(api):
    pages = [{"user_ids": ["a", "b&c"], "next_after": "b&c"}, {"user_ids": ["d"], "next_after": None}]
    api.answers = [httpx.Response(200, json=page | {"tenant_id": "t"}) for page in pages]
    users = Client(URL).users()
    assert (next(users), next(users), len(api.sent)) == ("a", "b&c", 1)
    assert (list(users), fields_of(api.sent[1])) == (["d"], {"after": "b&c"})


class Chunks(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, *chunks):
        self._chunks = chunks

    def __iter__(self):
        for chunk in self._chunks:
            if isinstance(chunk, Exception):
                raise chunk
            yield chunk

    async def __aiter__(self):
        for chunk in self:
            yield chunk


def test_an_export_gives_whole_records_and_never_ends_early_in_silence(api, new_client):
    client, chunks = new_client(URL), [b'{"a": "x', "\u2028".encode(), b'y"}\n{"b"', b": 2}\n"]
    api.answers = [problem(503, "unavailable"), httpx.Response(200, stream=Chunks(*chunks))]
    assert client.export_tenant("acme") == [{"a": "x\u2028y"}, {"b": 2}]
    for broken in (Chunks(*chunks[:3]), Chunks(*chunks, httpx.ReadError("reset")), Chunks(b"<html>\n")):
        api.sent.clear()
        api.answers = [httpx.Response(200, stream=broken)]
        assert (failure(client.export_tenant, "acme").code, len(api.sent)) == ("unreachable", 1)


def test_langchains_pairs_are_messages(api):
    for given in (("user", "Hi"), [("user", "Hi")], ({"role": "user", "content": "Hi"},)):
        with suppress(MemstreamError):
            Client(URL).add(given)
        assert fields_of(api.sent[-1])["messages"] == [{"role": "user", "content": "Hi"}]
