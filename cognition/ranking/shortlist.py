"""Chooses, in a long history, the events that are worth scoring in full.

Each signal names its best events by a rough score. Their segments and neighbours join them, so that those still count.
A sample of the other segments stands for the rest when the signals are standardised.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ..embedding.embedder import Vector
from .columns import NOBODY, Column, at, highest
from .focus import Focus
from .keywords import Postings
from .matching import Match, Matcher
from .observations import Observations
from .transcript import Transcript
from .vectors import Vectors

ALL_UP_TO = 2_000  # visible events
NEAREST = 2_000  # events, and passages, whose cosines are worked out
PER_SIGNAL = 50
SAMPLED = 500

_SPREAD = 0.1  # of cosines, roughly: a point is so much
_KEYWORDS_ALONE, _KEYWORDS, _OF_SEGMENT = 50, 4, 8  # points for all of the query's terms


def shortlist(
    transcript: Transcript, matcher: Matcher, vector: Vector | None, memories: Match, seen: Observations, bonus: Column
) -> Focus:
    """`bonus` has the points that each event gets whatever its words, and is minus infinity for one that is hidden."""
    visible = matcher.visible
    count = np.count_nonzero(visible)
    if count <= ALL_UP_TO:
        return Focus(len(visible), np.flatnonzero(visible))
    segments = np.array(transcript.segment, dtype=np.intp)
    best = np.concatenate(
        [
            *_best_events(transcript, matcher, segments, bonus + _meaning(transcript, vector, bonus)),
            *_of_best_passages(transcript, matcher, vector, bonus),
            _of_best_memories(memories, seen, bonus),
        ]
    )
    is_chosen = np.zeros(transcript.segments, dtype=np.bool_)
    is_chosen[segments[best]] = True
    chosen = is_chosen[segments]
    for links in map(np.array, (transcript.previous, transcript.following)):
        near = np.concatenate([links[best], at(links, links[best], NOBODY)])
        chosen[near[near != NOBODY]] = True
    stride = -(-count // SAMPLED)
    is_chosen[::stride] = True
    rows = np.flatnonzero((chosen | is_chosen[segments]) & visible)
    return Focus(len(visible), rows, np.where(chosen[rows], 1.0, stride))


def _best_events(transcript: Transcript, matcher: Matcher, segments: Column, points: Column) -> Iterator[Column]:
    coverage = _coverage(matcher, matcher.in_events, len(transcript))
    of_segments = _coverage(
        matcher, [Postings(segments[p.rows], p.counts) for p in matcher.in_events], transcript.segments
    )
    yield highest(points + _KEYWORDS * coverage, PER_SIGNAL)
    yield highest(points + _KEYWORDS_ALONE * coverage, PER_SIGNAL)
    yield highest(points + _KEYWORDS * coverage + _OF_SEGMENT * of_segments[segments], PER_SIGNAL)
    # A query's other words must not crowd out a name or a code that was said once.
    for rows, _ in matcher.in_events:
        if len(rows) <= PER_SIGNAL:
            yield rows[highest(points[rows], PER_SIGNAL // 5)]


def _of_best_passages(
    transcript: Transcript, matcher: Matcher, vector: Vector | None, bonus: Column
) -> Iterator[Column]:
    if passages := transcript.passages:
        events, of_vector = np.array(passages.event), np.array(passages.of_vector)
        points = bonus[events] + _KEYWORDS * _coverage(matcher, matcher.in_passages, len(passages))
        points[of_vector] += _meaning(passages.vectors, vector, bonus[events[of_vector]])
        yield events[highest(points, PER_SIGNAL)]


def _of_best_memories(memories: Match, seen: Observations, bonus: Column) -> Column:
    points = (memories.cosines / _SPREAD + _KEYWORDS * memories.coverage)[seen.memory] + at(bonus, seen.event, -np.inf)
    return seen.event[highest(points, PER_SIGNAL // 2)]


def _meaning(vectors: Vectors, vector: Vector | None, bonus: Column) -> Column | float:
    return 0 if vector is None else vectors.best_cosines(vector, NEAREST, bonus * _SPREAD) / _SPREAD


def _coverage(matcher: Matcher, terms: Sequence[Postings], count: int) -> Column:
    coverage = np.zeros(count, dtype=np.float32)
    for (rows, _), rarity in zip(terms, matcher.rarity.tolist(), strict=True):
        coverage[rows] += rarity / float(matcher.rarity.sum())
    return coverage
