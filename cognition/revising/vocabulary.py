"""A fixed vector for each English word, so that the judge can relate words with no embedder."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..embedding.embedder import Vector
from .thesaurus import root

FILE = Path(__file__).parents[1] / "data" / "judge_words.npz"
UNKNOWN = 0  # a row of zeros


class _Vectors:
    """Indexed as a table of unit vectors is. It holds only their codes, which take a quarter of the memory."""

    def __init__(self, codes: NDArray[np.int8]) -> None:
        self._codes = codes
        self._lengths = np.maximum(np.sqrt(np.einsum("nd,nd->n", codes, codes, dtype=np.float32)), 1e-12)[:, None]

    def __getitem__(self, rows: int | Sequence[int] | NDArray[np.integer]) -> Vector:
        vectors = self._codes.take(rows, axis=0).astype(np.float32)
        vectors /= self._lengths.take(rows, axis=0)
        return vectors


class Vocabulary:
    def __init__(self, words: list[str], codes: NDArray[np.int8]) -> None:
        """`codes` holds the vectors, coarsely rounded so that they compress. The first word is the unknown one."""
        self._words, self._codes = np.array([word.encode() for word in words]), codes  # far smaller than a dict
        self._order = np.argsort(self._words, kind="stable")
        self.vectors = _Vectors(codes)

    def row(self, word: str) -> int:
        """A rare word is listed once, by its root."""
        return self._find(word) or self._find(root(word))

    def _find(self, word: str) -> int:
        spelled = word.encode(errors="surrogatepass")
        if len(spelled) > self._words.itemsize:
            return UNKNOWN
        row = int(self._order[self._words.searchsorted(spelled, "right", self._order) - 1])
        return row if self._words[row] == spelled else UNKNOWN

    def save(self, path: Path) -> None:
        np.savez_compressed(path, words=np.frombuffer(b"\n".join(self._words.tolist()), np.uint8), codes=self._codes)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            return cls(stored["words"].tobytes().decode().split("\n"), stored["codes"])


@cache
def vocabulary() -> Vocabulary:
    return Vocabulary.load(FILE)
