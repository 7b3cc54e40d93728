"""The selector's labelled sentences. docs/remembering.md gives their format."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...cognition.language.tidying import tidy
from ...cognition.reading.selector import FRAMES, KINDS

EXAMPLES = Path(__file__).with_name("examples")
UNKNOWN = -1

_LINE = re.compile(r"([abx]) ([NPHIEUFBRL])(\+?) (\S.*)")
_KINDS, _FRAMES = "PHIEU", " FBR"  # in the order of KINDS and FRAMES
_ONE_FACT_IN = 5


class Labels(NamedTuple):
    """What each part of the model should answer, or `UNKNOWN`."""

    keep: int = UNKNOWN
    lesson: int = UNKNOWN
    leans: int = UNKNOWN
    kind: int = UNKNOWN
    frame: int = UNKNOWN


class Example(NamedTuple):
    text: str
    labels: Labels
    source: str
    conversation: int
    answers: bool = False


def read_sentences(paths: Sequence[Path]) -> list[Example]:
    examples = []
    for path in paths:
        asker, conversation = None, 0
        for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
            if not line.strip():
                asker, conversation = None, conversation + 1
                continue
            if not (match := _LINE.fullmatch(line)):
                raise SystemExit(f"{path}, line {number}: expected a speaker, a label and a sentence")
            speaker, text = match[1], tidy(match[4])
            labels = _labels(speaker, match[2], leans=bool(match[3]))
            examples.append(Example(text, labels, path.name, conversation, answers=asker not in (None, speaker)))
            asker = speaker if text.endswith(("?", "？")) else None
    return examples


def _labels(speaker: str, label: str, *, leans: bool) -> Labels:
    # Only a kept sentence is asked whether it leans, and the mark was given less carefully to the others.
    leaning = int(leans) if leans or label != "N" else UNKNOWN
    if speaker == "x":
        return Labels(lesson=int(label == "L"), leans=leaning)
    assert (len(_KINDS), len(_FRAMES)) == (len(KINDS), len(FRAMES))
    return Labels(int(label in _KINDS), UNKNOWN, leaning, _KINDS.find(label), max(0, _FRAMES.find(label)))


def read_plain_facts() -> list[Example]:
    """Take some statements from the judge's pairs. All are worth keeping, and their categories are not known."""
    examples = []
    for path in sorted(EXAMPLES.glob("pairs_*.txt")):
        groups = path.read_text(encoding="utf-8").split("\n\n")
        texts = [(line[2:], number) for number, group in enumerate(groups) for line in group.splitlines() if line[2:]]
        examples += [
            Example(text, Labels(keep=1, frame=0), path.name, number) for text, number in texts[::_ONE_FACT_IN]
        ]
    return examples
