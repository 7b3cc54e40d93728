from datetime import timedelta

import numpy as np
import pytest

from memstream.cognition.segmenting.boundaries import Boundary, find_boundaries
from memstream.cognition.segmenting.model import BreakModel, shipped_model
from memstream.schemas.errors import SetupError
from memstream.schemas.events import ToolCall
from memstream.schemas.settings import Settings
from support.samples import HOSTILE_TEXTS, conversation, event, settings, topic_vectors

TWO_TOPICS = conversation(
    "How do I prune an apple tree?",
    "Prune the apple tree in winter. Is it a young tree?",
    "Yes, it is three years old.",
    "Then keep four strong branches on the tree.",
    "I need a train to Leeds on Friday.",
    "When would you like the train to leave?",
    "The train should reach Leeds by noon.",
    "The train at nine reaches Leeds in time.",
)
FINNISH = conversation(
    "Polkupyörän rengas on tyhjä.",
    "Paikkaa rengas tai vaihda sisäkumi.",
    "Uusi sisäkumi on varastossa.",
    "Vaihda sisäkumi ja pumppaa rengas.",
    "Omenapiirakka pitäisi leipoa.",
    "Omenapiirakka tarvitsee jauhoja ja voita.",
    "Jauhoja ja voita löytyy.",
    "Paista omenapiirakka uunissa.",
)
VECTORS = topic_vectors("aaaabbbb")


def ends(events, vectors=VECTORS, closing="close", **values):
    return [boundary.end for boundary in find_boundaries(events, vectors, settings(**values), closing)]


def changed(events, **by_index):
    return [e.model_copy(update=by_index.get(f"at_{index}", {})) for index, e in enumerate(events)]


def trace(*tasks):
    steps = [
        step
        for tool, subject in tasks
        for step in (
            {"content": f"Get the {subject}.", "type": "thought", "role": "agent"},
            {"content": "", "type": "action", "role": "agent", "tool_calls": [ToolCall(name=tool, arguments=subject)]},
            {"content": f'{{"{subject}": {len(subject)}}}', "type": "observation", "role": "system"},
            {"content": f"There are {len(subject)} {subject}.", "type": "thought", "role": "agent"},
        )
    ]
    return [event(index=index, **step) for index, step in enumerate(steps)]


def test_cuts_before_the_first_turn_of_a_new_topic_and_gives_the_probability():
    cut, last = find_boundaries(TWO_TOPICS, VECTORS, settings(), "close")
    assert (cut.end, cut.reason) == (4, "topic")
    assert 0.5 < cut.score <= 1
    assert last == Boundary(8, "close")


def test_waits_for_two_turns_of_look_ahead_and_no_more():
    assert ends(TWO_TOPICS[:6], VECTORS[:6], closing=None) == []
    assert ends(TWO_TOPICS[:7], VECTORS[:7], closing=None) == [4]


def test_either_side_may_change_the_topic():
    swapped = [e.model_copy(update={"role": "agent" if e.role == "user" else "user"}) for e in TWO_TOPICS]
    assert find_boundaries(swapped, VECTORS, settings()) == find_boundaries(TWO_TOPICS, VECTORS, settings())


@pytest.mark.parametrize("shared", [0, 1])
def test_similarity_alone_cuts_a_language_with_no_known_cue_words(shared):
    assert ends(FINNISH, topic_vectors("aaaabbbb", shared=shared)) == [4, 8]
    assert ends(FINNISH, topic_vectors("aaaaaaaa", shared=shared)) == [8]


def test_works_with_another_embedder_and_size():
    assert ends(TWO_TOPICS, np.pad(VECTORS, [(0, 0), (0, 384)]), embedding_model="other/model") == [4, 8]


def test_cuts_an_agent_trace_between_tasks():
    events = trace(("search_logs", "timeouts"), ("list_flights", "departures"), ("read_inbox", "invoices"))
    assert ends(events, topic_vectors("aaaabbbbcccc")) == [4, 8, 12]


def test_the_steps_of_a_workflow_stay_together():
    label = {"metadata": {"workflow_id": "w"}}
    assert ends(changed(TWO_TOPICS, at_1=label, at_6=label)) == [8]


def test_an_observation_stays_with_what_it_observes():
    assert 4 not in ends(changed(TWO_TOPICS, at_4={"type": "observation"}))


def test_saying_that_the_subject_changes_makes_a_break_likelier():
    def chance(opening):
        events = changed(TWO_TOPICS, at_4={"content": f"{opening} the tree has mildew."})[2:]
        return find_boundaries(events, topic_vectors("aaaaaa"), settings(chain_granularity=1))[0].score

    assert chance("Different subject:") > chance("Awkward business:") + 0.2


def test_a_gap_in_time_and_the_size_cap_force_boundaries():
    late = [e.model_copy(update={"timestamp": e.timestamp + timedelta(hours=2)}) for e in TWO_TOPICS[1:3]]
    assert find_boundaries([TWO_TOPICS[0], *late], VECTORS[:3], settings()) == [Boundary(1, "gap")]
    capped = find_boundaries(TWO_TOPICS, VECTORS, settings(segment_max_events=3, chain_granularity=0))
    assert capped == [Boundary(3, "size"), Boundary(6, "size")]


def test_granularity_runs_from_no_cuts_to_every_possible_cut():
    assert ends(TWO_TOPICS, chain_granularity=0) == [8]
    assert ends(TWO_TOPICS, chain_granularity=1) == [2, 4, 6, 8]
    with pytest.raises(SetupError, match="MEMSTREAM_CHAIN_GRANULARITY"):
        Settings.load({"MEMSTREAM_CHAIN_GRANULARITY": "1.5"})


@pytest.mark.parametrize("seed", range(20))
def test_batching_makes_no_difference(seed):
    random = np.random.default_rng(seed)
    texts = [e.content for e in TWO_TOPICS + FINNISH]
    times = np.cumsum(random.choice([1, 500], size=60, p=[0.96, 0.04])).tolist()
    events = [
        event(texts[random.integers(len(texts))], time, metadata={"workflow_id": "w"} if random.random() < 0.1 else {})
        for time in times
    ]
    vectors = topic_vectors(np.cumsum(random.random(60) < 0.2).tolist(), seed)
    chosen = settings(segment_max_events=int(random.integers(8, 21)), chain_granularity=0.8)

    found, start, arrived = [], 0, 0
    while arrived < len(events):
        arrived += int(random.integers(1, 6))
        cuts = find_boundaries(events[start:arrived], vectors[start:arrived], chosen)
        found += [cut._replace(end=start + cut.end) for cut in cuts]
        start = found[-1].end if found else 0
    assert found == find_boundaries(events, vectors, chosen)
    assert any(cut.reason == "topic" for cut in found)


@pytest.mark.parametrize("text", ["", "?", "\ud800", *HOSTILE_TEXTS.values()], ids=lambda text: ascii(text[:12]))
def test_any_text_and_empty_vectors_still_end_in_a_closed_segment(text):
    events = [event("", index).model_copy(update={"content": text}) for index in range(6)]
    assert ends(events, np.zeros((6, 384), dtype=np.float32))[-1] == 6


def test_a_saved_model_loads_the_same(tmp_path):
    shipped_model().save(tmp_path / "weights")
    loaded = BreakModel.load(tmp_path / "weights")
    assert loaded.axes.embedder == "all-minilm-l6-v2"
    assert all(map(np.array_equal, loaded.network, shipped_model().network))
