"""Copy all that a deployment holds into a file, and from that file into a fresh deployment.

Two things change on the way. The topic prefix and the blob folder become those of the new deployment. Every time moves
forward by the age of the sample, so that a test always finds it as an upgrade would, just after the release stopped.
"""

import base64
import gzip
import re
import time
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from bson import Timestamp, json_util
from confluent_kafka import Consumer, TopicPartition
from pymilvus import CollectionSchema
from pymongo import IndexModel

from support.waiting import SECONDS

FOLDER = Path(__file__).parent
PARTITIONS = 4
TENANT = "acme"
PAYLOAD = b"hive,frames\nnorth,9\n"
INPUT_TOPICS = {"events": "intake", "commands": "commands"}  # with the stage that reads each

_VECTOR = "embedding_vector"
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d")
_JSON = json_util.RELAXED_JSON_OPTIONS.with_options(tz_aware=True)


def samples():
    return sorted(FOLDER.glob("sample-*.json.gz"))


def blob_folder(rig):
    return Path(rig.environment["MEMSTREAM_BLOB_DIR"]).resolve()


def _own_names(rig):
    return {"<blob folder>": blob_folder(rig).as_uri(), "<topic prefix>": rig.topic("")}


def _member_of(rig, stage):
    group = rig.environment["MEMSTREAM_GROUP_PREFIX"] + stage
    return Consumer({"bootstrap.servers": rig.environment["KAFKA_BOOTSTRAP_SERVERS"], "group.id": group})


def committed_offsets(rig, stage, topic):
    consumer = _member_of(rig, stage)
    found = consumer.committed([TopicPartition(rig.topic(topic), number) for number in range(PARTITIONS)], SECONDS)
    consumer.close()
    return [max(0, partition.offset) for partition in found]


# Saving


def save(rig, path, records, notes):
    """`records` are the Kafka records to keep, by topic, and `notes` is whatever else the tests need to know."""
    blobs = blob_folder(rig)
    sample = {
        "made_at": int(time.time()),
        "mongo": {name: list(rig.mongo[name].find()) for name in sorted(rig.mongo.list_collection_names())},
        "indexes": {name: list(rig.mongo[name].list_indexes()) for name in sorted(rig.mongo.list_collection_names())},
        "milvus": {name: _read_vectors(rig, name) for name in sorted(rig.milvus.list_collections())},
        "redis": {key: _read_key(rig, key) for key in sorted(rig.redis.keys())},
        "blobs": {file.relative_to(blobs).as_posix(): file.read_text() for file in blobs.rglob("*") if file.is_file()},
        "kafka": {topic: list(map(_read_record, kept)) for topic, kept in records.items()},
        "offsets": {topic: committed_offsets(rig, stage, topic) for topic, stage in INPUT_TOPICS.items()},
        **notes,
    }
    text = json_util.dumps(sample, json_options=_JSON, indent=1)
    for placeholder, name in _own_names(rig).items():
        text = text.replace(name, placeholder)
    assert rig.supervisor.folder.name not in text, "the sample would hold a path of this machine"
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def _read_vectors(rig, collection):
    description = rig.milvus.describe_collection(collection)
    rows = [
        row | {_VECTOR: base64.b64encode(np.asarray(row[_VECTOR], "<f4").tobytes()).decode()}
        for row in rig.vectors(collection).values()
    ]
    assert len(rows) == len(rig.milvus.query(collection, 'user_key != ""', limit=16_000)), "two rows share a source"
    return {"fields": description["fields"], "properties": description["properties"], "rows": rows}


def _read_key(rig, key):
    value = rig.redis.lrange(key, 0, -1) if rig.redis.type(key) == "list" else rig.redis.get(key)
    return {"value": value, "ttl": rig.redis.ttl(key)}


def _read_record(record):
    return {
        "partition": record.partition(),
        "offset": record.offset(),
        "key": record.key().decode() if record.key() else None,
        "headers": {name: value.decode() for name, value in record.headers() or ()},
        "value": record.value().decode(),
    }


# Restoring


def restore(rig, path):
    """Fill a deployment that has not been initialised, run `init` on it as an upgrade does, and return the sample."""
    sample = _read(rig, path)
    for name, documents in sample["mongo"].items():
        rig.mongo[name].create_indexes([_index(**index) for index in sample["indexes"][name]])
        if documents:
            rig.mongo[name].insert_many(documents)
    for name, collection in sample["milvus"].items():
        _write_vectors(rig, name, **collection)
    for key, held in sample["redis"].items():
        _write_key(rig, key, **held)
    for key, text in sample["blobs"].items():
        (blob_folder(rig) / key).parent.mkdir(parents=True, exist_ok=True)
        (blob_folder(rig) / key).write_text(text)
    _write_topics(rig, sample["kafka"], sample["offsets"])
    rig.with_stores(lambda stores: stores.initialise())
    return sample


def _read(rig, path):
    text = gzip.decompress(path.read_bytes()).decode()
    age = int(time.time()) - json_util.loads(text)["made_at"] - 1
    text = _TIME.sub(lambda found: (datetime.fromisoformat(found[0]) + timedelta(seconds=age)).isoformat(), text)
    for placeholder, name in _own_names(rig).items():
        text = text.replace(placeholder, name)
    sample = json_util.loads(text, json_options=_JSON)
    for document in (document for documents in sample["mongo"].values() for document in documents):
        if changed := document.get("changed"):
            document["changed"] = Timestamp(changed.time + age, changed.inc)
    for row in (row for collection in sample["milvus"].values() for row in collection["rows"]):
        row["created_at"] += age
        row[_VECTOR] = np.frombuffer(base64.b64decode(row[_VECTOR]), "<f4").tolist()
    return sample


def _index(key, v, **options):
    return IndexModel(list(key.items()), **options)


def _write_vectors(rig, name, fields, properties, rows):
    index = rig.milvus.prepare_index_params()
    index.add_index(_VECTOR, index_type="FLAT", metric_type="COSINE")
    schema = CollectionSchema.construct_from_dict({"fields": fields})
    rig.milvus.create_collection(
        name, schema=schema, index_params=index, consistency_level="Strong", properties=properties
    )
    rig.milvus.insert(name, rows)


def _write_key(rig, key, value, ttl):
    if isinstance(value, list):
        rig.redis.rpush(key, *value)
    else:
        rig.redis.set(key, value)
    if ttl > 0:
        rig.redis.expire(key, ttl)


def _write_topics(rig, records, offsets):
    """The input topics are kept whole, because tombstones name offsets in them. The others hold only what waits."""
    producer = rig.producer(**{"enable.idempotence": True})
    producer.list_topics(timeout=SECONDS)  # the broker may still be starting
    rig.with_stores(lambda stores: stores.cluster.create_topics())
    outcomes = Counter()
    for topic, kept in records.items():
        for record in kept:
            fields = {name: record[name] for name in ("partition", "key", "headers", "value")}
            producer.produce(rig.topic(topic), **fields, on_delivery=lambda error, _: outcomes.update([error]))
    assert (producer.flush(SECONDS), list(outcomes)) == (0, [None])
    for topic, stage in INPUT_TOPICS.items():
        consumer = _member_of(rig, stage)
        done = [TopicPartition(rig.topic(topic), number, offset) for number, offset in enumerate(offsets[topic])]
        consumer.commit(offsets=done, asynchronous=False)
        consumer.close()
