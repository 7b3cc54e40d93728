"""The Redis mirror: the recent window, and the queues that Athena's readers watch. No stage reads it."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any
from urllib.parse import unquote

from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import AskError, ClusterCrossSlotError, ClusterDownError, RedisError, ResponseError

from ..schemas.errors import Outage, SetupError, one_line
from ..schemas.events import Event, Window
from ..schemas.ids import User, escape
from ..schemas.settings import Settings
from . import redis_entries as entries
from . import redis_scripts as scripts
from .guard import Guard
from .redis_entries import MARK, QUEUE, RESULT, WORK_QUEUE, key_parts

_TIMEOUT_SECONDS = 3  # short, since events go on without the mirror
_PROBE = "memstream:probe"

_guard = Guard("redis", RedisError, quoting=r"Command # \d+ \(.*\) of pipeline caused error: ")


class Mirror:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        timeout = min(settings.store_timeout_seconds, _TIMEOUT_SECONDS)
        try:
            self._pool = BlockingConnectionPool.from_url(
                settings.required("redis_url"), timeout=timeout, socket_timeout=timeout, socket_connect_timeout=timeout
            )
        except ValueError as error:
            raise SetupError(f"REDIS_URL is not valid: {one_line(error)}") from error
        self._redis: Any = Redis.from_pool(self._pool)
        self._push = self._redis.register_script(scripts.PUSH)
        self._restore = self._redis.register_script(scripts.RESTORE)
        self._lower_mark = self._redis.register_script(scripts.LOWER_MARK)

    @asynccontextmanager
    async def _calling(self) -> AsyncIterator[None]:
        try:
            with _guard():
                yield
        except Outage:
            # After a failover, an open connection still leads to the former primary, which answers READONLY.
            await self._pool.disconnect(inuse_connections=False)
            raise

    async def push(self, events: Iterable[Event], checked_at: datetime) -> set[User]:
        """Mirror events that chain-break has stored and cut. Those already mirrored are skipped.

        Return the users for whom that failed because another program has put a value of another type under their key.
        """
        settings = self._settings
        by_window: dict[tuple[User, Window], list[Event]] = defaultdict(list)
        for event in sorted(events, key=lambda event: event.seq):
            by_window[event.user, event.window].append(event)
        ttl = max(1, round(settings.window_ttl_hours * 3600))
        limits = [settings.window_size, ttl, settings.queue_cap, settings.work_queue_cap, entries.RESULT_TTL_SECONDS]
        async with self._calling():
            pipeline = self._redis.pipeline(transaction=False)
            for (user, window), members in by_window.items():
                ids = key_parts(user, window)
                keys = [MARK.format(**ids), settings.window_key.format(**ids), QUEUE.format(**ids), WORK_QUEUE]
                keys += [RESULT.format(**ids, task=entries.task_id(e)) for e in members if e.is_user_message]
                values = [part for e in members for part in (e.seq, entries.window_entry(e), entries.queue_entry(e))]
                await self._push(keys, [*limits, entries.task_result(checked_at), *values], client=pipeline)
            replies = await _execute(pipeline)
        return {user for (user, _), reply in zip(by_window, replies, strict=True) if isinstance(reply, ResponseError)}

    async def restore_window(self, latest: Sequence[Event], mark: int, now: datetime) -> bool:
        """Rebuild a window from events that were read after `mark`, unless it would have expired."""
        last, ids = latest[-1], key_parts(latest[-1].user, latest[-1].window)
        seconds_left = self._settings.window_ttl_hours * 3600 - (now - last.ingested_at).total_seconds()
        keys = [MARK.format(**ids), self._settings.window_key.format(**ids)]
        async with self._calling():
            values = map(entries.window_entry, latest)
            return bool(await self._restore(keys, [mark, last.seq, round(seconds_left), *values]))

    async def retain(self, user: User, events: Sequence[Event]) -> None:
        """Remove all that the user's keys hold, except these events. What another program has pushed there goes too."""
        numbered, tasks = {(event.event_id, event.seq) for event in events}, set(map(entries.task_id, events))
        last_seqs = {event.window.name: event.seq for event in sorted(events, key=lambda event: event.seq)}
        async with self._calling():
            changes = self._redis.pipeline(transaction=False)  # a full Redis refuses even deletes in a transaction
            for result in await self._keys(RESULT, "string", user):
                if result.rpartition(":")[2] not in tasks:
                    changes.delete(result)
            for window in await self._keys(self._settings.window_key, "list", user):
                for entry in await self._redis.lrange(window, 0, -1):
                    if entries.event_in(entry) not in numbered:
                        changes.lrem(window, 0, entry)
            marks = {mark.rpartition(":")[2]: mark for mark in await self._keys(MARK, "string", user)}
            queues = {queue.rpartition(":")[2]: queue for queue in await self._keys(QUEUE, "list", user)}
            for agent, queue in queues.items():
                gone = [e for e in await self._redis.lrange(queue, 0, -1) if entries.task_in(e) not in tasks]
                for entry in gone:
                    changes.lrem(queue, 0, entry)
                if gone and agent in last_seqs:
                    changes.lrem(WORK_QUEUE, len(gone), queue)
            for agent in (marks.keys() | queues.keys()) - last_seqs.keys():
                changes.lrem(WORK_QUEUE, 0, QUEUE.format(**key_parts(user, Window.named(agent))))  # 0 means all
            # The numbers of erased events are given out again, so a mark must not stay above them.
            for agent, mark in marks.items():
                await self._lower_mark([mark], [last_seqs.get(agent, 0)], client=changes)
            await _execute(changes)

    async def _keys(self, template: str, kind: str, user: User | None) -> set[str]:
        """Return the keys of this form and Redis type, for one user or for all."""
        ids = dict.fromkeys(("tenant", "user", "agent", "task"), "*")
        if user:
            ids |= {"tenant": _literal(escape(user.tenant_id)), "user": _literal(escape(user.user_id))}
        pattern = _literal(template).format(**ids)
        found = {key.decode(errors="replace") async for key in self._redis.scan_iter(pattern, 5_000, kind)}
        return {key for key in found if key.count(":") == template.count(":")}  # an escaped id holds no colon

    async def marked(self) -> set[tuple[User, Window]]:
        """Return every window that has a mark."""
        async with self._calling():
            ids = [mark.split(":")[-3:] for mark in await self._keys(MARK, "string", None)]
        return {(User(unquote(tenant), unquote(user)), Window.named(window)) for tenant, user, window in ids}

    async def window(self, user: User, window: Window) -> list[tuple[str, int] | None]:
        """Return each entry's `event_id` and `seq`, newest first, with None for what another program wrote."""
        async with self._calling():
            pipeline = self._redis.pipeline(transaction=False)
            (held,) = await _execute(
                pipeline.lrange(self._settings.window_key.format(**key_parts(user, window)), 0, -1)
            )
        return [None] if isinstance(held, ResponseError) else list(map(entries.event_in, held))

    async def mark(self, user: User, window: Window) -> int:
        async with self._calling():
            (held,) = await self._redis.mget([MARK.format(**key_parts(user, window))])  # None for another type
        return int(held) if held and held.isdigit() else 0

    async def has(self, event: Event) -> bool:
        return await self.mark(event.user, event.window) >= event.seq

    async def size(self) -> int:
        """Return the bytes of RAM that the whole server uses."""
        async with self._calling():
            return (await self._redis.info("memory"))["used_memory"]

    async def check_server(self) -> None:
        """Refuse a cluster, where no script can use the keys of two slots. This writes nothing."""
        async with self._calling():
            try:
                await self._redis.eval("return 1", 2, _PROBE, WORK_QUEUE)
            except ResponseError as error:
                if isinstance(error, ClusterCrossSlotError | ClusterDownError | AskError) or "cluster" in str(error):
                    raise SetupError(
                        "REDIS_URL names a Redis Cluster, which is not supported: "
                        "name a single server, or set MEMSTREAM_REDIS_MIRROR=false"
                    ) from None
                raise

    async def ping(self) -> None:
        """Write, since a Redis that is full or read-only still answers PING."""
        async with self._calling():
            await self._redis.pipeline(transaction=False).set(_PROBE, 1, px=1_000).delete(_PROBE).execute()

    async def close(self) -> None:
        await self._redis.aclose()


def _literal(text: str) -> str:
    """Escape text for a pattern of SCAN."""
    return re.sub(r"[\\*?\[\]]", r"\\\g<0>", text)


async def _execute(pipeline: Any) -> list[Any]:
    """A key of the wrong type is one user's trouble, so its error is returned as that command's reply."""
    replies = await pipeline.execute(raise_on_error=False)
    for reply in replies:
        if isinstance(reply, Exception) and "WRONGTYPE" not in str(reply):
            raise reply
    return replies
