import re
from types import SimpleNamespace

import numpy as np
import pytest

from memstream.cognition.segmenting.model import BreakModel
from memstream.ops.evaluation import facts, fit_chain_break, recall, relevance, segmentation, summaries, triples
from memstream.ops.evaluation.context import read_histories
from memstream.ops.evaluation.datasets import Turn, as_events, read_dataset
from memstream.schemas.errors import SetupError
from support.samples import WordEmbedder, settings, topic_vectors, write_lines


def test_reads_a_file_with_a_bom_crlf_and_blank_lines(tmp_path):
    path = tmp_path / "turns.jsonl"
    path.write_bytes('\ufeff{"content": "a\u2028b"}\r\n\r\n{"content": "c", "role": "assistant"}\r\n'.encode())
    assert read_dataset(path, Turn) == [Turn(content="a\u2028b"), Turn(content="c", role="agent")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"\n", "is empty"),
        (b"\n{oops", "line 2: Invalid JSON"),
        (b"\xff\xfe", "line 1: Invalid JSON"),
        (b'{"turns": [{}], "segments": [1]}', "line 1: turns.0.content: Field required"),
        (b'{"turns": [{"content": "a"}], "segments": [2]}', "line 1: the segments add up to 2 turns"),
    ],
)
def test_a_bad_file_is_named_in_one_line_with_the_cause(tmp_path, content, cause):
    path = tmp_path / "data.jsonl"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(SetupError, match=re.escape(cause)) as raised:
        segmentation.evaluate(path, settings())
    assert str(path) in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [({4}, (0, 0)), (set(), (2 / 6, 2 / 6)), ({5}, (2 / 6, 2 / 6)), ({3, 4}, (1 / 6, 2 / 6))],
)
def test_pk_and_window_diff(predicted, expected):
    assert segmentation.window_errors({4}, predicted, 8) == pytest.approx(expected)


def test_a_dialogue_shorter_than_the_window_has_no_errors():
    assert segmentation.window_errors({1}, set(), 2) == (0, 0)


def test_segmentation_is_scored_with_the_given_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(segmentation, "load_embedder", lambda _: WordEmbedder())
    row = {"turns": [{"content": f"turn {n}"} for n in range(8)], "segments": [4, 4]}
    scores = segmentation.evaluate(write_lines(tmp_path / "d.jsonl", [row]), settings(chain_granularity=1))
    assert (scores.precision, scores.recall, scores.f1) == (0.3333, 1, 0.5)


def test_rouge_stems_and_counts_words_pairs_and_order():
    assert summaries.rouge("Cats chased mice.", "mice chase cat") == pytest.approx((1, 0, 1 / 3))
    assert summaries.rouge("a b c d", "a b") == pytest.approx((2 / 3, 1 / 2, 2 / 3))
    assert summaries.rouge("", "a") == (0, 0, 0)


def test_summaries_are_scored_against_each_reference(tmp_path):
    row = {"turns": [{"speaker": "Ana", "content": "The kiln cracked."}], "summaries": ["Ana: the kiln cracked", "no"]}
    scores = summaries.evaluate(write_lines(tmp_path / "s.jsonl", [row]), settings())
    assert (scores.rouge_1, scores.topic_rouge_1) == (50, None)


def test_triples_match_by_relation_and_contained_names(tmp_path):
    def row(text, *labels):
        expected = [{"from": "user", "relation": relation, "to": to} for relation, to in labels]
        return {"turns": [{"role": "user", "content": text}], "triples": expected}

    rows = [
        row("I use Apache Kafka.", ("USES", "kafka"), ("USES", "flink")),
        row("I love jazz.", ("USES", "jazz")),
        row("I keep bees."),
        row("Hello."),
    ]
    scores = triples.evaluate(write_lines(tmp_path / "t.jsonl", rows), settings())
    assert (scores.precision, scores.recall, scores.false_alarms) == (0.3333, 0.3333, 1)


