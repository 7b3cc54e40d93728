"""Every workaround for Faust, and every use of its private parts. tests/pipeline/test_faust.py covers them."""

import asyncio
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol

import faust
from aiokafka import OffsetAndMetadata, TopicPartition
from aiokafka.errors import KafkaError
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message
from mode import Service
from mode.utils.futures import notify

from .assignor import ProcessRangeAssignor

log = logging.getLogger(__name__)

_FULL_SECONDS = 0.1  # before a full partition is looked at again
_FETCH_SECONDS = 30  # records and rebalances end the wait sooner


class Inbox(Protocol):
    """Where a consumer puts what it fetches."""

    def add_messages(self, messages: Iterable[Message]) -> None: ...

    def is_full(self, tp: TP) -> bool:
        """Nothing more is taken from such a partition. The consumer's thread calls this."""
        ...

    def clear(self) -> None: ...


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    @property
    def _app(self) -> "BatchApp":
        assert isinstance(self.app, BatchApp)
        return self.app

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer: Any = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"  # Faust delivers aborted transactions
        consumer._fetch_max_wait_ms = 250  # from 1,500; a partition that a fetch left out waits for its answer
        consumer._partition_assignment_strategy = [ProcessRangeAssignor]
        return consumer

    async def on_start(self) -> None:
        await super().on_start()
        self._fetcher.idle_wait_ms = int(self._app.idle_fetch_seconds * 1000)

    @property
    def _fetcher(self) -> Any:
        return self._ensure_consumer()._fetcher

    async def _keepalive2(self) -> None:
        """This and the next only wake the threads every second."""

    @Service.task
    async def _thread_keepalive(self) -> None: ...

    async def _fetch_records(
        self,
        consumer: Any,
        active_partitions: set[TP],
        timeout: float | None = None,  # noqa: ASYNC109
        max_records: int | None = None,
    ) -> Any:
        """Faust holds back all partitions or none, so one busy partition would make the others queue behind it."""
        wanted = {tp for tp in list(active_partitions) if not self._app.inbox.is_full(tp)}
        if not wanted:  # aiokafka would take an empty set to mean all partitions
            await asyncio.sleep(_FULL_SECONDS)
            return {}
        records = await super()._fetch_records(consumer, wanted, 0, max_records)
        if not records and self.consumer.flow_active:
            seconds = timeout if len(wanted) == len(active_partitions) else _FULL_SECONDS
            with suppress(TimeoutError):
                await asyncio.wait_for(self._fetcher._create_fetch_waiter(), seconds)
            records = await super()._fetch_records(consumer, wanted, 0, max_records)
        # aiokafka empties one partition's buffer before it looks at the next, so those just served go last.
        for tp in records.keys() & self._fetcher._records.keys():
            self._fetcher._records.move_to_end(tp)
        return records

    def end_fetch(self) -> None:
        """Make a fetch that is waiting for records return now."""

        def wake() -> None:
            for waiter in self._fetcher._fetch_waiters:
                notify(waiter)

        with suppress(RuntimeError):  # the thread has ended
            self.thread_loop.call_soon_threadsafe(wake)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Faust drops what it fetches in a rebalance, and aiokafka rewinds only the partitions that have an offset."""

        async def seek() -> Any:
            consumer = self._ensure_consumer()
            committed = await consumer.seek_to_committed()
            for tp in consumer.assignment() & {tp for tp, offset in committed.items() if not offset}:
                consumer.seek(tp, 0)  # if retention has deleted that, the consumer goes to the start of the log
            return committed

        return await self.call_thread(seek)

    async def _commit(self, offsets: Mapping[TP, int]) -> bool:
        """Faust crashes the app when a commit fails. It is enough to try again."""
        try:
            await self._ensure_consumer().commit(
                {TopicPartition(*tp): OffsetAndMetadata(offset, "") for tp, offset in offsets.items()}
            )
        except KafkaError as error:
            log.warning("a commit failed with %s, and will be tried again", type(error).__name__)
            return False
        return True


class BatchConsumer(driver.Consumer):
    """Hands over whole fetches, and commits only what the batch loop has declared finished.

    Faust derives offsets from acks. It also acks the messages that it skips during a rebalance, steps
    over one unacked offset, and crosses the gaps that transactions leave one at a time.
    """

    app: "BatchApp"  # pyright: ignore[reportIncompatibleVariableOverride]
    _thread: _ConsumerThread  # pyright: ignore[reportIncompatibleVariableOverride]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._finished: dict[TP, int] = {}
        self._has_finished = asyncio.Event()

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def _drain_messages(self, fetcher: Any) -> None:
        """Faust starts four tasks for each message, and passes it through a queue, a stream and its sensors."""
        try:
            while not (self.should_stop or fetcher.should_stop):
                fetched, _ = await self._wait_next_records(_FETCH_SECONDS)
                if fetched and self.flow_active:
                    self.app.inbox.add_messages(
                        self._to_message(tp, record) for tp, records in fetched.items() for record in records
                    )
                elif fetched and not self.should_stop:
                    with suppress(KafkaError, AssertionError):  # it owns nothing now, and its next assignment seeks
                        await self.perform_seek()
                await asyncio.sleep(0)
        except (*self.consumer_stopped_errors, asyncio.CancelledError):
            if not self.app.should_stop:
                raise

    def stop_flow(self) -> None:
        """A rebalance or a stop begins. What has been fetched will be fetched again by its next owner."""
        super().stop_flow()
        self.app.inbox.clear()
        self._thread.end_fetch()

    @contextmanager
    def holding(self, batch: Sequence[Message]) -> Iterator[None]:
        """Make a rebalance or a stop wait until the block ends."""
        self._unacked_messages.add(batch[0])
        try:
            yield
        finally:
            self._unacked_messages.discard(batch[0])
            notify(self._waiting_for_ack)

    def finish(self, messages: Iterable[Message]) -> None:
        """Declare that these messages, and all before them on their partitions, need never be delivered again."""
        generation = self.app.consumer_generation_id
        for message in messages:
            if message.generation_id == generation:
                self._finished[message.tp] = max(message.offset + 1, self._finished.get(message.tp, 0))
        self._has_finished.set()

    @Service.task
    async def _commit_handler(self) -> None:
        """Commit as soon as a batch is finished, but at most once an interval. Faust looks every interval."""
        while not await self.wait_for_stopped(self._has_finished.wait()):
            await self.commit()
            if not self._finished:
                self._has_finished.clear()
            await self.sleep(self.commit_interval)

    @Service.task
    async def _commit_livelock_detector(self) -> None:
        """Faust's check for slow streams logs an error for each idle partition, and can raise during a rebalance."""

    async def force_commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        owned = self.assignment() if self._finished else set()
        offsets = {tp: offset for tp, offset in self._finished.items() if tp in owned}
        if not (offsets and await self._commit(offsets)):
            return False
        self._finished = {tp: offset for tp, offset in self._finished.items() if offset != offsets.get(tp)}
        return True

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self._finished.clear()  # another owner may have moved past these
        await super().on_partitions_assigned(assigned, generation_id)

    def rejoin_after_group_error(self) -> None:
        """aiokafka parks a group error until someone calls `check_errors`. Faust never does, and hangs."""
        thread: Any = self._thread
        coordinator = getattr(thread._consumer, "_coordinator", None)

        def clear() -> None:
            try:
                coordinator.check_errors()  # pyright: ignore[reportOptionalMemberAccess]
            except KafkaError as error:
                log.warning("rejoining %s after %r", self.app.conf.id, error)

        if getattr(coordinator, "_pending_exception", None):
            thread.thread_loop.call_soon_threadsafe(clear)


class _Transport(driver.Transport):
    Consumer = BatchConsumer


class _ConsumeOnly(BootStrategy):
    enable_kafka_producer = False  # stages send through sinks.kafka.publisher
    enable_web = False  # or Faust would listen on every interface
    enable_sensors = False  # nothing reads Faust's monitor, which takes a sample every second


class BatchApp(faust.App):
    BootStrategy = _ConsumeOnly

    def __init__(self, group: str, inbox: Inbox, idle_fetch_seconds: float, **options: Any) -> None:
        self.inbox = inbox
        self.idle_fetch_seconds = idle_fetch_seconds
        super().__init__(group, **options)

    def _new_transport(self) -> Any:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no tables, so nothing needs a folder in the working directory."""

    async def _producer_flush(self, logger: Any) -> None:
        """There is no producer to flush."""

    @property
    def batch_consumer(self) -> BatchConsumer:
        assert isinstance(self.consumer, BatchConsumer)
        return self.consumer

    def still_owns(self, message: Message) -> bool:
        """Return False from the start of a rebalance or a stop. Whoever owns the message then fetches it again."""
        return self.flow_control.is_active() and message.generation_id == self.consumer_generation_id
