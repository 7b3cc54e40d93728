"""The graph sink. It owns the memories of both tiers, and the nodes and edges that derive from them."""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from ...cognition.reading.reader import TextReader
from ...cognition.revising.judge import Judge
from ...schemas.base import utc_now
from ...schemas.internal import MemoriesRead, Reread, RoutedCommand
from ...schemas.results import ChainResult, MemoryPromotedResult
from ...schemas.topics import Job, StageName
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder
from ..stage import DispatchingStage, Handlers, JobHandler
from .commands import run_commands
from .erasure import erase_memories
from .jobs import Jobs, count_reads
from .promotions import store_rereadings, store_statements
from .repository import MemoryRepository


class GraphSink(DispatchingStage):
    name = StageName.GRAPH

    def __init__(
        self,
        stores: Stores,
        encoder: Encoder,
        reader: TextReader,
        judge: Judge,
        clock: Callable[[], datetime] = utc_now,
    ) -> None:
        self.clock = clock
        self._repository = repository = MemoryRepository(stores, encoder, judge)
        jobs = Jobs(stores, repository)
        handlers = Handlers(
            messages={
                ChainResult: lambda run: store_statements(run.messages, self.clock(), repository),
                Reread: lambda run: store_rereadings(run.messages, self.clock(), repository),
                RoutedCommand: lambda run: run_commands(run, self.clock(), reader, repository),
                MemoriesRead: lambda run: count_reads(run.messages, self.clock(), repository),
                MemoryPromotedResult: None,  # this stage sent it, on a topic that it also reads
            },
            jobs={
                Job.SWEEP: JobHandler(jobs.users_to_sweep, jobs.sweep),
                Job.DECAY: JobHandler(jobs.owners, jobs.decay),
                Job.CONSOLIDATE: JobHandler(jobs.owners, jobs.consolidate),
                Job.ANALYTICS: JobHandler(jobs.owners, jobs.analyse),
            },
            erase=partial(erase_memories, stores=stores, repository=repository),
            repair=repository.repair,
        )
        super().__init__(stores, handlers)

    def drop_caches(self) -> None:
        self._repository.drop_caches()
