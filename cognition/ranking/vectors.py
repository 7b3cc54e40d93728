"""The vectors of an index's rows: exact ones, and those of search pages, which have four bits a dimension."""

import numpy as np
from numpy.typing import NDArray

from ..embedding.embedder import Vector
from .columns import Column, highest

_MIDDLE = 7.5  # a code from 0 to 15 stands for its distance from this
_ROWS_AT_ONCE = 256  # so that what is unpacked stays in the processor's cache
_SIGN_ROWS_AT_ONCE = 4_096


def code_bytes(dimensions: int) -> int:
    """A byte holds one dimension of each half of a vector. The padding lets the signs fill whole words."""
    return -(-dimensions // 128) * 64


def quantise(vectors: Vector) -> tuple[Column, Column]:
    """Return the codes, and for each row the scale by which they give its own cosine as 1. A row of zeros gets 0."""
    half = code_bytes(vectors.shape[1])
    padded = np.pad(vectors, ((0, 0), (0, 2 * half - vectors.shape[1])))
    step = np.maximum(np.abs(padded).max(axis=1, keepdims=True), 1e-9) / 8
    codes = np.clip(np.floor(padded / step) + 8, 0, 15).astype(np.uint8)
    scales = (padded**2).sum(axis=1) / np.maximum(((codes - _MIDDLE) * padded).sum(axis=1), 1e-9)
    return codes[:, :half] | codes[:, half:] << 4, scales.astype(np.float32)


class Quantised:
    def __init__(self, codes: Column, scales: Column, dimensions: int) -> None:
        self._codes, self.scales = codes, np.ascontiguousarray(scales)
        self._signs = np.zeros((codes.shape[1] // 32, len(codes)), dtype=np.uint64)  # a row for each word
        for start in range(0, len(codes), _SIGN_ROWS_AT_ONCE):
            part = codes[start : start + _SIGN_ROWS_AT_ONCE]
            signs = np.hstack([np.packbits(part & 8, axis=1), np.packbits(part & 128, axis=1)])
            self._signs[:, start : start + len(part)] = signs.view(np.uint64).T
        self._by_distance = np.cos(np.pi * np.arange(2 * codes.shape[1] + 1) / dimensions).astype(np.float32)

    def cosines(self, vector: Vector, rows: Column) -> Vector:
        low, high = np.split(self._padded(vector), 2)
        sums = np.zeros(len(rows), dtype=np.float32)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            codes = self._codes.take(rows[start : start + _ROWS_AT_ONCE], axis=0)
            # A byte is its low code and 16 times its high one.
            of_low = (codes & 15).astype(np.float32) @ (low - high / 16)
            sums[start : start + len(codes)] = of_low + codes.astype(np.float32) @ (high / 16)
        return (sums - _MIDDLE * vector.sum()) * self.scales[rows]

    def estimates(self, vector: Vector) -> Vector:
        """Judge every row by how many signs differ, which is quick and is off by about 0.07."""
        distances = np.zeros(len(self._codes), dtype=np.uint16)
        for signs, word in zip(self._signs, np.packbits(self._padded(vector) >= 0).view(np.uint64), strict=True):
            distances += np.bitwise_count(signs ^ word)
        return self._by_distance.take(distances)

    def _padded(self, vector: Vector) -> Vector:
        return np.concatenate([vector, np.zeros(2 * self._codes.shape[1] - len(vector))], dtype=np.float32)


class Vectors:
    """Rows that each have a vector, or are without one for now. The first `paged` of them come from search pages."""

    def __init__(self, dimensions: int, quantised: Quantised | None = None) -> None:
        self._quantised, self.paged = quantised, len(quantised.scales) if quantised else 0
        self._vectors = np.zeros((8, dimensions), dtype=np.float32)
        self._has_vector = bytearray((quantised.scales > 0).tobytes() if quantised else b"")

    def __len__(self) -> int:
        return len(self._has_vector)

    def add_row(self) -> int:
        row = len(self)
        if (held := row - self.paged) == len(self._vectors):
            self._vectors = np.concatenate([self._vectors, np.zeros_like(self._vectors[: max(8, held // 8)])])
        self._has_vector.append(False)
        return row

    def set_vector(self, row: int, vector: Vector | None) -> None:
        """A paged row can only lose its vector."""
        if self._quantised and row < self.paged:
            self._quantised.scales[row], self._has_vector[row] = 0, False
        else:
            self._vectors[row - self.paged] = 0 if vector is None else vector
            self._has_vector[row] = vector is not None

    @property
    def has_vector(self) -> NDArray[np.bool_]:
        return np.array(self._has_vector, dtype=np.bool_)

    def cosines(self, vector: Vector, rows: Column | None = None) -> Vector:
        """`rows` are in order, and are all of them if None."""
        if rows is None and not self._quantised:
            return self._exact(vector)
        rows = np.arange(len(self)) if rows is None else rows
        paged, held = np.split(rows, [np.searchsorted(rows, self.paged)])
        exact = np.einsum("nd,d->n", self._vectors[held - self.paged], vector)
        return np.concatenate([self._quantised.cosines(vector, paged), exact]) if self._quantised else exact

    def best_cosines(self, vector: Vector, most: int, bonus: Column | None = None) -> Vector:
        """Return a cosine for every row. Of the paged rows, only the `most` likeliest have more than a low estimate.

        `bonus` is added to the estimates by which those are chosen.
        """
        if not self._quantised or self.paged <= most:
            return self.cosines(vector)
        estimates = self._quantised.estimates(vector) * (self._quantised.scales > 0)
        rows = highest(estimates if bonus is None else estimates + bonus[: self.paged], most)
        estimates *= 0.5
        estimates[rows] = self._quantised.cosines(vector, rows)
        return np.concatenate([estimates, self._exact(vector)])

    def _exact(self, vector: Vector) -> Vector:
        # Not `@`: BLAS would wake its threads, which costs more than this product.
        return np.einsum("nd,d->n", self._vectors[: len(self) - self.paged], vector)
