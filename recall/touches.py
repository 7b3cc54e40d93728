"""Telling the stages which chains and memories were read, so that they count as recalled."""

import asyncio
import logging
import uuid
from collections.abc import Collection, Iterable
from contextlib import suppress

from ..schemas.api import Hit
from ..schemas.base import utc_now
from ..schemas.ids import User
from ..schemas.internal import MemoriesRead, PagesDue, Recalled
from ..schemas.topics import Topic
from ..sinks.kafka.publisher import Outgoing, Publisher

log = logging.getLogger(__name__)

_PAUSE_SECONDS, _CLOSING_SECONDS = 1, 3
_MAX_WAITING = 10_000


class Touches:
    """A read is sent at once, and those of the next second together, so that a stage rewrites each document once."""

    def __init__(self, publisher: Publisher) -> None:
        self._publisher = publisher
        self._waiting: list[Outgoing] = []
        self._sending: asyncio.Task[None] | None = None
        self._closing = asyncio.Event()

    def add(self, tenant_id: str, hits: Iterable[Hit]) -> None:
        """Only a relevant hit counts as read."""
        relevant = [hit for hit in hits if hit.relevant]
        for user_id in {hit.user_id for hit in relevant if hit.user_id}:
            own = [hit for hit in relevant if hit.user_id == user_id]
            chain_ids = {hit.chain_id for hit in own if hit.chain_id}
            self.add_ids(User(tenant_id, user_id), chain_ids, {hit.id for hit in own if hit.kind == "memory"})

    def add_ids(self, user: User, chain_ids: Collection[str], memory_ids: Collection[str]) -> None:
        """While Kafka is away, the reads past a limit are not counted."""
        if len(self._waiting) >= _MAX_WAITING:
            return
        read = {**user._asdict(), "id": uuid.uuid4().hex, "at": utc_now()}
        if chain_ids:
            self._waiting.append(Outgoing(Topic.TO_FORMATION, Recalled(**read, chain_ids=sorted(chain_ids)), user))
        if memory_ids:
            self._waiting.append(Outgoing(Topic.TO_GRAPH, MemoriesRead(**read, memory_ids=sorted(memory_ids)), user))
        self._start()

    def ask_for_pages(self, user: User) -> None:
        """A read has found much that no search page covers, as after an upgrade."""
        if len(self._waiting) < _MAX_WAITING:
            self._waiting.append(Outgoing(Topic.TO_BLOBS, PagesDue(**user._asdict()), user))
            self._start()

    def _start(self) -> None:
        if self._waiting and (not self._sending or self._sending.done()):
            self._sending = asyncio.create_task(self._send())

    async def close(self) -> None:
        """Send what is waiting."""
        self._closing.set()
        if self._sending:
            try:
                await asyncio.wait_for(self._sending, _CLOSING_SECONDS)
            except TimeoutError:
                log.warning("the last reads were not counted, as Kafka did not answer")

    async def _send(self) -> None:
        while self._waiting:
            messages, self._waiting = self._waiting, []
            try:
                await self._publisher.publish(messages)
            except Exception as error:  # no read is waiting to be told
                log.warning("a read was not counted: %s", error)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _PAUSE_SECONDS)
