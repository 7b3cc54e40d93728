"""An embedder that keeps its latest vectors, since a sentence is embedded to be selected and again to be stored."""

from collections.abc import Sequence
from threading import Lock

import numpy as np
from cachetools import FIFOCache

from ..language.caches import clear_on_erasure
from .embedder import Embedder, Vector

_KEPT_TEXTS, _LONGEST_TEXT = 4_096, 600


class RecentVectors:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._vectors: FIFOCache[str, Vector] = FIFOCache(_KEPT_TEXTS)
        self._turn = Lock()  # the stages call from threads of their own
        clear_on_erasure(self)

    def embed(self, texts: Sequence[str]) -> Vector:
        with self._turn:
            found = {text: self._vectors[text] for text in texts if text in self._vectors}
        if missing := [text for text in dict.fromkeys(texts) if text not in found]:
            found |= zip(missing, self._embedder.embed(missing), strict=True)
            with self._turn:
                self._vectors.update((text, found[text].copy()) for text in missing if len(text) <= _LONGEST_TEXT)
        return np.stack([found[text] for text in texts])

    def clear(self) -> None:
        with self._turn:
            self._vectors.clear()
