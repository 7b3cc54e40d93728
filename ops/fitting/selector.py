"""Fits the sentence selector, and prints its figures on a tenth of the conversations that a first fit leaves out.

    python -m memstream.ops.fitting.selector [--output FILE] [EXAMPLES ...]

It needs the `fit` extra. It is fitted for the default embedder, for the multilingual MiniLM, and for the embedder
that the settings name.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from ...cognition.embedding.loading import load_embedder
from ...cognition.reading.selector import ENGLISH_EMBEDDER, FRAMES, KINDS, SHIPPED, Selector
from ...cognition.segmenting.model import embedder_family
from ...schemas.settings import Settings
from .selector_examples import EXAMPLES, UNKNOWN, Example, read_plain_facts, read_sentences
from .selector_training import Vectors, train

_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_LEFT_OUT = 10


def embed_examples(examples: Sequence[Example]) -> Vectors:
    default = Settings.model_construct()
    multilingual = default.model_copy(update={"embedder": "sentence-transformers", "embedding_model": _MULTILINGUAL})
    texts = list(dict.fromkeys(example.text for example in examples))
    chosen = {embedder_family(settings): settings for settings in (Settings.load(), multilingual, default)}
    return {name: dict(zip(texts, load_embedder(own).embed(texts), strict=True)) for name, own in chosen.items()}


def print_figures(selector: Selector, examples: Sequence[Example], vectors: Vectors) -> None:
    said, wanted, right = Counter[str](), Counter[str](), Counter[str]()
    for text, labels, *_, answers in examples:
        (scores,) = selector.score(selector.read_words([text]), [answers], [vectors[selector.embedder][text]])
        for label, names, shares in (
            (labels.keep, ("", "keep"), (0.5, scores.keep)),
            (labels.lesson, ("", "lesson"), (0.5, scores.lesson)),
            (labels.leans, ("", "leans"), (0.5, scores.leans)),
            (labels.kind, KINDS, scores.kinds.values()),
            (labels.frame, ("", *FRAMES[1:]), scores.frames.values()),
        ):
            if label != UNKNOWN:
                answer, truth = names[int(np.argmax(list(shares)))], names[label]
                said[answer] += 1
                wanted[truth] += 1
                right[truth] += answer == truth
    for name in sorted(filter(None, wanted)):
        precision, recall = right[name] / max(1, said[name]), right[name] / wanted[name]
        typer.echo(f"{name:12} {wanted[name]:5} examples, precision {precision:.2f}, recall {recall:.2f}")


def main(
    own: Annotated[list[Path] | None, typer.Argument(help="Files of your own examples.")] = None,
    output: Path = SHIPPED,
) -> None:
    """Fit the sentence selector."""
    examples = [*read_sentences([*sorted(EXAMPLES.glob("sentences_*.txt")), *(own or ())]), *read_plain_facts()]
    vectors = embed_examples(examples)

    first = Selector(train([one for one in examples if one.conversation % _LEFT_OUT], vectors), ENGLISH_EMBEDDER)
    print_figures(first, [one for one in examples if not one.conversation % _LEFT_OUT], vectors)
    with output.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **train(examples, vectors))


if __name__ == "__main__":
    typer.run(main)
