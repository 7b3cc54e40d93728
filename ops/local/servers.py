"""Private Kafka, MongoDB, Redis and Milvus servers, on loopback."""

import base64
import json
import sys
import uuid
from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum

from ...schemas.errors import SetupError
from ...schemas.settings import Settings
from ...schemas.topics import Topic
from ..console import console
from . import programs
from .processes import LOOPBACK, Child, Supervisor, free_port, is_listening

MEMORY_BROKER_PARTITIONS = 4  # librdkafka's in-memory broker gives every topic this many

# The environment may hold the credentials of another cluster. These settings clear them for the private one.
OPEN_KAFKA = {"MEMSTREAM_KAFKA_SECURITY_PROTOCOL": "PLAINTEXT"} | {
    f"MEMSTREAM_KAFKA_{name}": "" for name in ("USERNAME", "PASSWORD", "CA_FILE", "CERT_FILE")
}


class Broker(StrEnum):
    AUTO = "auto"  # Kafka, or the in-memory cluster where Kafka cannot be downloaded
    KAFKA = "kafka"
    MEMORY = "memory"


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


class Servers:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._folder = supervisor.folder
        self._ports_file = self._folder / "ports.json"
        self._ports: dict[str, int] = json.loads(self._ports_file.read_text()) if self._ports_file.exists() else {}
        self._given: set[int] = set()
        self._starting: list[tuple[Child, Callable[[], bool]]] = []
        self.children: dict[str, Child] = {}
        self.broker = Broker.KAFKA

    def port(self, name: str) -> int:
        """Return the port used last time if it is free, so that clients need no new settings after a restart."""
        port = free_port(self._ports.get(name, 0))
        while port in self._given:
            port = free_port()
        self._given.add(port)
        self._ports[name] = port
        self._ports_file.write_text(json.dumps(self._ports))
        return port

    def start(self, broker: Broker, settings: Settings) -> dict[str, str]:
        """Start the broker, MongoDB, Redis and Milvus, and return the settings that reach them."""
        mongod, redis = programs.find(programs.MONGOD), programs.find(programs.REDIS)
        environment = self._broker(broker, settings)
        environment |= self.mongo(mongod) | self.redis(redis) | self.milvus()
        self.wait()
        return environment

    def wait(self) -> None:
        while self._starting:
            child, ready = self._starting.pop()
            child.wait_until(ready)

    def _spawn(
        self, name: str, port: int, command: Iterable[object], environment: dict[str, str] | None = None
    ) -> None:
        self.children[name] = self._supervisor.spawn(name, list(command), environment)
        self._starting.append((self.children[name], lambda: is_listening(port)))

    def _data(self, name: str) -> str:
        (self._folder / name).mkdir(exist_ok=True)
        return str(self._folder / name)

    def _broker(self, broker: Broker, settings: Settings) -> dict[str, str]:
        if broker is not Broker.MEMORY:
            try:
                return self.kafka()
            except programs.DownloadError as error:
                if broker is Broker.KAFKA:
                    raise
                console.print(f"{error}. Going on with the in-memory broker, which is not Apache Kafka.")
        self.broker = Broker.MEMORY
        address = self._folder / "memory-broker"
        address.unlink(missing_ok=True)
        topics = [settings.topic(topic) for topic in Topic]
        command = [sys.executable, "-m", f"{__package__}.memory_broker", address, *topics]
        self._supervisor.spawn("memory-broker", command).wait_until(address.exists)
        return OPEN_KAFKA | {
            "KAFKA_BOOTSTRAP_SERVERS": address.read_text(),
            "MEMSTREAM_PARTITIONS": str(MEMORY_BROKER_PARTITIONS),
            "MEMSTREAM_KAFKA_IDLE_FETCH_SECONDS": "0.25",  # it holds a fetch to the end, even if records come
        }

    def kafka(self, listeners: Mapping[str, int] = {}, extra: Mapping[str, object] = {}) -> dict[str, str]:
        """Start Kafka. `listeners` adds ports by listener name, and `extra` adds broker properties."""
        port, controller = self.port("kafka"), self.port("kafka-controller")
        addresses = ",".join(f"{name}://{LOOPBACK}:{at}" for name, at in {"PLAINTEXT": port, **listeners}.items())
        node = {
            "node.id": 1,
            "controller.quorum.voters": f"1@{LOOPBACK}:{controller}",
            "listeners": f"{addresses},CONTROLLER://{LOOPBACK}:{controller}",
            "advertised.listeners": addresses,
        }
        self.kafka_node("kafka", port, new_cluster_id(), {**node, **extra})
        return OPEN_KAFKA | {"KAFKA_BOOTSTRAP_SERVERS": f"{LOOPBACK}:{port}"}

    def kafka_node(self, name: str, port: int, cluster_id: str, own: Mapping[str, object], heap_mb: int = 768) -> None:
        """Start a broker that is also a controller. `own` gives at least its id, its listeners and the voters."""
        java = [programs.find(programs.JAVA), "-XX:+UseSerialGC", "-XX:-UsePerfData", "-cp", programs.kafka_classpath()]
        java.append("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
        config = self._folder / f"{name}.properties"
        properties = {
            "process.roles": "broker,controller",
            "controller.listener.names": "CONTROLLER",
            "log.dirs": f"../{name}",  # Kafka runs in logs/. An absolute path may hold characters that it misreads.
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 8 * 1024 * 1024,
            "metadata.max.idle.interval.ms": 0,  # or an idle controller writes to its log twice a second
            "num.network.threads": 2,  # each thread of these two kinds wakes three times a second
            "num.io.threads": 4,
            **own,
        }
        config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        if not (self._folder / name / "meta.properties").exists():
            storage_tool = ["-XX:TieredStopAtLevel=1", "kafka.tools.StorageTool", "format"]
            formatter = self._supervisor.spawn(name, [*java, *storage_tool, f"--cluster-id={cluster_id}", "-c", config])
            formatter.wait_until(lambda: formatter.exit_status is not None)
            self._supervisor.children.remove(formatter)
            formatter.stop()
            if formatter.exit_status:
                raise SetupError(f"Kafka's storage could not be formatted: {formatter.last_words}")
        # Use only the JVM's quick compiler: on a small machine the optimising one costs more CPU than it saves.
        self._spawn(name, port, [*java, f"-Xmx{heap_mb}m", "-XX:TieredStopAtLevel=1", "kafka.Kafka", config])

    def mongo(self, program: object, name: str = "mongo", extra: Iterable[object] = ()) -> dict[str, str]:
        port = self.port(name)
        options = ["--bind_ip", LOOPBACK, "--port", port, "--nounixsocket", "--quiet", "--wiredTigerCacheSizeGB", 0.25]
        options += ["--setParameter", "diagnosticDataCollectionEnabled=false"]  # half of what it does when idle
        self._spawn(name, port, [program, "--dbpath", self._data(name), *options, *extra])
        return {"MEMORY_OS_MONGODB_URI": f"mongodb://{LOOPBACK}:{port}"}

    def redis(self, program: object) -> dict[str, str]:
        port = self.port("redis")
        options = ["--bind", LOOPBACK, "--port", port, "--appendonly", "yes", "--save", "", "--databases", 128]
        self._spawn("redis", port, [program, "--dir", self._data("redis"), *options])
        return {"REDIS_URL": f"redis://{LOOPBACK}:{port}/0"}

    def milvus(self) -> dict[str, str]:
        port = self.port("milvus")
        # With more than one worker, concurrent upserts corrupt Milvus Lite's write-ahead log.
        options = ["--data-dir", self._data("milvus"), "--host", LOOPBACK, "--port", port, "--max-workers", 1]
        small_memtable = {"MILVUS_LITE_MEMTABLE_MEMORY_LIMIT_BYTES": "2000000"}  # unflushed rows are slow to read
        self._spawn(
            "milvus", port, [sys.executable, "-m", f"{__package__}.milvus_server", "server", *options], small_memtable
        )
        return {"MILVUS_URI": f"http://{LOOPBACK}:{port}", "MILVUS_TOKEN": ""}
