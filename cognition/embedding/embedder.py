"""What an embedder is: it turns texts into unit vectors. Calls block, so callers keep them off the event loop."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ...schemas.settings import Settings

Vector = NDArray[np.float32]

DEFAULT_MODELS = {
    "onnx": "Xenova/all-MiniLM-L6-v2",
    "sentence-transformers": "sentence-transformers/all-MiniLM-L6-v2",
    "openai": "text-embedding-3-small",
}


class Embedder(Protocol):
    def embed(self, texts: Sequence[str]) -> Vector:
        """Return one row for each text, in order."""
        ...


def model_name(settings: Settings) -> str:
    return settings.embedding_model or DEFAULT_MODELS[settings.embedder]


def unit(vectors: Vector) -> Vector:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32)
