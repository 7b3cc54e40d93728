"""The latest dead letters, for a reader that asks every few seconds. Kafka is read only for those that are new."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable
from typing import NamedTuple

from ..schemas.results import DeadLetter
from ..schemas.topics import Topic
from .dead_letters import Entry, last_deliveries, tombstones_by_user
from .kafka.reader import read_records
from .stores import Stores

MOST_PER_PARTITION = 2_000


class Letters(NamedTuple):
    newest_first: list[DeadLetter]
    is_all: bool  # false if Kafka has older ones than were read


class RecentLetters:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._read: dict[int, deque[tuple[int, Entry]]] = defaultdict(deque)  # by partition, each with its offset
        self._lock = asyncio.Lock()

    async def waiting(self, wanted: Callable[[DeadLetter], bool]) -> Letters:
        """Return the wanted letters that were neither replayed nor erased. They come without their records."""
        async with self._lock:
            is_all = await self._catch_up()
            entries = last_deliveries(
                entry for read in self._read.values() for _, entry in read if wanted(entry.letter)
            )
        replayed = await self._stores.mongo.meta.replayed_letters()
        letters = [entry.letter for entry in reversed(entries) if entry.place not in replayed]
        tombstones = await tombstones_by_user(self._stores, (letter.user for letter in letters))
        kept = [one for one in letters if not (one.user and any(t.covers_letter(one) for t in tombstones[one.user]))]
        return Letters(kept, is_all)

    async def _catch_up(self) -> bool:
        cluster, topics = self._stores.cluster, [Topic.DEAD_LETTERS]
        starts, ends = await cluster.start_offsets(topics), await cluster.end_offsets(topics)
        unread = {}
        for partition, end in ends.items():
            read, first = self._read[partition.partition], max(starts[partition], end - MOST_PER_PARTITION)
            if read and read[-1][0] >= end:  # the topic has been made anew
                read.clear()
            while read and read[0][0] < first:
                read.popleft()
            unread[partition] = read[-1][0] + 1 if read else first
        if unread != ends:
            async for record in read_records(self._stores.settings, unread, ends):
                self._read[record.partition].append((record.offset, Entry.of(record, ()).without_record()))
        return all(end - starts[partition] <= MOST_PER_PARTITION for partition, end in ends.items())
