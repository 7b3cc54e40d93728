"""The rules of docs/design.md on what may import what. An import inside a function counts too."""

import ast
import re
import tomllib
from collections import defaultdict
from graphlib import TopologicalSorter
from itertools import chain
from pathlib import Path

import pytest

from memstream.schemas import metrics
from memstream.schemas.settings import Settings

ROOT = Path(__file__).parents[2]
LAYERS = ["schemas", "cognition", "sinks", "streams", "topologies", "recall", "client", "ops"]
FORBIDDEN = {"recall": {"streams", "topologies"}, "client": set(LAYERS[1:6])}
DRIVERS = {"aiokafka", "pymongo", "motor", "redis", "pymilvus", "arango", "boto3"}
COGNITION = "language redaction embedding graph segmenting revising reading ranking lifecycle llm".split()
STAGES = ["intake", "commands", "chain_break", "formation", "memories", "blobs"]
PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for layer in LAYERS
    for path in (ROOT / layer).rglob("*.py")
}


def read_imports(module):
    """The modules of ours, and the libraries, that a module imports."""
    ours, libraries = set(), set()
    for node in ast.walk(ast.parse(PATHS[module].read_text())):
        if isinstance(node, ast.Import):
            libraries |= {alias.name.split(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            libraries.add(node.module.split(".")[0])
        elif isinstance(node, ast.ImportFrom):
            source = ".".join(filter(None, [*module.split(".")[: -node.level], node.module]))
            for alias in node.names:
                named = f"{source}.{alias.name}".lstrip(".")
                ours.add(next(m for m in (named, f"{named}.__init__", source, f"{source}.__init__") if m in PATHS))
    return ours, libraries


IMPORTS = {module: read_imports(module) for module in PATHS}


def imports(package):
    found = [both for module, both in IMPORTS.items() if f"{module}.".startswith(f"{package}.")]
    assert found, f"there is no {package}"
    return [set().union(*side) for side in zip(*found, strict=True)]


def parts_used(importer, package):
    """The packages and modules directly inside `package` that `importer` imports."""
    inside = (module for module in imports(importer)[0] if module.startswith(f"{package}."))
    return {module.removeprefix(f"{package}.").split(".")[0] for module in inside}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_from_those_before_it(layer):
    ours, libraries = imports(layer)
    allowed = set(LAYERS[: LAYERS.index(layer) + 1]) - FORBIDDEN.get(layer, set())
    assert {module.split(".")[0] for module in ours} <= allowed
    assert "memstream" not in libraries
    assert ("faust" in libraries) == (layer == "topologies")
    assert layer in ("sinks", "topologies") or not libraries & DRIVERS


@pytest.mark.parametrize(
    ("package", "order"), [("cognition", COGNITION), ("recall", ["retrieve", "rank", "matches", "present"])]
)
def test_a_part_imports_none_of_the_parts_after_it(package, order):
    for place, part in enumerate(order):
        assert parts_used(f"{package}.{part}", package).isdisjoint(order[place + 1 :]), part


def test_cognition_has_no_part_outside_that_order():
    assert {module.split(".")[1] for module in PATHS if module.startswith("cognition.")} == {*COGNITION, "__init__"}


def test_no_modules_and_no_packages_import_each_other_in_a_circle():
    """An import between two packages counts at the level where their paths part, as in ops.cli and ops.bench."""
    graph = defaultdict(set)
    for module, (ours, _) in IMPORTS.items():
        for other in ours - {module}:
            one, two = module.split("."), other.split(".")
            depth = 1 + next(place for place, pair in enumerate(zip(one, two, strict=False)) if pair[0] != pair[1])
            graph[".".join(one[:depth])].add(".".join(two[:depth]))
    assert len(list(TopologicalSorter(graph).static_order())) >= len(graph)  # a circle raises, and names its members


def test_a_stage_is_imported_by_no_other_stage_and_by_nothing_that_stages_share():
    parts = {module.split(".")[1] for module in PATHS if module.startswith("streams.")}
    assert {path.parent.name for path in (ROOT / "streams").glob("*/stage.py")} == set(STAGES)
    for part in parts:
        assert parts_used(f"streams.{part}", "streams") & set(STAGES) <= {part}, part


def test_stages_know_their_reader_and_judge_only_by_protocol():
    ours, libraries = imports("streams")
    assert "llm" not in parts_used("streams", "cognition")
    assert "openai" not in libraries
    assert ours.isdisjoint({"cognition.reading.local", "cognition.revising.fitted"})


def test_the_command_line_reaches_the_api_through_the_client():
    assert "client.__init__" in imports("ops.searching")[0]
    # The others hand a connection to the MCP server, wait for a health check, and time our requests and a peer's.
    own_http = {module for module in PATHS if module.startswith("ops.") and "httpx" in IMPORTS[module][1]}
    assert own_http == {"ops.cli.serving", "ops.local.stack", "ops.bench.measured_stack", "ops.bench.hindsight_program"}


def test_every_package_goes_into_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {path.parent.relative_to(ROOT) for layer in LAYERS for path in (ROOT / layer).rglob("*.py")}
    assert set(listed) == {".".join(["memstream", *folder.parts]) for folder in found}


def test_the_small_install_has_the_version_and_the_bounds_of_the_whole():
    whole, small = (tomllib.loads((ROOT / at / "pyproject.toml").read_text())["project"] for at in (".", "client"))

    def requirements(project):
        return {*project["dependencies"], *chain(*project["optional-dependencies"].values())}

    assert (small["version"], small["requires-python"]) == (whole["version"], whole["requires-python"])
    assert requirements(small) <= requirements(whole)


def test_every_setting_and_metric_is_documented():
    assert set(Settings.variables()) <= set(re.findall(r"`(\w+)`", (ROOT / "docs" / "settings.md").read_text()))
    operations = (ROOT / "docs" / "operations.md").read_text()
    assert [m._name for m in vars(metrics).values() if hasattr(m, "_name") and m._name not in operations] == []
