"""All that a release offered must still be there, and mean the same. These tests need no server."""

import pytest

from .compatibility import breaking_changes
from .surface import PARTS, read_snapshot, shape_of, snapshots


@pytest.mark.parametrize("part", PARTS)
def test_nothing_that_was_released_is_broken(part):
    present = PARTS[part]()
    assert snapshots()
    for path in snapshots():
        if changes := breaking_changes(read_snapshot(path).get(part, {}), present):
            pytest.fail("\n".join([f"These changes break what {path.name} promises:", *changes]), pytrace=False)


def record(required=(), **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def either(*alternatives):
    return {"anyOf": list(alternatives)}


TEXT, NUMBER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
ADDED, REMOVED = (record(kind={"const": kind}, id=TEXT) for kind in ("added", "removed"))


def changes_between(side, old, new):
    return breaking_changes({"it": {side: shape_of(old)}}, {"it": {side: shape_of(new)}})


@pytest.mark.parametrize(
    ("side", "old", "new"),
    [
        ("takes", record(a=TEXT), record(a=TEXT, b=NUMBER)),
        ("takes", record(["a"], a=TEXT), record(a=TEXT | {"default": "x"})),
        ("takes", TEXT, either(TEXT, NUMBER, NULL)),
        ("takes", NUMBER | {"maximum": 10}, NUMBER | {"maximum": 20}),
        ("takes", record(a=TEXT | {"description": "Old."}), record(a=TEXT | {"description": "New."}) | {"title": "B"}),
        ("gives", record(a=TEXT), record(["b"], a=TEXT, b=NUMBER)),
        ("gives", TEXT | {"enum": ["a"]}, TEXT | {"enum": ["a", "b"]}),
        ("gives", ADDED, either(REMOVED, ADDED)),
    ],
)
def test_additions_and_new_wording_break_nothing(side, old, new):
    assert changes_between(side, old, new) == []


@pytest.mark.parametrize(
    ("side", "old", "new", "message"),
    [
        ("takes", record(a=TEXT), record(b=TEXT), "it takes > a is gone"),
        ("takes", record(a=TEXT), record(["a"], a=TEXT), "it takes > a: it is now required"),
        ("takes", record(), record(["b"], b=TEXT), "it takes > b is new, and is required"),
        ("takes", NUMBER | {"default": 1}, NUMBER | {"default": 2}, "it takes: its default was 1, and is now 2"),
        ("takes", NUMBER | {"maximum": 9}, NUMBER | {"maximum": 5}, "it takes: its maximum was 9, and is now 5"),
        ("takes", either(TEXT, NULL), TEXT, "it takes: it may no longer be null"),
        ("takes", TEXT, TEXT | {"enum": ["a"]}, "it takes: it now refuses all values but a few"),
        ("takes", record(), record() | {"additionalProperties": False}, "it takes: it now refuses unknown fields"),
        ("gives", {"items": TEXT}, {"items": NUMBER}, "it gives[]: its type was 'string', and is now 'integer'"),
        ("gives", record(["a"], a=TEXT), record(a=TEXT), "it gives > a: it may now be left out"),
        ("gives", TEXT, either(TEXT, NULL), "it gives: it may now be null"),
        ("gives", TEXT, either(TEXT, NUMBER), "it gives: it may now be of type integer"),
        ("gives", either(ADDED, REMOVED), ADDED, "it gives > kind: the value 'removed' is gone"),
    ],
)
def test_a_change_that_breaks_a_user_is_named(side, old, new, message):
    assert changes_between(side, old, new) == [message]


def test_an_entry_may_be_added_but_neither_removed_nor_altered():
    released = {"lag": {"type": "gauge"}, "calls": {"type": "counter"}}
    assert breaking_changes(released, released | {"heat": {}}) == []
    assert breaking_changes(released, {"lag": {"type": "counter"}}) == [
        "lag: its type was 'gauge', and is now 'counter'",
        "calls is gone",
    ]
