"""Embeddings from an OpenAI-compatible endpoint."""

from collections.abc import Sequence

import numpy as np
import openai

from ...schemas.base import in_parts
from ...schemas.settings import OPENAI_URL, Settings
from .embedder import Vector, unit

_TEXTS_PER_CALL = 64
_MAX_CHARS, _FEWEST_CHARS = 2_000, 100


class RemoteEmbedder:
    def __init__(self, model: str, settings: Settings) -> None:
        self._model = model
        self._client = openai.OpenAI(
            base_url=settings.embedding_base_url or OPENAI_URL,
            api_key=settings.embedding_api_key or "none",
            timeout=settings.store_timeout_seconds,
            max_retries=2,  # the SDK honours Retry-After; past these, the batch loop does the waiting
        )

    def embed(self, texts: Sequence[str]) -> Vector:
        parts = in_parts(texts, _TEXTS_PER_CALL)
        return unit(np.array([row for part in parts for row in self._call(part, _MAX_CHARS)], dtype=np.float32))

    def _call(self, texts: Sequence[str], chars: int) -> list[list[float]]:
        inputs = [text[:chars].strip() or "." for text in texts]  # an empty input is refused
        try:
            response = self._client.embeddings.create(model=self._model, input=inputs, encoding_format="float")
        except openai.APIStatusError as error:
            # The model's limit in tokens is unknown, and a text over it would be retried for ever, as an outage.
            too_long = error.status_code in (400, 413, 422) or "too large" in error.message  # llama.cpp sends a 500
            if not too_long or (len(texts) == 1 and chars <= _FEWEST_CHARS):
                raise
            if len(texts) == 1:
                return self._call(texts, min(chars, len(texts[0])) // 2)
            return [row for text in texts for row in self._call([text], chars)]
        if len(response.data) != len(texts):
            raise ValueError(f"the endpoint gave {len(response.data)} vectors for {len(texts)} texts")
        return [item.embedding for item in sorted(response.data, key=lambda item: item.index or 0)]
