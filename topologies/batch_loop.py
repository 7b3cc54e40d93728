"""The loop that every stage runs. It writes the stores, waits for its messages' acks, and then commits."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from ..schemas import metrics
from ..schemas.errors import BadInput, Conflict, Outage, SetupError
from ..schemas.results import DeadLetter
from ..schemas.settings import Settings
from ..sinks.kafka.publisher import Outgoing, Publisher
from ..streams.dead_letters import dead_letter
from ..streams.record import Record
from ..streams.stage import Stage

log = logging.getLogger(__name__)

_ATTEMPTS = 3  # before an error that is no outage is blamed on a record
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_GRACE_SECONDS = 3.0  # for an attempt to finish once its partitions are being taken away
_CHECK_SECONDS = 0.1


class BatchLoop:
    def __init__(self, stage: Stage, publisher: Publisher, settings: Settings) -> None:
        self._settings = settings
        self._repair_tasks: set[asyncio.Task[None]] = set()
        self._stage = stage
        self._publisher = publisher
        self.outage: str | None = None  # what the loop is waiting out
        metrics.RECORDS.labels(stage.name)  # exported at zero, so that an alert can see a stuck stage

    async def run(
        self, records: Sequence[Record], still_ours: Callable[[], bool], first: Callable[[], Awaitable[None]]
    ) -> bool:
        """Return True when the batch is finished and may be committed, and False when it was abandoned."""
        started = time.monotonic()

        async def finish() -> None:
            if failure := await self._attempt(first, _ATTEMPTS):
                raise failure
            await self._finish(records)

        async def wait(seconds: float) -> None:
            nonlocal was_frozen, awake_at
            await asyncio.wait([work], timeout=seconds)
            was_frozen |= time.monotonic() - awake_at > seconds + self._settings.session_timeout_seconds / 2
            awake_at = time.monotonic()

        work, was_frozen, awake_at = asyncio.create_task(finish()), False, started
        try:
            while not work.done() and still_ours():
                await wait(_CHECK_SECONDS)
            if not work.done() and not self.outage:
                await wait(_GRACE_SECONDS)
            if not work.done():
                return False
            work.result()
        finally:
            if was_frozen or not work.done():
                self._request_repairs(records)
            work.cancel()
            self.outage = None
        metrics.BATCH_SECONDS.labels(self._stage.name).observe(time.monotonic() - started)
        metrics.RECORDS.labels(self._stage.name).inc(len(records))
        return True

    def _request_repairs(self, records: Sequence[Record]) -> None:
        """Another worker may have taken these users over while our writes were still on their way."""

        async def tell(messages: list[Outgoing]) -> None:
            # Ask now, and again once any store call that a thread is still making has timed out.
            for pause in (0, self._settings.store_timeout_seconds):
                await asyncio.sleep(pause)
                while True:
                    with suppress(Outage):
                        await self._publisher.publish(messages)
                        break
                    await asyncio.sleep(_LONGEST_PAUSE)

        task = asyncio.create_task(tell(self._stage.repair_requests(records)))
        self._repair_tasks.add(task)
        task.add_done_callback(self._repair_tasks.discard)

    async def _finish(self, records: Sequence[Record], attempts: int = _ATTEMPTS) -> None:
        error = await self._attempt(lambda: self._stage.process(records), attempts)
        if error is None:
            return
        if len(records) > 1:
            half = len(records) // 2
            for part in (records[:half], records[half:]):
                await self._finish(part, _ATTEMPTS if len(part) == 1 else 1)
            return
        log.error("%s dead-letters %s", self._stage.name, records[0].position, exc_info=error)
        if not isinstance(error, BadInput):
            error = BadInput("processing_failed", f"the stage kept failing with {type(error).__name__}: see its log")

        async def letter() -> list[Outgoing]:
            return [dead_letter(self._stage.name, records[0], error)]

        if failure := await self._attempt(letter, _ATTEMPTS):
            raise failure  # the record can be neither processed nor set aside, so it must not be committed

    async def _attempt(
        self, produce: Callable[[], Awaitable[list[Outgoing] | None]], attempts: int
    ) -> Exception | None:
        """Retry outages and conflicts without limit. Return any other error once it has come `attempts` times."""
        pause = _FIRST_PAUSE
        while True:
            try:
                messages = await produce() or []
                await self._publisher.publish(messages)
            except (Outage, SetupError) as error:
                cause = "outage"
                if self.outage is None:
                    log.warning("%s is waiting: %s", self._stage.name, error)
                self.outage = str(error)
            except Conflict:
                cause = "conflict"
                self._stage.drop_caches()
            except Exception as error:
                cause = "error"
                self._stage.drop_caches()
                if (attempts := attempts - 1) == 0:
                    return error
            else:
                if self.outage:
                    log.info("%s goes on", self._stage.name)
                self.outage = None
                for letter in (m.message for m in messages if isinstance(m.message, DeadLetter)):
                    metrics.DEAD_LETTERS.labels(self._stage.name, letter.code).inc()
                return None
            metrics.RETRIES.labels(self._stage.name, cause).inc()
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
