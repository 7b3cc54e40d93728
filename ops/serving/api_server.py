"""The API's HTTP server."""

import asyncio
from contextlib import suppress
from types import FrameType

import uvicorn


class ApiServer(uvicorn.Server):
    """uvicorn wakes ten times a second to see whether it should exit. This one is told, and wakes once."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self._loop = asyncio.get_running_loop()
        self._signalled = asyncio.Event()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        self._loop.call_soon_threadsafe(self._signalled.set)

    async def main_loop(self) -> None:
        while not await self.on_tick(0):  # tick 0 renews the Date header
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._signalled.wait()
