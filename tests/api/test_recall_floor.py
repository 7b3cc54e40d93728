"""This fails when search gets clearly worse on the project's own labelled dialogues and questions."""

import json
from importlib.resources import files
from statistics import fmean

DATA = files("memstream.ops.evaluation") / "data"


def read(name):
    return [json.loads(line) for line in (DATA / name).read_text(encoding="utf-8").splitlines()]


def test_search_finds_the_turns_that_answer_a_question(live, user):
    """One user has all 26 dialogues. Most questions use other words than their answers do."""
    live.ingest(
        [
            turn | {"user_id": user, "session_id": dialogue["id"], "event_id": f"{dialogue['id']}:{number}"}
            for dialogue in read("assistant.jsonl")
            for number, turn in enumerate(dialogue["turns"])
        ]
    )
    shares = {5: [], 10: []}
    for asked in read("assistant_questions.jsonl"):
        found = [hit["id"] for hit in live.search(user, asked["question"], kinds=["event"], limit=10)]
        for depth, each in shares.items():
            each.append(len(set(found[:depth]).intersection(asked["evidence"])) / len(asked["evidence"]))
    assert fmean(shares[5]) >= 0.7
    assert fmean(shares[10]) >= 0.9
