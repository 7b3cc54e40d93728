"""A throwaway stack of this code, whose processes can be restarted to empty their caches."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from ..local.processes import Child
from ..local.servers import Broker
from ..local.stack import Stack, WorkerPlan, is_ready, throwaway_stack
from .measured_stack import MeasuredStack, measuring
from .usage import Usage


class FreshStack(NamedTuple):
    measured: MeasuredStack
    local: Stack

    async def restart_api(self) -> None:
        await self._restart("api", self.local.settings.url)

    async def restart_worker(self) -> None:
        await self._restart(WorkerPlan().name, self.local.worker_urls[0])
        await self.measured.warm_up()

    async def _restart(self, name: str, url: str) -> None:
        child = next(child for child in self.local.children if child.name == name)
        await asyncio.to_thread(_restart, child, url)
        self.measured.usage.follow({name: child.pid})


def _restart(child: Child, url: str) -> None:
    child.stop()
    child.start()
    child.wait_until(lambda: is_ready(url))


@asynccontextmanager
async def fresh_stack(
    overrides: Mapping[str, str], workers: Sequence[WorkerPlan] = (WorkerPlan(),)
) -> AsyncIterator[FreshStack]:
    starting = throwaway_stack(overrides, Broker.KAFKA, workers)
    stack = await asyncio.to_thread(starting.__enter__)
    try:
        usage = Usage({child.name: child.pid for child in stack.children}, {"producer": [os.getpid()]})
        async with measuring(stack.settings, usage, stack.env_file.parent) as measured:
            yield FreshStack(measured, stack)
    finally:
        starting.__exit__(None, None, None)
