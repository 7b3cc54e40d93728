"""Runs librdkafka's mock Kafka cluster, which stores nothing on disk: `python -m ... ADDRESS_FILE TOPIC...`."""

import sys
from pathlib import Path

from confluent_kafka import Producer


def main(address_file: Path, topics: list[str]) -> None:
    host = Producer({"test.mock.num.brokers": 1, "log_level": 3})
    for topic in topics:
        host.list_topics(topic, timeout=10)  # the mock has no CreateTopics, but creates a topic that is looked up
    (broker,) = host.list_topics(timeout=10).brokers.values()
    draft = address_file.with_suffix(".tmp")
    draft.write_text(f"{broker.host}:{broker.port}")
    draft.replace(address_file)
    while True:
        host.poll(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
