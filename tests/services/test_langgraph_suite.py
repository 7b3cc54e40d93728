"""LangGraph publishes no suite for other stores, so this runs the tests of its SQLite store (MIT) against ours."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path
from xml.etree import ElementTree

PACKAGE = "langgraph-checkpoint-sqlite==3.2.0"
NOT_FOR_THIS_STORE = [
    # These look inside the SQLite store.
    "test_vector_store_initialization",
    "test_nonnull_migrations",
    "test_escape_glob_literal",
    "test_namespace_match_pattern",
    "test_list_namespaces_prefix_uses_indexable_condition",
    # These expect the cosines of their own embedder.
    "test_scores",
    "test_embed_with_path",
    # These expect an error where ours needs none: for a sync call in an event loop, and a quote in a filter's key.
    "test_no_running_loop",
    "test_sql_injection_vulnerability",
]


def test_langgraphs_own_store_tests_pass(live, tmp_path):
    download = ["download", "--quiet", "--no-deps", "--no-binary", PACKAGE.partition("=")[0], PACKAGE]
    subprocess.run([sys.executable, "-m", "pip", *download], cwd=tmp_path, check=True)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        archive.extractall(tmp_path, filter="data")
    source, report = next(tmp_path.glob("*/tests")).parent, tmp_path / "report.xml"
    (source / "pytest.ini").write_text("[pytest]\nasyncio_mode = auto\n")

    wanted = " and ".join(f"not {name}" for name in NOT_FOR_THIS_STORE)
    slow_twin = "--deselect=tests/test_async_store.py::test_large_batches_async[file]"  # no file is used here
    options = [slow_twin, "-p", "support.langgraph_sqlite", "-k", wanted, f"--junitxml={report}", "--tb=short"]
    own = {"PYTHONPATH": str(Path(__file__).parents[1]), "LANGSMITH_TRACING_V2": "false"}
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *options, "tests/test_store.py", "tests/test_async_store.py"],
        cwd=source,
        env=os.environ | live.environment | own,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert len(ElementTree.parse(report).findall(".//testcase")) == 122
