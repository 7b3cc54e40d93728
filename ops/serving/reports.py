"""How a worker's parent asks its processes for their health and metrics: a line break, answered by a line of JSON."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from pydantic import BaseModel

from ...topologies.health import Health, Monitored

_LONGEST_REPORT_BYTES = 2**26
ANSWER_SECONDS = 5


class Report(BaseModel):
    health: Health
    metrics: str


@asynccontextmanager
async def answer_parent(worker: Monitored, channel: socket.socket) -> AsyncIterator[None]:
    async def answer() -> None:
        reader, writer = await asyncio.open_connection(sock=channel)
        with suppress(ConnectionError):
            while True:  # the first report is not asked for, and tells that the process has started
                report = Report(health=await worker.health(), metrics=(await worker.metrics()).decode())
                writer.write(report.model_dump_json().encode() + b"\n")
                if not await reader.read(1024):
                    return

    answering = asyncio.create_task(answer())
    try:
        yield
    finally:
        answering.cancel()


class Reports:
    """The parent's end."""

    def __init__(self, channel: socket.socket) -> None:
        self.last = Report(health=Health(None, {}), metrics="")
        self._channel = channel
        self._writer: asyncio.StreamWriter | None = None
        self._answered = asyncio.Event()

    async def read(self) -> None:
        reader, self._writer = await asyncio.open_connection(sock=self._channel, limit=_LONGEST_REPORT_BYTES)
        with suppress(ConnectionError):
            while (line := await reader.readline()).endswith(b"\n"):
                self.last = Report.model_validate_json(line)
                self._answered.set()

    async def wait_for_start(self) -> None:
        await self._answered.wait()

    async def refresh(self) -> bool:
        """Bring `last` up to date, and return False if the process does not answer."""
        if self._writer and self._answered.is_set():  # otherwise a question is still open
            self._answered.clear()
            self._writer.write(b"\n")
        with suppress(TimeoutError):
            return await asyncio.wait_for(self._answered.wait(), ANSWER_SECONDS)
        return False
