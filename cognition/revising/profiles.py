"""Keeps the subject model's view of the latest statements, since a memory is compared again and again."""

from collections.abc import Sequence

import numpy as np

from ..embedding.embedder import Vector
from ..language.caches import clear_on_erasure
from .features import Tokens
from .subjects import Subjects

_KEPT = 4_000  # in each of two generations, at about 1 KB each


class Profiles:
    def __init__(self, subjects: Subjects) -> None:
        self._subjects = subjects
        self._recent: dict[str, bytes] = {}
        self._older: dict[str, bytes] = {}
        clear_on_erasure(self)

    def of(self, texts: Sequence[str], tokens: Tokens) -> Vector:
        """Return a row for each text. `tokens` has the same texts."""
        recent, older = self._recent, self._older
        found = [recent.get(text) or older.get(text, b"") for text in texts]
        if missing := [place for place, profile in enumerate(found) if not profile]:
            for place, profile in zip(missing, self._subjects.profiles(tokens.take(np.array(missing))), strict=True):
                found[place] = profile.tobytes()
        recent.update(zip(texts, found, strict=True))
        if len(recent) >= _KEPT:
            self._recent, self._older = {}, recent
        return np.frombuffer(b"".join(found), np.float32).reshape(len(texts), -1)

    def clear(self) -> None:
        self._recent, self._older = {}, {}
