"""The remote embedder, against a scripted server."""

import numpy as np
import pytest

from memstream.cognition.embedding.loading import load_embedder
from memstream.schemas.errors import SetupError
from memstream.schemas.settings import Settings
from support.model_server import Answer, fails


def test_the_remote_embedder_batches_keeps_order_and_shortens_what_is_refused(model):
    def embeddings(request):
        if any(len(text) > 300 or not text for text in request["input"]):
            return fails(400, "too many tokens")
        rows = [{"index": index, "embedding": [1.0, len(text)]} for index, text in enumerate(request["input"])]
        return Answer({"data": rows[::-1]})

    model.answer = embeddings
    remote = {"MEMSTREAM_EMBEDDER": "openai", "EMBEDDING_BASE_URL": model.url, "EMBEDDING_DIMENSIONS": 2}
    vectors = load_embedder(Settings.load(remote)).embed([*("x" * n for n in range(128)), "y" * 9000])
    assert np.round(vectors[:, 1] / vectors[:, 0]).tolist() == [1, *range(1, 128), 250]
    assert [len(request["input"]) for request in model.requests[1:3]] == [64, 64]

    model.script(fails(401))
    with pytest.raises(SetupError, match="EMBEDDING_API_KEY"):
        load_embedder(Settings.load(remote))
