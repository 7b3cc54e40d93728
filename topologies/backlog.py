"""Messages that a stage has been handed and has not started on."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from faust.types import TP, Message

from ..streams.record import Record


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
        self._filled = asyncio.Event()

    def add(self, deliveries: Iterable[Delivery]) -> None:
        for delivery in deliveries:
            self._queues[delivery.tp].append(delivery)
            self._filled.set()

    def is_full(self, tp: TP) -> bool:
        """Return whether the partition has enough waiting for this batch and for a look at the next."""
        return len(self._queues.get(tp, ())) >= 2 * self._batch_size

    def peek(self) -> list[Delivery]:
        """Return what `take` would give now."""
        return [delivery for tp, share in self._shares().items() for delivery in islice(self._queues[tp], share)]

    async def take(self) -> list[Delivery]:
        await self._filled.wait()
        batch = []
        for tp, share in self._shares().items():
            queue = self._queues.pop(tp)
            batch += [queue.popleft() for _ in range(share)]
            if queue:
                self._queues[tp] = queue  # last in line, for when there are more partitions than places
        if not self._queues:
            self._filled.clear()
        return batch

    def take_all(self) -> list[Delivery]:
        queues, self._queues = self._queues, defaultdict(deque)
        self._filled.clear()
        return [delivery for queue in queues.values() for delivery in queue]

    def _shares(self) -> dict[TP, int]:
        """Share the batch equally between partitions, and give what a short queue leaves to the longer ones."""
        waiting = sorted(islice(self._queues, self._batch_size), key=lambda tp: len(self._queues[tp]))
        shares, room = {}, self._batch_size
        for place, tp in enumerate(waiting):
            shares[tp] = min(len(self._queues[tp]), room // (len(waiting) - place))
            room -= shares[tp]
        return shares
