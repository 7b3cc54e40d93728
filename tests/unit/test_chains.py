"""Heat and merging."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from memstream.cognition.lifecycle.chains import MAX_SEGMENTS, add_segment, at_version, place
from memstream.cognition.lifecycle.heat import heat, is_cold, recalled
from memstream.cognition.reading.local import reading_of
from memstream.cognition.reading.segments import describe_segment
from memstream.cognition.reading.summary import MAX_SUMMARY_CHARS
from memstream.schemas.base import Position
from memstream.schemas.events import Event
from memstream.schemas.facts import Statement
from memstream.schemas.settings import Settings

NOW = datetime(2026, 3, 2, tzinfo=UTC)
SETTINGS = Settings.model_construct()
HOUR = timedelta(hours=1)
EAST, NORTH = np.array([1, 0], dtype=np.float32), np.array([0, 1], dtype=np.float32)


def segment(number=1, text="I keep bees", said_at=NOW, **fields):
    source = Position(topic="t", partition=0, offset=number)
    event = Event(
        key=f"k{number}", event_id=f"e{number}", user_id="ana", content=text, timestamp=said_at, ingested_at=NOW,
        fingerprint="", source=source, **fields,
    )  # fmt: skip
    said = Statement(content=text, confidence=1, event_id=event.event_id, timestamp=said_at)
    described = describe_segment(f"s{number}", [event], reading_of([event], [said] * text.startswith("I ")), SETTINGS)
    return described.model_copy(update={"chain_id": "c"})


def chain_of(*segments):
    chain = None
    for part in segments:
        chain = add_segment(chain, part, {s.id: s for s in segments})
    return chain


def test_heat_follows_the_formula_from_ingestion_not_event_time():
    chain = chain_of(segment(said_at=NOW - timedelta(days=900)))
    chain = chain.model_copy(update={"intrinsic_importance": 0.8, "density_score": 0.5, "recall_strength": 2})
    assert heat(chain, NOW, SETTINGS) == pytest.approx(0.71)
    assert heat(chain, NOW + 48 * HOUR, SETTINGS) == pytest.approx(0.71 / math.e, abs=1e-6)
    assert heat(chain, NOW - HOUR, SETTINGS) == pytest.approx(0.71)


def test_a_recall_restarts_the_clock_but_strengthens_only_after_the_cooldown():
    fresh = chain = chain_of(segment())
    strengths = []
    for hours in (1, 5, 5, 17):
        chain = recalled(chain, NOW + hours * HOUR, SETTINGS)
        strengths.append(chain.recall_strength)
    assert strengths == [1.5, 1.5, 1.5, 2.25]
    assert heat(chain, NOW + 17 * HOUR, SETTINGS) == heat(fresh, NOW, SETTINGS)


def test_a_chain_freezes_only_when_both_idle_and_cold():
    chain = chain_of(segment())
    strong = chain.model_copy(update={"recall_strength": 20})
    assert [is_cold(chain, NOW + timedelta(days=days), SETTINGS) for days in (6, 8)] == [False, True]
    assert not is_cold(strong, NOW + timedelta(days=8), SETTINGS)


def test_a_segment_joins_a_chain_that_is_similar_recent_active_and_not_full():
    chain, new = chain_of(segment()), segment(99)

    def joins(chain=chain, new=new, vector=EAST):
        return place(new, vector, [chain], {"c": EAST}, SETTINGS).chain_id == "c"

    assert joins()
    assert not joins(vector=NORTH)
    assert not joins(new=segment(99, said_at=NOW + 73 * HOUR))
    assert not joins(chain=chain.model_copy(update={"status": "archived"}))
    assert not joins(chain=chain_of(*map(segment, range(MAX_SEGMENTS))))
    step = {"metadata": {"workflow_id": "w"}}
    assert joins(chain_of(segment(**step)), segment(99, **step), NORTH)


def test_a_chain_is_derived_from_its_segments_and_its_summary_stays_bounded():
    parts = [segment(n, f"Hive {n} has " + " ".join(f"trait{n}x{i}" for i in range(20))) for n in range(MAX_SEGMENTS)]
    chain = chain_of(*parts)
    assert (chain.event_count, chain.version) == (MAX_SEGMENTS, MAX_SEGMENTS)
    assert 0 < len(chain.summary) <= MAX_SUMMARY_CHARS
    assert at_version(chain, 3, {part.id: part for part in parts}) == chain_of(*parts[:3])


def test_a_workflows_last_word_joins_its_chain_though_it_fails_the_gate():
    step = {"metadata": {"workflow_id": "w"}}
    last = segment(2, "ok", role="system", type="observation", **step).model_copy(update={"chain_id": None})
    assert place(last, NORTH, [], {}, SETTINGS).chain_id is None
    assert place(last, NORTH, [chain_of(segment(**step))], {"c": EAST}, SETTINGS).chain_id == "c"
