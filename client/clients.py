"""The blocking client and the async one."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Self

from ..schemas.env_file import find_overrides
from ..schemas.errors import SetupError
from ..schemas.settings import ApiSettings, Settings
from .admin_calls import AdminCalls
from .connections import AsyncConnection, Connection
from .defaults import Defaults
from .errors import MemstreamError
from .event_calls import EventCalls
from .memory_calls import MemoryCalls
from .methods import Sender, Via, awaited, awaited_lines, awaited_pages, blocking, blocking_lines, blocking_pages
from .recall_calls import RecallCalls
from .session_calls import SessionCalls
from .tailing import ResultMessage, ResultTopic, Tail


class _Calls(EventCalls, MemoryCalls, RecallCalls, AdminCalls):
    pass


@contextmanager
def _setup_errors() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise MemstreamError("not_configured", str(error)) from None


class _Base(Sender[_Calls, Via]):
    _connection_type: type[Via]

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        tenant_id: str | None = None,
        user_id: str | None = None,
        scope: str | None = None,
        env_file: str | Path | None = None,
        timeout: float = 60,
        retries: int = 3,
        _settings: Settings | None = None,  # for memstream's own commands, which have found theirs already
    ) -> None:
        """What is left out comes from `env_file`, the environment, or a running `memstream up`.

        `api_key` may also be a JWT. `user_id` and `scope` are for the calls that name none. `timeout` is in seconds,
        and applies to each attempt.
        """
        with _setup_errors():
            self._overrides = _settings.as_env() if _settings else find_overrides(Path(env_file) if env_file else None)
            found = _settings or ApiSettings.load(self._overrides)
        settings = found.model_copy(update={"url": url or found.url, "api_key": api_key or found.api_key})
        self._defaults = Defaults(tenant_id, user_id, scope)
        super().__init__(_Calls(self._defaults), self._connection_type(settings, timeout, retries))

    @property
    def tenant_id(self) -> str | None:
        return self._defaults.tenant_id

    @property
    def user_id(self) -> str | None:
        return self._defaults.user_id

    @property
    def scope(self) -> str | None:
        return self._defaults.scope

    def _open_tail(self, topic: ResultTopic, group: str | None, follow: bool) -> Tail:
        with _setup_errors():
            return Tail(Settings.load(self._overrides), topic, group, follow=follow)

    def _is_ours(self, message: ResultMessage) -> bool:
        return self.tenant_id in (None, message.tenant_id) and self.user_id in (None, message.user_id)


class Sessions(Sender[SessionCalls, Connection]):
    """Athena's routes."""

    create = blocking(SessionCalls.create)
    get = blocking(SessionCalls.get)
    end = blocking(SessionCalls.end)
    add_interaction = blocking(SessionCalls.add_interaction)
    add_event = blocking(SessionCalls.add_event)
    context = blocking(SessionCalls.context)
    search = blocking(SessionCalls.search)
    segments = blocking(SessionCalls.segments)
    topics = blocking(SessionCalls.topics)
    heat = blocking(SessionCalls.heat)


