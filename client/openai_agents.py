"""memstream as a session of the OpenAI Agents SDK. docs/frameworks.md describes it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from typing import Any

try:
    from agents import TResponseInputItem
    from agents.memory import (
        SessionABC,
        SessionSettings,
        await_session_mutation,
        coerce_session_settings,
        resolve_session_limit,
    )
    from agents.run_config import CallModelData, ModelInputData
except ImportError as error:
    raise ImportError(
        f"the Agents SDK session needs memstream's `openai-agents` extra: install it ({error})"
    ) from error

from ..schemas.api import MAX_WINDOW
from . import AsyncClient, EventView, MemstreamError
from .openai_agents_items import Message, as_message, holds_item, in_requests, item_of, last_question, without_words

__all__ = ["MemstreamSession"]

_log = logging.getLogger(__name__)

_PAGE_SIZE = 100
_FIRST_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.05, 2.0


class MemstreamSession(SessionABC):
    """Each item is an event of the session. Its words become memory, and its payload gives the item back exactly."""

    def __init__(
        self,
        session_id: str,
        client: AsyncClient,
        *,
        user_id: str | None = None,
        session_settings: SessionSettings | dict[str, Any] | None = None,
        context_tokens: int = 2_000,
        scopes: Sequence[str] | None = None,
        also: Sequence[str] | None = None,
        wait_seconds: float = 60,
    ) -> None:
        """`context_tokens`, `scopes` and `also` are for `with_memory`.

        `user_id` is the client's by default. `wait_seconds` is for items that only Kafka has so far.
        """
        if not isinstance(client, AsyncClient):
            raise TypeError(f"give an `AsyncClient`, and not {type(client).__name__}")
        if not isinstance(session_id, str) or not session_id.strip():  # without one, an erasure takes the whole user
            raise ValueError(f"`session_id` is {session_id!r}: give a string that is not blank")
        self.session_id, self.client, self.user_id = session_id, client, user_id
        self.session_settings = coerce_session_settings(session_settings or SessionSettings())
        self._context_options: dict[str, Any] = {"max_tokens": context_tokens, "scopes": scopes, "also": also}
        self._wait_seconds = wait_seconds
        self._in_prompt: list[str] = []  # the events of the last `get_items` and those added since, oldest first
        self._changing = asyncio.Lock()

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        limit, items, event_ids = resolve_session_limit(limit, self.session_settings), [], []
        if limit is not None and limit <= 0:
            self._in_prompt = []
            return []
        async for event in self._events(payloads=True, page_size=min(limit or _PAGE_SIZE, _PAGE_SIZE)):
            if holds_item(event):
                items.append(item_of(event))
                event_ids.append(event.event_id)
            if len(items) == limit:
                break
        self._in_prompt = event_ids[::-1]
        return items[::-1]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        """Return once the items can be read, from any process."""
        messages = list(map(as_message, items))
        async with self._changing:
            await await_session_mutation(self._add(messages))
        self._in_prompt += [message["event_id"] for message in messages]

    async def pop_item(self) -> TResponseInputItem | None:
        """Erase the latest item, and what was remembered from it alone."""
        async with self._changing:
            return await await_session_mutation(self._pop())

    async def clear_session(self) -> None:
        """Erase the session, and what was remembered from it alone."""
        async with self._changing:
            await await_session_mutation(self._clear())

    async def with_memory(self, call: CallModelData[Any]) -> ModelInputData:
        """A `call_model_input_filter` that adds the user's memory, from all their sessions, to the instructions."""
        data, known = call.model_data, self._in_prompt[-MAX_WINDOW:]
        context = await self.client.context(
            last_question(data.input), user_id=self.user_id, window=0, known_event_ids=known, **self._context_options
        )
        return ModelInputData(data.input, "\n\n".join(filter(None, [data.instructions, context.text])) or None)

    def _events(self, *, payloads: bool = False, page_size: int = _PAGE_SIZE) -> AsyncIterator[EventView]:
        """Newest first."""
        return self.client.events(
            session_id=self.session_id, user_id=self.user_id, payloads=payloads, page_size=page_size
        )

    async def _add(self, messages: Sequence[Message]) -> None:
        is_stored = True
        for request in in_requests(messages):
            is_stored = await self._send(request)
        if not is_stored:  # one user's events are stored in order, so the last one tells
            await self._wait_for(messages[-1]["event_id"])

    async def _send(self, messages: Sequence[Message]) -> bool:
        """Return whether they are stored yet. A session must also keep an item whose words the API refuses."""
        try:
            return (await self.client.add(messages, session_id=self.session_id, user_id=self.user_id)).stored
        except MemstreamError as error:
            if error.status not in (400, 413) or messages == (bare := list(map(without_words, messages))):
                raise
            if len(messages) > 1:  # none was stored
                return [await self._send([message]) for message in messages][-1]
            is_stored = await self._send(bare)
            _log.warning("an item of session %r is kept, but its words are not remembered: %s", self.session_id, error)
            return is_stored

    async def _wait_for(self, event_id: str) -> None:
        clock, pause = asyncio.get_running_loop().time, _FIRST_POLL_SECONDS
        deadline = clock() + self._wait_seconds
        while not await self._has(event_id):
            if clock() >= deadline:
                advice = "Kafka has the items, and they will be stored once a worker runs: do not add them again"
                raise MemstreamError("pending", advice, 202)
            await asyncio.sleep(min(pause, deadline - clock()))
            pause = min(2 * pause, _LONGEST_POLL_SECONDS)

    async def _has(self, event_id: str) -> bool:
        return await anext(self.client.events(event_ids=[event_id], user_id=self.user_id), None) is not None

    async def _clear(self) -> None:
        """An erasure with no scope reaches every scope, and one of them may have a session of this name too."""
        if self.client.scope or not await self._is_named_in_a_scope():
            await self.client.erase(session_id=self.session_id, user_id=self.user_id)
            return
        for event_id in [event.event_id async for event in self._events()]:
            await self.client.erase(event_id=event_id, user_id=self.user_id)

    async def _is_named_in_a_scope(self) -> bool:
        async for scope in self.client.scopes(user_id=self.user_id):
            events = self.client.events(session_id=self.session_id, user_id=self.user_id, scope=scope, page_size=1)
            if await anext(events, None):
                return True
        return False

    async def _pop(self) -> TResponseInputItem | None:
        async for event in self._events(payloads=True, page_size=1):
            if holds_item(event):
                item, prefix = item_of(event), f"{event.event_id}#"
                # An item with several parts may have made more events. They go first, so a failure leaves the item.
                parts = [other.event_id async for other in self._events() if other.event_id.startswith(prefix)]
                for event_id in [*parts, event.event_id]:
                    await self.client.erase(event_id=event_id, user_id=self.user_id)
                return item
        return None
