"""When a call to the model may be made."""

from email.utils import formatdate
from time import time

import pytest

from memstream.cognition.llm.pacing import Pacer, retry_after


def test_the_rate_limit_holds_in_any_minute():
    pacer = Pacer(2, 600)
    assert [pacer.take_turn(now) for now in (100, 110, 130, 160, 165)] == [0, 0, 30, 0, 5]


def test_an_outage_is_waited_out_once_and_the_model_is_still_tried_afterwards():
    pacer, now, calls = Pacer(1000, 600), 1000.0, 0
    while (wait := pacer.take_turn(now)) is not None:
        now += wait
        if not wait:
            calls += 1
            pacer.failed(now, now, None)
    assert (570 <= now - 1000 <= 600, calls < 50) == (True, True)
    assert pacer.take_turn(now + 1) is None  # the next segment does not wait ten minutes of its own
    assert pacer.take_turn(now + 31) == 0
    pacer.answered()
    pacer.failed(now + 40, now + 40, 30)
    assert pacer.take_turn(now + 40) == 30


def test_a_429_that_lasts_thirty_seconds_is_waited_out_for_as_long_as_it_asks():
    pacer = Pacer(50, 600)
    pacer.failed(1000, 1000, retry_after({"retry-after": "30"}))
    assert [pacer.take_turn(now) for now in (1000, 1029, 1030)] == [30, 1, 0]


def test_retry_after_is_read_in_each_of_its_forms():
    assert retry_after({"retry-after-ms": "1500", "retry-after": "2"}) == 1.5
    assert retry_after({"retry-after": formatdate(time() + 100, usegmt=True)}) == pytest.approx(100, abs=30)
    assert [retry_after({"retry-after": value}) for value in ("soon", "-1", "nan")] == [None] * 3
