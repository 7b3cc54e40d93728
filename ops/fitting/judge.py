"""Fit the judge, and measure it on groups of pairs that it has not seen.

python -m memstream.ops.fitting.judge [CHAT...] [--check CHAT]... [--folds N] [--output WEIGHTS]
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from ...cognition.embedding.embedder import Vector
from ...cognition.revising.fitted import judge_pairs
from ...cognition.revising.judge import Comparison, Embedded
from ...cognition.revising.model import NETWORKS, Model
from .judge_linear import fit_linear
from .judge_pairs import (
    Group,
    Pair,
    changes_of,
    chatter_pairs,
    compounds_of,
    embed,
    is_chatter,
    nearest_earlier,
    neighbours_of,
    pairs_of,
    read_groups,
    read_speakers,
    read_subjects,
    subjects_of,
)
from .judge_subjects import fit_subjects
from .judge_training import train

_NEAREST = 16  # as many as a new memory is compared with
_MIX = {"D": 0.25, "S": 0.33, "C": 0.42}
_CHANGES = {Comparison.DUPLICATE: "D", Comparison.SUPERSEDES: "S"}  # the other answers leave both statements current

Vectors = Mapping[str, Vector]


def examples_of(group: Group) -> list[Pair]:
    return [*pairs_of(group), *compounds_of(group, np.random.default_rng(_hash(group)))]


def _hash(group: Group) -> int:
    """Two groups with one earlier statement get the same fold."""
    return zlib.crc32(group.earlier.lower().rstrip(".").encode())


def fit(groups: Sequence[Group], chat: Sequence[Pair], vectors: Vectors, count: int) -> Model:
    pairs = [*(pair for group in groups for pair in examples_of(group)), *chat]
    pairs += [pair for subject in read_subjects() for pair in changes_of(subject)]
    subjects = fit_subjects([*read_subjects(), *subjects_of(groups)], vectors)
    return Model(subjects, fit_linear(pairs, vectors), [train(pairs, vectors, seed) for seed in range(count)])


def ask(model: Model, pairs: Iterable[tuple[str, str]], vectors: Vectors, use_vectors: bool) -> list[Comparison]:
    embedded = [(Embedded(one, vectors[one]), Embedded(other, vectors[other])) for one, other in pairs]
    return judge_pairs(model, embedded, use_vectors=use_vectors)


def figures(answers: Sequence[tuple[str, Comparison]]) -> str:
    """Each item is a label and the judge's answer."""
    totals = Counter(label for label, _ in answers)
    counts = Counter((label, _CHANGES.get(answer, "C")) for label, answer in answers)
    found = {label: counts[label, label] / totals[label] for label in _MIX}
    return (
        f"accuracy {sum(_MIX[label] * found[label] for label in _MIX):.3f}, duplicates found {found['D']:.2f}, "
        f"corrections found {found['S']:.2f} and flagged {answers.count(('S', Comparison.UNSURE)) / totals['S']:.2f}, "
        f"compatible but merged {counts['C', 'D'] / totals['C']:.3f} or retired {counts['C', 'S'] / totals['C']:.3f}"
    )


def cross_validate(groups: Sequence[Group], chat: Sequence[Pair], vectors: Vectors, folds: int) -> None:
    answers: dict[bool, list[tuple[str, Comparison]]] = {True: [], False: []}
    for fold in range(folds):
        model = fit([group for group in groups if _hash(group) % folds != fold], chat, vectors, count=1)
        held = [(group.earlier, *later) for group in groups if _hash(group) % folds == fold for later in group.later]
        for use_vectors, found in answers.items():
            given = ask(model, ((earlier, later) for earlier, _, later in held), vectors, use_vectors)
            found += zip((label for _, label, _ in held), given, strict=True)
    typer.echo(f"{len(answers[True])} pairs in {len(groups)} groups, cross-validated with one network for each fold")
    typer.echo(f"with sentence vectors: {figures(answers[True])}\nwithout them: {figures(answers[False])}")


def alarms(model: Model, speakers: Sequence[list[str]], vectors: Vectors) -> str:
    """Count the sentences that some later one would change, when each is compared with its nearest earlier ones."""
    counts: Counter[Comparison] = Counter()
    for texts in speakers:
        nearest = zip(texts, nearest_earlier(texts, vectors, _NEAREST), strict=True)
        pairs = [(earlier, later) for later, neighbours in nearest for earlier in neighbours]
        answered = zip(pairs, ask(model, pairs, vectors, use_vectors=True), strict=True)
        changed = {(answer, pair[answer is not Comparison.SUPERSEDES]) for pair, answer in answered}
        counts.update(answer for answer, _ in changed)
    total = sum(map(len, speakers))
    names = {Comparison.SUPERSEDES: "retired", Comparison.UNSURE: "flagged", Comparison.DUPLICATE: "merged"}
    return f"of {total} sentences, " + ", ".join(f"{counts[key] / total:.1%} {name}" for key, name in names.items())


def main(
    chats: Annotated[list[Path] | None, typer.Argument(help="Dialogues whose sentences count as compatible.")] = None,
    check: Annotated[list[Path] | None, typer.Option(help="Dialogues on which to count false alarms.")] = None,
    output: Annotated[Path | None, typer.Option(help="Write the model fitted on all the pairs here.")] = None,
    folds: Annotated[int, typer.Option(min=0, help="Fewer than 2 skips cross-validation.")] = 3,
) -> None:
    """Fit the judge, and print its scores on pairs that it has not seen."""
    groups = read_groups()
    chatter = [text for group in groups if is_chatter(group) for _, text in group.later]
    groups = [group for group in groups if not is_chatter(group)]
    speakers = [texts for path in chats or [] for texts in read_speakers(path)]
    checked = {path: read_speakers(path) for path in check or []}
    written = [[pair.earlier, pair.later] for group in groups for pair in examples_of(group)]
    written += [chatter, *(subject.statements for subject in read_subjects())]
    vectors = embed(text for part in (written, speakers, *checked.values()) for texts in part for text in texts)
    chat = [pair for texts in speakers for pair in neighbours_of(texts, vectors)]
    chat += chatter_pairs(chatter, [group.earlier for group in groups], vectors)
    if folds > 1:
        cross_validate(groups, chat, vectors, folds)
    if not (output or checked):
        return
    model = fit(groups, chat, vectors, NETWORKS)
    if output:
        model.save(output)
    for path, said in checked.items():
        typer.echo(f"{path.name}: {alarms(model, said, vectors)}")


if __name__ == "__main__":
    typer.run(main)
