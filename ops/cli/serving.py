"""The two long-running processes."""

import asyncio
import gc
import logging
import os
import signal
import socket
from typing import TYPE_CHECKING, Annotated

import typer

from ...schemas.errors import Outage, SetupError
from ...schemas.topics import StageName
from ..logs import start_logging
from .options import EnvFile, settings_of, with_stores

if TYPE_CHECKING:
    from ...sinks.stores import Stores

log = logging.getLogger(__name__)


def worker(
    context: typer.Context,
    stages: Annotated[
        list[str] | None, typer.Option(help=f"Comma-separated, of: {', '.join(StageName)}.", show_default="all")
    ] = None,
    env_file: EnvFile = None,
) -> None:
    """Run stages. Workers that run the same stage share its partitions."""
    names = [name.strip() for given in stages or () for name in given.split(",")]
    if unknown := [name for name in names if name not in list(StageName)]:
        raise SetupError(f"there is no stage {unknown[0]!r}: choose from {', '.join(StageName)}")

    async def run(stores: "Stores") -> None:
        from ...topologies.worker import Worker, build_stages

        await stores.verify()
        running = Worker(build_stages([StageName(name) for name in names] or list(StageName), stores), stores)
        start_logging(stores.settings)
        _tune_interpreter()
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        failure = await running.run(stop)
        # A crashed app's consumer thread, or a call stuck on a dead store, would keep the interpreter from exiting.
        os._exit(1 if failure else 0)

    with_stores(settings_of(context, env_file), run)


def api(context: typer.Context, env_file: EnvFile = None) -> None:
    """Serve the HTTP API."""

    async def run(stores: "Stores") -> None:
        import uvicorn

        from ...cognition.embedding.loading import load_embedder
        from ...recall.http.app import check_exposure, create_app
        from ...recall.retrieve.retriever import Retriever
        from ...sinks.stores import with_fix
        from ...sinks.vectors import Encoder

        settings = stores.settings
        check_exposure(settings)
        await stores.mongo.ping()
        degraded = None
        try:
            await stores.verify()
        except Outage as outage:  # a restart in an outage must not take away the search that still works
            degraded = with_fix(outage)
        retriever = Retriever(stores, Encoder(load_embedder(settings)))
        try:
            family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
            listener = socket.create_server((settings.host, settings.api_port), family=family)
        except OSError as error:
            raise SetupError(
                f"cannot listen on {settings.host}:{settings.api_port} ({error.strerror}): "
                "set MEMORY_OS_PORT to a free port, or correct MEMSTREAM_HOST"
            ) from error
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
        start_logging(stores.settings)
        if degraded:
            log.warning("starting degraded, as %s", degraded)
        log.info("the API is at http://%s:%s", *listener.getsockname()[:2])
        _tune_interpreter()
        config = uvicorn.Config(create_app(retriever), log_config=None, access_log=False, timeout_graceful_shutdown=5)
        dropping_erased = asyncio.create_task(retriever.indexes.drop_erased())
        await uvicorn.Server(config).serve([listener])
        dropping_erased.cancel()

    with_stores(settings_of(context, env_file), run)


def _tune_interpreter() -> None:
    # The libraries' objects never die, and a batch's die without the collector, so looking at them is wasted.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
