"""The blocking client and the async one."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial, wraps
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

import httpx
from pydantic import BaseModel
from pydantic_core import to_json

from ..schemas.env_file import find_settings
from ..schemas.errors import SetupError, one_line
from ..schemas.settings import Settings
from .calls import Call, Calls
from .errors import MemstreamError
from .tailing import ResultMessage, ResultTopic, Tail

P = ParamSpec("P")
T = TypeVar("T", bound=BaseModel)
Http = TypeVar("Http", httpx.Client, httpx.AsyncClient)


class _Base(Generic[Http]):
    _http_type: type[Http]

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        tenant_id: str | None = None,
        user_id: str | None = None,
        env_file: str | Path | None = None,
        timeout: float = 60,
        _settings: Settings | None = None,  # for memstream's own commands, which have found theirs already
    ) -> None:
        """What is left out comes from `env_file`, the environment, or a running `memstream up`.

        `api_key` may also be a JWT. `user_id` is for the calls that name none.
        """
        try:
            found = _settings or find_settings(Path(env_file) if env_file else None)
        except SetupError as error:
            raise MemstreamError("not_configured", str(error)) from None
        self._settings = found.model_copy(update={"url": url or found.url, "api_key": api_key or found.api_key})
        self._calls = Calls(tenant_id, user_id)
        self._http = self._http_type(**self._settings.api_options(), timeout=timeout)

    @contextmanager
    def _connection_errors(self) -> Iterator[None]:
        if not (url := self._settings.url):
            raise MemstreamError("not_configured", "pass `url`, set MEMSTREAM_URL, or start `memstream up`")
        try:
            yield
        except httpx.TransportError as error:
            raise MemstreamError("unreachable", f"cannot reach the API at {url}: {one_line(error)}") from error

    def _is_ours(self, message: ResultMessage) -> bool:
        return self._calls.tenant_id in (None, message.tenant_id) and self._calls.user_id in (None, message.user_id)


def _blocking(build: Callable[Concatenate[Calls, P], Call[T]]) -> Callable[Concatenate["Client", P], T]:
    @wraps(build)
    def method(self: "Client", *args: P.args, **kwargs: P.kwargs) -> T:
        call = build(self._calls, *args, **kwargs)
        with self._connection_errors():
            return call.read(self._http.post(call.path, content=to_json(call.fields)))

    return method


def _awaited(
    build: Callable[Concatenate[Calls, P], Call[T]],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, T]]:
    @wraps(build)
    async def method(self: "AsyncClient", *args: P.args, **kwargs: P.kwargs) -> T:
        call = build(self._calls, *args, **kwargs)
        with self._connection_errors():
            return call.read(await self._http.post(call.path, content=to_json(call.fields)))

    return method


class Client(_Base[httpx.Client]):
    _http_type = httpx.Client
    add = _blocking(Calls.add)
    remember = _blocking(Calls.remember)
    search = _blocking(Calls.search)
    context = _blocking(Calls.context)
    erase = _blocking(Calls.erase)

    def tail(self, topic: ResultTopic, *, group: str | None = None, follow: bool = True) -> Iterator[ResultMessage]:
        """Read Kafka from the start, or from where `group` left off. Without `follow`, stop at the end."""
        with closing(Tail(self._settings, topic, group, follow=follow)) as tail:
            while not tail.is_finished:
                if (message := tail.poll()) and self._is_ours(message):
                    yield message

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Base[httpx.AsyncClient]):
    _http_type = httpx.AsyncClient
    add = _awaited(Calls.add)
    remember = _awaited(Calls.remember)
    search = _awaited(Calls.search)
    context = _awaited(Calls.context)
    erase = _awaited(Calls.erase)

    async def tail(
        self, topic: ResultTopic, *, group: str | None = None, follow: bool = True
    ) -> AsyncIterator[ResultMessage]:
        """See `Client.tail`."""
        # With one thread, closing waits for a poll that a cancellation has left running.
        with ThreadPoolExecutor(1) as thread:
            run = partial(asyncio.get_running_loop().run_in_executor, thread)
            tail = await run(partial(Tail, self._settings, topic, group, follow=follow))
            try:
                while not tail.is_finished:
                    if (message := await run(tail.poll)) and self._is_ours(message):
                        yield message
            finally:
                await run(tail.close)

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
