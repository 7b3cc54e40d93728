import asyncio
import signal
import time
from contextlib import closing, contextmanager, suppress

from confluent_kafka import Consumer, KafkaException, TopicPartition

SECONDS = 90


def wait_for(condition, what="the condition"):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


async def eventually(condition):
    async with asyncio.timeout(SECONDS):
        while not condition():  # noqa: ASYNC110 - the condition is not ours to signal
            await asyncio.sleep(0.05)


@contextmanager
def frozen(service):
    """Its connections stay open, and it answers nothing."""
    service.child.signal(signal.SIGSTOP)
    try:
        yield
    finally:
        service.child.signal(signal.SIGCONT)


def wait_for_group_coordinator(address):
    """A new broker refuses the first request for a group's offsets, which would fail whichever test ran first."""
    with closing(Consumer({"bootstrap.servers": address, "group.id": "tests", "log_level": 0})) as consumer:

        def answers():
            with suppress(KafkaException):  # while it loads the offsets' topic, it denies being the coordinator
                return consumer.committed([TopicPartition("any", 0)], timeout=SECONDS)

        wait_for(answers)
