"""These fail when cutting, extraction or the judge gets clearly worse on the project's own labelled files.

Each floor lies a few samples below today's score. The shipped break model was fitted on these dialogues, so its
scores here show that it still works, and not how good it is. docs/quality.md has the figures to quote.
"""

import json
from importlib.resources import files

import pytest

from memstream.cognition.embedding.embedder import model_name
from memstream.cognition.revising.fitted import FittedJudge
from memstream.cognition.revising.judge import Comparison, Embedded
from memstream.ops.evaluation import segmentation, triples, updates
from memstream.ops.evaluation.datasets import read_dataset
from support.samples import settings

DATA = files("memstream.ops.evaluation") / "data"


@pytest.mark.parametrize("name", ["support", "assistant"])
def test_segments_end_where_the_topic_changes(name, embedder, monkeypatch):
    monkeypatch.setattr(segmentation, "load_embedder", lambda _: embedder)
    scores = segmentation.evaluate(DATA / f"{name}.jsonl", settings())
    assert scores.pk <= 0.11
    assert scores.f1 >= 0.88


def test_triples_are_found_and_are_right():
    scores = triples.evaluate(DATA / "triples.jsonl", settings())
    assert scores.precision >= 0.88
    assert scores.recall >= 0.7


def test_the_judge_tells_repeats_and_corrections_from_compatible_statements(embedder):
    pairs, judge = read_dataset(DATA / "updates.jsonl", updates.Pair), FittedJudge(model_name(settings()))
    earlier, later = embedder.embed([pair.earlier for pair in pairs]), embedder.embed([pair.later for pair in pairs])
    found = judge.compare(
        [(Embedded(p.earlier, a), Embedded(p.later, b)) for p, a, b in zip(pairs, earlier, later, strict=True)]
    )
    scores = updates.score(pairs, ["flagged" if verdict is Comparison.UNSURE else verdict.value for verdict in found])
    assert scores.accuracy >= 0.88
    assert scores.compatible_lost <= 0.05


def test_a_change_ends_one_fact_of_a_whole_profile_and_no_other(embedder):
    judge, ended, lost = FittedJudge(model_name(settings())), 0, 0
    for user in map(json.loads, (DATA / "profiles.jsonl").read_text(encoding="utf-8").splitlines()):
        facts = list(map(Embedded, user["facts"], embedder.embed(user["facts"])))
        for change in user["changes"]:
            later = Embedded(change["text"], embedder.embed([change["text"]])[0])
            found = judge.compare([(fact, later) for fact in facts])
            retired = {place for place, verdict in enumerate(found) if verdict is Comparison.SUPERSEDES}
            ended, lost = ended + len(retired & set(change["ends"])), lost + len(retired - set(change["ends"]))
    assert ended >= 32  # of 72
    assert lost <= 7  # of 2,232
