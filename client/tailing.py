"""A result topic as typed messages."""

import uuid
from contextlib import suppress
from typing import Any, Literal, get_args

import orjson
from pydantic import TypeAdapter

from ..schemas import results
from ..schemas.results import TOPIC_MODELS
from ..schemas.settings import Settings
from ..schemas.topics import Topic
from .errors import MemstreamError

ResultTopic = Literal["chains", "promotions", "archives", "facts", "results", "dead-letters"]
ResultMessage = (
    results.ChainResult
    | results.SegmentResult
    | results.ChainRemovedResult
    | results.FactResult
    | results.MemoryPromotedResult
    | results.ErasedResult
    | results.CommandResult
    | results.DeadLetter
)

_POLL_SECONDS = 0.25
_CONNECT_SECONDS = 10


class Tail:
    """A blocking consumer. A message is committed for the group once the next one is asked for."""

    def __init__(self, settings: Settings, topic: str, group: str | None, *, follow: bool) -> None:
        try:
            import confluent_kafka as kafka
        except ModuleNotFoundError:
            advice = (
                "`tail` needs confluent-kafka: install the client with its extra, as in pip install './client[tail]'"
            )
            raise MemstreamError("not_configured", advice) from None

        if (short := topic.removeprefix(settings.topic_prefix)) not in TOPIC_MODELS:
            raise ValueError(f"there is no result topic {topic!r}: choose from {', '.join(TOPIC_MODELS)}")
        if not settings.kafka_bootstrap_servers:
            raise MemstreamError("not_configured", "set KAFKA_BOOTSTRAP_SERVERS, or start `memstream up`")
        model, name = TOPIC_MODELS[Topic(short)], settings.topic(Topic(short))
        self._reader: TypeAdapter[ResultMessage] = TypeAdapter(model)
        self._types = {t for one in get_args(model) or [model] for t in get_args(one.model_fields["type"].annotation)}
        self._follow, self._commits, self._handled = follow, group is not None, None
        self._uses_oauth = settings.kafka_uses_oauth
        options = {
            "group.id": group or f"{settings.group_prefix}tail-{uuid.uuid4().hex}",
            "auto.offset.reset": "earliest",
            "enable.auto.commit": self._commits,
            "enable.auto.offset.store": False,
            "enable.partition.eof": True,
        }
        self._consumer: Any = kafka.Consumer(settings.librdkafka_options() | options)
        try:
            found = self._consumer.list_topics(name, _CONNECT_SECONDS).topics[name]
            if found.error:
                raise kafka.KafkaException(found.error)
        except kafka.KafkaException as error:
            self._consumer.close()
            raise MemstreamError("unreachable", f"cannot read {name} from Kafka: {error.args[0].str()}") from None
        self._unfinished = set(found.partitions)
        if group:
            self._consumer.subscribe([name], on_assign=self._assigned)
        else:
            self._consumer.assign([kafka.TopicPartition(name, at, kafka.OFFSET_BEGINNING) for at in found.partitions])

    @property
    def is_finished(self) -> bool:
        return not (self._follow or self._unfinished)

    def poll(self) -> ResultMessage | None:
        """Return None if no message came soon, or if a later release added its type."""
        from confluent_kafka import KafkaError, KafkaException

        if self._commits and self._handled is not None:
            with suppress(KafkaException):  # the partition has moved, and its new owner gets the message again
                self._consumer.store_offsets(self._handled)
        self._handled = None
        if (record := self._consumer.poll(_POLL_SECONDS)) is None:
            return None
        if error := record.error():
            if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED and not self._commits:
                return None  # librdkafka looks up the group that it demands, though nothing here uses it
            if error.code() == KafkaError._AUTHENTICATION and self._uses_oauth:
                return None  # the token expired before its renewal, and librdkafka connects again with the next one
            if error.code() != KafkaError._PARTITION_EOF:
                raise MemstreamError("unreachable", f"Kafka refused: {error.str()}")
            self._unfinished.discard(record.partition())
            return None
        self._handled, message = record, orjson.loads(record.value())
        return self._reader.validate_python(message) if message["type"] in self._types else None

    def close(self) -> None:
        self._consumer.close()

    def _assigned(self, _: object, partitions: list[Any]) -> None:
        self._unfinished = {assigned.partition for assigned in partitions}
