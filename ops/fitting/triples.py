"""Fit the tagger that finds triples, from the model-labelled sentences in examples/triples.txt.

python -m memstream.ops.fitting.triples [--output WEIGHTS]
"""

# pyright: reportMissingImports=false

import gzip
import random
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from ...cognition.embedding.embedder import DEFAULT_MODELS, Embedder, Vector, unit
from ...cognition.embedding.local import OnnxEmbedder
from ...cognition.language.grammar.clauses import split_clauses
from ...cognition.language.grammar.context import Context
from ...cognition.language.grammar.subjects import find_subject
from ...cognition.reading.tagging.features import PRONOUNS, Matrix, Words, describe, find_tokens
from ...cognition.reading.tagging.links import tagger_text
from ...cognition.reading.tagging.model import TAGS, WEIGHTS, WORD_STEP, Network, Tagger, numbered
from ...cognition.reading.triples import THE_USER

EXAMPLES = Path(__file__).parent / "examples" / "triples.txt"
_MARK = re.compile(r"\[([A-Z]) ([^\]]+)\]")
_NAME = re.compile(r"(?<= )[A-Z][a-z]+\b")
_RARE_WORDS = {"T": 2_000, "J": 600, "R": 600}
_DIMENSIONS, _WORD_SCALE = 64, 4.5
_COPIES = 3  # of each example, with other names in it
# The last copy has idle words around it, or the name of someone who is addressed.
_OPENINGS = ("", "", "", "honestly", "ok so", "nope,", "ugh,", "yeah", "good point,", "quick one,", "sure,", "right,")
_ENDINGS = ("", "", ", {}.", " lol", " these days", " to be honest", ", you know", " at the moment", " by the way")
_NETWORKS, _UNITS, _EPOCHS = 4, 40, 10
_DROPOUT = 0.35
_SENTENCE_SCALE = 8.0
_NETWORK_SHARE = 0.7  # of the log-odds. The weights for exact wordings give the rest.


class Rows(NamedTuple):
    """One for each word that could be part of a name."""

    numbers: Matrix
    sentences: Vector
    cues: list[list[str]]
    tags: list[int]


def read_examples() -> list[str]:
    return [line for line in EXAMPLES.read_text().splitlines() if line and not line.startswith("#")]


def unmarked(example: str) -> str:
    return _MARK.sub(r"\2", example)


def choose_words(examples: Sequence[str], embedder: Embedder) -> list[str]:
    """Common words, and the rare ones that the examples hold or that are most like a trait, a job or a condition."""
    listed = gzip.decompress((WEIGHTS.parent / "words.txt.gz").read_bytes()).decode().splitlines()
    common, rare = listed[0].split(), listed[1].split()
    known, text = {*common, *rare}, "\n".join(examples)
    rare = [word for word in rare if word.isalpha() and not _is_inflected(word, known)]
    said = {token[0] for example in examples for token in find_tokens(example.lower())}
    chosen, vectors = said.intersection(rare), embedder.embed(rare)
    for tag, count in _RARE_WORDS.items():
        typical = embedder.embed([name for mark, name in _MARK.findall(text) if mark == tag]).mean(axis=0)
        chosen.update(rare[row] for row in np.argsort(vectors @ (vectors.mean(axis=0) - typical))[:count])
    stems = set(common)
    return [word for word in common if word in said or not _is_inflected(word, stems)] + sorted(chosen)


def _is_inflected(word: str, known: Container[str]) -> bool:
    return any(word.endswith(ending) and word.removesuffix(ending) in known for ending in ("s", "ly"))


def word_vectors(words: list[str], embedder: Embedder) -> Words:
    """Embed each word alone, and keep the main directions in which the words vary."""
    vectors = embedder.embed(words)
    vectors -= vectors.mean(axis=0)
    variances, directions = np.linalg.eigh(vectors.T @ vectors)
    located = _WORD_SCALE * unit(vectors @ directions[:, -_DIMENSIONS:] / variances[-_DIMENSIONS:] ** 0.25)
    rounded = np.round(located / WORD_STEP) * WORD_STEP
    return Words(numbered(words), np.vstack([np.zeros(_DIMENSIONS), rounded]).astype(np.float32))


