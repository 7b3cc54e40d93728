"""What the consolidate job would merge. It only reads, so it can run beside the workers."""

import asyncio

from ..cognition.embedding.embedder import model_name
from ..cognition.lifecycle.memories.maintenance import Merge, plan_merges
from ..cognition.lifecycle.memories.user_memories import UserMemories
from ..cognition.revising.fitted import FittedJudge
from ..sinks.mongo.collection import Page
from ..sinks.stores import Stores
from ..sinks.vectors import Encoder
from ..streams.memories.repository import MemoryRepository


async def planned_merges(stores: Stores, encoder: Encoder) -> list[Merge]:
    merges, repository, after = [], MemoryRepository(stores, encoder, FittedJudge(model_name(stores.settings))), ""
    while users := await stores.mongo.memories.owners(Page(0, 1, after), None):
        for user in users:
            memories = UserMemories(user, await stores.mongo.memories.of_user(user), stores.settings)
            merges += await asyncio.to_thread(plan_merges, await repository.writer(memories))
        after = users[-1].key
    return merges
