"""Timing calls."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from itertools import cycle, takewhile

Call = Callable[[str], Awaitable[object]]


async def timed(call: Call, argument: str) -> float:
    started = time.perf_counter()
    await call(argument)
    return time.perf_counter() - started


async def one_by_one(call: Call, arguments: Iterable[str], pause: float = 0) -> list[float]:
    seconds = []
    for argument in arguments:
        seconds.append(await timed(call, argument))
        await asyncio.sleep(pause)
    return seconds


async def on_schedule(call: Call, arguments: Iterable[str], interval: float) -> list[float]:
    """No call waits for the one before it. Otherwise a long stall would count as a single slow call."""
    calls = []
    try:
        for argument in arguments:
            calls.append(asyncio.create_task(timed(call, argument)))
            await asyncio.sleep(interval)
        return await asyncio.gather(*calls)
    finally:
        for one in calls:
            one.cancel()


def until(is_done: Callable[[], bool], arguments: Iterable[str]) -> Iterable[str]:
    """Go round the arguments until `is_done`, but give at least one."""
    endless = cycle(arguments)
    yield next(endless)
    yield from takewhile(lambda _: not is_done(), endless)
