"""Chain-break against labelled topic boundaries: Pk, WindowDiff and F1."""

from collections.abc import Collection, Sequence
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import NamedTuple, Self

from pydantic import BaseModel, Field, PositiveInt, model_validator

from ...cognition.embedding.embedder import Embedder, Vector
from ...cognition.embedding.loading import load_embedder
from ...cognition.embedding.pooling import for_stored_texts
from ...cognition.segmenting.boundaries import Boundary, find_boundaries
from ...schemas.events import Event
from ...schemas.settings import Settings
from .datasets import Turn, as_events, match_scores, read_dataset, share


class Dialogue(BaseModel):
    turns: list[Turn] = Field(min_length=1)
    segments: list[PositiveInt]

    @model_validator(mode="after")
    def _segments_cover_the_turns(self) -> Self:
        if sum(self.segments) != len(self.turns):
            raise ValueError(f"the segments add up to {sum(self.segments)} turns, but there are {len(self.turns)}")
        return self


class Labelled(NamedTuple):
    events: list[Event]
    vectors: Vector
    breaks: frozenset[int]  # the index of each turn that starts a new topic


class SegmentationScores(BaseModel):
    dialogues: int
    pk: float
    window_diff: float
    f1: float
    precision: float
    recall: float


def evaluate(path: Path, settings: Settings) -> SegmentationScores:
    dialogues = read_dataset(path, Dialogue)
    labelled = embed(dialogues, for_stored_texts(load_embedder(settings)))
    return score(labelled, [find_boundaries(one.events, one.vectors, settings, "close") for one in labelled])


def embed(dialogues: Sequence[Dialogue], embedder: Embedder) -> list[Labelled]:
    threads = [(as_events(dialogue.turns), frozenset(accumulate(dialogue.segments[:-1]))) for dialogue in dialogues]
    return [Labelled(events, embedder.embed([e.embedded_text for e in events]), breaks) for events, breaks in threads]


def score(labelled: Sequence[Labelled], found: Sequence[Sequence[Boundary]]) -> SegmentationScores:
    """Every cut counts, also one that the size cap forced."""
    pairs = [(one, {cut.end for cut in cuts} - {len(one.events)}) for one, cuts in zip(labelled, found, strict=True)]
    errors = [window_errors(one.breaks, cuts, len(one.events)) for one, cuts in pairs]
    right = sum(len(one.breaks & cuts) for one, cuts in pairs)
    scores = match_scores(right, sum(len(cuts) for _, cuts in pairs), sum(len(one.breaks) for one in labelled))
    return SegmentationScores(
        dialogues=len(labelled),
        pk=round(fmean(pk for pk, _ in errors), 4),
        window_diff=round(fmean(window_diff for _, window_diff in errors), 4),
        **{name: round(value, 4) for name, value in scores.items()},
    )


def window_errors(reference: Collection[int], predicted: Collection[int], turns: int) -> tuple[float, float]:
    """Pk and WindowDiff of one dialogue. The window is half the mean length of a reference segment."""
    width = max(2, round(turns / (len(reference) + 1) / 2))
    counts = [
        [sum(start < end <= start + width for end in breaks) for breaks in (reference, predicted)]
        for start in range(turns - width)
    ]
    pk = share(sum(bool(true) != bool(found) for true, found in counts), len(counts))
    return pk, share(sum(true != found for true, found in counts), len(counts))
