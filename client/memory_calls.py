"""Calls that write, list and change memories."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ..schemas.api import AuditEntry, AuditPage, CommandState, FlaggedPairs, MemoryPage, MemoryView, MemoryWritten
from ..schemas.commands import Verdict
from ..schemas.facts import Category
from ..schemas.memories import Include, Order, Tier
from .call import Call, Pages
from .calls import Calls, Time, as_list
from .defaults import Scope
from .errors import MemstreamError, invalid
from .wire import as_path


class MemoryCalls(Calls):
    def remember(
        self,
        content: str | None = None,
        *,
        user_id: str | None = None,
        type: Literal["auto", "short-term", "long-term"] = "auto",
        ttl: float | None = None,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        pinned: bool = False,
        timestamp: Time | None = None,
        command_id: str | None = None,
        category: Category | None = None,
        scope: Scope = None,
        key: str | None = None,
        value: Mapping[str, Any] | None = None,
        agent_id: str | None = None,
        session_id: str | None = None,
    ) -> Call[MemoryWritten]:
        """Store one fact. One that the user has already is reinforced, and one that it replaces is superseded.

        With a `key`, it replaces whatever has that key in the scope, and `value` is JSON to keep with it.
        A value needs no `content`, and without one it is never found by a search.
        """
        fields = {"content": content, "timestamp": timestamp, "agent_id": agent_id, "session_id": session_id}
        fields |= {"type": type, "ttl": ttl, "tags": as_list(tags), "metadata": metadata, "pinned": pinned}
        fields |= {"category": category, "scope": self.defaults.scope_of(scope), "key": key, "value": value}
        return self._command("POST", "memories", MemoryWritten, user_id, command_id, **fields)

    def list(
        self,
        *,
        user_id: str | None = None,
        scope: Scope = None,
        include: Include = "current",
        type: Tier | None = None,
        tags: Sequence[str] | None = None,
        category: Category | None = None,
        key: str | None = None,
        key_prefix: str | None = None,
        page_size: int = 100,
        graph_id: str | None = None,
        order: Order | None = None,
    ) -> Pages[MemoryPage, MemoryView]:
        """The memories of one scope, or the unscoped ones, newest first. Listing does not count as reading."""
        filters = {"scope": self.defaults.scope_of(scope), "include": include, "type": type, "tag": as_list(tags)}
        filters |= {"category": category, "key": key, "key_prefix": key_prefix or None}
        filters |= {"graph_id": graph_id, "order": order}
        call = self._get("memories", MemoryPage, user_id, limit=page_size, **filters)
        return Pages(call, "cursor", lambda page: (page.memories, page.next_cursor))

    def get(
        self,
        memory_id: str | None = None,
        *,
        key: str | None = None,
        scope: Scope = None,
        user_id: str | None = None,
        touch: bool = True,
        deleted: bool = False,
    ) -> Call[MemoryView]:
        """One memory, by its id or its key, or the error `not_found`. Only getting it by id counts as a read.

        With `deleted`, an id finds a deleted memory too.
        """
        _check_names_one(memory_id, key, scope)
        if memory_id is not None:
            return self._get(_path(memory_id), MemoryView, user_id, touch=touch, deleted=deleted or None)
        query = self.defaults.owner(user_id) | {"key": key, "scope": self.defaults.scope_of(scope), "limit": 1}
        return Call("GET", "memories", _the_keyed_memory, query)

    def update(
        self,
        memory_id: str,
        *,
        version: int,
        content: str | None = None,
        category: Category | None = None,
        ttl: float | None = None,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        pinned: bool | None = None,
        value: Mapping[str, Any] | None = None,
        user_id: str | None = None,
        command_id: str | None = None,
    ) -> Call[MemoryWritten]:
        """Change the fields that are given. The error is `version_conflict` if it has changed since `version`."""
        fields = {"version": version, "content": content, "category": category, "ttl": ttl}
        fields |= {"tags": as_list(tags), "metadata": metadata, "pinned": pinned, "value": value}
        return self._command("PATCH", _path(memory_id), MemoryWritten, user_id, command_id, **fields)

    def delete(
        self,
        memory_id: str | None = None,
        *,
        key: str | None = None,
        scope: Scope = None,
        user_id: str | None = None,
        command_id: str | None = None,
    ) -> Call[MemoryWritten]:
        """Delete a memory, by its id or its key. Its text is kept for `restore`, and only `erase` removes that."""
        _check_names_one(memory_id, key, scope)
        if memory_id is not None:
            return self._command("DELETE", _path(memory_id), MemoryWritten, user_id, command_id)
        named = {"key": key, "scope": self.defaults.scope_of(scope)}
        return self._command("DELETE", "memories", MemoryWritten, user_id, command_id, **named)

    def restore(
        self, memory_id: str, *, user_id: str | None = None, command_id: str | None = None
    ) -> Call[MemoryWritten]:
        """Undo a delete or a prune, or overrule the decision that superseded the memory."""
        return self._command("POST", f"{_path(memory_id)}/restore", MemoryWritten, user_id, command_id)

    def promote(
        self, memory_id: str, *, user_id: str | None = None, command_id: str | None = None
    ) -> Call[MemoryWritten]:
        """Make a short-term memory long-term."""
        return self._command("POST", f"{_path(memory_id)}/promote", MemoryWritten, user_id, command_id)

    def flagged(self, memory_id: str, *, user_id: str | None = None) -> Call[FlaggedPairs]:
        """The pairs that the memory is flagged in, each in the order in which the two were last said."""
        return self._get(f"{_path(memory_id)}/flagged", FlaggedPairs, user_id)

    def resolve(
        self,
        memory_id: str,
        other_id: str,
        verdict: Verdict,
        *,
        user_id: str | None = None,
        command_id: str | None = None,
    ) -> Call[MemoryWritten]:
        """Settle a pair that is flagged as a possible contradiction. With `supersedes`, the later ends the earlier."""
        fields = {"other_id": other_id, "verdict": verdict}
        return self._command("POST", f"{_path(memory_id)}/resolve", MemoryWritten, user_id, command_id, **fields)

    def audit(
        self, memory_id: str, *, user_id: str | None = None, page_size: int = 100
    ) -> Pages[AuditPage, AuditEntry]:
        """The memory's changes, newest first."""
        call = self._get(f"{_path(memory_id)}/audit", AuditPage, user_id, limit=page_size)
        return Pages(call, "cursor", lambda page: (page.audit, page.next_cursor))

    def command(self, command_id: str, *, user_id: str | None = None) -> Call[CommandState]:
        """A command's outcome. One that has not run yet is `pending`, and so is one that was never sent."""
        return self._get(f"commands/{as_path(command_id, 'command_id')}", CommandState, user_id)


def _path(memory_id: str) -> str:
    if "/" in str(memory_id):  # no memory has such an id, and the API would take even an escaped slash for a route's
        raise MemstreamError("not_found", "there is no such memory", 404, "memory_id")
    return f"memories/{as_path(memory_id, 'memory_id')}"


def _check_names_one(memory_id: str | None, key: str | None, scope: Scope) -> None:
    if (memory_id is None) == (key is None) or (key is None and scope is not None):
        raise invalid("memory_id", "give either `memory_id`, or `key` with its `scope`")


def _the_keyed_memory(answer: bytes) -> MemoryView:
    for memory in MemoryPage.model_validate_json(answer).memories:
        if memory.key is not None:  # an API that knows no keys lists whatever is newest
            return memory
    raise MemstreamError("not_found", "there is no memory with this key", 404, "key")
