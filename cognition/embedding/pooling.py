"""The vector of a text as the mean of its sentences' vectors.

Events, passages, statements and summaries are made of the same sentences, so each of those is embedded only once.
"""

import re
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from ..language.text import sentences
from ..language.tidying import tidy
from .embedder import Embedder, Vector, unit
from .recent import RecentVectors

_MAX_CHARS = 1_200  # a mean of more says too little. The rest of a longer event is found by its passages
_MAX_PARTS = 60  # with more, it is a column of data and not prose, so it is embedded whole
_SPEAKER = re.compile(r"[^\s:]{1,40}(?: [^\s:]{1,40}){0,2}:(?= \S)")


class PooledSentences:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder

    def embed(self, texts: Sequence[str]) -> Vector:
        each = [parts_of(text) for text in texts]
        parts = [part for own in each for part in own]
        lengths = np.array([max(1, len(part)) for part in parts], dtype=np.float32)
        starts = [0, *accumulate(map(len, each[:-1]))]
        return unit(np.add.reduceat(self._embedder.embed(parts) * lengths[:, None], starts))


def for_stored_texts(embedder: Embedder) -> Embedder:
    return PooledSentences(RecentVectors(embedder))


def parts_of(text: str) -> list[str]:
    """Return the sentences as the selector and a summary have them: tidied, and apart from their speaker's name."""
    start = text[:_MAX_CHARS]
    whole, parts = sentences(start), []
    if whole and len(text) > _MAX_CHARS and len(start) > 2 * len(whole[-1]):
        whole = whole[:-1]  # the last sentence was cut short, so no other text has it
    for sentence in whole:
        if speaker := _SPEAKER.match(sentence):
            parts.append(speaker[0])
        parts.append(tidy(sentence[speaker.end() :] if speaker else sentence))
    return parts if 0 < len(parts) <= _MAX_PARTS else [start]
