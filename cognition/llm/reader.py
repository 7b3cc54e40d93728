"""Reads segments with the LLM. The local reader supplies whatever it leaves out or fails on."""

import asyncio
from collections.abc import Mapping, Sequence

from ...schemas.events import Event
from ..reading.local import LocalReader
from ..reading.reader import FindRelated, Reading, SegmentReader
from .client import LanguageModel


class LlmReader(SegmentReader):
    def __init__(self, model: LanguageModel, local: LocalReader, concurrency: int) -> None:
        self.name = model.reader_name
        self.batch_limit = 2 * concurrency
        self._model = model
        self._local = local
        # Answers are kept until they are stored, so that retries during a store's outage do not pay for them again.
        self._answers: dict[tuple[str, int], Reading] = {}  # by segment id and number of events

    async def read(self, segments: Mapping[str, Sequence[Event]], related: FindRelated) -> dict[str, Reading]:
        readings = {key: kept for key, own in segments.items() if (kept := self._answers.get((key, len(own))))}
        unread = {key: own for key, own in segments.items() if key not in readings}
        # Whatever needs a store comes first: the task group would wrap an Outage, and cancel calls that are paid for.
        local = await self._local.read(unread)
        memories = {key: await related(own) for key, own in unread.items()}

        async def ask(key: str, own: Sequence[Event]) -> None:
            readings[key] = self._answers[key, len(own)] = await self._model.read(own, local[key], memories[key])

        async with asyncio.TaskGroup() as calls:
            for key, own in unread.items():
                calls.create_task(ask(key, own))
        return readings

    def drop_caches(self) -> None:
        self._answers.clear()