def variants(examples: Sequence[str]) -> Iterator[str]:
    """Each example, then copies with other names of the same tag, so that the wording is learned and not the name."""
    names, chance = defaultdict(list), random.Random(0)
    for tag, name in _MARK.findall("\n".join(examples)):
        if name.lower() not in PRONOUNS:
            names[tag].append(name)

    def swap(mark: re.Match[str]) -> str:
        if mark[1] in "RT" or mark[2].lower() in PRONOUNS:  # these fit only their own sentence
            return mark[0]
        # What one person struggles with, another is interested in.
        tag = chance.choice({"S": "SSIU", "I": "IIISU"}.get(mark[1], mark[1]))
        return f"[{mark[1]} {chance.choice(names[tag])}]"

    for example in examples:
        yield example
        for copy in range(_COPIES):
            swapped = _MARK.sub(swap, example)
            if swapped == unmarked(example):
                swapped = _NAME.sub(lambda _: chance.choice(names[chance.choice("KKHECU")]), example)
            if copy == _COPIES - 1:
                ending = chance.choice(_ENDINGS).format(chance.choice(names["K"]))
                swapped = f"{chance.choice(_OPENINGS)} {swapped.rstrip('.!')}{ending}"
            yield swapped if copy else re.sub(r"(?<!\[)[A-Z]", lambda letter: letter[0].lower(), swapped)


def describe_examples(examples: Sequence[str], embedder: Embedder, words: Words) -> Rows:
    numbers, sources, cues, tags = [], [], [], []
    copies = list(dict.fromkeys(variants(examples)))
    for number, example in enumerate(copies):
        marked = {word[0]: TAGS.index(tag) for tag, name in _MARK.findall(example) for word in find_tokens(name)}
        for clause, asserted in split_clauses(unmarked(example)):
            text = tagger_text(clause, find_subject(clause, Context(THE_USER)))
            written = [token[0] for token in find_tokens(text)]
            if asserted and (described := describe(written, words)).places:
                numbers.append(described.numbers)
                sources += [number] * len(described.places)
                cues += described.cues
                tags += [marked.get(written[place], 0) for place in described.places]
    vectors = embedder.embed([unmarked(example) for example in copies])
    return Rows(np.concatenate(numbers), vectors[sources], cues, tags)


def fit_network(rows: Rows, seed: int) -> MLPClassifier:
    chance = np.random.default_rng(seed)
    network = MLPClassifier((_UNITS,), alpha=0.005, learning_rate_init=0.002, random_state=seed)
    for _ in range(_EPOCHS):
        has_vector = chance.random((len(rows.tags), 1), np.float32) < 0.6
        inputs = np.hstack([rows.numbers, rows.sentences * has_vector * np.float32(_SENTENCE_SCALE)])
        inputs *= (chance.random(inputs.shape, np.float32) > _DROPOUT) / np.float32(1 - _DROPOUT)
        network.partial_fit(inputs, rows.tags, classes=range(len(TAGS)))
    return network


def fit(examples: Sequence[str], embedder: Embedder, words: Words) -> Tagger:
    rows = describe_examples(examples, embedder, words)
    counts = Counter(cue for cues in rows.cues for cue in cues)
    cues = sorted(cue for cue, count in counts.items() if count > 2)
    present = CountVectorizer(analyzer=list, vocabulary=cues).transform(rows.cues)  # pyright: ignore[reportArgumentType]
    linear = LogisticRegression(C=5.0, max_iter=200).fit(present, rows.tags)
    networks = [fit_network(rows, seed) for seed in range(_NETWORKS)]
    # Side by side, the networks make one that gives their mean.
    inputs, share, width = np.hstack([one.coefs_[0] for one in networks]), _NETWORK_SHARE, rows.numbers.shape[1]
    weights = (
        inputs[:width],
        inputs[width:] * _SENTENCE_SCALE,
        np.hstack([one.intercepts_[0] for one in networks]),
        np.vstack([one.coefs_[1] for one in networks]) * share / _NETWORKS,
        np.vstack([np.zeros(len(TAGS)), linear.coef_.T]) * (1 - share),
        np.mean([one.intercepts_[1] for one in networks], axis=0) * share + linear.intercept_ * (1 - share),
    )
    return Tagger(words, numbered(cues), Network(*(array.astype(np.float32) for array in weights)))


def main(output: Path = WEIGHTS) -> None:
    embedder, examples = OnnxEmbedder(DEFAULT_MODELS["onnx"]), read_examples()
    fit(examples, embedder, word_vectors(choose_words(examples, embedder), embedder)).save(output)
    typer.echo(f"Fitted {len(examples)} examples, and wrote {output.stat().st_size:,} bytes to {output}")


if __name__ == "__main__":
    typer.run(main)
