"""Describe all that the installed code offers to its users. Run as a module, it writes this version's snapshot.

Nothing here needs a server. `compatibility.py` explains the form of the description.
"""

import inspect
import json
import pkgutil
import re
import runpy
import tomllib
import warnings
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import get_type_hints
from unittest.mock import patch

import fastapi.routing
import typer
from fastapi.testclient import TestClient
from prometheus_client.metrics import MetricWrapperBase
from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python
from typer.testing import CliRunner

from memstream import client
from memstream.ops.cli.main import app as command_line
from memstream.recall.http.app import create_app
from memstream.recall.touches import Touches
from memstream.schemas import metrics
from memstream.schemas.results import TOPIC_MODELS
from memstream.schemas.settings import Settings
from memstream.schemas.topics import STAGE_INPUTS, Topic
from memstream.sinks.stores import Stores

from .compatibility import LOWER_LIMITS, UPPER_LIMITS

FOLDER = Path(__file__).parent
ROOT = FOLDER.parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

_KEPT = ("type", "format", "enum", "pattern", "default", *LOWER_LIMITS, *UPPER_LIMITS)
_OF_A_MODEL = ("type", "fields", "closed")

# Shapes


def shape_of(schema, document=None):
    """Shorten a JSON Schema, without its wording. References are looked up in `document`, or else in the schema."""
    document = document or schema
    shape = {}
    if "$ref" in schema:
        target = document
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        shape = shape_of(target, document)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        others = [shape_of(choice, document) for choice in choices if choice.get("type") != "null"]
        shape = others[0] if len(others) == 1 else {"either": others}
        shape |= _marks(nullable=len(others) < len(choices))
    shape |= {key: schema[key] for key in _KEPT if schema.get(key) is not None}
    if "const" in schema:
        shape["enum"] = [schema["const"]]
    if "properties" in schema:
        shape |= {"model": schema["title"]} if "title" in schema else {}
        shape["fields"] = {
            name: shape_of(field, document) | _marks(required=name in schema.get("required", ()))
            for name, field in schema["properties"].items()
        }
    for source, key in {"items": "items", "additionalProperties": "values"}.items():
        if isinstance(schema.get(source), dict):
            shape[key] = shape_of(schema[source], document)
    return shape | _marks(closed=schema.get("additionalProperties") is False)


def _marks(**marks):
    return {name: True for name, is_set in marks.items() if is_set}


def _names(names):
    return {"fields": {str(name): {} for name in names}}


def _parameter(annotation, *, required, default):
    shape = shape_of(TypeAdapter(annotation).json_schema())
    if required:
        return shape | {"required": True}
    return shape if default is None else shape | {"default": to_jsonable_python(default)}


# The parts of the surface


def _default_settings():
    return Settings.model_construct()


@cache
def _api():
    """Describing the API calls no store, and the stores connect only when they are first used."""
    stores = Stores(_default_settings())
    return create_app(SimpleNamespace(stores=stores, touches=Touches(stores.publisher)))


def routes():
    document = _api().openapi()

    def body(holder):
        return shape_of(holder.get("content", {}).get("application/json", {}).get("schema", {}), document)

    found = {}
    # Later versions of FastAPI keep included routers nested, and earlier ones keep a flat list.
    for route in getattr(fastapi.routing, "iter_route_contexts", list)(_api().routes):
        for method in sorted(route.methods - {"HEAD"}):
            # The name is the `route` label of the latency metric, and begins the operation's id in OpenAPI.
            entry = found[f"{method} {route.path_format}"] = {"name": route.name}
            if operation := document["paths"].get(route.path_format, {}).get(method.lower()):
                takes = {
                    f"{one['in']} {one['name']}": shape_of(one["schema"], document) | _marks(required=one["required"])
                    for one in operation.get("parameters", ())
                }
                if request := operation.get("requestBody"):
                    takes["body"] = body(request) | _marks(required=request.get("required"))
                gives = {status: body(answer) for status, answer in operation["responses"].items()}
                entry |= {"takes": {"fields": takes}, "gives": {"fields": gives}}
            elif query := getattr(getattr(route, "dependant", None), "query_params", None):
                takes = {f"query {one.alias}": _marks(required=one.field_info.is_required()) for one in query}
                entry["takes"] = {"fields": takes}
    headers = document["components"]["securitySchemes"].values()
    return found | {f"the header {header['name']}": {} for header in headers}


