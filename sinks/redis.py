"""The Redis mirror: the recent window, and the queues that Athena's readers watch. No stage reads it."""

import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import orjson
from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import RedisError

from ..schemas.errors import SetupError, one_line
from ..schemas.events import Event
from ..schemas.ids import User, escape
from ..schemas.settings import Settings
from .guard import Guard

WORK_QUEUE = "cognitive_work_queue"
_MARK = "memstream:seq:{tenant}:{user}:{agent}"  # the last seq that was pushed
_QUEUE = "memory_processing_queue:v1:{tenant}:{user}:{agent}"
_RESULT = "task_results:v1:{tenant}:{user}:{agent}:{task}"
_TASK_TYPE = "cognitive_chain_check"
_RESULT_TTL_SECONDS = 3600

# One script, so that an event is in every list or in none, and the stored seq refuses a second push.
_PUSH = """
local mark, window, queue, work = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local size, ttl, queue_cap, work_cap, result_ttl, result = unpack(ARGV, 1, 6)
local before = tonumber(redis.call('GET', mark) or 0)
local last, next_result = before, 5
local head = redis.call('LINDEX', window, 0)
local in_window = head and tonumber(cjson.decode(head).seq) or 0  -- `reindex` may have run ahead of the mark
for i = 7, #ARGV, 3 do
  local seq, entry, envelope = tonumber(ARGV[i]), ARGV[i + 1], ARGV[i + 2]
  if seq > last then
    last = seq
    if seq > in_window then redis.call('LPUSH', window, entry) end
    if envelope ~= '' then
      redis.call('LPUSH', queue, envelope)
      redis.call('LPUSH', work, queue)
      redis.call('SET', KEYS[next_result], result, 'EX', result_ttl)
    end
  end
  if envelope ~= '' then next_result = next_result + 1 end
end
if last > before then
  redis.call('SET', mark, last)
  redis.call('LTRIM', window, 0, size - 1)
  redis.call('EXPIRE', window, ttl)
  redis.call('LTRIM', queue, 0, queue_cap - 1)
  redis.call('LTRIM', work, 0, work_cap - 1)
end
"""

# This writes only if no worker has pushed since the mark was read. It never raises a mark that is set, because the
# worker must still push the later events to the queues.
_RESTORE = """
local mark, window = KEYS[1], KEYS[2]
local read, last, ttl = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
if tonumber(redis.call('GET', mark) or 0) ~= read then return 0 end
if read == 0 or read > last then redis.call('SET', mark, last) end
if ttl > 0 then
  redis.call('DEL', window)
  for i = 4, #ARGV do redis.call('LPUSH', window, ARGV[i]) end
  redis.call('EXPIRE', window, ttl)
end
return 1
"""

_guard = Guard("redis", RedisError, quoting=r"Command # \d+ \(.*\) of pipeline caused error: ")


