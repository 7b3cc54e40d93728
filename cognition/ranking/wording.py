"""What a query's terms say of each event, alone and with those around it. None of this needs the query's vector."""

from typing import NamedTuple

import numpy as np

from .columns import NOBODY, Column, at, sum_at
from .focus import Focus
from .matching import Matcher
from .transcript import Transcript


class Wording(NamedTuple):
    """Each column is for the events in focus. The scores are standardised BM25."""

    lengths: Column
    coverage: Column
    score: Column
    near: Column  # four rows: the places of the previous event, the next, and those beyond them
    window_size: Column
    window_coverage: Column
    window_score: Column
    segment_score: Column


def read_wording(transcript: Transcript, matcher: Matcher, focus: Focus) -> Wording:
    visible = focus.of(matcher.visible)
    counts, stands_for = matcher.counts(focus), focus.stands_for * visible
    lengths = focus.of(transcript.keywords.lengths) * visible
    previous, following = (focus.places(focus.of(links)) for links in (transcript.previous, transcript.following))
    near = np.array([previous, following, at(previous, previous, NOBODY), at(following, following, NOBODY)])
    window_counts = counts + sum_at(counts, near)
    segments = focus.of(transcript.segment).astype(np.intp)
    segment_counts = np.array([np.bincount(segments, row)[segments] for row in counts]).reshape(counts.shape)
    return Wording(
        lengths=lengths,
        coverage=matcher.coverage(counts),
        score=matcher.bm25(counts, lengths, stands_for),
        near=near,
        window_size=1 + sum_at(visible, near),
        window_coverage=matcher.coverage(window_counts),
        window_score=matcher.bm25(window_counts, lengths + sum_at(lengths, near), stands_for),
        segment_score=matcher.bm25(segment_counts, np.bincount(segments, lengths)[segments], stands_for),
    )