def _commands_of(name, command):
    hints = get_type_hints(inspect.unwrap(command.callback)) if command.callback else {}
    takes, position = {}, 0
    for parameter in command.params:
        if parameter.name not in hints:  # Typer adds options of its own
            continue
        shape = _parameter(hints[parameter.name], required=parameter.required, default=parameter.default)
        shape.pop("nullable", None)  # a command line has no way to say null
        checks = getattr(parameter, "type", parameter)  # where the limits are depends on the version of Typer
        limits = {"minimum": getattr(checks, "min", None), "maximum": getattr(checks, "max", None)}
        shape |= {key: limit for key, limit in limits.items() if limit is not None}
        if parameter.param_type_name == "argument":
            position += 1
            takes[f"argument {position}"] = shape
        else:
            takes |= dict.fromkeys([*parameter.opts, *parameter.secondary_opts], shape)
    found = {name: {"takes": {"fields": takes}}}
    for word, subcommand in getattr(command, "commands", {}).items():
        found |= _commands_of(f"{name} {word}", subcommand)
    return found


def commands():
    return _commands_of("memstream", typer.main.get_command(command_line))


def programs():
    """The installed commands and extras, and the modules that the docs or any earlier release's docs say to run."""
    found = {f"the extra {name}": {} for name in PROJECT["optional-dependencies"] if name != "dev"}
    for name, target in PROJECT["scripts"].items():
        found[f"the command {name}"] = {"callable": callable(pkgutil.resolve_name(target))}
    texts = [path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"), *snapshots())]
    for module in sorted({name for text in texts for name in re.findall(r"python3? -m (memstream[\w.]*\w)", text)}):
        found |= _commands_of_module(module)
    return found


def _commands_of_module(module):
    """Run a module as `python -m` does, but describe its command line in place of carrying it out."""
    started = []
    with (
        patch.object(typer.Typer, "__call__", lambda app, *_, **__: started.append(app)),
        patch("signal.signal"),
        warnings.catch_warnings(action="ignore", category=RuntimeWarning),  # another test may have imported it
    ):
        try:
            runpy.run_module(module, run_name="__main__")
        except ImportError as error:
            if "No module named" not in str(error):
                raise
    return _commands_of(f"python -m {module}", typer.main.get_command(started[0])) if started else {}


def settings():
    variables = shape_of(Settings.model_json_schema())["fields"]
    for shape in variables.values():
        if shape.get("format") == "path" and "default" in shape:  # the start of it differs from machine to machine
            shape["default"] = "/".join(["...", *Path(shape["default"]).parts[-2:]])
    return {"the environment": {"takes": {"fields": variables}}}


def metric_names():
    return {
        family.name + "_total" * (family.type == "counter"): {"type": family.type, "gives": _names(metric._labelnames)}
        for metric in vars(metrics).values()
        if isinstance(metric, MetricWrapperBase)
        for family in metric.describe()
    }


def kafka_names():
    defaults = _default_settings()
    groups = {
        f"the group {defaults.group(stage)}": {"gives": _names(map(defaults.topic, topics))}
        for stage, topics in STAGE_INPUTS.items()
    }
    return {f"the topic {defaults.topic(topic)}": {} for topic in Topic} | groups


def results():
    printed = {topic: CliRunner().invoke(command_line, ["schema", topic]).stdout for topic in TOPIC_MODELS}
    return {f"the topic {topic}": {"gives": shape_of(json.loads(schema))} for topic, schema in printed.items()}


def mcp_tools():
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    with TestClient(_api(), base_url="http://localhost") as http:
        answer = http.post("/mcp?user_id=ana", json=request, headers={"Accept": "application/json, text/event-stream"})
    return {
        tool["name"]: {"takes": shape_of(tool["inputSchema"]), "gives": shape_of(tool.get("outputSchema") or {})}
        | {hint: value for hint, value in tool["annotations"].items() if hint.endswith("Hint")}
        for tool in answer.json()["result"]["tools"]
    }


def _method(function):
    hints, takes = get_type_hints(function), {}
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        if position and parameter.kind is not parameter.VAR_POSITIONAL:
            required = parameter.default is parameter.empty
            shape = _parameter(hints[parameter.name], required=required, default=parameter.default)
            takes[parameter.name] = shape | ({} if parameter.kind is parameter.KEYWORD_ONLY else {"position": position})
    returned = sorted(set(re.findall(r"\w+", str(hints.get("return")))) & set(client.__all__))
    is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
    return {"async": is_async, "takes": {"fields": takes}, "gives": _names(returned)}


def client_exports():
    found = {}
    for name in client.__all__:
        exported = getattr(client, name)
        if inspect.isclass(exported) and issubclass(exported, BaseModel):
            found[name] = {"gives": shape_of(exported.model_json_schema(by_alias=False, mode="serialization"))}
            continue
        found[name] = {}
        for member, function in inspect.getmembers(exported, inspect.isfunction):
            if function.__qualname__ == "Sender.__init__":  # only a client makes its `sessions`
                continue
            if not member.startswith("_") or member in ("__init__", "__enter__", "__aenter__"):
                found[f"{name}.{member}"] = _method(function)
    error = client.MemstreamError("code", "message")
    return found | {"MemstreamError": {"gives": _names(vars(error))}}


PARTS = {
    "routes": routes,
    "commands": commands,
    "programs": programs,
    "settings": settings,
    "metrics": metric_names,
    "kafka": kafka_names,
    "results": results,
    "mcp": mcp_tools,
    "client": client_exports,
}

# The snapshot, in which each model is written once and is elsewhere only named


def snapshots():
    return sorted(FOLDER.glob("surface-*.json"))


def read_snapshot(path):
    parts = json.loads(path.read_text())
    models = parts.pop("models")

    def unfold(value):
        if isinstance(value, list):
            return list(map(unfold, value))
        if not isinstance(value, dict):
            return value
        model = models[value["model"]] if isinstance(value.get("model"), str) else {}
        return {key: unfold(item) for key, item in (model | value).items()}

    return unfold(parts)


def write_snapshot(path):
    models = {}

    def fold(value):
        if isinstance(value, list):
            return list(map(fold, value))
        if not isinstance(value, dict):
            return value
        value = {key: fold(item) for key, item in value.items()}
        if not isinstance(name := value.pop("model", None), str):
            return value if name is None else value | {"model": name}  # a field may be called `model` too
        model = {key: value.pop(key) for key in _OF_A_MODEL if key in value}
        while models.setdefault(name, model) != model:  # two classes may share a name
            name += "'"
        return {"model": name} | value

    parts = fold({name: describe() for name, describe in PARTS.items()})
    path.write_text(_laid_out(parts | {"models": dict(sorted(models.items()))}) + "\n")


def _laid_out(value, depth=0):
    """JSON in which whatever fits on one line stays on one line."""
    if len(line := json.dumps(value)) <= 140 or not isinstance(value, dict):
        return line
    if list(value) == ["fields"]:
        return f'{{"fields": {_laid_out(value["fields"], depth)}}}'
    lines = [f"{' ' * (depth + 1)}{json.dumps(key)}: {_laid_out(item, depth + 1)}" for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + "}"


if __name__ == "__main__":
    target = FOLDER / f"surface-{PROJECT['version']}.json"
    if target.exists():
        raise SystemExit(f"{target.name} pins a release already. Raise the version in pyproject.toml first.")
    write_snapshot(target)
