"""What comes before a route's function: the credential, the rate limit and the deadline."""

import asyncio
import re

import httpx
import pytest

from memstream.client import Client, MemstreamError
from memstream.recall.http.deadlines import MAX_OVERDUE_IN_GROUP
from memstream.recall.http.errors import ApiError
from memstream.recall.http.mcp_route import mcp_lifespan
from memstream.recall.http.rate_limits import RateLimits
from memstream.recall.present import search as searches
from memstream.schemas.api import SearchResponse
from memstream.schemas.tenants import Tenants
from support.in_process import GUARDED, api_in_process, tenants_file
from support.waiting import eventually

SEARCH = {"user_id": "sam", "query": "anything"}


class WatchedBody:
    is_read = False

    async def __aiter__(self):
        self.is_read = True
        yield b"{}"


async def answer_without_reading(http, method, path, headers=None):
    body = WatchedBody()
    answer = await http.request(method, path, content=body, headers=headers)
    assert not body.is_read, (method, path)
    return answer


class HeldSearch:
    """Stands for a search that ends only when it is let go."""

    def __init__(self):
        self.let_go, self.started, self.finished = asyncio.Event(), 0, 0

    async def __call__(self, *_):
        self.started += 1
        await self.let_go.wait()
        self.finished += 1
        return SearchResponse(results=[], degraded=False)


@pytest.fixture
def search(monkeypatch):
    monkeypatch.setattr(searches, "search", held := HeldSearch())
    return held


async def test_no_body_is_read_before_the_credential_and_the_right_are_checked(token_for):
    async with api_in_process(GUARDED) as http:
        paths = http.app.openapi()["paths"]
        routes = [(method, re.sub("{.*?}", "x", path)) for path in paths for method in paths[path]]
        routes.remove(("get", "/api/v1/health"))
        for route in [*routes, ("post", "/mcp")]:
            for headers in ({}, {"X-JWT-Token": "a.b.c"}):
                assert (await answer_without_reading(http, *route, headers)).status_code == 401
        for route, status in {
            ("post", "/api/v1/admin/analytics/trigger"): 403,
            ("get", "/health/live"): 200,
            ("get", "/openapi.json"): 200,
            ("post", "/api/v1/absent/events"): 404,
            ("put", "/api/v1/events"): 405,
        }.items():
            assert (await answer_without_reading(http, *route, token_for("acme", "sam"))).status_code == status


async def test_a_slow_request_gets_a_503_and_its_work_still_finishes(search):
    async with api_in_process({"MEMSTREAM_REQUEST_TIMEOUT_SECONDS": "0.05"}) as http:
        answer = await http.post("/api/v1/search", json=SEARCH)
        assert (answer.status_code, answer.json()["code"], answer.headers["Retry-After"]) == (503, "timed_out", "2")
        search.let_go.set()
        await eventually(lambda: search.finished == 1)


async def test_a_body_that_never_ends_gets_a_503():
    async def endless():
        yield b"{"
        await asyncio.Event().wait()

    async with api_in_process({"MEMSTREAM_REQUEST_TIMEOUT_SECONDS": "0.05"}) as http:
        assert (await http.post("/api/v1/search", content=endless())).json()["code"] == "timed_out"


async def test_overdue_work_is_bounded_for_each_tenant_and_route(search, token_for):
    async with api_in_process(GUARDED | {"MEMSTREAM_REQUEST_TIMEOUT_SECONDS": "0.05"}) as http:

        async def code(tenant):
            return (await http.post("/api/v1/search", json=SEARCH, headers=token_for(tenant, "sam"))).json()["code"]

        assert set(await asyncio.gather(*(code("stuck") for _ in range(MAX_OVERDUE_IN_GROUP)))) == {"timed_out"}
        assert (await code("stuck"), await code("other")) == ("overloaded", "timed_out")
        await eventually(lambda: search.started == MAX_OVERDUE_IN_GROUP + 1)
        search.let_go.set()
        await eventually(lambda: search.finished == search.started)
        search.let_go.clear()
        assert await code("stuck") == "timed_out"
        search.let_go.set()


async def test_a_write_may_wait_for_longer_than_the_deadline_and_answer_202(idle, user, monkeypatch):
    async def accept(*_):
        """The shared topics stay empty."""

    seconds = {"MEMSTREAM_REQUEST_TIMEOUT_SECONDS": "0.1", "MEMSTREAM_WRITE_WAIT_SECONDS": "0.7"}
    async with api_in_process(idle.environment | seconds) as http:
        monkeypatch.setattr(http.stores.publisher, "publish", accept)
        assert (await http.post("/api/v1/erase", json={"user_id": user})).status_code == 202


def test_a_tenant_may_spend_a_minutes_requests_at_once_and_gets_them_back_evenly():
    now = 0.0
    tenants = {"all_tenants": {"requests_per_minute": 6}, "tenants": {"free": {"requests_per_minute": 0}}}
    limits = RateLimits(Tenants.model_validate(tenants), lambda: now)

    def allowed(tenant):
        for count in range(50):
            try:
                limits.count(tenant)
            except ApiError as refused:
                return count, refused.response().headers["Retry-After"]
        return None

    assert [allowed(tenant) for tenant in ("a", "a", "b", "free")] == [(6, "10"), (0, "10"), (6, "10"), None]
    now = 25.0
    assert allowed("a") == (2, "5")
    now = 1_000.0
    assert allowed("a") == (6, "10")


async def test_over_the_rate_a_request_gets_a_429_before_its_body_is_read(search, token_for, tmp_path):
    search.let_go.set()
    async with api_in_process(GUARDED | tenants_file(tmp_path, "all_tenants.requests_per_minute = 1")) as http:
        for tenant in ("a", "b"):
            assert (await http.post("/api/v1/search", json=SEARCH, headers=token_for(tenant, "sam"))).is_success
        refused = await answer_without_reading(http, "post", "/api/v1/events", token_for("a", "another user"))
        assert (refused.status_code, refused.json()["code"]) == (429, "rate_limited")
        assert 0 < int(refused.headers["Retry-After"]) <= 60


async def test_without_a_credential_the_tenant_that_the_request_names_is_limited(search, tmp_path):
    search.let_go.set()
    async with api_in_process(tenants_file(tmp_path, "tenants.a.requests_per_minute = 1")) as http:
        answers = [await http.post("/api/v1/search", json=SEARCH | {"tenant_id": tenant}) for tenant in "abba"]
        assert [answer.status_code for answer in answers] == [200, 200, 200, 429]


async def test_an_mcp_tool_call_counts_once(search, token_for, tmp_path):
    search.let_go.set()
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "recall", "arguments": {"query": "x"}},
    }
    headers = token_for("a", "sam") | {"Accept": "application/json, text/event-stream"}
    limit = tenants_file(tmp_path, "all_tenants.requests_per_minute = 2")
    async with api_in_process(GUARDED | limit) as http, mcp_lifespan(http.app):
        answers = [await http.post("/mcp", json=call, headers=headers) for _ in range(3)]
    assert ([answer.status_code for answer in answers], search.finished) == ([200, 200, 429], 2)


def test_the_client_reports_how_long_to_wait(monkeypatch):
    refusal = httpx.Response(429, json={"code": "rate_limited", "message": "wait"}, headers={"Retry-After": "7"})
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", lambda *_: refusal)
    with pytest.raises(MemstreamError) as failed, Client("http://127.0.0.1:8080", user_id="sam", retries=0) as client:
        client.search("bees")
    assert (failed.value.code, failed.value.status, failed.value.retry_after) == ("rate_limited", 429, 7)
