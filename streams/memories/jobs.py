"""What reads and the periodic jobs do to memories."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from ...cognition.lifecycle.memories.maintenance import consolidate, count_read, decay, due_for_promotion, promote_all
from ...cognition.lifecycle.memories.user_memories import Cause, UserMemories
from ...schemas.ids import User
from ...schemas.internal import MemoriesRead, Tick
from ...schemas.topics import StageName
from ...sinks.kafka.publisher import Outgoing
from ...sinks.mongo.collection import Page
from ...sinks.stores import Stores
from ..paging import ask_for_pages
from ..stage import count_decision
from .graph import analyse_user
from .loading import Draft, Needs
from .repository import MemoryRepository
from .tombstones import sweep_tombstones


async def count_reads(reads: Sequence[MemoriesRead], now: datetime, repository: MemoryRepository) -> list[Outgoing]:
    """A memory is promoted by the read that earns it, and does not wait for a job."""
    latest = {read.user: read for read in reads}
    needs = {user: Needs(memory_ids=[key for r in reads if r.user == user for key in r.memory_ids]) for user in latest}
    async with repository.open(needs) as loaded:
        counts = [count_read(loaded[read.user], read.memory_ids, Cause(read.id, read.at)) for read in reads]
        for user, read in latest.items():
            await _promote(loaded[user], needs[user].memory_ids, Cause(read.id, now), repository)
        has_changes = any(memories.rows[key].pending for memories in loaded.values() for key in memories.stored)
    # A read that was new to all its memories is no replay, so it has left nothing earlier in the audit trail.
    if not has_changes and all(0 < count == len(read.memory_ids) for read, count in zip(reads, counts, strict=True)):
        return []
    return await repository.announce(latest, [read.id for read in reads])


@dataclass(frozen=True)
class Jobs:
    stores: Stores
    repository: MemoryRepository

    async def owners(self, tick: Tick, page: Page) -> list[User]:
        return await self.stores.mongo.memories.owners(page, tick.tenant_id)

    async def users_to_sweep(self, tick: Tick, page: Page) -> list[User]:
        return await self.stores.mongo.memories.users_to_sweep(page, tick.now, self.stores.settings.promotion_reads)

    async def sweep(self, tick: Tick, users: Sequence[User]) -> list[Outgoing]:
        mongo, cause = self.stores.mongo, Cause(tick.id, tick.now)
        lost_keys: list[User] = []
        for user in users:
            due = [
                row.id for row in await mongo.memories.to_sweep(user, tick.now, self.stores.settings.promotion_reads)
            ]
            async with self.repository.open({user: Needs(memory_ids=due)}) as loaded:
                memories = loaded[user]
                await _promote(memories, due, cause, self.repository)
                if expired := [key for key, row in memories.rows.items() if row.expired(tick.now)]:
                    lost_keys += [user for key in expired if memories.rows[key].key]
                    await mongo.audits.delete_from(user, dict.fromkeys(expired, 0))
                    memories.remove(expired, cause)
                    count_decision(StageName.GRAPH, "swept", len(expired))
        messages = await self.repository.announce(None, [tick.id])
        messages += ask_for_pages(await mongo.search_pages.users_among(lost_keys), after_sweep=True)
        return messages + ([] if tick.after else await sweep_tombstones(tick, self.stores))

    async def decay(self, tick: Tick, users: Sequence[User]) -> list[Outgoing]:
        return await self._change(tick, users, partial(asyncio.to_thread, decay))

    async def consolidate(self, tick: Tick, users: Sequence[User]) -> list[Outgoing]:
        async def consolidate_user(memories: UserMemories, cause: Cause) -> None:
            await _promote(memories, memories.rows, cause, self.repository)
            await asyncio.to_thread(consolidate, await self.repository.writer(memories), cause)

        return await self._change(tick, users, consolidate_user)

    async def analyse(self, _: Tick, users: Sequence[User]) -> list[Outgoing]:
        for user in users:
            await analyse_user(user, self.stores)
        return []

    async def _change(
        self, tick: Tick, users: Sequence[User], change: Callable[[UserMemories, Cause], Awaitable[None]]
    ) -> list[Outgoing]:
        for user in users:
            async with self.repository.open_all(user) as memories:
                await change(memories, Cause(tick.id, tick.now))
        return await self.repository.announce(None, [tick.id])


async def _promote(memories: UserMemories, ids: Iterable[str], cause: Cause, repository: MemoryRepository) -> None:
    if due := due_for_promotion(memories, ids):
        writer = await repository.writer(memories, [Draft.of(memory) for memory in due])
        await asyncio.to_thread(promote_all, due, writer, cause)
