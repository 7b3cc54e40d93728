"""Fit the break model, and measure it on dialogues that it has not seen.

python -m memstream.ops.evaluation.fit_chain_break FILE... [--output WEIGHTS]
"""

import codecs
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import typer

from ...cognition.embedding.embedder import unit
from ...cognition.embedding.loading import load_embedder
from ...cognition.embedding.pooling import for_stored_texts
from ...cognition.segmenting.boundaries import Boundary, find_boundaries
from ...cognition.segmenting.features import LOOK_AHEAD, LOOK_BACK, Matrix, describe_places, read_turn
from ...cognition.segmenting.model import Axes, BreakModel, Network, embedder_family, probability
from ...schemas.errors import SetupError
from ...schemas.settings import Settings
from .datasets import read_dataset
from .segmentation import Dialogue, Labelled, SegmentationScores, embed, score

_NETWORKS = 4  # averaged into one
_UNITS = 16
_EPOCHS = 6
_BATCH = 256
_RATE = 0.004
_DECAY = 0.006
_AXES = 48
_AXIS_SCALE = 0.2  # small, so that weight decay holds back what the axes learn about one file's subjects
_BREAKS_PER_FILE, _MAX_REPEATS = 1_400, 3
_FOUND, _FALSE_CUT = 0.7, 0.04  # how often a simulated run cuts at a break, and elsewhere


class Examples(NamedTuple):
    features: Matrix
    labels: Matrix


def find_axes(dialogues: Sequence[Labelled], embedder: str) -> Axes:
    """Find the principal components. They use no labels, so one set serves every fold."""
    vectors = np.concatenate([dialogue.vectors for dialogue in dialogues]).astype(np.float64)
    centre = vectors.mean(axis=0)
    _, directions = np.linalg.eigh((vectors - centre).T @ (vectors - centre))
    return Axes(embedder, centre, _AXIS_SCALE * directions[:, -_AXES:])


def with_higher_cosines(dialogue: Labelled, random: np.random.Generator) -> Labelled:
    """Give all vectors a common direction, as some embedders do, especially in a language they know badly."""
    common = unit(random.normal(size=dialogue.vectors.shape[1]).astype(np.float32))
    return dialogue._replace(vectors=unit((dialogue.vectors + random.uniform(0, 1.2) * common).astype(np.float32)))


def in_unknown_language(dialogue: Labelled, random: np.random.Generator) -> Labelled:
    """Apply ROT13, which hides the cue words but keeps repeated words and question marks."""
    events = [e.model_copy(update={"content": codecs.encode(e.content, "rot13")}) for e in dialogue.events]
    return with_higher_cosines(dialogue._replace(events=events), random)


def examples_of(dialogues: Sequence[Labelled], axes: Axes, random: np.random.Generator) -> list[Examples]:
    """Return one item for each dialogue. A file with few breaks is run more often, so that it still counts."""
    repeats = min(_MAX_REPEATS, math.ceil(_BREAKS_PER_FILE / (1 + sum(len(one.breaks) for one in dialogues))))

    def runs(dialogue: Labelled) -> Iterator[Examples]:
        for _ in range(repeats):
            for _ in range(3):
                yield from _run(dialogue, axes.locate(dialogue.vectors, axes.embedder), random)
            for disguise in (with_higher_cosines, in_unknown_language):
                yield from _run(disguise(dialogue, random), axes.locate(dialogue.vectors, "another"), random)

    return [_joined(list(runs(dialogue))) for dialogue in dialogues]


def _run(dialogue: Labelled, located: Matrix, random: np.random.Generator) -> Iterator[Examples]:
    """In production a segment starts at the last cut, right or wrong. So these start after imperfect cuts."""
    turns, start = [read_turn(event) for event in dialogue.events], 0
    while places := list(range(start + LOOK_BACK, len(turns) - 1)):
        labels = np.array([place in dialogue.breaks for place in places], dtype=np.float64)
        cuts = np.flatnonzero(random.random(len(places)) < np.where(labels, _FOUND, _FALSE_CUT))
        seen = int(cuts[0]) + 1 if len(cuts) else len(places)
        span = slice(start, places[seen - 1] + LOOK_AHEAD + 1)
        offsets = [place - start for place in places[:seen]]
        yield Examples(describe_places(turns[span], dialogue.vectors[span], located[span], offsets), labels[:seen])
        start = places[seen - 1]


def _joined(parts: Sequence[Examples]) -> Examples:
    if not (parts := [part for part in parts if len(part.labels)]):
        return Examples(np.empty((0, 0)), np.empty(0))
    return Examples(np.concatenate([p.features for p in parts]), np.concatenate([p.labels for p in parts]))


