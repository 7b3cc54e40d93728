"""The `memstream` command with an embedder that costs almost no CPU, like one on a GPU. `bench` runs it."""

import zlib
from collections.abc import Sequence

import numpy as np

from ..cognition.embedding import loading
from ..cognition.embedding.embedder import Vector, unit
from ..cognition.language.text import STOP_WORDS
from .cli.main import main


class HashingEmbedder:
    """Texts that share words are close, so that segments, chains and facts still come about."""

    def __init__(self, dimensions: int) -> None:
        self._dimensions = dimensions

    def embed(self, texts: Sequence[str]) -> Vector:
        vectors = np.full((len(texts), self._dimensions), 0.02, dtype=np.float32)
        for row, text in enumerate(texts):
            words = set(text.lower().split()) - STOP_WORDS
            vectors[row, [zlib.crc32(word.encode()) % self._dimensions for word in words]] = 1
        return unit(vectors)


if __name__ == "__main__":
    loading.load_embedder = lambda settings: HashingEmbedder(settings.embedding_dimensions)
    main()
