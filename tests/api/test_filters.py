"""Search and context take the same filters, by every way in."""

import json

import pytest

from memstream.client import Client
from support.mcp import call, over_http
from support.rig import one_line_error, succeeded

USER = "filters"
SAID = {
    "boiler": {"timestamp": "2026-08-14T11:20Z", "content": "The boiler service is booked at the house."},
    "roof": {"timestamp": "2026-08-20T23:30Z", "content": "Is the roof of the house insured?", "metadata": {"t": "7"}},
}
WRITTEN = {
    "blue": {"content": "I painted the house blue", "tags": ["diy", "done"], "category": "episode"},
    "rent": {"content": "I rent the house from Ines", "tags": ["diy"], "category": "profile"},
}
CASES = [
    ({}, {"boiler", "roof", "blue", "rent"}),
    ({"since": "2026-08-14", "until": "2026-08-14"}, {"boiler"}),
    ({"as_of": "2026-08-14"}, {"boiler"}),
    ({"since": "2026-08-21", "until": "2026-08-21", "timezone": "Europe/Berlin"}, {"roof"}),
    ({"metadata": {"t": "7"}}, {"roof"}),
    ({"tags": ["diy", "done"]}, {"blue"}),
    ({"tags": ["diy"], "categories": ["profile", "lesson"]}, {"rent"}),
    ({"categories": ["instruction"]}, set()),
]


@pytest.fixture(scope="module")
def client(live):
    live.ingest([said | {"user_id": USER, "event_id": key, "session_id": key} for key, said in SAID.items()])
    with Client(live.api.url, user_id=USER) as client:
        for key, written in WRITTEN.items():
            client.remember(**written, type="long-term", timestamp="2026-09-01", command_id=key)
        yield client


def named_in(answer):
    return {word for word in (*SAID, *WRITTEN) if f" {word}" in str(answer)}


@pytest.mark.parametrize(("filters", "expected"), CASES)
def test_through_the_client(client, filters, expected):
    assert named_in([hit.content for hit in client.search("the house", limit=50, **filters).results]) == expected
    assert named_in(client.context("the house", **filters).text) == expected
    assert named_in(client.context(**filters).text) == expected


async def test_through_mcp(live, client):
    async with over_http(live.api, {}, user_id=USER) as mcp:
        for filters, expected in CASES:
            assert named_in(await call(mcp, "recall", query="the house", limit=50, **filters)) == expected
            assert named_in(await call(mcp, "context", query="the house", window=0, **filters)) == expected
        assert await call(mcp, "recall", query="what is my passport number?") == {"results": []}
        assert (await call(mcp, "recall", query="what is my passport number?", only_relevant=False))["results"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--since=2026-08-20", "--until=2026-08-21", "--timezone=Europe/Berlin", "--metadata=t=7"], {"roof"}),
        (["--tag=diy", "--category=profile", "--as-of=2026-09-01", "--now=2026-09-02"], {"rent"}),
    ],
)
def test_through_the_command_line(live, client, options, expected):
    found = json.loads(
        succeeded(live.cli("search", "the house", "--user", USER, "--only-relevant", "--json", *options))
    )
    assert named_in([hit["content"] for hit in found["results"]]) == expected
    assert named_in(succeeded(live.cli("context", "the house", "--user", USER, *options))) == expected


def test_a_wrong_filter_is_named(live):
    assert "KEY=VALUE" in one_line_error(live.cli("context", "--user", USER, "--metadata", "t"))
    answer = live.api.http.post("/api/v1/context", json={"user_id": USER, "timezone": "CEST"})
    assert (answer.status_code, answer.json()["field"]) == (400, "timezone")
