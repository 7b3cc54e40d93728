"""Fits the sentence selector for the embedder that the settings name, and prints its cross-validated figures.

    python -m memstream.ops.fitting.selector [--words-only] [--output FILE] [EXAMPLES ...]

It needs the `fit` extra. docs/remembering.md gives the format of the examples.
"""

import argparse
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse  # pyright: ignore[reportMissingImports]
from sklearn.linear_model import LogisticRegression  # pyright: ignore[reportMissingImports]

from ...cognition.embedding.loading import load_embedder
from ...cognition.reading.features import features
from ...cognition.reading.own_words import tidy
from ...cognition.reading.selector import FRAMES, KINDS, SHIPPED, WORDS_ONLY, Weights
from ...cognition.segmenting.model import embedder_family
from ...schemas.settings import Settings

EXAMPLES = Path(__file__).with_name("examples")

_LINE = re.compile(r"([abx]) ([NPHIEUFBRL])(\+?) (\S.*)")
_KINDS, _FRAMES = dict(zip("PHIEU", KINDS, strict=True)), dict(zip("FBR", FRAMES[1:], strict=True))
_FOLDS = 5
_VECTOR_SCALE = 6  # a unit vector's numbers are small, and would otherwise be held back far more than the features
_INVERSE_PENALTY = 0.4


class Example(NamedTuple):
    conversation: int
    is_agent: bool
    label: str
    leans: bool
    text: str
    features: list[str]

    @property
    def targets(self) -> dict[str, int | None]:
        """What each part of the model should answer, or None where the example says nothing."""
        if self.is_agent:
            return {"keep": None, "lesson": self.label == "L", "leans": self.leans, "kind": None, "frame": None}
        kind = KINDS.index(_KINDS[self.label]) if self.label in _KINDS else None
        frame = FRAMES.index(_FRAMES.get(self.label, "none"))
        return {"keep": kind is not None, "lesson": None, "leans": self.leans, "kind": kind, "frame": frame}


def read_examples(paths: Sequence[Path]) -> list[Example]:
    examples, conversation = [], 0
    for path in paths:
        asker, conversation = None, conversation + 1
        for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
            if not line.strip():
                asker, conversation = None, conversation + 1
                continue
            if not (match := _LINE.fullmatch(line)):
                raise SystemExit(f"{path}, line {number}: expected a speaker, a label and a sentence")
            speaker, label, leans, text = match[1], match[2], bool(match[3]), tidy(match[4])
            found = features(text, after_question=asker not in (None, speaker))
            examples.append(Example(conversation, speaker == "x", label, leans, text, found))
            asker = speaker if text.endswith(("?", "？")) else None
    return examples


def fit(examples: Sequence[Example], vectors: np.ndarray) -> Weights:
    counts = Counter(name for example in examples for name in example.features)
    names = {name: row for row, name in enumerate(name for name, count in counts.items() if count > 2)}
    cells = [(row, names[name]) for row, example in enumerate(examples) for name in example.features if name in names]
    present = sparse.csr_matrix((np.ones(len(cells)), tuple(zip(*cells, strict=True))), (len(examples), len(names)))
    inputs: Any = sparse.hstack([present, sparse.csr_matrix(_VECTOR_SCALE * vectors)], format="csr")
    targets, parts = [example.targets for example in examples], []
    for part in targets[0]:
        rows = [row for row, target in enumerate(targets) if target[part] is not None]
        model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=500).fit(inputs[rows], [targets[r][part] for r in rows])
        parts.append(np.column_stack([model.coef_, model.intercept_]))
    weights = np.concatenate(parts).T.astype(np.float32)
    return Weights(names, weights[: len(names)], _VECTOR_SCALE * weights[len(names) : -1], weights[-1])


def cross_validate(examples: Sequence[Example], vectors: np.ndarray) -> None:
    """Print precision and recall for each answer, with folds split by conversation."""
    said, wanted, right = Counter[str](), Counter[str](), Counter[str]()
    folds = np.array([example.conversation % _FOLDS for example in examples])
    for fold in range(_FOLDS):
        weights = fit([e for e, own in zip(examples, folds, strict=True) if own != fold], vectors[folds != fold])
        for row in np.flatnonzero(folds == fold).tolist():
            scores, targets = weights.score(examples[row].features, vectors[row]), examples[row].targets
            for part, names, shares in (
                *((part, (None, part), (0.5, getattr(scores, part))) for part in ("keep", "lesson", "leans")),
                ("kind", KINDS, scores.kinds.values()),
                ("frame", (None, *FRAMES[1:]), scores.frames.values()),
            ):
                if (target := targets[part]) is not None:
                    answer, truth = names[int(np.argmax(list(shares)))] or "", names[target] or ""
                    said[answer], wanted[truth], right[truth] = (
                        said[answer] + 1,
                        wanted[truth] + 1,
                        right[truth] + (answer == truth),
                    )
    for name in sorted(filter(None, wanted)):
        precision, recall = right[name] / max(1, said[name]), right[name] / wanted[name]
        print(f"{name:12} {wanted[name]:5} examples, precision {precision:.2f}, recall {recall:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit the sentence selector.")
    parser.add_argument("examples", nargs="*", type=Path, help="files of your own, besides the shipped ones")
    parser.add_argument("--words-only", action="store_true", help="fit the model that uses no vectors")
    parser.add_argument("--output", type=Path, help="by default, the shipped file for this embedder")
    parser.add_argument("--no-figures", action="store_true", help="skip the cross-validation")
    options, settings = parser.parse_args(), Settings.load()
    examples = read_examples([*sorted(EXAMPLES.glob("sentences_*.txt")), *options.examples])
    texts = [example.text for example in examples]
    vectors = np.zeros((len(texts), 0)) if options.words_only else load_embedder(settings).embed(texts)
    if not options.no_figures:
        cross_validate(examples, vectors)
    name = WORDS_ONLY if options.words_only else embedder_family(settings)
    fit(examples, vectors).save(options.output or SHIPPED / f"{name}.npz")


if __name__ == "__main__":
    main()
