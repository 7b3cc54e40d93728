"""An embedder that keeps its latest vectors, since each stage of a process asks for the same sentences in turn."""

from collections.abc import Sequence
from threading import Lock

import numpy as np
from cachetools import FIFOCache
from numpy.typing import NDArray

from ...schemas.base import in_parts
from ..language.caches import clear_on_erasure
from ..language.tidying import with_full_stop
from .embedder import Embedder, Vector, unit

# About 30,000 sentences for the default model. They must last from an event's arrival until its segment has closed.
_KEPT_BYTES = 36_000_000
_BYTES_PER_ENTRY, _LONGEST_TEXT = 450, 1_200
_TEXTS_PER_PART = 256  # each part is kept as it comes, so that a retry after an endpoint's rate limit gets further


class RecentVectors:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._vectors: FIFOCache[str, NDArray[np.float16]] = FIFOCache(_KEPT_BYTES, _size)
        self._turn = Lock()  # the stages call from threads of their own
        clear_on_erasure(self)

    def embed(self, texts: Sequence[str]) -> Vector:
        # A summary or a statement adds the full stop that a sentence lacks, and it is still the same sentence.
        texts = [with_full_stop(text) for text in texts]
        with self._turn:
            found = {text: self._vectors[text] for text in texts if text in self._vectors}
        missing = sorted((text for text in dict.fromkeys(texts) if text not in found), key=len)
        for part in in_parts(missing, _TEXTS_PER_PART):
            found |= zip(part, self._embedder.embed(part).astype(np.float16), strict=True)
            with self._turn:
                self._vectors.update((text, found[text].copy()) for text in part if len(text) <= _LONGEST_TEXT)
        return unit(np.array([found[text] for text in texts], dtype=np.float32))

    def clear(self) -> None:
        with self._turn:
            self._vectors.clear()


def _size(vector: NDArray[np.float16]) -> int:
    return vector.nbytes + _BYTES_PER_ENTRY
