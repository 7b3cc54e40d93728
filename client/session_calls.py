"""Calls to Athena's routes, which hang on a session."""

import base64
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..schemas import athena
from .call import Call, write_id
from .calls import Calls, T, Time
from .defaults import Scope
from .errors import invalid
from .wire import as_body, as_path


class SessionCalls(Calls):
    def create(
        self, *, user_id: str | None = None, agent_id: str | None = None, metadata: Mapping[str, Any] | None = None
    ) -> Call[athena.SessionInfo]:
        """Begin a session. The API chooses its id."""
        call = self._post("sessions", athena.SessionInfo, user_id, agent_id=agent_id, metadata=metadata)
        return replace(call, repeatable=False)

    def get(self, session_id: str, *, user_id: str | None = None) -> Call[athena.SessionInfo]:
        return self._get(_path(session_id), athena.SessionInfo, user_id)

    def end(self, session_id: str, *, user_id: str | None = None) -> Call[athena.Done]:
        """Close the session's segments. It erases nothing, but these methods no longer find the session."""
        return replace(self._get(_path(session_id), athena.Done, user_id), method="DELETE", repeatable=False)

    def add_interaction(
        self,
        session_id: str,
        user_message: str | None = None,
        agent_response: str | None = None,
        *,
        user_id: str | None = None,
        interaction_id: str | None = None,
        timestamp: Time | None = None,
        metadata: Mapping[str, Any] | None = None,
        scope: Scope = None,
    ) -> Call[athena.InteractionStored]:
        """Store one turn: what the user said, and what the agent answered."""
        interaction_id = write_id(interaction_id)
        fields = {"user_message": user_message, "agent_response": agent_response, "interaction_id": interaction_id}
        fields |= {"timestamp": timestamp, "metadata": metadata}
        call = self._send(f"{_path(session_id)}/interactions", athena.InteractionStored, user_id, scope, fields)
        return replace(call, write_id=interaction_id)

    def add_event(
        self,
        session_id: str,
        content: Any = None,
        *,
        user_id: str | None = None,
        role: str = "system",
        type: str | None = None,
        name: str | None = None,
        payload: bytes | None = None,
        mime_type: str | None = None,
        event_id: str | None = None,
        timestamp: Time | None = None,
        metadata: Mapping[str, Any] | None = None,
        scope: Scope = None,
    ) -> Call[athena.EventStored]:
        """Store one event, such as a thought, an action or an observation."""
        event_id = write_id(event_id)
        fields = {"content": content, "role": role, "type": type, "name": name, "event_id": event_id}
        fields |= {"payload": payload and base64.b64encode(payload).decode(), "mime_type": mime_type}
        fields |= {"timestamp": timestamp, "metadata": metadata}
        call = self._send(f"{_path(session_id)}/events", athena.EventStored, user_id, scope, fields)
        return replace(call, write_id=event_id)

    def context(
        self,
        session_id: str,
        query: str | None = None,
        *,
        user_id: str | None = None,
        limit: int = 10,
        scope: Scope = None,
    ) -> Call[athena.SessionContext]:
        """The window of the session's agent, with the chains and the memories that bear on the query."""
        asked = {"query": query, "limit": limit, "scope": self.defaults.scope_of(scope)}
        return self._get(f"{_path(session_id)}/context", athena.SessionContext, user_id, **asked)

    def search(
        self,
        session_id: str,
        query: str,
        *,
        user_id: str | None = None,
        limit: int = 5,
        metadata: Mapping[str, Any] | None = None,
        scope: Scope = None,
    ) -> Call[athena.SessionHits]:
        """Search all the agents and sessions of the session's user."""
        fields = {"query": query, "limit": limit, "filter": metadata}
        return self._send(f"{_path(session_id)}/context/search", athena.SessionHits, user_id, scope, fields)

    def segments(self, session_id: str, *, user_id: str | None = None, scope: Scope = None) -> Call[athena.Segments]:
        path = f"{_path(session_id)}/segments"
        return self._get(path, athena.Segments, user_id, scope=self.defaults.scope_of(scope))

    def topics(self, session_id: str, *, user_id: str | None = None, scope: Scope = None) -> Call[athena.Topics]:
        """The session's chains, oldest first."""
        path = f"{_path(session_id)}/analysis/topics"
        return self._get(path, athena.Topics, user_id, scope=self.defaults.scope_of(scope))

    def heat(self, session_id: str, *, user_id: str | None = None, scope: Scope = None) -> Call[athena.Heat]:
        """The session's chains, hottest first."""
        path = f"{_path(session_id)}/analysis/heat"
        return self._get(path, athena.Heat, user_id, scope=self.defaults.scope_of(scope))

    def _send(self, path: str, answer: type[T], user_id: str | None, scope: Scope, fields: dict[str, Any]) -> Call[T]:
        body = as_body(fields | {"scope": self.defaults.scope_of(scope)})
        return Call("POST", path, answer.model_validate_json, self.defaults.owner(user_id), body)


def _path(session_id: str) -> str:
    if "/" in str(session_id):  # the API would take even an escaped slash for a route's
        raise invalid("session_id", "Athena's routes cannot name a session with a `/`: use `add` and `events` for it")
    return f"sessions/{as_path(session_id, 'session_id')}"
