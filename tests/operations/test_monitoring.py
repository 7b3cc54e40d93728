import json
import re
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from support import tools
from support.waiting import wait_for

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "ops" / "monitoring"
RULES = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((FOLDER / "dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]


@pytest.mark.slow
def test_the_alerts_fire_as_their_tests_say():
    assert "SUCCESS" in tools.promtool("test", "rules", "alerts_test.yml", cwd=FOLDER)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_an_alert_has_a_test_and_a_runbook_entry(rule):
    page, anchor = rule["annotations"]["runbook"].split("#")
    assert f"## {anchor}\n" in (ROOT / page).read_text().lower()
    assert f"alertname: {rule['alert']}\n" in (FOLDER / "alerts_test.yml").read_text()


@pytest.mark.slow
def test_the_dashboards_queries_are_promql(tmp_path):
    rules = [{"record": f"q{n}", "expr": query.replace("$__rate_interval", "1m")} for n, query in enumerate(QUERIES)]
    (tmp_path / "rules.yml").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert f"{len(rules)} rules found" in tools.promtool("check", "rules", tmp_path / "rules.yml")


def test_every_metric_that_is_named_is_exported(live):
    wait_for(lambda: live.worker.metric("memstream_store_up") == 6)
    exported = set()
    for family in text_string_to_metric_families(live.worker.http.get("/metrics").text):
        endings = {"counter": ["_total"], "histogram": ["_bucket", "_count", "_sum"]}.get(family.type, [""])
        exported |= {family.name + ending for ending in endings}
    named = set(re.findall(r"memstream_\w+", " ".join([*QUERIES, *(rule["expr"] for rule in RULES)])))
    assert len(named) > 10
    assert named <= exported
