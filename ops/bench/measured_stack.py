"""A running stack that can be put under load and measured."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path
from typing import Any, Literal

import httpx
from prometheus_client.parser import text_string_to_metric_families

from ...schemas.base import in_parts
from ...schemas.errors import SetupError
from ...schemas.settings import Settings
from ...schemas.topics import Topic
from ...sinks.kafka.publisher import Outgoing
from ...sinks.stores import Stores
from .figures import Ingest, Latency
from .settling import PATIENCE_SECONDS, Settling
from .timing import Call, one_by_one, until
from .usage import Usage
from .workload import Turn, warm_up_turns

Route = Literal["search", "context"]

_PROBE_POLL_SECONDS = 0.05
_PACE_SECONDS = 0.02


class MeasuredStack:
    def __init__(self, stores: Stores, http: httpx.AsyncClient, usage: Usage, folder: Path) -> None:
        self.stores, self._http, self.usage, self._folder = stores, http, usage, folder
        self._numbers = count()

    async def warm_up(self) -> None:
        """Send a few events, so that the worker loads its word lists and opens its connections."""
        await self.ingest(warm_up_turns(f"warm-up-{next(self._numbers)}"))

    async def ingest(self, turns: Sequence[Turn]) -> Ingest:
        """Measure from the first publish until every segment is closed and no stage has work left."""
        messages, events = _messages(turns), self.stores.mongo.events
        goal, cpu_before = await events.estimate() + len(turns), self.usage.cpu_seconds()
        seconds = await (await self._publish(messages)).close_and_finish()
        cpu = self.usage.cpu_seconds_since(cpu_before)
        if missing := max(0, goal - await events.estimate()):
            raise SetupError(f"{missing:,} events were not stored, so the figures would be wrong")
        if unclosed := await events.count_open():
            raise SetupError(f"{unclosed:,} events are in no segment yet, so the figures would be wrong")
        return Ingest(
            events=len(turns),
            per_second=round(len(turns) / seconds, 1),
            cpu_ms_per_event={name: round(1000 * spent / len(turns), 3) for name, spent in cpu.items()},
            peak_mb={name: round(mb) for name, mb in self.usage.peak_mb.items()},
        )

    async def run(self, messages: Sequence[Outgoing] = ()) -> None:
        """Publish, and wait until no stage has work left."""
        await (await self._publish(messages)).finish()

    async def _publish(self, messages: Sequence[Outgoing]) -> Settling:
        settling = Settling(self.stores, self.usage.check_alive)
        for part in in_parts(messages, 1_000):
            await self.stores.publisher.publish(part)
        return settling

    @asynccontextmanager
    async def ingesting(self, turns: Sequence[Turn]) -> AsyncIterator[Callable[[], bool]]:
        """Ingest at full rate during the block. The function it gives says whether all are stored."""

        async def store() -> Settling:
            settling = await self._publish(_messages(turns))
            last = {turn.user: turn.user.event_key(turn.event_id) for turn in turns}
            while len(await self.stores.mongo.events.get(last, last.values())) < len(last):
                self.usage.check_alive()
                await asyncio.sleep(0.5)
            return settling

        storing = asyncio.create_task(store())
        try:
            yield storing.done
            await (await storing).close_and_finish()
        finally:
            storing.cancel()

    async def stream(self, turns: Sequence[Turn], per_second: float) -> None:
        messages, sent, started = _messages(turns), 0, time.perf_counter()
        while sent < len(messages):
            await asyncio.sleep(_PACE_SECONDS)
            due = int((time.perf_counter() - started) * per_second)
            await self.stores.publisher.publish(messages[sent:due])
            sent = due

    def reader(self, route: Route, user_id: str) -> Call:
        return lambda query: self._post(route, user_id=user_id, query=query)

    def writer(self, user_id: str) -> Call:
        return lambda content: self._post("memories", user_id=user_id, content=content)

    async def time_reads(self, route: Route, user_id: str, queries: Sequence[str]) -> Latency:
        """Requests go one at a time. The first loads the user's index, and does not count."""
        return Latency.of((await one_by_one(self.reader(route, user_id), queries))[1:])

    async def time_until_searchable(self, user_ids: Sequence[str], is_done: Callable[[], bool]) -> Latency:
        return Latency.of(await one_by_one(self._publish_and_find, until(is_done, user_ids), 0.1))

    async def _publish_and_find(self, user_id: str) -> None:
        code = f"parcel{next(self._numbers)}x"
        turn = Turn(user_id=user_id, event_id=code, session_id="s", name=None, content=f"Track {code}", timestamp=None)
        async with asyncio.timeout(PATIENCE_SECONDS):
            await self.stores.publisher.publish(_messages([turn]))
            while code not in await self._post("search", user_id=user_id, query=code, touch=False):  # noqa: ASYNC110
                await asyncio.sleep(_PROBE_POLL_SECONDS)

    async def records_by_worker(self, worker_urls: Sequence[str], stage: str) -> list[int]:
        pages = [(await self._http.get(f"{url}/metrics")).text for url in worker_urls]
        return [
            round(sample.value)
            for page in pages
            for family in text_string_to_metric_families(page)
            for sample in family.samples
            if sample.name == "memstream_records_total" and sample.labels["stage"] == stage
        ]

    async def stored_bytes(self) -> dict[str, int]:
        """The sizes include indexes. Kafka's and MongoDB's data is compressed, and Redis's is in memory."""
        files = {"kafka": self._folder.glob("kafka/memory.*/*.log"), "milvus": self._folder.glob("milvus/**/*")}
        sizes = {name: sum(path.stat().st_size for path in paths if path.is_file()) for name, paths in files.items()}
        return sizes | {"mongo": await self.stores.mongo.size(), "redis": await self.stores.mirror.size()}

    async def _post(self, route: str, **body: Any) -> str:
        try:
            response = await self._http.post(f"/api/v1/{route}", json=body)
        except httpx.TransportError as error:
            raise SetupError(f"/{route} gave no answer ({type(error).__name__})") from error
        is_whole = response.is_success and response.status_code != httpx.codes.ACCEPTED
        if not is_whole or response.json().get("degraded"):
            raise SetupError(f"/{route} failed or was degraded, so the figures would be wrong: {response.text[:200]}")
        return response.text


@asynccontextmanager
async def measuring(settings: Settings, usage: Usage, folder: Path) -> AsyncIterator[MeasuredStack]:
    """Connect to a stack that has just started, and warm it up."""
    http = httpx.AsyncClient(
        base_url=settings.url,
        timeout=PATIENCE_SECONDS,
        trust_env=False,
        limits=httpx.Limits(keepalive_expiry=2),  # well before the API closes an idle connection
    )
    async with Stores(settings) as stores, http:
        stack = MeasuredStack(stores, http, usage, folder)
        watching = asyncio.create_task(usage.watch_memory())
        try:
            await stack.warm_up()
            yield stack
        finally:
            watching.cancel()


def _messages(turns: Sequence[Turn]) -> list[Outgoing]:
    return [Outgoing(Topic.EVENTS, turn.model_dump_json(exclude_none=True).encode(), turn.user) for turn in turns]