class Client(_Base[Connection]):
    _connection_type = Connection

    add = blocking(_Calls.add)
    events = blocking_pages(_Calls.events)
    timeline = blocking(_Calls.timeline)
    chains = blocking_pages(_Calls.chains)
    scopes = blocking_pages(_Calls.scopes)
    changes = blocking(_Calls.changes)
    erase = blocking(_Calls.erase)

    remember = blocking(_Calls.remember)
    list = blocking_pages(_Calls.list)
    get = blocking(_Calls.get)
    update = blocking(_Calls.update)
    delete = blocking(_Calls.delete)
    restore = blocking(_Calls.restore)
    promote = blocking(_Calls.promote)
    flagged = blocking(_Calls.flagged)
    resolve = blocking(_Calls.resolve)
    audit = blocking_pages(_Calls.audit)
    command = blocking(_Calls.command)

    search = blocking(_Calls.search)
    context = blocking(_Calls.context)
    graph = blocking(_Calls.graph)

    access = blocking(_Calls.access)
    tenants = blocking_pages(_Calls.tenants)
    users = blocking_pages(_Calls.users)
    health = blocking(_Calls.health)
    pipeline = blocking(_Calls.pipeline)
    start_analytics = blocking(_Calls.start_analytics)
    export_tenant = blocking_lines(_Calls.export_tenant)
    erase_tenant = blocking(_Calls.erase_tenant)

    @property
    def sessions(self) -> Sessions:
        return Sessions(SessionCalls(self._defaults), self._connection)

    def tail(self, topic: ResultTopic, *, group: str | None = None, follow: bool = True) -> Iterator[ResultMessage]:
        """Read Kafka from the start, or from where `group` left off. Without `follow`, stop at the end."""
        with closing(self._open_tail(topic, group, follow)) as tail:
            while not tail.is_finished:
                if (message := tail.poll()) and self._is_ours(message):
                    yield message

    def close(self) -> None:
        self._connection.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncSessions(Sender[SessionCalls, AsyncConnection]):
    """Athena's routes."""

    create = awaited(SessionCalls.create)
    get = awaited(SessionCalls.get)
    end = awaited(SessionCalls.end)
    add_interaction = awaited(SessionCalls.add_interaction)
    add_event = awaited(SessionCalls.add_event)
    context = awaited(SessionCalls.context)
    search = awaited(SessionCalls.search)
    segments = awaited(SessionCalls.segments)
    topics = awaited(SessionCalls.topics)
    heat = awaited(SessionCalls.heat)


class AsyncClient(_Base[AsyncConnection]):
    _connection_type = AsyncConnection

    add = awaited(_Calls.add)
    events = awaited_pages(_Calls.events)
    timeline = awaited(_Calls.timeline)
    chains = awaited_pages(_Calls.chains)
    scopes = awaited_pages(_Calls.scopes)
    changes = awaited(_Calls.changes)
    erase = awaited(_Calls.erase)

    remember = awaited(_Calls.remember)
    list = awaited_pages(_Calls.list)
    get = awaited(_Calls.get)
    update = awaited(_Calls.update)
    delete = awaited(_Calls.delete)
    restore = awaited(_Calls.restore)
    promote = awaited(_Calls.promote)
    flagged = awaited(_Calls.flagged)
    resolve = awaited(_Calls.resolve)
    audit = awaited_pages(_Calls.audit)
    command = awaited(_Calls.command)

    search = awaited(_Calls.search)
    context = awaited(_Calls.context)
    graph = awaited(_Calls.graph)

    access = awaited(_Calls.access)
    tenants = awaited_pages(_Calls.tenants)
    users = awaited_pages(_Calls.users)
    health = awaited(_Calls.health)
    pipeline = awaited(_Calls.pipeline)
    start_analytics = awaited(_Calls.start_analytics)
    export_tenant = awaited_lines(_Calls.export_tenant)
    erase_tenant = awaited(_Calls.erase_tenant)

    @property
    def sessions(self) -> AsyncSessions:
        return AsyncSessions(SessionCalls(self._defaults), self._connection)

    async def tail(
        self, topic: ResultTopic, *, group: str | None = None, follow: bool = True
    ) -> AsyncIterator[ResultMessage]:
        """See `Client.tail`."""
        # With one thread, closing waits for a poll that a cancellation has left running.
        with ThreadPoolExecutor(1) as thread:
            run = partial(asyncio.get_running_loop().run_in_executor, thread)
            tail = await run(self._open_tail, topic, group, follow)
            try:
                while not tail.is_finished:
                    if (message := await run(tail.poll)) and self._is_ours(message):
                        yield message
            finally:
                await run(tail.close)

    async def close(self) -> None:
        await self._connection.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
