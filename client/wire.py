"""Python values as they go into a request's body, query and path."""

import base64
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

from pydantic import BaseModel
from pydantic_core import to_json

from .errors import invalid

_BINARY_FIELDS = {"payload", "data", "bytes", "base64"}
_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]*={0,2}")


def as_body(fields: Mapping[str, Any]) -> bytes:
    parts = []
    for name, value in fields.items():
        if value is not None:
            try:
                parts.append(to_json(name) + b":" + to_json(_plain(value, name), bytes_mode="base64"))
            except (ValueError, RecursionError) as error:
                raise invalid(name, f"it cannot be sent as JSON ({error})") from None
    return b"{" + b",".join(parts) + b"}"


def as_query(fields: Mapping[str, Any]) -> str:
    pairs = []
    for name, given in fields.items():
        for value in given if isinstance(given, list) else [] if given is None else [given]:
            pairs.append((name, _utf8(str(value).lower() if isinstance(value, bool) else str(value), name)))
    return urlencode(pairs)


def as_path(identifier: str, field: str) -> str:
    """Dots are escaped too, or the id `..` would step out of its route."""
    return quote(_utf8(str(identifier), field), safe="").replace(".", "%2E")


def _utf8(text: str, field: str) -> bytes:
    try:
        return text.encode()
    except UnicodeError:
        raise invalid(field, "it holds a lone surrogate, which is not text") from None


def _plain(value: Any, field: object) -> Any:
    if isinstance(value, BaseModel):
        value = _dump(value)
    if isinstance(value, Mapping):
        return {name: _plain(item, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, field) for item in value]
    return _bytes_as_text(bytes(value), field) if isinstance(value, bytes | bytearray | memoryview) else value


def _dump(model: BaseModel) -> Any:
    encodes_bytes = model.model_config.get("ser_json_bytes") == "base64"  # as Gemini's do
    # A LangChain tool's `artifact` can be any object, and is no part of what the tool said.
    unsaid = {"artifact"} if getattr(model, "type", None) == "tool" else None
    # SDKs fill their models without validation, which pydantic would warn of.
    return model.model_dump(mode="json" if encodes_bytes else "python", by_alias=True, exclude=unsaid, warnings=False)


def _bytes_as_text(data: bytes, field: object) -> str:
    if field in _BINARY_FIELDS:
        # What `b64encode` gives is bytes too, and must not be encoded again.
        is_encoded = len(data) % 4 == 0 and _BASE64.fullmatch(data)
        return (data if is_encoded else base64.b64encode(data)).decode()
    try:
        return data.decode()
    except UnicodeError:
        return base64.b64encode(data).decode()
