"""Fixtures with which one test runs against both clients."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack

import pytest

from memstream.client import AsyncClient, AsyncSessions, Client, Sessions, retries


class Finished:
    """Either client, with methods that block, and that give a list in place of an iterator."""

    def __init__(self, client, run):
        self._client, self._run = client, run

    def __getattr__(self, name):
        found = getattr(self._client, name)
        if isinstance(found, Sessions | AsyncSessions):
            return Finished(found, self._run)
        return lambda *args, **kwargs: self._finish(found(*args, **kwargs))

    def _finish(self, result):
        async def collect():
            return [item async for item in result]

        assert isinstance(self._client, AsyncClient | AsyncSessions) == (
            inspect.iscoroutine(result) or isinstance(result, AsyncIterator)
        )
        if inspect.iscoroutine(result):
            return self._run(result)
        if isinstance(result, AsyncIterator):
            return self._run(collect())
        return list(result) if isinstance(result, Iterator) else result


@pytest.fixture(params=[Client, AsyncClient])
def new_client(request):
    with ExitStack() as stack:
        runner = stack.enter_context(asyncio.Runner(loop_factory=asyncio.new_event_loop))

        def make(*args, **kwargs):
            client = Finished(request.param(*args, **kwargs), runner.run)
            stack.callback(client.close)
            return client

        yield make


@pytest.fixture
def waits(monkeypatch):
    """The seconds that clients would have waited between attempts."""
    asked = []

    async def note(seconds):
        asked.append(seconds)

    monkeypatch.setattr(retries, "sleep", asked.append)
    monkeypatch.setattr(retries, "async_sleep", note)
    return asked
