import subprocess
import sys
from statistics import fmean

import pytest
from typer.testing import CliRunner

from memstream.cognition.language.text import sentences
from memstream.ops.bench import scenarios
from memstream.ops.bench.figures import Baseline, Figures, Ingest, Latency, PeerFigures
from memstream.ops.bench.parts import USUAL, Part, choose_parts
from memstream.ops.bench.ratios import ratios_of
from memstream.ops.bench.scenarios import Benchmark, empty_figures, process_counts
from memstream.ops.bench.usage import Usage
from memstream.ops.bench.workload import Workload, warm_up_turns
from memstream.ops.cli.main import app
from memstream.schemas.errors import SetupError
from support.samples import write_lines


def test_invented_texts_are_distinct_repeatable_and_of_chat_length():
    workload = Workload.invented(3_000, 7)
    assert workload == Workload.invented(3_000, 7)
    assert len({turn.content for turn in workload.turns}) == 3_000
    assert 125 < fmean(len(turn.content) for turn in workload.turns) < 145
    assert len({turn.content for turn in workload.of_one_user("reader", 1_000)}) == 1_000


def test_a_file_is_read_as_send_reads_it_unless_it_is_too_short(tmp_path):
    rows = [{"content": f"note {number}"} for number in range(100)]
    assert Workload.read(write_lines(tmp_path / "events", rows)).turns[99].content == "note 99"
    with pytest.raises(SetupError, match="needs 100"):
        Workload.read(write_lines(tmp_path / "events", rows[:5]))


def test_percentiles():
    assert dict(Latency.of([n / 1000 for n in range(101)])) == {
        "samples": 101,
        "p50_ms": 50,
        "p95_ms": 95,
        "max_ms": 100,
    }


def conversation(name, turns):
    return {
        "turns": [
            {"id": n, "session": 1, "role": "assistant" if n % 2 else "user", "content": f"{name} says {n}."}
            for n in range(turns)
        ],
        "questions": [{"question": f"What is {name}'s {n}?", "evidence": [n]} for n in range(turns)],
    }


def test_a_file_for_eval_recall_is_asked_the_questions_that_the_part_used_answers(tmp_path):
    path = write_lines(tmp_path / "chats", [conversation("Ana", 90), conversation("Ben", 90)])
    assert len(Workload.read(path).turns) == 180
    part = Workload.read(path, 100)
    assert (len(part.turns), len(part.user_ids), part.turns[1].role) == (100, 2, "agent")
    assert (len(part.queries), part.queries[-1]) == (100, "What is Ben's 9?")


@pytest.mark.parametrize(("options", "events"), [([], 120), (["--events", "110"], 110)])
def test_events_bounds_a_file_only_when_it_is_given(options, events, tmp_path, monkeypatch):
    path, ran = write_lines(tmp_path / "events", [{"content": f"note {n}"} for n in range(120)]), []
    read = Workload.read
    monkeypatch.setattr(Workload, "read", lambda path, most: ran.append(most) or read(path, most))
    monkeypatch.setattr(Benchmark, "run", lambda self: ran.append(len(self.workload.turns)))
    assert CliRunner().invoke(app, ["bench", str(path), *options]).exit_code == 0
    assert ran == [events if options else None, events]


def test_no_timed_query_is_asked_twice_and_the_warm_up_has_no_sentence_of_the_input():
    workload = Workload.invented(1_000, 4)
    assert len(set(workload.timed_queries)) == 301
    warm_up = {sentence for turn in warm_up_turns("w") for sentence in sentences(turn.content)}
    assert warm_up.isdisjoint(sentence for turn in workload.turns for sentence in sentences(turn.content))


def test_repeated_sentences_are_those_that_came_before(tmp_path):
    rows = [{"content": f"Thanks a lot! This is note {number}."} for number in range(100)]
    assert Workload.read(write_lines(tmp_path / "events", rows)).repeated_sentences() == pytest.approx(99 / 200)


def test_only_replaces_the_usual_parts_and_keeps_what_they_need():
    assert choose_parts([], [Part.MEM0], with_baseline=False) == USUAL | {Part.MEM0}
    assert choose_parts(["idle, load"], [], with_baseline=False) == {"idle", "load", "ingest", "search"}
    assert choose_parts([], [], with_baseline=True) == USUAL | {Part.NO_EMBEDDING}
    assert choose_parts(["no-embedding"], [], with_baseline=True) == {Part.NO_EMBEDDING}
    with pytest.raises(SetupError, match="no part 'serch'"):
        choose_parts(["serch"], [], with_baseline=False)


def test_scaling_doubles_the_processes_up_to_the_most():
    assert [process_counts(most) for most in (1, 2, 4, 6)] == [[1], [1, 2], [1, 2, 4], [1, 2, 4, 6]]


def test_a_ratio_needs_both_sides():
    def rate(per_second):
        return Ingest(events=1, per_second=per_second, cpu_ms_per_event={}, peak_mb={})

    figures = empty_figures(Workload.invented(100, 1))
    figures.baseline, figures.scaling = Baseline(ingest=rate(200)), {1: rate(100), 2: rate(150)}
    figures.mem0 = PeerFigures(version="1", events=1, per_second=50, searched_events=100, search=Latency.of([0.1]))
    assert ratios_of(figures) == {"ingest of 2 processes over one's": 1.5}
    figures.ingest, figures.scaling, figures.latencies = rate(400), {}, {"search, 100 events": Latency.of([0.02])}
    assert ratios_of(figures) == {
        "ingest over the baseline's": 2,
        "ingest over mem0's": 8,
        "search p95 over mem0's, with no reranker": 0.2,
    }


def test_a_part_that_fails_loses_no_other_figure(tmp_path, monkeypatch):
    def fail(*_):
        raise SetupError("pip could not install it")

    peer = PeerFigures(version="1", events=1, per_second=50, searched_events=100, search=Latency.of([0.1]))
    monkeypatch.setattr(scenarios, "measure_mem0", fail)
    monkeypatch.setattr(scenarios, "measure_hindsight", lambda *_: peer)
    options = ["--events", "100", "--only", "mem0,hindsight", "--output", str(tmp_path / "figures")]
    assert CliRunner().invoke(app, ["bench", *options]).exit_code == 1
    saved = Figures.model_validate_json((tmp_path / "figures").read_text())
    assert (saved.failures, saved.hindsight) == ({"mem0": "pip could not install it"}, peer)


def test_a_process_is_counted_together_with_its_children():
    holding = "import sys; held = b'x' * 100_000_000; print(flush=True); sys.stdin.read()"
    command = [sys.executable, "-c", "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])"]
    with subprocess.Popen([*command, holding], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        usage = Usage({"worker": parent.pid}, {"up": [parent.pid]})
        peaks = usage.own_peaks_mb()
    assert peaks["worker"] > 100 > peaks["up"]
    with pytest.raises(SetupError, match="worker has ended"):
        usage.check_alive()
