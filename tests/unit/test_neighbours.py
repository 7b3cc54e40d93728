"""The index of a user's memories, and the cache that holds it."""

from datetime import UTC, datetime

import numpy as np
import pytest

from memstream.cognition.embedding.embedder import unit
from memstream.cognition.graph.derivation import Times, times_after
from memstream.cognition.lifecycle.memories.candidates import Candidates, Said, judge_ahead
from memstream.cognition.lifecycle.memories.neighbours import Neighbours
from memstream.cognition.lifecycle.memories.user_memories import UserMemories
from memstream.cognition.revising.judge import Comparison
from memstream.schemas.ids import User
from memstream.schemas.outlines import Outline
from memstream.schemas.settings import Settings
from memstream.streams.memories import cache

VECTORS = unit(np.random.default_rng(0).normal(0.7, size=(1_500, 384)).astype(np.float32))
NOW = datetime(2026, 1, 1, tzinfo=UTC)


def outline(number, **fields):
    return Outline(str(number), f"text {number}", None, None, f"event {number}", False)._replace(**fields)


def index_of(count):
    index = Neighbours(384)
    for number in range(count):
        index.add(outline(number), VECTORS[number])
    return index


def nearest(index, vector, scope=None, cosines=None):
    found, _ = index.nearest(vector, index.cosines([vector])[0] if cosines is None else cosines, scope, -1, 3)
    return [one.id for one in found]


def test_a_small_index_is_exact_and_a_large_one_is_close_at_under_a_kilobyte_a_memory():
    assert np.array_equal(index_of(500).vector("7"), VECTORS[7])
    large = index_of(1_500)
    assert np.abs(large.cosines(VECTORS[:20]) - VECTORS[:20] @ VECTORS.T).max() < 0.002
    assert large.size < 1_500 * 1_000


def test_it_finds_only_what_may_be_compared_and_what_came_after_the_cosines_were_taken():
    index, query = index_of(10), VECTORS[3]
    earlier = index.cosines([query])[0]
    index.hide("3")
    for number, fields in enumerate([{"scope": "work"}, {"has_key": True}, {}], 20):
        index.add(outline(number, **fields), query)
    found = nearest(index, query, cosines=earlier)
    assert (found[0], {"3", "20", "21"} & set(found)) == ("22", set())
    assert (nearest(index, query, "work"), nearest(index, query, "home")) == (["20"], [])


def test_compacting_frees_the_room_of_removed_memories_and_keeps_the_others():
    index = index_of(1_000)
    index.update(outline(1, has_key=True))
    for number in range(0, 1_000, 2):
        index.hide(str(number))
    size, found = index.size, nearest(index, VECTORS[7])
    index.compact()
    assert (index.size < 0.6 * size, nearest(index, VECTORS[7]), "1" in index) == (True, found, True)
    index.add(outline(1_200), VECTORS[1_200])
    assert nearest(index, VECTORS[1_200])[0] == "1200"


def test_what_changed_while_an_index_was_read_wins():
    read, newer = index_of(5), index_of(2)
    newer.hide("0")
    newer.add(outline(1, content="edited"), VECTORS[99])
    read.overlay(newer)
    assert "0" not in nearest(read, VECTORS[0])
    assert (nearest(read, VECTORS[99])[0], nearest(read, VECTORS[4])[0]) == ("1", "4")


def test_a_batch_is_judged_in_one_call_which_leaves_the_index_as_it_was():
    class Judge:
        calls = 0

        def compare(self, pairs):
            self.calls += 1
            return [Comparison.COMPATIBLE] * len(pairs)

    judge, said = Judge(), [Said(outline(number), NOW) for number in range(5, 30)]
    users = [Candidates(index_of(5), judge, lambda text: VECTORS[int(text.split()[1])]) for _ in range(2)]
    judge_ahead(dict.fromkeys(users, said))
    assert [own.neighbours.count for own in users] == [5, 5]
    for number, one in enumerate(said, 5):
        for own in users:
            assert own.verdicts(one.outline.content, own.choose(one))
            own.neighbours.add(one.outline, VECTORS[number])
    assert judge.calls == 1


def test_the_cache_drops_the_oldest_user_but_makes_no_room_at_the_cost_of_active_ones(monkeypatch):
    users = [UserMemories(User("default", name), [], Settings.load({})) for name in "abc"]
    for memories in users:
        memories.neighbours = index_of(100)
    size = users[0].neighbours.size
    kept = cache.UserCache(5 * size // 2)
    for memories in users:
        kept.put(memories)
    assert (list(map(kept.holds, users)), kept.has_room(size)) == ([False, True, True], False)
    monkeypatch.setattr(cache, "_IDLE_SECONDS", -1)
    assert kept.has_room(size)


@pytest.mark.parametrize(
    ("known", "before", "after", "expected"),
    [
        (None, set(), {4, 2}, (2, 4)),
        ((2, 6), {2}, {2, 9}, (2, 9)),
        ((2, 6), {4}, set(), (2, 6)),
        ((2, 6), {6}, {7}, None),
    ],
)
def test_a_nodes_times_follow_from_a_change_unless_it_takes_the_first_or_the_last(known, before, after, expected):
    assert times_after(known and Times(*known), before, after) == expected
