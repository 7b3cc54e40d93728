"""A worker: several stages in one process, with their ticks, health routes and metrics."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, suppress

from prometheus_client import generate_latest

from ..schemas import metrics
from ..sinks.stores import Stores
from ..streams.stage import Stage
from .health import Health, serve_health
from .probe import Probe
from .stage_app import StageApp
from .ticks import run_ticks

log = logging.getLogger(__name__)

_WATCH_SECONDS, _JOINING_WATCH_SECONDS = 1, 0.25
_STOP_SECONDS = 10


class Worker:
    def __init__(self, stages: Sequence[Stage], stores: Stores) -> None:
        self._stores = stores
        self._apps = [StageApp(stage, stores) for stage in stages]
        self._tasks: list[asyncio.Task[None]] = []
        self._probe = Probe(self._apps, stores)

    async def run(self, stop: asyncio.Event, reporting: AbstractAsyncContextManager[None] | None = None) -> str | None:
        """Run until `stop` is set or a stage fails. Return the failure, after which the process must exit.

        `reporting` takes the place of the routes for health and metrics.
        """
        await self._stores.claim_blob_store()
        async with reporting or serve_health(self, self._stores.settings):
            return await self._run(stop)

    async def _run(self, stop: asyncio.Event) -> str | None:
        self._tasks = [asyncio.create_task(app.start()) for app in self._apps]
        self._tasks += [asyncio.create_task(run_ticks(app, self._stores)) for app in self._apps]
        self._tasks.append(asyncio.create_task(self._probe.run()))
        try:
            while not (stop.is_set() or self.failure):
                for app in self._apps:
                    app.app.batch_consumer.rejoin_after_group_error()
                with suppress(TimeoutError):
                    async with asyncio.timeout(_JOINING_WATCH_SECONDS if self._stages_not_ready else _WATCH_SECONDS):
                        await stop.wait()
            if self.failure:
                crashes = [*(app.app.crash_reason for app in self._apps), *self._errors]
                log.critical("%s", self.failure, exc_info=next(filter(None, crashes), None))
            return self.failure
        finally:
            stopping = [asyncio.create_task(app.stop()) for app in self._apps]
            await asyncio.wait(stopping, timeout=_STOP_SECONDS)  # a crashed app may never stop
            for task in (*stopping, *self._tasks):
                task.cancel()

    @property
    def _errors(self) -> list[BaseException]:
        return [error for task in self._tasks if task.done() and not task.cancelled() and (error := task.exception())]

    @property
    def failure(self) -> str | None:
        failures = [
            *(app.failure for app in self._apps),
            *(f"the worker failed: {type(e).__name__}" for e in self._errors),
        ]
        return next(filter(None, failures), None)

    @property
    def _stages_not_ready(self) -> dict[str, str]:
        return {str(app.name): why for app in self._apps if (why := app.not_ready)}

    async def health(self) -> Health:
        return Health(self.failure, self._stages_not_ready | self._probe.problems)

    async def metrics(self) -> bytes:
        for app in self._apps:
            metrics.STAGE_READY.labels(app.name).set(app.not_ready is None)
        return generate_latest()
