"""The parent of a worker's processes. It runs no stage, and answers for them all on the metrics port."""

import asyncio
import logging
import socket
from collections.abc import Callable, Sequence
from functools import partial

from prometheus_client import REGISTRY, generate_latest

from ...schemas.settings import Settings
from ...topologies.health import Health, serve_health
from ..logs import start_logging
from .combining import combine
from .forking import STOP_SECONDS, STOP_SIGNALS, Forked
from .reports import ANSWER_SECONDS, Reports

log = logging.getLogger(__name__)

_OWN_METRICS = ["process_cpu_seconds_total", "process_resident_memory_bytes", "process_virtual_memory_bytes"]


def run_processes(
    settings: Settings, shares: Sequence[Settings], work: Callable[[Settings, socket.socket], object]
) -> bool:
    """Run `work` for each share until a signal comes or one of them ends. Return whether all stopped cleanly."""
    children: list[Forked] = []
    try:
        children.extend(Forked(partial(work, share)) for share in shares)
        return asyncio.run(_Parent(children).run(settings))
    finally:
        for child in children:
            child.kill()


class _Parent:
    def __init__(self, children: Sequence[Forked]) -> None:
        self._children = {
            f"process {number} of {len(children)} (pid {child.process.pid})": child
            for number, child in enumerate(children, 1)
        }
        self._reports = {name: Reports(child.channel) for name, child in self._children.items()}

    async def run(self, settings: Settings) -> bool:
        stop = asyncio.Event()
        for number in STOP_SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        reading = [asyncio.create_task(reports.read()) for reports in self._reports.values()]
        stopping = asyncio.create_task(stop.wait())
        endings = {asyncio.create_task(_end_of(child)): name for name, child in self._children.items()}
        starts = asyncio.create_task(self._wait_for_starts())
        try:
            # As with one process, nothing is logged and no port is open until the set-up has been checked.
            await asyncio.wait([starts, stopping, *endings], return_when=asyncio.FIRST_COMPLETED)
            start_logging(settings)
            if len(self._children) > settings.partitions:
                log.warning("only %d of the processes get work, one for each partition", settings.partitions)
            if starts.done():
                async with serve_health(self, settings):
                    await asyncio.wait([stopping, *endings], return_when=asyncio.FIRST_COMPLETED)
            ended = [] if stop.is_set() else [name for ending, name in endings.items() if ending.done()]
        finally:
            for child in self._children.values():
                child.process.terminate()
            await asyncio.wait(endings, timeout=STOP_SECONDS)
            for task in (*reading, starts):
                task.cancel()
        for child in self._children.values():
            child.kill()
            child.raise_refusal()
        failed = [name for name, child in self._children.items() if name in ended or child.process.exitcode]
        for name in failed:
            log.critical("the worker has stopped, and %s %s", name, self._children[name].ending)
        return not failed

    async def _wait_for_starts(self) -> None:
        for reports in self._reports.values():
            await reports.wait_for_start()

    async def _silent(self) -> list[str]:
        """Ask every process for a report, and return the names of those that give none."""
        answered = await asyncio.gather(*(reports.refresh() for reports in self._reports.values()))
        return [name for name, answers in zip(self._reports, answered, strict=True) if not answers]

    async def health(self) -> Health:
        silent = dict.fromkeys(await self._silent(), f"it did not answer in {ANSWER_SECONDS} seconds")
        heard = {name: reports.last.health for name, reports in self._reports.items() if name not in silent}
        failures = silent | {name: health.failure for name, health in heard.items() if health.failure}
        problems = {what: why for health in heard.values() for what, why in health.problems.items()}
        return Health("; ".join(f"{name}: {why}" for name, why in failures.items()) or None, problems | silent)

    async def metrics(self) -> bytes:
        silent = await self._silent()
        texts = {name: reports.last.metrics for name, reports in self._reports.items()}
        outdated = [texts.pop(name) for name in silent]
        own = generate_latest(REGISTRY.restricted_registry(_OWN_METRICS)).decode()
        return combine([*texts.values(), own], outdated)


async def _end_of(child: Forked) -> None:
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(child.process.sentinel, ended.set)
    try:
        await ended.wait()
    finally:
        loop.remove_reader(child.process.sentinel)
    child.process.join()
