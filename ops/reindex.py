"""Rebuilding Milvus, the graph and the Redis windows from MongoDB, one user at a time."""

from collections.abc import Callable
from dataclasses import dataclass

from ..schemas.base import utc_now
from ..schemas.errors import SetupError
from ..schemas.events import Event
from ..schemas.ids import User
from ..sinks.milvus import Space
from ..sinks.mongo.formats import check_format
from ..sinks.stores import Stores
from ..sinks.vectors import Encoder, VectorIndex
from ..streams.memories.graph import analyse_user, rebuild_graph
from .console import report_progress
from .resuming import resume_point, users_after

_ATTEMPTS = 10


@dataclass
class Rebuilt:
    users: int = 0
    vectors: int = 0


async def reindex(stores: Stores, encoder: Encoder, *, restart: bool = False) -> Rebuilt:
    """This resumes an interrupted run, and does not compute a correct vector again."""
    mongo = stores.mongo
    await check_format(mongo)
    await stores.graph.prepare()
    if await stores.milvus.prepare(replace_other_models=True) or restart:
        await mongo.meta.record_done_up_to("reindex", "")
    after = await resume_point(mongo, "reindex")

    rebuilt = Rebuilt()
    with report_progress("Reindexing, events", None if after else await mongo.events.count()) as advance:
        async for user in users_after(mongo, after):
            rebuilt.vectors += await _Rebuild(user, stores, encoder, advance).run()
            rebuilt.users += 1
            await mongo.meta.record_done_up_to("reindex", user.key)
    await mongo.meta.record_done_up_to("reindex", "")
    return rebuilt


@dataclass
class _Rebuild:
    user: User
    stores: Stores
    encoder: Encoder
    advance: Callable[[int], None]
    counted_to: int = 0  # the last `seq` that was reported as progress

    async def run(self) -> int:
        """Return the number of vectors. Workers may be running, so what they changed meanwhile is done again."""
        mongo, first = self.stores.mongo, await self._erasures()
        for _ in range(_ATTEMPTS):
            before, vectors = await self._state(), 0
            for space in Space:
                vectors += await VectorIndex(space, self.stores, self.encoder).reconcile(self.user, self._count_events)
            await rebuild_graph(self.user, await mongo.memories.of_user(self.user), self.stores)
            await analyse_user(self.user, self.stores)
            await self._restore_windows()
            if await self._erasures() != first:  # an erasure may have run since the windows' events were read
                await self.stores.mirror.retain(self.user, await mongo.events.without_content(self.user))
            if await self._state() == before:
                return vectors
        raise SetupError("the workers keep changing one user's memories: stop them, and run `memstream reindex` again")

    async def _state(self) -> object:
        """The value changes whenever what we wrote may be stale. New events alone do not make it so."""
        mongo, user = self.stores.mongo, self.user
        return (
            await self._erasures(),
            {chain.id: chain.version for chain in await mongo.chains.of_user(user)},
            {memory.id: memory.version for memory in await mongo.memories.of_user(user)},
        )

    async def _erasures(self) -> dict[str, int]:
        return {tombstone.id: tombstone.progress for tombstone in await self.stores.mongo.tombstones.of_user(self.user)}

    def _count_events(self, events: list[Event]) -> None:
        self.advance(sum(event.seq > self.counted_to for event in events))
        self.counted_to = max(events[-1].seq, self.counted_to)

    async def _restore_windows(self) -> None:
        events, mirror, user = self.stores.mongo.events, self.stores.mirror, self.user
        for agent_id in await events.agents_of(user):
            restored = False
            while not restored:
                mark = await mirror.mark(user, agent_id)
                latest = await events.before(user, None, self.stores.settings.window_size, agent_id)
                restored = not latest or await mirror.restore_window(latest, mark, utc_now())
