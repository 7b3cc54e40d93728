"""A worker's routes for health and metrics."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple, Protocol

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from ..schemas.errors import SetupError
from ..schemas.settings import Settings

log = logging.getLogger(__name__)


class Health(NamedTuple):
    failure: str | None  # why it is not live
    problems: dict[str, str]  # why it is not ready, by stage or store


class Monitored(Protocol):
    async def health(self) -> Health: ...

    async def metrics(self) -> bytes: ...


@asynccontextmanager
async def serve_health(worker: Monitored, settings: Settings) -> AsyncIterator[None]:
    async def live(_: web.Request) -> web.Response:
        failure = (await worker.health()).failure
        return web.json_response({"live": not failure, "failure": failure}, status=503 if failure else 200)

    async def ready(_: web.Request) -> web.Response:
        problems = (await worker.health()).problems
        return web.json_response({"ready": not problems, "problems": problems}, status=503 if problems else 200)

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=await worker.metrics(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    application = web.Application()
    application.add_routes(
        [web.get("/health/live", live), web.get("/health/ready", ready), web.get("/metrics", scrape)]
    )
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, settings.host, settings.metrics_port).start()
    except OSError as error:
        raise SetupError(
            f"cannot serve metrics on {settings.host}:{settings.metrics_port} ({error.strerror}): "
            "set MEMSTREAM_METRICS_PORT to a free port, or to 0 for any"
        ) from error
    host, port, *_ = runner.addresses[0]
    log.info("metrics and health at http://%s:%s", host, port)
    try:
        yield
    finally:
        await runner.cleanup()
