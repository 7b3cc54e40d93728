"""Reads segments with the LLM. The local rules supply whatever it leaves out or fails on."""

import asyncio
from collections.abc import Mapping, Sequence

from ...schemas.events import Event
from ..reading.local import LocalReader
from ..reading.reader import Reading, SegmentReader
from .client import LanguageModel


class LlmReader(SegmentReader):
    def __init__(self, model: LanguageModel, concurrency: int) -> None:
        self.batch_limit = 2 * concurrency
        self._model = model
        # Answers are kept until they are stored, so that retries during a store's outage do not pay for them again.
        self._answers: dict[tuple[str, int], Reading] = {}  # by segment id and number of events

    async def read(self, segments: Mapping[str, Sequence[Event]]) -> dict[str, Reading]:
        async def ask(key: str) -> None:
            asked = key, len(segments[key])
            answer = self._answers.get(asked) or await self._model.read(segments[key], readings[key])
            readings[key] = self._answers[asked] = answer

        readings = await LocalReader().read(segments)
        async with asyncio.TaskGroup() as calls:
            for key in segments:
                calls.create_task(ask(key))
        return readings

    def drop_caches(self) -> None:
        self._answers.clear()
