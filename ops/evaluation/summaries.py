"""Summaries and topics against written ones: ROUGE F1 out of 100, Porter-stemmed, averaged over the references."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import snowballstemmer
from pydantic import BaseModel, Field

from ...schemas.settings import Settings
from .datasets import Turn, match_scores, read_dataset, read_locally


class Sample(BaseModel):
    turns: list[Turn] = Field(min_length=1)
    summaries: list[str] = Field(min_length=1)
    topics: list[str] = Field(default_factory=list)


class SummaryScores(BaseModel):
    dialogues: int
    rouge_1: float
    rouge_2: float
    rouge_l: float
    mean_words: float
    topic_rouge_1: float | None  # None when the file has no topics


class Rouge(NamedTuple):
    unigrams: float
    bigrams: float
    subsequence: float


def evaluate(path: Path, settings: Settings) -> SummaryScores:
    samples = read_dataset(path, Sample)
    scores, topic_scores, lengths = [], [], []
    for sample, reading in zip(samples, read_locally([sample.turns for sample in samples], settings), strict=True):
        topic, summary = reading.topic, reading.summary
        scores.append(_mean([rouge(summary, reference) for reference in sample.summaries]))
        lengths.append(len(summary.split()))
        if sample.topics:
            topic_scores.append(fmean(rouge(topic, reference).unigrams for reference in sample.topics))
    mean = _mean(scores)
    return SummaryScores(
        dialogues=len(scores),
        rouge_1=round(100 * mean.unigrams, 2),
        rouge_2=round(100 * mean.bigrams, 2),
        rouge_l=round(100 * mean.subsequence, 2),
        mean_words=round(fmean(lengths), 1),
        topic_rouge_1=round(100 * fmean(topic_scores), 2) if topic_scores else None,
    )


def rouge(candidate: str, reference: str) -> Rouge:
    ours, theirs = _tokens(candidate), _tokens(reference)
    in_order = match_scores(_longest_common_subsequence(ours, theirs), len(ours), len(theirs))["f1"]
    return Rouge(_overlap(ours, theirs, 1), _overlap(ours, theirs, 2), in_order)


def _mean(scores: Sequence[Rouge]) -> Rouge:
    return Rouge(*map(fmean, zip(*scores, strict=True)))


def _tokens(text: str) -> list[str]:
    """Split and stem words as the usual ROUGE scorers do."""
    stemmer = snowballstemmer.stemmer("porter")
    return [stemmer.stemWord(word) if len(word) > 3 else word for word in re.findall(r"[a-z0-9]+", text.lower())]


def _overlap(ours: list[str], theirs: list[str], size: int) -> float:
    mine, other = (Counter(zip(*(side[start:] for start in range(size)), strict=False)) for side in (ours, theirs))
    return match_scores((mine & other).total(), mine.total(), other.total())["f1"]


def _longest_common_subsequence(ours: list[str], theirs: list[str]) -> int:
    above = [0] * (len(theirs) + 1)
    for word in ours:
        row = [0]
        for place, other in enumerate(theirs):
            row.append(above[place] + 1 if word == other else max(above[place + 1], row[-1]))
        above = row
    return above[-1]
