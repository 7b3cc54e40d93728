"""Three Kafka brokers and a MongoDB replica set, and the questions that find out who leads them.

A question's answer is None while nobody leads. Time-outs are short, so that a failover takes a few seconds.
"""

import json
from contextlib import suppress

import pymongo
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient
from pymongo.errors import PyMongoError

from memstream.ops.local import programs
from memstream.ops.local.processes import LOOPBACK
from memstream.ops.local.servers import OPEN_KAFKA, new_cluster_id

_MEMBERS = (1, 2, 3)
_ASK_SECONDS = 3
# By default, members on one small machine wake each other for every single document.
_LESS_CPU = [
    "oplogFetcherUsesExhaust=false",
    "oplogBatchDelayMillis=20",
    "replWriterThreadCount=1",
]
_REPLICATED = {
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 3_000,
    "replica.lag.time.max.ms": 10_000,
    "leader.imbalance.check.interval.seconds": 20,  # a broker that has come back leads again, which is one more move
    "initial.broker.registration.timeout.ms": 600_000,  # or a broker that starts on a busy machine may give up
}


class KafkaCluster:
    def __init__(self, servers, folder):
        self._folder = folder
        ports = {node: servers.port(f"kafka-{node}") for node in _MEMBERS}
        controllers = {node: f"{LOOPBACK}:{servers.port(f'kafka-controller-{node}')}" for node in _MEMBERS}
        self._addresses = {node: f"{LOOPBACK}:{port}" for node, port in ports.items()}
        cluster_id, voters = new_cluster_id(), ",".join(f"{node}@{at}" for node, at in controllers.items())
        for node, address in self._addresses.items():
            own = {
                "node.id": node,
                "controller.quorum.voters": voters,
                "listeners": f"PLAINTEXT://{address},CONTROLLER://{controllers[node]}",
                "advertised.listeners": f"PLAINTEXT://{address}",
            }
            servers.kafka_node(f"kafka-{node}", ports[node], cluster_id, _REPLICATED | own, heap_mb=384)
        self.members = {node: servers.children[f"kafka-{node}"] for node in _MEMBERS}
        bootstrap = {"KAFKA_BOOTSTRAP_SERVERS": ",".join(self._addresses.values())}
        self.environment = OPEN_KAFKA | bootstrap | {"MEMSTREAM_REPLICATION": "3"}

    def _admin(self, without=None):
        """A new client each time, since an old one may still be waiting for a broker that is frozen."""
        addresses = [address for node, address in self._addresses.items() if node != without]
        return AdminClient({"bootstrap.servers": ",".join(addresses), "log_level": 0})

    def is_whole(self):
        with suppress(KafkaException):
            cluster = self._admin().list_topics(timeout=_ASK_SECONDS)
            partitions = [partition for topic in cluster.topics.values() for partition in topic.partitions.values()]
            return len(cluster.brokers) == len(_MEMBERS) and all(len(p.isrs) == len(_MEMBERS) for p in partitions)
        return False

    def leader(self, topic, partition, without=None):
        with suppress(KafkaException, KeyError):
            leader = self._admin(without).list_topics(timeout=_ASK_SECONDS).topics[topic].partitions[partition].leader
            return leader if leader in _MEMBERS else None

    def coordinator(self, group, without=None):
        admin = self._admin(without)
        with suppress(KafkaException):
            return admin.describe_consumer_groups([group], request_timeout=_ASK_SECONDS)[group].result().coordinator.id

    def controller(self, without=None):
        """Brokers tell clients that a random one of them is the controller, so this reads the voters' own files."""
        files = [
            self._folder / f"kafka-{node}/__cluster_metadata-0/quorum-state" for node in _MEMBERS if node != without
        ]
        leaders = {json.loads(file.read_text())["leaderId"] for file in files}
        return leaders.pop() if len(leaders) == 1 and leaders <= set(_MEMBERS) else None


class ReplicaSet:
    def __init__(self, servers):
        options = ["--replSet", "faults", "--oplogSize", 256, *(f"--setParameter={one}" for one in _LESS_CPU)]
        program = programs.find(programs.MONGOD)
        uris = {node: servers.mongo(program, f"mongo-{node}", options)["MEMORY_OS_MONGODB_URI"] for node in _MEMBERS}
        self._hosts = {node: uri.removeprefix("mongodb://") for node, uri in uris.items()}
        self.members = {node: servers.children[f"mongo-{node}"] for node in _MEMBERS}
        self.environment = {"MEMORY_OS_MONGODB_URI": f"mongodb://{','.join(self._hosts.values())}/?replicaSet=faults"}

    def initiate(self):
        members = [{"_id": node, "host": host} for node, host in self._hosts.items()]
        settings = {"electionTimeoutMillis": 2_500, "heartbeatIntervalMillis": 500}
        with pymongo.MongoClient(self._hosts[1], directConnection=True) as client:
            client.admin.command("replSetInitiate", {"_id": "faults", "members": members, "settings": settings})

    def _hello(self, node):
        client = pymongo.MongoClient(self._hosts[node], directConnection=True, timeoutMS=_ASK_SECONDS * 1000)
        with client, suppress(PyMongoError):
            return client.admin.command("hello")
        return {}

    def is_whole(self):
        answers = [self._hello(node) for node in _MEMBERS]
        roles = sorted((bool(a.get("isWritablePrimary")), bool(a.get("secondary"))) for a in answers)
        return roles == [(False, True), (False, True), (True, False)]

    def primary(self, without=None):
        return next((node for node in _MEMBERS if node != without and self._hello(node).get("isWritablePrimary")), None)
