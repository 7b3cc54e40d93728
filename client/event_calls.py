"""Calls that add, list and erase what was said."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeGuard

from pydantic import BaseModel

from ..schemas.api import CommandState, EventsAdded
from ..schemas.browsing import ChainPage, ChainView, Changes, EventPage, EventView, ScopePage, Timeline
from .call import Call, Pages, write_id
from .calls import Calls, Time, as_list
from .defaults import NO_SCOPE, Scope
from .errors import invalid

if TYPE_CHECKING:
    from _typeshed import DataclassInstance
else:
    DataclassInstance = BaseModel  # keeps the hints readable at run time, where that protocol does not exist

Message = Mapping[str, Any] | BaseModel | DataclassInstance | tuple[str, Any]  # an SDK's own objects will do


class EventCalls(Calls):
    def add(
        self,
        messages: str | Message | Sequence[Message],
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        agent_id: str | None = None,
        event_id: str | None = None,
        timestamp: Time | None = None,
        metadata: Mapping[str, Any] | None = None,
        scope: Scope = None,
        history: bool = False,
    ) -> Call[EventsAdded]:
        """Store a conversation's new messages. With `history` they are all of it, and only the new ones are stored."""
        event_id = write_id(event_id)  # as the API would, so a message's own id still comes first
        call = self._post(
            "events",
            EventsAdded,
            user_id,
            messages=_as_messages(messages),
            session_id=session_id,
            agent_id=agent_id,
            event_id=event_id,
            timestamp=timestamp,
            metadata=metadata,
            scope=self.defaults.scope_of(scope),
            history=history or None,
        )
        return replace(call, write_id=event_id)

    def events(
        self,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        scope: Scope = None,
        event_ids: Sequence[str] | None = None,
        payloads: bool = False,
        page_size: int = 100,
    ) -> Pages[EventPage, EventView]:
        """The user's events, newest first. Listing does not count as reading."""
        if event_ids is not None and not event_ids:  # a URL cannot say "none", and the API would list them all
            raise invalid("event_ids", "it is empty: name at least one event, or leave it out")
        filters = {"session_id": session_id, "scope": self.defaults.scope_of(scope), "event_id": as_list(event_ids)}
        call = self._get("events", EventPage, user_id, payloads=payloads or None, limit=page_size, **filters)
        return Pages(call, "before", lambda page: (reversed(page.events), page.next_before))

    def timeline(
        self,
        *,
        user_id: str | None = None,
        scope: Scope = None,
        around: str | None = None,
        near: Time | None = None,
        earlier: int = 100,
        later: int = 100,
        chain_id: str | None = None,
        memory_id: str | None = None,
        graph_id: str | None = None,
        whole: bool = False,
    ) -> Call[Timeline]:
        """The event with the id `around`, or else the latest, with those before and after it by their timestamps."""
        place = {"around": around, "near": near, "earlier": earlier, "later": later, "whole": whole or None}
        only = {"chain_id": chain_id, "memory_id": memory_id, "graph_id": graph_id}
        return self._get("timeline", Timeline, user_id, scope=self.defaults.scope_of(scope), **place, **only)

    def chains(
        self, *, user_id: str | None = None, scope: Scope = None, page_size: int = 100
    ) -> Pages[ChainPage, ChainView]:
        """The user's topics with their summaries. The one that was last spoken of is first."""
        call = self._get("chains", ChainPage, user_id, scope=self.defaults.scope_of(scope), limit=page_size)
        return Pages(call, "cursor", lambda page: (page.chains, page.next_cursor))

    def scopes(self, *, user_id: str | None = None) -> Pages[ScopePage, str]:
        """The names of the user's scopes, in order."""
        return Pages(self._get("scopes", ScopePage, user_id), "after", lambda page: (page.scopes, page.next_after))

    def changes(self, *, user_id: str | None = None) -> Call[Changes]:
        """A `mark` that differs once the user has something new, in any scope."""
        return self._get("changes", Changes, user_id)

    def erase(
        self,
        *,
        user_id: str | None = None,
        session_id: str | None = None,
        event_id: str | None = None,
        command_id: str | None = None,
        before: Time | None = None,
        scope: Scope = None,
    ) -> Call[CommandState]:
        """Remove a session, an event or the events before a time, for good. With none, remove the whole user.

        With a scope, the call's or the client's, nothing outside that scope is removed.
        """
        if scope is NO_SCOPE:
            why = "the unscoped memory cannot be erased alone; a client with no scope erases in every scope"
            raise invalid("scope", why)
        only = {"session_id": session_id, "event_id": event_id, "before": before}
        return self._command(
            "POST", "erase", CommandState, user_id, command_id, scope=self.defaults.scope_of(scope), **only
        )


def _as_messages(given: object) -> list[object]:
    if isinstance(given, str | bytes):
        return [{"content": given}]
    # A mapping and a model can be iterated too.
    if isinstance(given, Mapping | BaseModel) or not isinstance(given, Iterable) or _is_role_and_text(given):
        given = [given]
    return [{"role": one[0], "content": one[1]} if _is_role_and_text(one) else one for one in given]


def _is_role_and_text(given: object) -> TypeGuard[tuple[str, object]]:
    """LangChain writes a message as `("user", "Hello")`."""
    return isinstance(given, tuple) and len(given) == 2 and isinstance(given[0], str)
