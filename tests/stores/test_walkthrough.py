"""docs/walkthrough.md shows the records that the pipeline really gives for its conversation."""

import json
import re
from datetime import timedelta
from pathlib import Path

import httpx
import pytest

from memstream.recall.http.app import create_app
from memstream.recall.retrieve.retriever import Retriever
from memstream.schemas.base import utc_now
from memstream.schemas.topics import Job, Topic
from memstream.sinks.vectors import Encoder

PAGE = (Path(__file__).parents[2] / "docs" / "walkthrough.md").read_text(encoding="utf-8")


def blocks_of(page):
    """The records of each JSON block, under the name in the comment before it. A record starts in the first column."""
    blocks = re.findall(r"<!-- ([^\n]+) -->\n```json\n(.*?)```", page, re.DOTALL)
    assert len(blocks) == page.count("```json"), "a block has no name"
    return {name: [json.loads(record) for record in re.split(r"\n(?=\{)", text)] for name, text in blocks}


def trimmed(real, shown):
    """`real`, cut down as the page cuts it: to the fields shown, with texts shortened at "…" and numbers rounded."""
    match real, shown:
        case dict(), dict():
            return {name: trimmed(real[name], shown[name]) for name in shown if name in real}
        case list(), list():
            return [*map(trimmed, real, shown), *real[len(shown) :]]
        case str(), str() if shown.endswith("…"):
            return real[: len(shown) - 1] + "…"
        case float(), float():  # heat falls while the test runs, and int8 vectors differ between processors
            return pytest.approx(real, rel=0.01, abs=0.0001)
    return real


async def best_results(stores, embedder, requests):
    app = create_app(Retriever(stores, Encoder(embedder)))
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1") as http:
        return [(await http.post("/api/v1/search", json=request)).json()["results"][0] for request in requests]


async def test_the_walkthrough_shows_what_the_pipeline_gives(new_pump, steady):
    rig, pump = new_pump  # a deployment of its own, because the archive job would reach other tests' users
    shown = blocks_of(PAGE)
    requests, shown["searches"] = shown["searches"][::2], shown["searches"][1::2]

    await pump.ingest(shown.pop("conversation"))
    accepted = [message["event"] for message in pump.messages(Topic.TO_CHAIN_BREAK, kind="event")]
    real = {
        "intake": [event for event in accepted if event["event_id"] == "e-5"],
        "cuts": rig.find("cuts"),
        "first segment": rig.find("segments")[:1],
        "memory.chains": pump.messages(Topic.CHAINS),
        "memory.facts": pump.messages(Topic.FACTS),
        "edges": sorted(rig.find("MemoryEdges"), key=lambda edge: edge["created_at"]),
        "searches": await best_results(pump.stores, steady, requests),
    }

    pump.tick(Job.ARCHIVE, utc_now() + timedelta(days=8))
    await pump.run()
    real["memory.archives"] = sorted(pump.messages(Topic.ARCHIVES), key=lambda message: message["subject_id"])
    (bundle,) = Path(rig.settings.blob_dir).rglob(f"{real['first segment'][0]['chainId']}/bundle.json")
    real["bundle"] = [json.loads(bundle.read_text())]

    assert real.keys() == shown.keys()
    for name, records in shown.items():
        assert trimmed(real[name], records) == records, name
    assert rig.vectors("stm_embeddings") == rig.vectors("segment_embeddings") == {}