def fit(parts: Sequence[Examples]) -> Network:
    features, labels = _joined(parts)
    if not 0 < labels.sum() < len(labels):
        raise SetupError("too little to fit on: give more dialogues, with two or more turns on each side of a break")
    # The floor keeps a rare cue from being scaled up until it outweighs the rest.
    centre, scale = features.mean(axis=0), np.maximum(features.std(axis=0), 0.1)
    scaled = Examples((features - centre) / scale, labels)
    nets = [_train(scaled, np.random.default_rng(seed)) for seed in range(_NETWORKS)]
    hidden = np.concatenate([net.hidden for net in nets], axis=1) / scale[:, None]
    direct = np.mean([net.direct for net in nets], axis=0) / scale
    return Network(
        hidden=hidden,
        hidden_bias=np.concatenate([net.hidden_bias for net in nets]) - centre @ hidden,
        output=np.concatenate([net.output for net in nets]) / len(nets),
        direct=direct,
        bias=np.mean([net.bias for net in nets], axis=0) - centre @ direct,
    )


def _train(examples: Examples, random: np.random.Generator) -> Network:
    """Run Adam on the log loss, with weight decay and a rate that falls to zero."""
    count, width = examples.features.shape
    hidden, output = random.normal(0, width**-0.5, (width, _UNITS)), random.normal(0, 0.1, _UNITS)
    net = Network(hidden, np.zeros(_UNITS), output, np.zeros(width), np.zeros(1))
    means, squares = [np.zeros_like(part) for part in net], [np.zeros_like(part) for part in net]
    steps = max(500, _EPOCHS * count // _BATCH)
    for step in range(1, steps + 1):
        rows = random.integers(count, size=_BATCH)
        gradients = _gradients(net, examples.features[rows], examples.labels[rows])
        rate = _RATE * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        for part, gradient, mean, square in zip(net, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            part -= rate * mean / (np.sqrt(square) + 1e-8)
    return net


def _gradients(net: Network, features: Matrix, labels: Matrix) -> Network:
    active = np.maximum(features @ net.hidden + net.hidden_bias, 0)
    error = (probability(active @ net.output + features @ net.direct + net.bias) - labels) / len(labels)
    back = np.outer(error, net.output) * (active > 0)
    return Network(
        hidden=features.T @ back + _DECAY * net.hidden,
        hidden_bias=back.sum(axis=0),
        output=active.T @ error + _DECAY * net.output,
        direct=features.T @ error + _DECAY * net.direct,
        bias=error.sum(keepdims=True),
    )


def held_out_scores(
    sets: Mapping[str, Sequence[Labelled]],
    examples: Mapping[str, Sequence[Examples]],
    axes: Axes,
    settings: Settings,
    folds: int,
) -> Iterator[tuple[str, SegmentationScores]]:
    """Score each set cross-validated, the same without cue words, and with a model fitted on the other sets."""

    def cut(dialogues: Sequence[Labelled], networks: Sequence[Network]) -> list[list[Boundary]]:
        models = [BreakModel(axes, network) for network in networks]
        return [
            find_boundaries(one.events, one.vectors, settings, "close", models[index % len(models)])
            for index, one in enumerate(dialogues)
        ]

    by_fold = [
        fit([part for parts in examples.values() for index, part in enumerate(parts) if index % folds != fold])
        for fold in range(folds)
    ]
    for name, dialogues in sets.items():
        yield f"{name}, cross-validated", score(dialogues, cut(dialogues, by_fold))
        random = np.random.default_rng(1)
        disguised = [in_unknown_language(dialogue, random) for dialogue in dialogues]
        yield f"{name}, cross-validated, no cue words", score(dialogues, cut(disguised, by_fold))
        if others := [part for other, parts in examples.items() if other != name for part in parts]:
            yield f"{name}, fitted on the other files", score(dialogues, cut(dialogues, [fit(others)]))


def main(
    files: Annotated[list[Path], typer.Argument(help="Dialogues with labelled segments, as JSON Lines.")],
    output: Annotated[Path | None, typer.Option(help="Write the model fitted on all the files here.")] = None,
    folds: Annotated[int, typer.Option(min=2)] = 5,
) -> None:
    """Fit the chain-break model, and print its scores on dialogues that it has not seen."""
    try:
        settings = Settings.load()
        dialogues = {str(path): read_dataset(path, Dialogue) for path in files}
        embedder, random = load_embedder(settings), np.random.default_rng(0)
        # The shipped weights come from vectors of whole turns. They are scored on pooled ones, as chain-break has them.
        whole = {name: embed(rows, embedder) for name, rows in dialogues.items()}
        sets = {name: embed(rows, for_stored_texts(embedder)) for name, rows in dialogues.items()}
        axes = find_axes([one for labelled in whole.values() for one in labelled], embedder_family(settings))
        examples = {name: examples_of(labelled, axes, random) for name, labelled in whole.items()}
        for name, scores in held_out_scores(sets, examples, axes, settings, folds):
            typer.echo(f"{name}: Pk {scores.pk:.3f}, WindowDiff {scores.window_diff:.3f}, F1 {scores.f1:.2f}")
        if output:
            BreakModel(axes, fit([part for parts in examples.values() for part in parts])).save(output)
    except (SetupError, OSError) as error:
        typer.echo(error, err=True)
        raise typer.Exit(2) from None


if __name__ == "__main__":
    typer.run(main)
