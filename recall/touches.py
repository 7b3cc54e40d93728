"""Telling the stages which chains and memories were read, so that they count as recalled."""

import asyncio
import logging
import uuid
from collections.abc import Collection, Iterable

from ..schemas.api import Hit
from ..schemas.base import utc_now
from ..schemas.ids import User
from ..schemas.internal import MemoriesRead, Recalled
from ..schemas.topics import Topic
from ..sinks.kafka.publisher import Outgoing, Publisher

log = logging.getLogger(__name__)

_WAIT_SECONDS = 0.5
_MAX_PENDING = 200


class Touches:
    def __init__(self, publisher: Publisher) -> None:
        self._publisher = publisher
        self._pending: set[asyncio.Task[None]] = set()

    async def send(self, tenant_id: str, hits: Iterable[Hit]) -> None:
        """Only a relevant hit counts as read."""
        relevant = [hit for hit in hits if hit.relevant]
        for user_id in {hit.user_id for hit in relevant if hit.user_id}:
            own = [hit for hit in relevant if hit.user_id == user_id]
            chain_ids = {hit.chain_id for hit in own if hit.chain_id}
            await self.send_ids(User(tenant_id, user_id), chain_ids, {hit.id for hit in own if hit.kind == "memory"})

    async def send_ids(self, user: User, chain_ids: Collection[str], memory_ids: Collection[str]) -> None:
        """This never makes a read fail or wait long."""
        read = {**user._asdict(), "id": uuid.uuid4().hex, "at": utc_now()}
        messages = []
        if chain_ids:
            messages.append(Outgoing(Topic.TO_FORMATION, Recalled(**read, chain_ids=sorted(chain_ids)), user))
        if memory_ids:
            messages.append(Outgoing(Topic.TO_GRAPH, MemoriesRead(**read, memory_ids=sorted(memory_ids)), user))
        if not messages or len(self._pending) >= _MAX_PENDING:
            return
        task = asyncio.create_task(self._publisher.publish(messages))
        kafka_keeps_up = not self._pending
        self._pending.add(task)
        task.add_done_callback(self._finished)
        if kafka_keeps_up:
            await asyncio.wait([task], timeout=_WAIT_SECONDS)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._pending.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.warning("a read was not counted: %s", error)
