import asyncio
from collections import Counter
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from memstream.topologies.backlog import Backlog


def messages(partitions):
    return [SimpleNamespace(tp=tp, offset=offset) for offset, tp in enumerate(partitions)]


def test_a_flood_leaves_room_for_the_other_partitions():
    backlog = Backlog(10)
    backlog.add(messages(["flood"] * 50 + ["busy"] * 20 + ["quiet"]))
    assert [backlog.is_full(tp) for tp in ("flood", "quiet", "absent")] == [True, False, False]
    assert Counter(message.tp for message in backlog.take()) == {"quiet": 1, "busy": 4, "flood": 5}


@given(st.lists(st.integers(0, 6), max_size=60), st.integers(1, 8))
def test_every_message_comes_once_in_its_partitions_order_and_batches_are_full(partitions, size):
    def drain():
        backlog, batches = Backlog(size), []
        backlog.add(sent)
        while foreseen := backlog.peek():
            batches.append(backlog.take())
            assert batches[-1] == foreseen
        return batches

    sent = messages(partitions)
    batches = drain()
    taken = [message for batch in batches for message in batch]
    assert sorted(taken, key=lambda message: message.tp) == sorted(sent, key=lambda message: message.tp)
    assert {len(batch) for batch in batches[:-1]} <= {size}


async def test_the_wait_for_a_batch_ends_when_one_is_whole():
    backlog = Backlog(3)
    backlog.add(messages(["a", "b"]))
    await backlog.wait_for_batch(0)
    waiting = asyncio.create_task(backlog.wait_for_batch(3_600))
    await asyncio.sleep(0)
    assert not waiting.done()
    backlog.add(messages(["a"]))
    await waiting
    assert len(backlog.take()) == 3
