"""A worker: several stages in one process, with their ticks, health routes and metrics."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from ..schemas import metrics
from ..schemas.errors import SetupError
from ..sinks.stores import Stores
from ..streams.stage import Stage
from .probe import Probe
from .stage_app import StageApp
from .ticks import run_ticks

log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.25
_STOP_SECONDS = 10


class Worker:
    def __init__(self, stages: Sequence[Stage], stores: Stores) -> None:
        self._stores = stores
        self._apps = [StageApp(stage, stores) for stage in stages]
        self._tasks: list[asyncio.Task[None]] = []
        self._probe = Probe(self._apps, stores)

    async def run(self, stop: asyncio.Event) -> str | None:
        """Run until `stop` is set or a stage fails. Return the failure, after which the process must exit."""
        await self._stores.claim_blob_store()
        server = await self._serve()
        self._tasks = [asyncio.create_task(app.start()) for app in self._apps]
        self._tasks += [asyncio.create_task(run_ticks(app, self._stores)) for app in self._apps]
        self._tasks.append(asyncio.create_task(self._probe.run()))
        try:
            while not (stop.is_set() or self.failure):
                for app in self._apps:
                    app.app.batch_consumer.rejoin_after_group_error()
                    metrics.STAGE_READY.labels(app.name).set(app.not_ready is None)
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), _WATCH_SECONDS)
            if self.failure:
                crashes = [*(app.app.crash_reason for app in self._apps), *self._errors]
                log.critical("%s", self.failure, exc_info=next(filter(None, crashes), None))
            return self.failure
        finally:
            stopping = [asyncio.create_task(app.stop()) for app in self._apps]
            await asyncio.wait(stopping, timeout=_STOP_SECONDS)  # a crashed app may never stop
            for task in (*stopping, *self._tasks):
                task.cancel()
            await server.cleanup()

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
    def problems(self) -> dict[str, str]:
        return {str(app.name): app.not_ready for app in self._apps if app.not_ready} | self._probe.problems

    async def _serve(self) -> web.AppRunner:
        async def live(_: web.Request) -> web.Response:
            return web.json_response(
                {"live": not self.failure, "failure": self.failure}, status=503 if self.failure else 200
            )

        async def ready(_: web.Request) -> web.Response:
            problems = self.problems
            return web.json_response({"ready": not problems, "problems": problems}, status=503 if problems else 200)

        async def scrape(_: web.Request) -> web.Response:
            return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

        application = web.Application()
        application.add_routes(
            [web.get("/health/live", live), web.get("/health/ready", ready), web.get("/metrics", scrape)]
        )
        runner = web.AppRunner(application, access_log=None)
        await runner.setup()
        settings = self._stores.settings
        try:
            await web.TCPSite(runner, settings.host, settings.metrics_port).start()
        except OSError as error:
            raise SetupError(
                f"cannot serve metrics on {settings.host}:{settings.metrics_port} ({error.strerror}): "
                "set MEMSTREAM_METRICS_PORT to a free port, or to 0 for any"
            ) from error
        host, port, *_ = runner.addresses[0]
        log.info("metrics and health at http://%s:%s", host, port)
        return runner
