"""How an item of the OpenAI Agents SDK is kept as an event."""

import base64
import json
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..schemas.limits import MIB
from . import EventView, MemstreamError
from .calls import as_search_query

Message = dict[str, Any]

_MIME_TYPE = "application/vnd.memstream.agents-item+json"
_MAX_MESSAGES, _MAX_REQUEST_BYTES = 1_000, 15 * MIB
# The API would take an item's fields of these names for the event's own.
_EVENT_FIELDS = {"tenantid", "userid", "agentid", "sessionid", "scope", "timestamp", "metadata", "messages"}


def as_message(item: Any) -> Message:
    """The item, with a copy of itself as its payload, which the API neither redacts nor reshapes."""
    if not isinstance(item, Mapping):
        raise TypeError(f"an item is a dict, and not {type(item).__name__}")
    payload = base64.b64encode(json.dumps(dict(item)).encode()).decode()
    if len(payload) > _MAX_REQUEST_BYTES:
        size, limit = len(payload) * 3 / 4 / MIB, _MAX_REQUEST_BYTES * 3 / 4 / MIB
        raise ValueError(f"an item is {size:.2f} MiB as JSON, over the limit of {limit:g} MiB: shorten it")
    words = {name: value for name, value in item.items() if re.sub("[-_ ]", "", name.lower()) not in _EVENT_FIELDS}
    # A lone surrogate, as in a text that was cut in the middle of an emoji, is not valid in a request.
    words = json.loads(json.dumps(words, ensure_ascii=False).encode(errors="replace"))
    return words | {"event_id": uuid.uuid4().hex, "payload": payload, "mime_type": _MIME_TYPE}


def without_words(message: Message) -> Message:
    return {"role": "system", "type": "observation"} | {n: message[n] for n in ("event_id", "payload", "mime_type")}


def in_requests(messages: Sequence[Message]) -> Iterator[list[Message]]:
    request, room = [], _MAX_REQUEST_BYTES
    for message in messages:
        size = len(json.dumps(message))
        if request and (size > room or len(request) == _MAX_MESSAGES):
            yield request
            request, room = [], _MAX_REQUEST_BYTES
        request.append(message)
        room -= size
    if request:
        yield request


def holds_item(event: EventView) -> bool:
    """Other producers may write to the session too."""
    return event.blob_mime_type == _MIME_TYPE


def item_of(event: EventView) -> Any:
    if event.payload is None:
        raise MemstreamError("payload_missing", f"the blob store no longer has the item of event {event.event_id}")
    return json.loads(base64.b64decode(event.payload))


def last_question(items: Sequence[Any]) -> str | None:
    """What the user said last, as a query."""
    said = next((item.get("content") for item in reversed(items) if item.get("role") == "user"), None) or ""
    text = said if isinstance(said, str) else "\n".join(part.get("text", "") for part in said)
    return as_search_query(text) or None
