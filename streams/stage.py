"""What a stage is, and the dispatcher of the stages that own stored data."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import groupby, pairwise
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar, final

from pydantic import ValidationError

from ..cognition.language.caches import clear_text_caches
from ..schemas import metrics
from ..schemas.commands import Erase
from ..schemas.erasure import Tombstone
from ..schemas.errors import BadInput, Conflict
from ..schemas.ids import User, digest
from ..schemas.internal import Purge, RepairRequest, Tick
from ..schemas.topics import PRIVATE_TOPICS, Job, StageName, Topic
from ..sinks.kafka.publisher import Outgoing
from ..sinks.mongo.collection import USERS_PER_PAGE, Page
from ..sinks.stores import Stores
from .dead_letters import dead_letter
from .erasure_outcomes import as_erasure_failure, end_round, record_outcome, repeat_success
from .paging import ask_for_pages, users_to_page
from .record import Message, Record

M = TypeVar("M")

_NEXT_TO_PURGE = {stage: PRIVATE_TOPICS[following] for stage, following in pairwise(PRIVATE_TOPICS)}


class Stage(ABC):
    name: ClassVar[StageName]
    batch_limit: int | None = None  # for a stage so slow that a full batch would take minutes

    @abstractmethod
    async def process(self, records: Sequence[Record]) -> list[Outgoing]:
        """Write the stores, and return the messages to send. The offsets are committed after both.

        A call can be cancelled or killed at any point, and its records then come again, batched
        differently. So a repeat must leave the stores as they are, and still return the messages.

        Raise `Outage` or `Conflict` to be called again. Any other error that persists gets the
        record that causes it dead-lettered.
        """

    async def set_aside(self, record: Record, error: BadInput) -> list[Outgoing]:
        """Return what to send for a record on which `process` kept failing."""
        return [dead_letter(self.name, record, error)]

    def kind_of(self, record: Record) -> str | None:
        """When many records of one kind fail in a row, the stage is at fault. None is for those that never tell so."""
        return "record"

    def look_ahead(self, records: Sequence[Record], following: Sequence[Record]) -> None:  # noqa: B027
        """Start work that needs no store, for a batch that is about to be processed and for what will likely follow."""

    def drop_caches(self) -> None:  # noqa: B027 - most stages cache nothing
        """Drop cached state, because another worker may have owned these users since it was read."""

    def repair_requests(self, records: Sequence[Record]) -> list[Outgoing]:
        """Return what to tell the users' present owner if this worker's writes for the records may have landed late."""
        return []


class Run(NamedTuple, Generic[M]):
    """Neighbouring messages of one type, which share their round trips, and the tombstones of their users."""

    messages: Sequence[M]
    tombstones: Sequence[Tombstone]


Handler = Callable[[Run[Any]], Awaitable[list[Outgoing]]]


class JobHandler(NamedTuple):
    find_users: Callable[[Tick, Page], Awaitable[list[User]]]
    run: Callable[[Tick, Sequence[User]], Awaitable[list[Outgoing]]]


class Handlers(NamedTuple):
    messages: Mapping[type, Handler | None]  # None skips the type. A type that is not listed is dead-lettered
    jobs: Mapping[Job, JobHandler]
    erase: Callable[[Tombstone, Purge], Awaitable[list[Outgoing]]]  # removes what has lost its source; repeatable
    repair: Callable[[User], Awaitable[object]] | None  # makes Milvus and the graph agree with MongoDB again


class DispatchingStage(Stage):
    """A stage that owns stored data. It gives its handlers, and this class runs all but `erase` inside the fence."""

    def __init__(self, stores: Stores, handlers: Handlers) -> None:
        self._stores = stores
        self.__handlers = handlers

    @final
    async def process(self, records: Sequence[Record]) -> list[Outgoing]:
        outgoing = []
        for kind, group in groupby((record.message for record in records), type):
            run: list[Any] = list(group)
            if kind is Purge or kind is Tick:
                for message in run:
                    outgoing += await (self._purge if kind is Purge else self._run_job)(message)
            elif handler := self._repair if kind is RepairRequest else self.__handlers.messages[kind]:
                async with self._fence({message.user for message in run}) as tombstones:
                    outgoing += await handler(Run(run, tombstones))
        return outgoing + ask_for_pages(users_to_page(records, self._stores.settings))

    @final
    async def set_aside(self, record: Record, error: BadInput) -> list[Outgoing]:
        """An erasure says that it failed, and goes on to the next stage, which removes what it can."""
        purge, mongo = next(readable([record]), None), self._stores.mongo
        if not isinstance(purge, Purge):
            return await super().set_aside(record, error)
        failure = as_erasure_failure(self.name, error)
        outgoing = await super().set_aside(record, failure)
        if tombstone := await mongo.tombstones.one(purge.user, purge.tombstone_id):
            await end_round(tombstone, mongo, failed=True)
            if purge.command:
                outgoing.append(await record_outcome(purge.command, purge.user, tombstone.position, mongo, failure))
        return outgoing + self._pass_on(purge.model_copy(update={"command": None, "failed": True}))

    @final
    def kind_of(self, record: Record) -> str | None:
        """A job or an erasure that fails comes again by itself, and a foreign record says nothing of the stage."""
        message = next(readable([record]), None)
        return None if isinstance(message, Tick | Purge | None) else type(message).__name__

    @final
    def repair_requests(self, records: Sequence[Record]) -> list[Outgoing]:
        users = {message.user for message in readable(records) if not isinstance(message, Tick)}
        requests = [Outgoing(PRIVATE_TOPICS[self.name], RepairRequest(**user._asdict()), user) for user in users]
        return requests if self.__handlers.repair else []

    async def _repair(self, run: Run[RepairRequest]) -> list[Outgoing]:
        assert self.__handlers.repair, "this stage never asks for a repair"
        self.drop_caches()
        for user in dict.fromkeys(request.user for request in run.messages):
            await self.__handlers.repair(user)
        count_decision(self.name, "mended", len(run.messages))
        return []

    async def _run_job(self, tick: Tick) -> list[Outgoing]:
        job = self.__handlers.jobs[tick.job]
        users = await job.find_users(tick, Page(tick.partition, self._stores.settings.partitions, tick.after))
        async with self._fence(users):
            outgoing = await job.run(tick, users)
        if tick.job is Job.DECAY:  # it may have saved most of a user's memories again
            outgoing += ask_for_pages(await self._stores.mongo.search_pages.users_among(users))
        if len(users) < USERS_PER_PAGE:
            return outgoing
        # The next page is a new tick, so that it queues behind whatever has arrived meanwhile.
        following = tick.model_copy(update={"id": digest(tick.id, users[-1].key), "after": users[-1].key})
        return [*outgoing, Outgoing.tick(following)]

    async def _purge(self, purge: Purge) -> list[Outgoing]:
        """Erase what this stage owns, and pass the purge on. It queues behind the work in flight at each stage."""
        tombstones = self._stores.mongo.tombstones
        if not (tombstone := await tombstones.one(purge.user, purge.tombstone_id)):
            # It has been removed, or MongoDB was restored from a backup, and the command's replay starts it again.
            return await repeat_success(purge.command, purge.user, self._stores.mongo) if purge.command else []
        await tombstones.mark(tombstone, self.name)
        try:
            outgoing = await self.__handlers.erase(tombstone, purge)
        finally:
            clear_text_caches()
        await tombstones.mark(tombstone, self.name)
        count_decision(self.name, "purged")
        return outgoing + self._pass_on(purge)

    def _pass_on(self, purge: Purge) -> list[Outgoing]:
        return [Outgoing(topic, purge, purge.user)] if (topic := _NEXT_TO_PURGE.get(self.name)) else []

    @asynccontextmanager
    async def _fence(self, users: Collection[User]) -> AsyncIterator[list[Tombstone]]:
        """Keep a worker that has lost its partitions from undoing an erasure. Yields the users' tombstones.

        A stage does one thing at a time, so if its purge ran meanwhile, another worker owns the user now. What this
        one wrote may then be erased text, so the purge is started again.
        """

        async def check() -> None:
            now = await self._stores.mongo.tombstones.of_users(users)
            if passed := [t for t in now if t.marks.get(self.name) != marks.get(t.id)]:
                await self._stores.publisher.publish(start_purge(tombstone) for tombstone in passed)
                raise Conflict("an erasure overtook this batch")

        before = await self._stores.mongo.tombstones.of_users(users)
        marks = {tombstone.id: tombstone.marks.get(self.name) for tombstone in before}
        try:
            yield before
        except Conflict:  # some of the writes may have landed
            await check()
            raise
        await check()


def one_by_one(handle: Callable[[M], Awaitable[list[Outgoing]]]) -> Handler:
    async def handler(run: Run[M]) -> list[Outgoing]:
        return [outgoing for message in run.messages for outgoing in await handle(message)]

    return handler


def readable(records: Sequence[Record]) -> Iterator[Message]:
    """Yield the records' messages, skipping those that do not parse. `process` gets those dead-lettered."""
    for record in records:
        with suppress(ValidationError):
            yield record.message


def start_purge(tombstone: Tombstone, command: Erase | None = None, *, last: bool = False) -> Outgoing:
    purge = Purge(**tombstone.user._asdict(), tombstone_id=tombstone.id, command=command, last=last)
    return Outgoing(Topic.TO_CHAIN_BREAK, purge, purge.user)


def count_decision(stage: StageName, decision: str, count: int = 1) -> None:
    metrics.DECISIONS.labels(stage, decision).inc(count)
