"""How a LangGraph item is kept as a keyed memory."""

import json
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from langgraph.store.base import PutOp, get_text_at_path
from pydantic_core import to_jsonable_python

from . import MemoryView

Namespace = tuple[str, ...]

TTL_FIELD = "ttl_seconds"

_ROOT = "langgraph."
_MAX_TEXT_CHARS = 10_000  # a little under the API's limit, since redaction can lengthen a text
_PLAIN_NAMES = {"text", "content", "memory", "data"}  # they say nothing about what they hold


def key_prefix(namespace: Namespace) -> str:
    """Each label ends in a dot, which no label contains, so a prefix matches whole labels only."""
    return _ROOT + "".join(f"{label}." for label in namespace)


def memory_key(namespace: Namespace, key: str) -> str:
    """No label is empty, so the first two dots in a row end the namespace, whatever the key contains."""
    return f"{key_prefix(namespace)}.{key}"


def item_fields(memory: MemoryView) -> dict[str, Any]:
    """The arguments of an `Item`. Renewing a TTL moves a memory's `updated_at`, and only a write its `valid_from`."""
    labels, _, key = (memory.key or "").partition("..")
    return {
        "namespace": tuple(labels.split(".")[1:]),
        "key": key,
        "value": memory.value or {},
        "created_at": memory.created_at,
        "updated_at": max(memory.valid_from, memory.created_at),
    }


def memory_fields(op: PutOp, default_paths: Sequence[str]) -> dict[str, Any]:
    """The arguments of `remember`."""
    if op.ttl is not None and not op.ttl > 0:
        raise ValueError(f"the ttl of {op.key!r} is {op.ttl}: give a positive number of minutes, or None")
    try:
        value = to_jsonable_python(dict(op.value or {}))
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError) as error:
        raise ValueError(f"the value of {op.key!r} is not a JSON object: {error}") from None
    text = "" if op.index is False else _text(value, default_paths if op.index is None else op.index)
    if len(text) > _MAX_TEXT_CHARS:
        warnings.warn(
            f"only the first {_MAX_TEXT_CHARS:,} characters of an item's text are searched, though all of its value "
            "is kept: split it, or name shorter fields in `index`",
            stacklevel=1,
        )
    return {
        "content": text[:_MAX_TEXT_CHARS] or None,
        "key": memory_key(op.namespace, op.key),
        "value": value,
        "ttl": op.ttl and op.ttl * 60,
        "metadata": op.ttl and {TTL_FIELD: op.ttl * 60},
    }


def _text(value: dict[str, Any], paths: Sequence[str]) -> str:
    parts = (_lines(value) if path == "$" else get_text_at_path(value, path) for path in paths)
    return "\n".join(line for part in parts for line in part).strip()


def _lines(value: Any, name: str = "") -> Iterator[str]:
    """Plain lines suit the embedder better than JSON does, and a context may show them to a model."""
    if isinstance(value, dict):
        for inner_name, inner in value.items():
            yield from _lines(inner, name if inner_name in _PLAIN_NAMES else f"{name} {inner_name}".strip())
    elif isinstance(value, list):
        for element in value:
            yield from _lines(element, name)
    elif value is not None:
        yield f"{name}: {value}" if name else str(value)
