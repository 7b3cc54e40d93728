"""Messages that a stage has been handed and has not started on."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from faust.types import TP, Message
from pydantic import ValidationError

from ..schemas.base import Origin, Position
from ..schemas.framing import KEY_HEADER, VALUE_HEADER
from ..streams.record import Record

_MAX_TRACEPARENT_BYTES = 512


class Delivery(NamedTuple):
    message: Message
    record: Record  # made on arrival, so that looking ahead and processing share one parse

    @property
    def tp(self) -> TP:
        return self.message.tp


class Backlog:
    """A queue for each partition, so that a flood on one delays the others by a batch at most."""

    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self._queues: dict[TP, deque[Delivery]] = defaultdict(deque)
        self._added = asyncio.Event()
        self._was_cleared = False

    def add_messages(self, messages: Iterable[Message]) -> None:
        self.add(Delivery(message, _record(message)) for message in messages)

    def add(self, deliveries: Iterable[Delivery]) -> None:
        for delivery in deliveries:
            self._queues[delivery.tp].append(delivery)
        self._added.set()

    def is_full(self, tp: TP) -> bool:
        """Return whether the partition has enough waiting for this batch and for a look at the next."""
        return len(self._queues.get(tp, ())) >= 2 * self._batch_size

    def peek(self) -> list[Delivery]:
        """Return what `take` would give now."""
        return [delivery for tp, share in self._shares().items() for delivery in islice(self._queues[tp], share)]

    async def wait_for_any(self) -> bool:
        """Return True when a message is waiting, or False as soon as the backlog has been cleared."""
        while not (self._queues or self._was_cleared):
            self._added.clear()
            await self._added.wait()
        was_cleared, self._was_cleared = self._was_cleared, False
        return not was_cleared

    async def wait_for_batch(self, seconds: float) -> None:
        """Return once a whole batch is waiting, or after `seconds`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while seconds > 0 and sum(map(len, self._queues.values())) < self._batch_size:
                    self._added.clear()
                    await self._added.wait()

    def take(self) -> list[Delivery]:
        batch = []
        for tp, share in self._shares().items():
            queue = self._queues.pop(tp)
            batch += [queue.popleft() for _ in range(share)]
            if queue:
                self._queues[tp] = queue  # last in line, for when there are more partitions than places
        return batch

    def clear(self) -> None:
        self._queues.clear()
        self._was_cleared = True
        self._added.set()

    def _shares(self) -> dict[TP, int]:
        """Share the batch equally between partitions, and give what a short queue leaves to the longer ones."""
        waiting = sorted(islice(self._queues, self._batch_size), key=lambda tp: len(self._queues[tp]))
        shares, room = {}, self._batch_size
        for place, tp in enumerate(waiting):
            shares[tp] = min(len(self._queues[tp]), room // (len(waiting) - place))
            room -= shares[tp]
        return shares


def _record(message: Message) -> Record:
    position = Position(topic=message.topic, partition=message.partition, offset=message.offset)
    timestamp = message.timestamp
    if not message.headers:
        return Record(position, message.value, timestamp, None, message.key)
    headers = dict(message.headers)  # pyright: ignore[reportCallIssue, reportArgumentType]
    traceparent = (headers.get("traceparent") or b"")[:_MAX_TRACEPARENT_BYTES].decode(errors="replace")
    if replayed := headers.get(Origin.HEADER):
        with suppress(ValidationError):  # a producer's own header of that name
            origin = Origin.model_validate_json(replayed)
            position, timestamp = origin.position, origin.timestamp
    schemas = headers.get(VALUE_HEADER), headers.get(KEY_HEADER)
    return Record(position, message.value, timestamp, traceparent or None, message.key, *schemas)
