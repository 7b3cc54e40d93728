"""The names and values of the Redis mirror, as Athena's readers expect them."""

import uuid
from contextlib import suppress
from datetime import datetime
from typing import Any

import orjson

from ..schemas.events import Event, Window
from ..schemas.ids import User, escape

WORK_QUEUE = "cognitive_work_queue"
MARK = "memstream:seq:{tenant}:{user}:{agent}"  # the last seq that was pushed
QUEUE = "memory_processing_queue:v1:{tenant}:{user}:{agent}"
RESULT = "task_results:v1:{tenant}:{user}:{agent}:{task}"
RESULT_TTL_SECONDS = 3600
_TASK_TYPE = "cognitive_chain_check"


def key_parts(user: User, window: Window) -> dict[str, str]:
    return {"tenant": escape(user.tenant_id), "user": escape(user.user_id), "agent": window.name}


def task_id(event: Event) -> str:
    return str(uuid.UUID(event.key))


def task_result(checked_at: datetime) -> bytes:
    return _json({"success": True, "message": "success", "processed_at": checked_at})


def window_entry(event: Event) -> bytes:
    fields = {"event_id", "session_id", "scope", "seq", "role", "type", "name", "content", "timestamp", "metadata"}
    entry = event.model_dump(by_alias=True, exclude_none=True, include=fields | {"blob_uri", "blob_mime_type"})
    if event.tool_calls:
        entry["toolCalls"] = [call.model_dump() for call in event.tool_calls]
    return _json(entry | {"chainId": event.session_id})  # in Athena's window, chainId is the session


def queue_entry(event: Event) -> bytes:
    if not event.is_user_message:
        return b""
    task = {"id": task_id(event), "type": _TASK_TYPE}
    ids = {"tenantId": event.tenant_id, "userId": event.user_id, "agentId": event.agent_id}
    ids |= {"scope": event.scope} if event.scope else {}
    return _json(task | {"payload": task | ids | {"timestamp": event.timestamp}, "enqueued_at": event.ingested_at})


def event_in(entry: bytes) -> tuple[str, int] | None:
    """Return the `event_id` and `seq` in a window's entry, or None if another program wrote it."""
    fields = _fields(entry)
    event_id, seq = fields.get("event_id"), fields.get("seq")
    return (event_id, seq) if isinstance(event_id, str) and isinstance(seq, int) else None


def task_in(entry: bytes) -> str:
    return str(_fields(entry).get("id"))


def _fields(entry: bytes) -> dict[str, Any]:
    with suppress(orjson.JSONDecodeError):
        if isinstance(value := orjson.loads(entry), dict):
            return value
    return {}


def _json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_UTC_Z)
