"""Rebuilding Milvus, the search pages, the graph and the Redis windows from MongoDB, one user at a time."""

from collections.abc import Callable
from dataclasses import dataclass

from ..schemas.errors import SetupError
from ..schemas.events import Event
from ..schemas.ids import User
from ..sinks.milvus import Space
from ..sinks.mongo.formats import check_format
from ..sinks.search_pages import PageWriter
from ..sinks.stores import Stores
from ..sinks.vectors import Encoder, VectorIndex
from .console import report_progress
from .rebuilding import restore_graph, restore_window, until_steady
from .resuming import resume_point, users_after


@dataclass
class Rebuilt:
    users: int = 0
    vectors: int = 0


async def reindex(stores: Stores, encoder: Encoder, *, restart: bool = False) -> Rebuilt:
    """This resumes an interrupted run, and does not compute a correct vector again."""
    mongo = stores.mongo
    await check_format(mongo)
    await stores.check_blob_identity()  # whole texts are read from there
    await stores.milvus.check_ownership()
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
    vectors: int = 0

    async def run(self) -> int:
        """Return the number of vectors."""
        if not await until_steady(self.user, self.stores, self._rebuild):
            raise SetupError(
                "the workers keep changing one user's memories: stop them, and run `memstream reindex` again"
            )
        return self.vectors

    async def _rebuild(self) -> None:
        user, stores, self.vectors = self.user, self.stores, 0
        for space in Space:
            self.vectors += await VectorIndex(space, stores, self.encoder).reconcile(user, self._count_events)
        await PageWriter(user, stores, self.encoder).rebuild()
        await restore_graph(user, stores)
        if stores.settings.redis_mirror:
            for window in await stores.mongo.events.windows_of(user):
                await restore_window(user, window, stores)

    def _count_events(self, events: list[Event]) -> None:
        self.advance(sum(event.seq > self.counted_to for event in events))
        self.counted_to = max(events[-1].seq, self.counted_to)
