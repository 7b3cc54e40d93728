"""Making a client's methods from the functions that build calls, so that each signature is written once."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import aclosing
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from .call import Call, Pages
from .connections import AsyncConnection, Connection

P = ParamSpec("P")
T = TypeVar("T")
Builder = TypeVar("Builder")
Via = TypeVar("Via", Connection, AsyncConnection)


class Sender(Generic[Builder, Via]):
    def __init__(self, calls: Builder, connection: Via) -> None:
        self._calls: Builder = calls
        self._connection: Via = connection


def blocking(
    build: Callable[Concatenate[Builder, P], Call[T]],
) -> Callable[Concatenate[Sender[Builder, Connection], P], T]:
    @wraps(build)
    def method(self: Sender[Builder, Connection], *args: P.args, **kwargs: P.kwargs) -> T:
        return self._connection.send(build(self._calls, *args, **kwargs))

    return method


def awaited(
    build: Callable[Concatenate[Builder, P], Call[T]],
) -> Callable[Concatenate[Sender[Builder, AsyncConnection], P], Coroutine[Any, Any, T]]:
    @wraps(build)
    async def method(self: Sender[Builder, AsyncConnection], *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._connection.send(build(self._calls, *args, **kwargs))

    return method


def blocking_pages(
    build: Callable[Concatenate[Builder, P], Pages[Any, T]],
) -> Callable[Concatenate[Sender[Builder, Connection], P], Iterator[T]]:
    @wraps(build)
    def method(self: Sender[Builder, Connection], *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        pages = build(self._calls, *args, **kwargs)
        while pages:
            items, pages = pages.read(self._connection.send(pages.call))
            yield from items

    return method


def awaited_pages(
    build: Callable[Concatenate[Builder, P], Pages[Any, T]],
) -> Callable[Concatenate[Sender[Builder, AsyncConnection], P], AsyncIterator[T]]:
    @wraps(build)
    async def method(self: Sender[Builder, AsyncConnection], *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[T]:
        pages = build(self._calls, *args, **kwargs)
        while pages:
            items, pages = pages.read(await self._connection.send(pages.call))
            for item in items:
                yield item

    return method


def blocking_lines(
    build: Callable[Concatenate[Builder, P], Call[T]],
) -> Callable[Concatenate[Sender[Builder, Connection], P], Iterator[T]]:
    @wraps(build)
    def method(self: Sender[Builder, Connection], *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        yield from self._connection.lines(build(self._calls, *args, **kwargs))

    return method


def awaited_lines(
    build: Callable[Concatenate[Builder, P], Call[T]],
) -> Callable[Concatenate[Sender[Builder, AsyncConnection], P], AsyncIterator[T]]:
    @wraps(build)
    async def method(self: Sender[Builder, AsyncConnection], *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[T]:
        async with aclosing(self._connection.lines(build(self._calls, *args, **kwargs))) as lines:
            async for line in lines:
                yield line

    return method
