"""Calls that recall: search, context and the graph."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..schemas.api import ContextResponse, GraphResponse, Kind, SearchResponse
from ..schemas.facts import Category
from .call import Call
from .calls import Calls, Time, as_list
from .defaults import Scope


class RecallCalls(Calls):
    def search(
        self,
        query: str,
        *,
        user_id: str | None = None,
        limit: int = 10,
        kinds: Sequence[Kind] | None = None,
        agent_id: str | None = None,
        session_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        since: Time | None = None,
        until: Time | None = None,
        as_of: Time | None = None,
        touch: bool = True,
        tags: Sequence[str] | None = None,
        categories: Sequence[Category] | None = None,
        now: Time | None = None,
        timezone: str | None = None,
        only_relevant: bool | None = None,
        scope: Scope = None,
        scopes: Sequence[str] | None = None,
        also: Sequence[str] | None = None,
        key_prefix: str | None = None,
    ) -> Call[SearchResponse]:
        """Messages, chains, memories and edges that answer a query, best first.

        It reads the unscoped memory, `scope` (the client's, by default) and `scopes`, of the user and those in `also`.
        """
        fields = {"query": query, "limit": limit, "kinds": as_list(kinds), "only_relevant": only_relevant}
        fields |= {"agent_id": agent_id, "session_id": session_id, "touch": touch}
        fields |= {"metadata": metadata, "tags": as_list(tags), "categories": as_list(categories)}
        fields |= {"since": since, "until": until, "as_of": as_of, "now": now, "timezone": timezone}
        fields |= {"scopes": self._scopes(scope, scopes), "also": as_list(also), "key_prefix": key_prefix or None}
        return self._post("search", SearchResponse, user_id, **fields)

    def context(
        self,
        query: str | None = None,
        *,
        user_id: str | None = None,
        max_tokens: int = 2_000,
        agent_id: str | None = None,
        session_id: str | None = None,
        after_event_id: str | None = None,
        touch: bool = True,
        window: int | None = None,
        metadata: Mapping[str, Any] | None = None,
        since: Time | None = None,
        until: Time | None = None,
        as_of: Time | None = None,
        tags: Sequence[str] | None = None,
        categories: Sequence[Category] | None = None,
        now: Time | None = None,
        timezone: str | None = None,
        scope: Scope = None,
        scopes: Sequence[str] | None = None,
        also: Sequence[str] | None = None,
        key_prefix: str | None = None,
        known_event_ids: Sequence[str] | None = None,
    ) -> Call[ContextResponse]:
        """What to put in a prompt, as `.text`, within a token budget. It reads what `search` reads."""
        fields = {"query": query, "max_tokens": max_tokens, "window": window, "touch": touch}
        fields |= {"agent_id": agent_id, "session_id": session_id, "after_event_id": after_event_id}
        fields |= {"metadata": metadata, "tags": as_list(tags), "categories": as_list(categories)}
        fields |= {"since": since, "until": until, "as_of": as_of, "now": now, "timezone": timezone}
        fields |= {"scopes": self._scopes(scope, scopes), "also": as_list(also), "key_prefix": key_prefix or None}
        return self._post("context", ContextResponse, user_id, known_event_ids=as_list(known_event_ids), **fields)

    def graph(self, *, user_id: str | None = None, scope: Scope = None, regroup: bool = False) -> Call[GraphResponse]:
        """The knowledge graph. Its communities are the last analytics job's, unless `regroup` finds them now."""
        return self._get("graph", GraphResponse, user_id, scope=self.defaults.scope_of(scope), regroup=regroup)

    def _scopes(self, scope: Scope, others: Sequence[str] | None) -> list[str] | None:
        named = [self.defaults.scope_of(scope), *(as_list(others) or ())]
        return [name for name in dict.fromkeys(named) if name is not None] or None
