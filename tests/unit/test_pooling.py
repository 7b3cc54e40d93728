"""Vectors that are pooled from sentences, and the cache that lets each sentence be embedded once."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memstream.cognition.embedding import recent
from memstream.cognition.embedding.pooling import for_stored_texts, parts_of
from memstream.cognition.language.caches import clear_text_caches
from support.pump import CountingEmbedder
from support.samples import HOSTILE_TEXTS, WordEmbedder


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Ana: By the way, I keep bees. Do you?", ["Ana:", "I keep bees.", "Do you?"]),
        ("Ana: I keep bees. Dr Ben Okafor: I do not.", ["Ana:", "I keep bees.", "Dr Ben Okafor:", "I do not."]),
        ("- feed the bees\n- 42", ["Feed the bees", "42"]),
        ("We leave at 10:30 from https://example.org", ["We leave at 10:30 from https://example.org"]),
        ("7\n" * 100, ["7\n" * 100]),
        ("", [""]),
    ],
)
def test_a_text_is_cut_into_the_sentences_that_other_texts_share(text, parts):
    assert parts_of(text) == parts


def test_of_a_long_text_only_whole_sentences_from_its_start_count():
    said = [f"The hive number {number} has swarmed." for number in range(200)]
    parts = parts_of(" ".join(said))
    assert parts == said[: len(parts)]
    assert 1_100 < len(" ".join(parts)) <= 1_200
    assert parts_of("Yes. " + "Bees " * 1_000)[1].startswith("Bees Bees")


@given(st.lists(st.text(max_size=60) | st.sampled_from(list(HOSTILE_TEXTS)), min_size=1, max_size=4))
def test_any_text_has_one_vector_whatever_its_batch(texts):
    together = for_stored_texts(WordEmbedder()).embed(texts)
    alone = [for_stored_texts(WordEmbedder()).embed([text])[0] for text in texts]
    assert together == pytest.approx(np.array(alone), abs=1e-6)


def test_a_longer_sentence_weighs_more(embedder):
    long, short = "The kiln must cool for fourteen hours before anybody opens it.", "Nice ferry!"
    both, *each = for_stored_texts(embedder).embed([f"{short} {long}", long, short])
    assert both @ each[0] > 0.9 > 0.5 > both @ each[1]


def test_a_retry_keeps_what_was_embedded_before_the_failure():
    class Limited(CountingEmbedder):
        def embed(self, texts):
            if len(self.texts) >= allowed:
                raise ConnectionError("429")
            return super().embed(texts)

    pooled = for_stored_texts(model := Limited(WordEmbedder()))
    texts, allowed = [f"Hive {number} swarmed. Queen {number} left." for number in range(256)], 1
    with pytest.raises(ConnectionError):
        pooled.embed(texts)
    allowed = len(model.texts) + 1
    assert len(pooled.embed(texts)) == 256
    assert len(model.texts) == 512


def test_a_sentence_is_embedded_again_only_after_an_erasure_or_when_the_cache_is_full(monkeypatch):
    monkeypatch.setattr(recent, "_KEPT_BYTES", 20_000)
    pooled = for_stored_texts(model := CountingEmbedder(WordEmbedder()))
    pooled.embed(["Ana: I keep bees", "I keep bees.", "Well, I keep bees. Ana: I keep bees."])
    assert model.texts == ["Ana:", "I keep bees."]
    clear_text_caches()
    pooled.embed(["I keep bees."])
    pooled.embed([f"Hive {number}" for number in range(100)])
    pooled.embed(["I keep bees."])
    assert model.texts.count("I keep bees.") == 3
