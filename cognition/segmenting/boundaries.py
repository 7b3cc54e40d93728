"""Where segments end.

A decision reads only the open segment and two events of look-ahead, so it is the same however the
events were batched.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from ...schemas.chains import CutReason
from ...schemas.events import Event
from ...schemas.settings import Settings
from ..embedding.embedder import Vector
from .features import LOOK_AHEAD, LOOK_BACK, describe_places, read_turn
from .model import BreakModel, embedder_family, probability, shipped_model

_ANNOUNCED = 2.5  # log-odds added when a turn says that it changes the subject


class Boundary(NamedTuple):
    end: int  # the index of the first event after the segment
    reason: CutReason
    score: float | None = None  # the probability of a break, for a `topic` boundary


def find_boundaries(
    events: Sequence[Event],
    vectors: Vector,
    settings: Settings,
    closing: CutReason | None = None,
    model: BreakModel | None = None,
) -> list[Boundary]:
    """Cut one thread's open events. Those after the last boundary stay open, unless `closing` is given."""
    boundaries, start, model = [], 0, model or shipped_model()
    while start < len(events):
        span = slice(start, start + settings.segment_max_events)
        if (found := _first_boundary(model, events[span], vectors[span], settings, closing)) is None:
            break
        start += found.end
        boundaries.append(found._replace(end=start))
    return boundaries


def _first_boundary(
    model: BreakModel, events: Sequence[Event], vectors: Vector, settings: Settings, closing: CutReason | None
) -> Boundary | None:
    forced = _forced_boundary(events, settings) or (Boundary(len(events), closing) if closing else None)
    # No more look-ahead can come before a forced boundary, so decide with what there is.
    known = events[: forced.end] if forced else events
    if not (places := _allowed_places(known, len(known) - (1 if forced else LOOK_AHEAD))):
        return forced
    turns = [read_turn(event) for event in known]
    announced = np.array([turns[place].announces_break for place in places])
    vectors = vectors[: len(known)]
    features = describe_places(turns, vectors, model.axes.locate(vectors, embedder_family(settings)), places)
    log_odds = model.network.log_odds(features) + _ANNOUNCED * announced
    for place, chance in zip(places, probability(log_odds).tolist(), strict=True):
        if chance > 1 - settings.chain_granularity:
            return Boundary(place, "topic", round(chance, 4))
    return forced


def _forced_boundary(events: Sequence[Event], settings: Settings) -> Boundary | None:
    gap = timedelta(minutes=settings.segment_gap_minutes)
    for index in range(1, len(events)):
        if abs(events[index].timestamp - events[index - 1].timestamp) > gap:
            return Boundary(index, "gap")
    return Boundary(len(events), "size") if len(events) >= settings.segment_max_events else None


def _allowed_places(events: Sequence[Event], stop: int) -> list[int]:
    """A workflow's steps stay together, and an observation stays with what it observes."""
    labels = [event.workflows if event.metadata or event.tool_calls else set() for event in events]
    places, before = [], set[str]()
    for index in range(1, stop):
        before |= labels[index - 1]
        continues_workflow = before and any(ahead & before for ahead in labels[index : index + LOOK_AHEAD + 1])
        if index >= LOOK_BACK and not continues_workflow and events[index].type != "observation":
            places.append(index)
    return places
