"""One stage as a Faust app, with a consumer group of its own, so that a slow stage stalls no other."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from faust.auth import OAuthCredentials, SASLCredentials, SSLCredentials

from ..cognition.language.caches import clear_text_caches
from ..schemas.settings import Settings
from ..sinks.kafka.connection import bootstrap_servers, tls_context
from ..sinks.kafka.oauth import token_provider
from ..sinks.stores import Stores
from ..streams.record import Record
from ..streams.stage import Stage
from .backlog import Backlog, Delivery
from .batch_loop import BatchLoop
from .faust_fixes import BatchApp
from .retention import RetentionWatch

_BATCH_GAP_SECONDS = 0.03  # between the starts of two batches, unless the second is full
_SLOW_BATCH_WAIT_SECONDS = 0.25


class StageApp:
    def __init__(self, stage: Stage, stores: Stores) -> None:
        settings = stores.settings
        self.name = stage.name
        self._stage = stage
        size = min(settings.batch_size, stage.batch_limit or settings.batch_size)
        self._loop = BatchLoop(stage, stores.publisher, settings, self._next_records)
        self._retention = RetentionWatch(stage.name, stores)
        self._backlog = Backlog(size)
        self._generation: int | None = None
        self._stopping = False
        self._agent_died = False
        self.app = BatchApp(
            settings.group(stage.name),
            self._backlog,
            settings.kafka_idle_fetch_seconds,
            broker=[f"kafka://{server}" for server in bootstrap_servers(settings)],
            broker_client_id="memstream",
            broker_credentials=_credentials(settings),
            broker_rebalance_timeout=settings.rebalance_timeout_seconds,
            broker_commit_interval=0.25,
            broker_session_timeout=settings.session_timeout_seconds,
            broker_heartbeat_interval=min(3, settings.session_timeout_seconds / 6),
            broker_request_timeout=max(90, settings.rebalance_timeout_seconds + 5),
            broker_max_poll_interval=2_000_000,  # an outage longer than this would wedge the consumer for good
            broker_max_poll_records=settings.batch_size,
            stream_recovery_delay=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
        )
        names = [settings.topic(topic) for topic in settings.inputs(stage.name)]

        async def agent(stream: Any) -> None:
            """The stream subscribes to the topics. Their records reach the backlog a whole fetch at a time."""
            try:
                async with asyncio.TaskGroup() as group:
                    working = group.create_task(self._work())
                    async for _ in stream:
                        raise RuntimeError("a record went past the backlog")
                    working.cancel()
            finally:
                # Faust would restart the agent past the batch that it held. The worker must end instead.
                self._agent_died = not self._stopping

        self.app.agent(self.app.topic(*names), name=stage.name)(agent)

    def _next_records(self) -> list[Record]:
        return [record for _, record in self._backlog.peek()]

    async def _work(self) -> None:
        started = 0.0
        try:
            while True:
                if not await self._backlog.wait_for_any():
                    # The users may be going to another process, and this one would not hear of their erasure.
                    self._stage.drop_caches()
                    clear_text_caches()
                    continue
                # A slow stage works on a batch's records side by side, so it gains by waiting for a few more.
                gap = started + _BATCH_GAP_SECONDS - time.monotonic()
                await self._backlog.wait_for_batch(_SLOW_BATCH_WAIT_SECONDS if self._stage.batch_limit else gap)
                started = time.monotonic()
                await self._handle(self._backlog.take())
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise RuntimeError("a stage was cancelled from within") from error  # or the task group would not notice

    async def _handle(self, batch: Sequence[Delivery]) -> None:
        owned = [delivery for delivery in batch if self.app.still_owns(delivery.message)]
        messages, records = [message for message, _ in owned], [record for _, record in owned]
        if not messages or self._agent_died:
            return
        if messages[0].generation_id != self._generation:
            self._generation = messages[0].generation_id
            self._stage.drop_caches()
            self._retention.drop_caches()
        with self.app.batch_consumer.holding(messages):
            self._stage.look_ahead(records, self._next_records())
            check = partial(self._retention.check, messages)
            if await self._loop.run(records, lambda: self.app.still_owns(messages[0]), check):
                self.app.batch_consumer.finish(messages)

    async def start(self) -> None:
        await self.app.start()

    async def stop(self) -> None:
        self._stopping = True
        await self.app.stop()

    @property
    def failure(self) -> str | None:
        """Why this stage will never make progress again, if so."""
        if self.app.crashed:
            return f"the {self.name} stage crashed: {type(self.app.crash_reason).__name__}"
        return f"the agent of the {self.name} stage died" if self._agent_died else None

    @property
    def not_ready(self) -> str | None:
        if self.failure or self._loop.outage:
            return self.failure or self._loop.outage
        return None if self.app.flow_control.is_active() and not self.app.rebalancing else "joining its consumer group"

    @property
    def partitions(self) -> set[int]:
        """The partitions that this stage owns now."""
        return {tp.partition for tp in self.app.consumer.assignment()} if self.app.flow_control.is_active() else set()


def _credentials(settings: Settings) -> OAuthCredentials | SASLCredentials | SSLCredentials | None:
    context = tls_context(settings)
    if settings.kafka_uses_oauth:
        return OAuthCredentials(oauth_cb=token_provider(settings), ssl_context=context)
    if "SASL" in settings.kafka_security_protocol:
        return SASLCredentials(
            username=settings.kafka_username,
            password=settings.kafka_password,
            mechanism=settings.kafka_sasl_mechanism,
            ssl_context=context,
        )
    return SSLCredentials(context) if context else None
