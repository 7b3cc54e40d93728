"""Build the judge's word vectors: what all-MiniLM-L6-v2 makes of each word alone, on its main axes.

python -m memstream.ops.fitting.judge_words
"""

import gzip
from collections import Counter
from pathlib import Path

import numpy as np
import typer

from ...cognition.embedding.embedder import DEFAULT_MODELS, unit
from ...cognition.embedding.local import OnnxEmbedder
from ...cognition.revising.thesaurus import root
from ...cognition.revising.tokens import tokens
from ...cognition.revising.vocabulary import FILE, Vocabulary
from .judge_pairs import read_groups

_DIMENSIONS = 112
_STEP = 0.05  # of rounding, which leaves about three bits for each number
_COMMON = 8_000  # words, on which the axes are found


def listed_words() -> list[str]:
    """Return common words and names in full, the examples' words, and one form of each rarer word."""
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    pieces = Tokenizer.from_file(hf_hub_download(DEFAULT_MODELS["onnx"], "tokenizer.json")).get_vocab()
    whole = [piece for piece in sorted(pieces, key=pieces.__getitem__) if piece.isascii() and piece.isalpha()]
    texts = (" ".join([group.earlier, *(text for _, text in group.later)]) for group in read_groups())
    used = Counter(word for text in texts for word in sorted(set(tokens(text.lower()))) if not word[0].isdigit())
    return list(dict.fromkeys([*whole, *(word for word, groups in used.items() if groups > 1)]))


def rare_words(listed: list[str]) -> dict[str, str]:
    """Map each root that is not listed to its shortest word."""
    rare = gzip.decompress(FILE.with_name("words.txt.gz").read_bytes()).decode().splitlines()[1].split()
    known = set(listed)
    return {root(word): word for word in sorted(rare, key=len, reverse=True) if known.isdisjoint((word, root(word)))}


def build() -> Vocabulary:
    listed = listed_words()
    spellings = dict(zip(listed, listed, strict=True)) | rare_words(listed)
    vectors = OnnxEmbedder(DEFAULT_MODELS["onnx"], threads=1).embed(list(spellings.values()))
    centred = vectors - vectors[:_COMMON].mean(axis=0)
    _, axes = np.linalg.eigh(centred[:_COMMON].T @ centred[:_COMMON])
    codes = np.round(unit(centred @ axes[:, -_DIMENSIONS:]) / _STEP).astype(np.int8)
    return Vocabulary(["", *spellings], np.concatenate([np.zeros_like(codes[:1]), codes]))


def main(output: Path = FILE) -> None:
    """Build the word vectors. The judge and the selector must then be fitted again."""
    build().save(output)


if __name__ == "__main__":
    typer.run(main)
