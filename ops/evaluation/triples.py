"""Extracted facts against labelled triples: precision and recall."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from ...cognition.language.text import words
from ...schemas.facts import Relation, Statement
from ...schemas.settings import Settings
from .datasets import Turn, match_scores, read_dataset, read_locally


class Triple(BaseModel, frozen=True, validate_by_name=True):
    source: Annotated[str, Field(validation_alias="from")]
    relation: Relation
    to: str

    def matches(self, other: "Triple") -> bool:
        return self.relation == other.relation and _same(self.source, other.source) and _same(self.to, other.to)


class Sample(BaseModel):
    turns: list[Turn]
    triples: list[Triple]


class TripleScores(BaseModel):
    samples: int
    expected: int
    extracted: int
    precision: float
    recall: float
    f1: float
    false_alarms: int  # samples that state no fact, and gave one


def evaluate(path: Path, settings: Settings) -> TripleScores:
    samples = read_dataset(path, Sample)
    readings = read_locally([sample.turns for sample in samples], settings)
    pairs = [
        (sample.triples, triples_of(reading.statements)) for sample, reading in zip(samples, readings, strict=True)
    ]
    right = sum(count_matches(expected, found) for expected, found in pairs)
    expected, extracted = (sum(map(len, side)) for side in zip(*pairs, strict=True))
    return TripleScores(
        samples=len(samples),
        expected=expected,
        extracted=extracted,
        false_alarms=sum(bool(found) and not expected for expected, found in pairs),
        **{name: round(value, 4) for name, value in match_scores(right, extracted, expected).items()},
    )


def triples_of(statements: Sequence[Statement]) -> list[Triple]:
    """Facts on one edge count once, as they do in the graph."""
    facts = (triple for statement in statements for triple in statement.triples)
    return list(dict.fromkeys(Triple(source=f.subject.name, relation=f.relation, to=f.object.name) for f in facts))


def count_matches(expected: Sequence[Triple], found: Sequence[Triple]) -> int:
    """A labelled triple is matched at most once."""
    left = list(expected)
    for triple in found:
        if match := next((candidate for candidate in left if candidate.matches(triple)), None):
            left.remove(match)
    return len(expected) - len(left)


def _same(one: str, other: str) -> bool:
    first, second = set(words(one)), set(words(other))
    return bool(first and second) and (first <= second or second <= first)
