"""What the selector sees of each token of a sentence. Fit it again after any change here."""

from collections.abc import Sequence

import numpy as np

from ..embedding.embedder import Vector
from ..language.caches import by_word
from ..language.frequency import is_coined, is_unlisted, rarity
from ..revising.tokens import as_number, tokens
from ..revising.vocabulary import vocabulary

START = "^"
_MAX_TOKENS, _MAX_CHARS = 80, 600
_ENDINGS = ("ing", "ed", "ly", "s")


def tokens_of(sentence: str) -> list[str]:
    """The first token marks the start. The first word loses its capital, which says nothing about it."""
    first, *rest = tokens(sentence[:_MAX_CHARS]) or [""]
    kept = [first.lower(), *rest][:_MAX_TOKENS] if first else []
    return [START, *kept, *(mark for wide, mark in ("？?", "：:") if sentence.endswith(wide))]


def token_features(said: Sequence[str]) -> Vector:
    """Return a row for each token: its word's fixed vector, and its form."""
    return np.array([_features(token) for token in said])


@by_word
def _features(token: str) -> Vector:
    word, known = token.lower(), vocabulary()
    form = [token[0].isupper() and word != "i", as_number(word) is not None, is_unlisted(word), is_coined(word)]
    form += [not word.isascii(), rarity(word), *(word.endswith(ending) for ending in _ENDINGS)]
    return np.concatenate([known.vectors[known.row(word)], 0.3 * np.array(form)], dtype=np.float32)