def test_fitting_learns_breaks_that_it_then_finds_in_unseen_dialogues(monkeypatch):
    monkeypatch.setattr(fit_chain_break, "_NETWORKS", 1)
    random, dialogues = np.random.default_rng(0), []
    for seed in range(12):
        first = int(random.integers(3, 7))
        vectors = topic_vectors("a" * first + "b" * (10 - first), seed)
        dialogues.append(segmentation.Labelled(as_events([Turn(content="x")] * 10), vectors, frozenset({first})))
    axes = fit_chain_break.find_axes(dialogues, "none")
    examples = {"toy": fit_chain_break.examples_of(dialogues, axes, random)}
    scores = dict(fit_chain_break.held_out_scores({"toy": dialogues}, examples, axes, settings(), folds=2))
    assert scores["toy, cross-validated"].f1 > 0.9


def test_the_fitting_script_writes_a_model_that_loads(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(fit_chain_break, "_NETWORKS", 1)
    monkeypatch.setattr(fit_chain_break, "load_embedder", lambda _: WordEmbedder())
    row = {"turns": [{"content": word} for word in ["kiln"] * 4 + ["ferry"] * 4], "segments": [4, 4]}
    fit_chain_break.main([write_lines(tmp_path / "d.jsonl", [row, row])], tmp_path / "weights.npz", folds=2)
    assert "cross-validated: Pk 0.000" in capsys.readouterr().out
    assert BreakModel.load(tmp_path / "weights.npz").network.hidden.shape[1] == 16


def test_fitting_refuses_data_with_no_breaks():
    with pytest.raises(SetupError, match="too little to fit on"):
        fit_chain_break.fit([])


def test_key_words_count_only_in_the_memories_of_their_evidence(tmp_path):
    turns = [{"id": 1, "content": "I keep four bees"}, {"id": 2, "content": "Hives and honey", "role": "assistant"}]
    rows = [
        {"turns": turns, "questions": [{"evidence": [1], "key_words": ["bees", "honey"]}]},
        {"preference": "I hate loud bars"},
        {"content": "Hello there"},
    ]

    def memory(content, source):
        fields = {"status": "active", "contradicts": [], "category": "profile", "user_id": "0"}
        return SimpleNamespace(content=content, sources=[source], **fields)

    samples = facts.read_samples(write_lines(tmp_path / "facts.jsonl", rows))
    scores = facts.score(samples, [[memory("I keep Bees", "1"), memory("honey", "2")], [memory("hate bars", "0")], []])
    assert (scores.key_words_kept, scores.words_kept) == (round((1 / 2 + 2 / 3) / 2, 4), 6 / 10)
    assert scores.with_any_memory == round(2 / 3, 4)
    with pytest.raises(SetupError, match="line 1: a line needs `turns`"):
        facts.read_samples(write_lines(tmp_path / "bad.jsonl", [{"text": "hello"}]))


def test_each_user_states_a_preference_on_every_topic_and_each_preference_is_asked_once(tmp_path):
    stated = [("food", "I avoid spicy dishes"), ("food", "I adore plain dishes"), ("cars", "I like small cars")]
    rows = [{"topic": topic, "preference": text, "question": "Which dishes?"} for topic, text in stated]
    path, requests = write_lines(tmp_path / "a", rows), write_lines(tmp_path / "b", [{"content": "Hello"}])
    first, second = read_histories(path, requests, pool=False)
    assert [turn.content for turn in second.turns] == [stated[1][1], *["Hello"] * 5, stated[2][1], *["Hello"] * 5]
    assert [q.key_words for q in (*first.questions, *second.questions)] == [
        ["avoid", "spicy"],
        ["small"],
        ["adore", "plain"],
    ]
    with pytest.raises(SetupError, match="--requests"):
        read_histories(path, None, pool=False)


def test_the_speakers_names_are_left_out_of_a_question_for_relevance():
    turns = [{"id": "1", "speaker": "James", "content": "Hi"}, {"id": "2", "speaker": "Jo", "content": "Hi"}]
    asked = {"question": "Did James' dog like Jo's job?", "evidence": ["1"]}
    conversation = recall.Conversation(turns=turns, questions=[asked])
    assert relevance.without_names(conversation.questions[0], conversation) == "Did dog like job?"
