"""The whole of memstream on one machine: servers, workers and the API."""

import asyncio
import operator
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

from ...schemas.env_file import write_env_file
from ...schemas.errors import Outage
from ...schemas.settings import Settings
from ..console import console
from .processes import LOOPBACK, Child, Supervisor
from .servers import Broker, Servers

_SERVER_WARM_UP_SECONDS = 90
_LOCAL_DEFAULTS = {"MEMSTREAM_SESSION_TIMEOUT_SECONDS": "6"}  # no network delays a heartbeat on loopback

# A throwaway stack ignores any graph or bucket that the environment names, listens on loopback and asks for no key.
_THROWAWAY = {
    "ARANGODB_URL": "",
    "BLOB_BUCKET": "",
    "MEMSTREAM_MAPPINGS_FILE": "",
    "MEMORY_OS_PORT": "0",
    "MEMSTREAM_HOST": LOOPBACK,
    **dict.fromkeys(["MEMSTREAM_API_KEY", "MEMORY_OS_API_KEY"], ""),
    **dict.fromkeys(["MEMSTREAM_REQUIRE_AUTH", "MEMORY_OS_REQUIRE_API_KEY", "MEMORY_OS_REQUIRE_JWT"], "false"),
}


class WorkerPlan(NamedTuple):
    name: str = "worker-1"
    stages: tuple[str, ...] = ()  # if this is empty, the worker runs every stage
    module: str = "memstream.ops"
    processes: int | None = None  # None leaves it to the settings

    @classmethod
    def several(cls, count: int) -> list["WorkerPlan"]:
        return [cls(f"worker-{number}") for number in range(1, count + 1)]


class Stack:
    def __init__(
        self,
        supervisor: Supervisor,
        overrides: Mapping[str, str],
        broker: Broker,
        workers: Sequence[WorkerPlan],
        set_up: Callable[[Callable[[], object]], object] = operator.call,
    ) -> None:
        """Returns once everything is ready. `overrides` are settings, by variable name.

        `set_up` runs the steps that load the model and the stores' drivers.
        """
        self._supervisor = supervisor
        self.env_file = supervisor.folder / "env"
        self.env_file.unlink(missing_ok=True)
        given = Settings.load(overrides)
        set_up(lambda: _download_model(given))  # here, where the user sees the progress

        console.print("Starting Kafka, MongoDB, Redis and Milvus")
        self.servers = servers = Servers(supervisor)
        defaults = _LOCAL_DEFAULTS | {"MEMSTREAM_BLOB_DIR": str(supervisor.folder / "blobs")}
        environment = defaults | given.as_env() | servers.start(broker, given)
        api_port = int(environment.get("MEMORY_OS_PORT", 0)) or servers.port("api")
        environment |= {"MEMORY_OS_PORT": str(api_port), "MEMSTREAM_URL": f"http://{LOOPBACK}:{api_port}"}
        # A worker that somebody starts from the env file must not take the metrics port of ours.
        self.settings = Settings.load(environment | {"MEMSTREAM_METRICS_PORT": "0"})
        set_up(lambda: asyncio.run(initialise_when_up(self.settings)))

        console.print("Starting the stages and the API")
        self._urls: dict[Child, str] = {}
        self._workers = []
        for name, stages, module, processes in workers:
            port, command = servers.port(name), [module, "worker", *(f"--stages={stage}" for stage in stages)]
            own = {"MEMSTREAM_METRICS_PORT": str(port)} | ({"MEMSTREAM_PROCESSES": str(processes)} if processes else {})
            self._workers.append(self._spawn(command, name, port, own))
        self._spawn(["memstream.ops", "api"], "api", api_port, {})
        for child, url in self._urls.items():
            child.wait_until(lambda url=url: is_ready(url))
        self._write_env()

    @property
    def children(self) -> list[Child]:
        return self._supervisor.children

    @property
    def worker_urls(self) -> list[str]:
        return [self._urls[worker] for worker in self._workers]

    def _spawn(self, command: list[str], name: str, port: int, extra: dict[str, str]) -> Child:
        child = self._supervisor.spawn(name, [sys.executable, "-m", *command], self.settings.as_env() | extra)
        self._urls[child] = f"http://{LOOPBACK}:{port}"
        return child

    def _write_env(self) -> None:
        listed = {
            "MEMORY_OS_MONGODB_DATABASE": self.settings.mongodb_database,
            "MEMSTREAM_WORKER_PIDS": ",".join(str(worker.pid) for worker in self._workers),
            "MEMSTREAM_METRICS_URLS": ",".join(f"{url}/metrics" for url in self._urls.values()),
        }
        write_env_file(self.env_file, self.settings.as_env() | listed)

    def supervise(self) -> None:
        """Restart any child process that ends, until this one is interrupted."""
        while True:
            time.sleep(1)
            for child in self._supervisor.children:
                if child.exit_status is not None:
                    console.print(f"{child.name} ended with status {child.exit_status}; restarting it. See {child.log}")
                    child.stop()
                    child.start()
                    self._write_env()


@contextmanager
def throwaway_stack(
    overrides: Mapping[str, str], broker: Broker, workers: Sequence[WorkerPlan] = (WorkerPlan(),)
) -> Iterator[Stack]:
    folder = Path(tempfile.mkdtemp(prefix="memstream-stack-"))
    with Supervisor(folder, throwaway=True) as supervisor:
        yield Stack(supervisor, throwaway_settings(overrides, folder), broker, workers)


def throwaway_settings(overrides: Mapping[str, str], folder: Path) -> dict[str, str]:
    return {**overrides, **_THROWAWAY, "MEMSTREAM_BLOB_DIR": str(folder / "blobs")}


def _download_model(settings: Settings) -> None:
    from ...cognition.embedding.loading import load_embedder

    load_embedder(settings)


def is_ready(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health/ready", timeout=10, trust_env=False, verify=False).is_success
    return False


async def initialise_when_up(settings: Settings) -> None:
    """Set up the stores, trying again for a while, since a new server accepts connections before it can answer."""
    from ...sinks.stores import Stores

    deadline = time.monotonic() + _SERVER_WARM_UP_SECONDS
    while True:
        try:
            async with Stores(settings) as stores:
                await stores.cluster.create_topics(settings.mappings)  # here nobody else creates the mapped topics
                return await stores.initialise()
        except Outage as outage:
            if outage.store in ("arangodb", "blobs") or time.monotonic() > deadline:  # we start neither of those
                raise
            await asyncio.sleep(0.3)
