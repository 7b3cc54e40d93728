"""The labelled pairs that the judge is fitted on, and more pairs that follow from them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...cognition.embedding.embedder import DEFAULT_MODELS, Vector
from ...cognition.embedding.local import OnnxEmbedder
from ...cognition.language.text import content_words, sentences, stem, words
from ...cognition.revising.tokens import is_english, tokens

EXAMPLES = Path(__file__).parent / "examples"
_FIRST_PERSON = re.compile(r"\b(?:i|my|me|we|our)\b", re.IGNORECASE)
_NEIGHBOURS = 12
_CHANGES = 4  # that are paired with each state of a subject
_LEAST_CHATTER = 20  # statements, in a group that is one person's chatter


class Group(NamedTuple):
    earlier: str
    later: list[tuple[str, str]]  # a label and a statement


class Subject(NamedTuple):
    """Statements about one thing, such as where a person lives."""

    statements: list[str]
    is_named: bool  # no two named subjects are the same, but two groups of pairs may be about one thing


class Label(NamedTuple):
    classes: str  # any of these is right
    weight: float


class Pair(NamedTuple):
    earlier: str
    later: str
    forward: Label
    backward: Label  # had they been said in the other order
    chance: float  # of being drawn in one epoch


# A contradiction is mostly one in either order, and a rewording mostly a rewording.
_BACKWARD = {"C": Label("C", 0.5), "D": Label("D", 0.5), "S": Label("SU", 0.3), "U": Label("CSU", 0.3)}


def embed(texts: Iterable[str]) -> dict[str, Vector]:
    distinct = sorted(set(texts))
    return dict(zip(distinct, OnnxEmbedder(DEFAULT_MODELS["onnx"], threads=1).embed(distinct), strict=True))


def read_groups() -> list[Group]:
    """A group is a line `= earlier`, then lines `LABEL later`: Supersedes, Duplicate, Compatible or Unsure.

    Only the English groups are returned.
    """
    groups: list[Group] = []
    for path in sorted(EXAMPLES.glob("pairs_*.txt")):
        for line in path.read_text().splitlines():
            label, _, text = line.strip().partition(" ")
            if label == "=":
                groups.append(Group(text, []))
            elif label in _BACKWARD and text:
                groups[-1].later.append((label, text))
    return [group for group in groups if is_english(tokens(group.earlier))]


def read_subjects() -> list[Subject]:
    """A subject is a line `= name`, then its statements: first those of how things stand, then as many changes."""
    subjects: list[Subject] = []
    for path in sorted(EXAMPLES.glob("subjects_*.txt")):
        for line in filter(None, map(str.strip, path.read_text().splitlines())):
            if line.startswith("= "):
                subjects.append(Subject([], is_named=True))
            else:
                subjects[-1].statements.append(line)
    return subjects


def subjects_of(groups: Sequence[Group]) -> list[Subject]:
    related = ([group.earlier, *(text for label, text in group.later if label != "C")] for group in groups)
    return [Subject(texts, is_named=False) for texts in related if len(texts) > 1]


def changes_of(subject: Subject) -> Iterator[Pair]:
    """A change repeats or replaces a state of its subject. The model is left to decide which."""
    half, random = len(subject.statements) // 2, np.random.default_rng(len("".join(subject.statements)))
    for earlier in subject.statements[:half]:
        for later in random.permutation(subject.statements[half:])[:_CHANGES].tolist():
            if later != earlier:
                yield Pair(earlier, later, Label("DSU", 0.7), Label("DSU", 0.3), 0.25)


def _labelled(earlier: str, label: str, later: str, chance: float) -> Pair:
    # Said in the other order, a statement and the same with more detail are a repeat.
    adds_detail = label == "C" and _stems(earlier) <= _stems(later)
    return Pair(earlier, later, Label(label, 1), Label("CD", 0.5) if adds_detail else _BACKWARD[label], chance)


def _stems(text: str) -> set[str]:
    return set(map(stem, content_words(text)))


def _swaps_one_word(one: str, other: str) -> bool:
    old, new = words(one), words(other)
    return len(old) == len(new) and sum(map(str.__ne__, old, new)) == 1


def is_chatter(group: Group) -> bool:
    return len(group.later) >= _LEAST_CHATTER and all(label == "C" for label, _ in group.later)


def pairs_of(group: Group) -> Iterator[Pair]:
    repeats = [text for label, text in group.later if label == "D"]
    for label, later in group.later:
        yield _labelled(group.earlier, label, later, 1)
        if label in "SC" and _swaps_one_word(group.earlier, later):  # these are common in use, and hard to learn
            yield Pair(group.earlier, later, Label(label, 1), Label(label, 1), 1)
        yield from (_labelled(repeat, label, later, 0.5) for repeat in repeats if repeat != later)
    yield Pair(group.earlier, group.earlier, Label("D", 1), Label("D", 1), 0.05)


def compounds_of(group: Group, random: np.random.Generator) -> Iterator[Pair]:
    """Join two statements, so that the judge learns when only a part is repeated or replaced."""
    asides = [text for label, text in group.later if label == "C"]
    if not asides or not (others := [pair for pair in group.later if pair[0] in "SD"]):
        return
    label, later = others[random.integers(len(others))]
    parts = [group.earlier, asides.pop(random.integers(len(asides)))]
    first, second = parts if random.random() < 0.6 else parts[::-1]
    second = second if second.startswith(("I ", "I'")) else second[0].lower() + second[1:]
    both = first.rstrip(".!") + random.choice([" and ", ", and ", ", "]) + second
    yield from (Pair(both, aside, Label("C", 0.7), Label("C", 0.3), 0.4) for aside in asides[:1])
    if label == "S":
        yield Pair(both, later, Label("U", 0.7), Label("CSU", 0), 0.4)
    else:
        yield Pair(both, random.choice([later, group.earlier]).item(), Label("D", 0.5), Label("C", 1), 0.4)


def read_speakers(path: Path) -> list[list[str]]:
    """Return what each speaker of each dialogue says about themselves, in order."""
    said: dict[tuple[int, str], list[str]] = defaultdict(list)
    for number, line in enumerate(path.read_text().splitlines()):
        for turn in json.loads(line)["turns"]:
            if turn.get("role", "user") == "user":
                said[number, turn.get("speaker", "")] += filter(_is_statement, sentences(turn["content"]))
    return [list(dict.fromkeys(texts)) for texts in said.values() if len(texts) > 1]


def _is_statement(text: str) -> bool:
    return 3 <= len(words(text)) <= 50 and "?" not in text and bool(_FIRST_PERSON.search(text))


def nearest_earlier(texts: Sequence[str], vectors: Mapping[str, Vector], count: int) -> Iterator[list[str]]:
    matrix = np.array([vectors[text] for text in texts])
    for place, vector in enumerate(matrix):
        yield [texts[index] for index in map(int, np.argsort(-(matrix[:place] @ vector))[:count])]


def neighbours_of(texts: Sequence[str], vectors: Mapping[str, Vector]) -> Iterator[Pair]:
    """What one person says in one conversation is hardly ever a contradiction, though it may be a repeat."""
    for later, nearest in zip(texts, nearest_earlier(texts, vectors, _NEIGHBOURS), strict=True):
        for earlier in nearest:
            cosine = float(vectors[earlier] @ vectors[later])
            label = Label("C" if cosine < 0.75 else "CD", 0.7)
            yield Pair(earlier, later, label, label, min(0.8, 0.08 + 1.5 * max(cosine, 0) ** 2))


def chatter_pairs(chatter: Sequence[str], facts: Sequence[str], vectors: Mapping[str, Vector]) -> Iterator[Pair]:
    """A passing remark changes no other remark, and no fact."""
    yield from neighbours_of(chatter, vectors)
    matrix = np.array([vectors[text] for text in facts])
    for remark in chatter:
        for index in map(int, np.argsort(-(matrix @ vectors[remark]))[1 : 4 * _NEIGHBOURS : 4]):
            yield Pair(facts[index], remark, Label("C", 0.7), Label("C", 0.7), 0.2)
