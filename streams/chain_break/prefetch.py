"""Embeds texts before they are asked for, so that the model works while the stores are being written."""

import asyncio
from collections.abc import Iterable, Sequence

from ...cognition.embedding.embedder import Vector
from ...schemas.errors import Outage
from ...sinks.vectors import Encoder


class Prefetcher:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._started: dict[str, asyncio.Task[dict[str, Vector]]] = {}

    def expect(self, *batches: Sequence[str]) -> None:
        """Start on these texts, and drop those that were expected before and are not any more."""
        started = {text: self._started[text] for batch in batches for text in batch if text in self._started}
        for batch in batches:
            if fresh := [text for text in batch if text not in started]:
                started |= dict.fromkeys(fresh, asyncio.create_task(self._embed(fresh)))
        for task in set(self._started.values()) - set(started.values()):
            task.cancel()
        self._started = started

    async def vectors(self, texts: Iterable[str]) -> dict[str, Vector]:
        """Return the vectors of those texts that were expected."""
        if not (tasks := {self._started[text] for text in texts if text in self._started}):
            return {}
        await asyncio.wait(tasks)
        return {text: vector for task in tasks if not task.cancelled() for text, vector in task.result().items()}

    async def _embed(self, texts: Sequence[str]) -> dict[str, Vector]:
        try:
            return await self._encoder.embed(texts)
        except Outage:
            return {}  # whoever needs them tries again, and does the waiting
