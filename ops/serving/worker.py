"""The process that runs a worker's stages."""

import asyncio
import os
import socket
from collections.abc import Collection

from ...schemas.settings import Settings
from ...schemas.topics import StageName
from ..logs import start_logging
from . import interpreter
from .forking import STOP_SIGNALS
from .reports import answer_parent


def run_stages(names: Collection[StageName], settings: Settings, parent: socket.socket | None = None) -> None:
    """Ends the process. With a `parent`, it reports to that, and opens no port of its own."""
    interpreter.before_loading()
    asyncio.run(_run(names, settings, parent))


async def _run(names: Collection[StageName], settings: Settings, parent: socket.socket | None) -> None:
    from ...sinks.stores import Stores
    from ...topologies.stages import build_stages
    from ...topologies.worker import Worker

    async with Stores(settings) as stores:
        await stores.verify()
        worker = Worker(build_stages(names, stores), stores)
        start_logging(settings)
        interpreter.after_loading()
        stop = asyncio.Event()
        for number in STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        trimming = asyncio.create_task(interpreter.return_freed_memory())
        failure = await worker.run(stop, answer_parent(worker, parent) if parent else None)
        trimming.cancel()
        # A crashed app's consumer thread, or a call stuck on a dead store, would keep the interpreter from exiting.
        os._exit(1 if failure else 0)