class Mirror:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        timeout = settings.store_timeout_seconds
        try:
            pool = BlockingConnectionPool.from_url(
                settings.required("redis_url"), socket_timeout=timeout, socket_connect_timeout=min(timeout, 3)
            )
        except ValueError as error:
            raise SetupError(f"REDIS_URL is not valid: {one_line(error)}") from error
        self._redis: Any = Redis.from_pool(pool)
        self._push = self._redis.register_script(_PUSH)
        self._restore = self._redis.register_script(_RESTORE)

    async def push(self, events: Iterable[Event], checked_at: datetime) -> None:
        """Mirror events that chain-break has stored and cut. Those already mirrored are skipped."""
        settings = self._settings
        by_scope: dict[tuple[User, str], list[Event]] = defaultdict(list)
        for event in sorted(events, key=lambda event: event.seq):
            by_scope[event.user, event.agent_id].append(event)
        limits = [
            settings.window_size,
            max(1, round(settings.window_ttl_hours * 3600)),
            settings.queue_cap,
            settings.work_queue_cap,
            _RESULT_TTL_SECONDS,
            _json({"success": True, "message": "success", "processed_at": checked_at}),
        ]
        with _guard():
            pipeline = self._redis.pipeline(transaction=False)
            for (user, agent_id), members in by_scope.items():
                ids = _key_parts(user, agent_id)
                keys = [
                    _MARK.format(**ids),
                    settings.window_key.format(**ids),
                    _QUEUE.format(**ids),
                    WORK_QUEUE,
                    *(_RESULT.format(**ids, task=_task_id(event)) for event in members if event.is_user_message),
                ]
                entries = [part for event in members for part in (event.seq, _entry(event), _envelope(event))]
                await self._push(keys, [*limits, *entries], client=pipeline)
            await pipeline.execute()

    async def restore_window(self, latest: Sequence[Event], mark: int, now: datetime) -> bool:
        """Rebuild a window from events that were read after `mark`, unless it would have expired."""
        last, ids = latest[-1], _key_parts(latest[-1].user, latest[-1].agent_id)
        seconds_left = self._settings.window_ttl_hours * 3600 - (now - last.ingested_at).total_seconds()
        keys = [_MARK.format(**ids), self._settings.window_key.format(**ids)]
        with _guard():
            return bool(await self._restore(keys, [mark, last.seq, round(seconds_left), *map(_entry, latest)]))

    async def retain(self, user: User, events: Sequence[Event]) -> None:
        """Remove every trace of the user's events, except of these."""
        numbered, tasks = {(event.event_id, event.seq) for event in events}, {_task_id(event) for event in events}
        ids = _key_parts(user, "")
        with _guard():
            results = await self._after(_RESULT.removesuffix(":{task}").format(**ids))
            for key in (key for key, rest in results.items() if rest.rpartition(":")[2] not in tasks):
                await self._redis.delete(key)
            for mark, agent in (await self._after(_MARK.format(**ids))).items():
                scope = ids | {"agent": agent}
                window, queue = self._settings.window_key.format(**scope), _QUEUE.format(**scope)
                entries, envelopes = [await self._redis.lrange(key, 0, -1) for key in (window, queue)]
                gone = [envelope for envelope in envelopes if orjson.loads(envelope)["id"] not in tasks]
                changes = self._redis.pipeline()
                for entry, fields in zip(entries, map(orjson.loads, entries), strict=True):
                    if (fields["event_id"], fields["seq"]) not in numbered:
                        changes.lrem(window, 0, entry)
                for envelope in gone:
                    changes.lrem(queue, 0, envelope)
                # The numbers of erased events are given out again, so the mark must not stay above them.
                if last := max((event.seq for event in events if escape(event.agent_id) == agent), default=0):
                    changes.set(mark, min(last, int(await self._redis.get(mark) or 0)))
                else:
                    changes.delete(mark)
                if gone or not last:
                    changes.lrem(WORK_QUEUE, len(gone) if last else 0, queue)  # 0 means all of them
                await changes.execute()

    async def _after(self, prefix: str) -> dict[bytes, str]:
        """Return the keys that start with `prefix`, each with the rest of its name."""
        keys = self._redis.scan_iter(re.sub(r"[\\*?\[\]]", r"\\\g<0>", prefix) + "*", count=5_000)
        return {key: key.decode().removeprefix(prefix) async for key in keys}

    async def mark(self, user: User, agent_id: str) -> int:
        with _guard():
            return int(await self._redis.get(_MARK.format(**_key_parts(user, agent_id))) or 0)

    async def has(self, event: Event) -> bool:
        return await self.mark(event.user, event.agent_id) >= event.seq

    async def size(self) -> int:
        """Return the bytes of RAM that the whole server uses."""
        with _guard():
            return (await self._redis.info("memory"))["used_memory"]

    async def ping(self) -> None:
        with _guard():
            await self._redis.execute_command("PING")

    async def close(self) -> None:
        await self._redis.aclose()


def _key_parts(user: User, agent_id: str) -> dict[str, str]:
    return {"tenant": escape(user.tenant_id), "user": escape(user.user_id), "agent": escape(agent_id)}


def _task_id(event: Event) -> str:
    return str(uuid.UUID(event.key))


def _entry(event: Event) -> bytes:
    fields = {"event_id", "session_id", "seq", "role", "type", "name", "content", "timestamp", "metadata"}
    entry = event.model_dump(by_alias=True, exclude_none=True, include=fields | {"blob_uri", "blob_mime_type"})
    if event.tool_calls:
        entry["toolCalls"] = [call.model_dump() for call in event.tool_calls]
    return _json(entry | {"chainId": event.session_id})  # in Athena's window, chainId is the session


def _envelope(event: Event) -> bytes:
    if not event.is_user_message:
        return b""
    task = {"id": _task_id(event), "type": _TASK_TYPE}
    scope = {"tenantId": event.tenant_id, "userId": event.user_id, "agentId": event.agent_id}
    return _json(task | {"payload": task | scope | {"timestamp": event.timestamp}, "enqueued_at": event.ingested_at})


def _json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_UTC_Z)
