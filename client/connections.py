"""Sending calls to the API, blocking and async."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, closing, contextmanager
from typing import Any, Generic, TypeVar

import httpx

from ..schemas.errors import one_line
from ..schemas.settings import ApiSettings
from . import retries
from .call import Call
from .errors import MemstreamError, invalid

T = TypeVar("T")
Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)


class _Connection(Generic[Http]):
    _http_type: type[Http]

    def __init__(self, settings: ApiSettings, timeout: float, retries: int) -> None:
        if retries < 0:
            raise invalid("retries", "it cannot be negative")
        self._url, self._retries = settings.url, retries
        self._options: dict[str, Any] = settings.api_options() | {"timeout": timeout}
        self.http: Http = self._http_type(**self._options)

    def _request(self, call: Call[Any]) -> httpx.Request:
        if not self._url:
            raise MemstreamError("not_configured", "pass `url`, set MEMSTREAM_URL, or start `memstream up`")
        try:
            return self.http.build_request(call.method, call.url, content=call.body)
        except httpx.InvalidURL as error:
            raise invalid("url", f"the arguments do not fit in a URL ({one_line(error)})") from None

    @contextmanager
    def _failures(self, call: Call[Any]) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            message = f"cannot reach the API at {self._url}: {one_line(error)}"
            raise MemstreamError("unreachable", message, write_id=call.write_id) from error


class Connection(_Connection[httpx.Client]):
    _http_type = httpx.Client

    def send(self, call: Call[T]) -> T:
        def attempt() -> T:
            with self._failures(call):
                return call.read(self.http.send(self._request(call)))

        return retries.blocking(call, self._retries)(attempt)

    def lines(self, call: Call[T]) -> Iterator[T]:
        """An answer in JSON Lines. Once it has begun it is not tried again, since its lines would come twice."""

        def begin() -> httpx.Response:
            with self._failures(call):
                response = self.http.send(self._request(call), stream=True)
                if not response.is_success:
                    response.read()
                    raise call.failure(response)
                return response

        with closing(retries.blocking(call, self._retries)(begin)) as response, self._failures(call):
            unfinished = bytearray()
            for chunk in response.iter_bytes():
                yield from map(call.parse, _whole_lines(unfinished, chunk))
            _check_ended(unfinished)


class AsyncConnection(_Connection[httpx.AsyncClient]):
    _http_type = httpx.AsyncClient
    _loop: asyncio.AbstractEventLoop | None = None

    def _join_loop(self) -> None:
        """Open connections belong to one event loop, and a program may well call `asyncio.run` for each turn."""
        if self._loop and self._loop.is_closed() and not self.http.is_closed:
            self.http = self._http_type(**self._options)
        self._loop = asyncio.get_running_loop()

    async def close(self) -> None:
        self._join_loop()
        await self.http.aclose()

    async def send(self, call: Call[T]) -> T:
        self._join_loop()

        async def attempt() -> T:
            with self._failures(call):
                return call.read(await self.http.send(self._request(call)))

        return await retries.awaited(call, self._retries)(attempt)

    async def lines(self, call: Call[T]) -> AsyncGenerator[T, None]:
        self._join_loop()

        async def begin() -> httpx.Response:
            with self._failures(call):
                response = await self.http.send(self._request(call), stream=True)
                if not response.is_success:
                    await response.aread()
                    raise call.failure(response)
                return response

        begun: httpx.Response = await retries.awaited(call, self._retries)(begin)
        async with aclosing(begun) as response:
            with self._failures(call):
                unfinished = bytearray()
                async for chunk in response.aiter_bytes():
                    for line in _whole_lines(unfinished, chunk):
                        yield call.parse(line)
                _check_ended(unfinished)


def _whole_lines(unfinished: bytearray, chunk: bytes) -> list[bytes]:
    """httpx's own `iter_lines` also splits at U+2028, which a JSON string may hold."""
    *ended, rest = chunk.split(b"\n")
    if ended:
        ended[0] = bytes(unfinished) + ended[0]
        unfinished.clear()
    unfinished += rest
    return ended


def _check_ended(unfinished: bytearray) -> None:
    if unfinished:
        raise MemstreamError("unreachable", "the answer stopped in the middle of a line")
