"""No query of ingest or search reads a whole collection."""

from memstream.recall.present.search import search
from memstream.recall.retrieve.retriever import Retriever
from memstream.schemas.api import SearchRequest
from memstream.schemas.ids import User
from memstream.sinks.vectors import Encoder
from support.workload import events_for


async def test_mongodbs_profiler_sees_only_index_plans(new_pump, steady):
    rig, pump = new_pump
    sent = events_for(["ana", "ben", "cho"], 240, 4, scopes=[None, "billing"])
    await pump.ingest(sent[:120])
    rig.mongo.command("profile", 2)
    pump.restart()
    await pump.ingest(sent[100:])
    await pump.command("remember", "ana", content="I use Rust", tier="long-term")
    await pump.command("remember", "ana", content="I use Helix", key="editor", scope="billing")
    request = SearchRequest(query="Postgres", kinds=["memory", "edge"], limit=50, scopes=["billing"])
    assert (await search(Retriever(pump.stores, Encoder(steady)), User("default", "ana"), request)).results
    rig.mongo.command("profile", 0)

    plans = {
        (entry["ns"], entry["planSummary"])
        for entry in rig.mongo.system.profile.find({"planSummary": {"$exists": True}})
    }
    assert len(plans) > 10
    assert [plan for plan in plans if "COLLSCAN" in plan[1]] == []
    assert any("DISTINCT_SCAN" in summary for _, summary in plans)  # each user's last `seq`
