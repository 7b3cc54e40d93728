"""Both embedders, with the real model."""

import numpy as np
import pytest

from memstream.cognition.embedding.loading import load_embedder
from memstream.schemas.errors import SetupError
from memstream.schemas.settings import Settings

TEXTS = [
    "The kiln must cool overnight",
    "How long until the oven is cold?",
    "Our ferry leaves at nine " * 200,
    "成都",
    "",
]


@pytest.fixture(scope="module")
def torch_embedder():
    pytest.importorskip("sentence_transformers", reason="the sentence-transformers extra is tested by .ci/run")
    return load_embedder(Settings.load({"MEMSTREAM_EMBEDDER": "sentence-transformers"}))


@pytest.fixture(params=["embedder", "torch_embedder"])
def either(request):
    return request.getfixturevalue(request.param)


def test_related_texts_are_closer_than_unrelated_ones(either):
    vectors = either.embed(TEXTS)
    assert vectors.shape == (len(TEXTS), 384)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2


def test_a_batch_gives_each_text_its_own_vector_in_order(either):
    alone = np.stack([either.embed([text])[0] for text in TEXTS])
    similarity = either.embed(TEXTS * 30) @ alone.T
    assert similarity.argmax(axis=1).tolist() == list(range(len(TEXTS))) * 30
    assert similarity.max(axis=1).min() > 0.9  # int8 vectors shift a little with their batch


def test_int8_agrees_with_the_full_model(embedder, torch_embedder):
    assert (embedder.embed(TEXTS[:2]) * torch_embedder.embed(TEXTS[:2])).sum(axis=1).min() > 0.98


@pytest.mark.parametrize(
    ("overrides", "hint"),
    [({"EMBEDDING_DIMENSIONS": 768}, "set EMBEDDING_DIMENSIONS=384"), ({"EMBEDDING_MODEL_NAME": "."}, "cannot load")],
)
def test_a_model_that_does_not_fit_the_settings_is_refused(overrides, hint):
    with pytest.raises(SetupError, match=hint):
        load_embedder(Settings.load(overrides))
