"""memstream as a LangGraph store. docs/frameworks.md describes it."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import takewhile
from typing import TypeVar

try:
    from langgraph.store.base import (
        BaseStore,
        GetOp,
        IndexConfig,
        InvalidNamespaceError,
        Item,
        ListNamespacesOp,
        MatchCondition,
        Op,
        PutOp,
        Result,
        SearchItem,
        SearchOp,
        TTLConfig,
        validate_op_namespace,
    )
except ImportError as error:
    raise ImportError(f"the LangGraph store needs memstream's `langgraph` extra: install it ({error})") from error

from . import Client, MemoryView, MemstreamError
from .langgraph_items import TTL_FIELD, Namespace, item_fields, key_prefix, memory_fields, memory_key
from .langgraph_search import UserItems

__all__ = ["MemstreamStore"]

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 16
_RENEW_AFTER = 0.01  # of an item's TTL. A renewal is a write, which a run of reads should not repeat


class MemstreamStore(BaseStore):
    """Each item is a keyed memory, in the client's tenant and scope.

    It belongs to the client's user. With `user_label`, it belongs to the user whom that label of its namespace
    names, counting from 0: `user_label=1` suits `("memories", user_id)`.
    """

    supports_ttl = True

    def __init__(
        self,
        client: Client | None = None,
        *,
        user_label: int | None = None,
        index: IndexConfig | None = None,
        ttl: TTLConfig | None = None,
    ) -> None:
        """Only the `fields` of `index` are used, since the server has an embedder of its own."""
        if not isinstance(client, Client | None):
            raise TypeError(f"give a `Client`, which serves the async methods too, and not {type(client).__name__}")
        if user_label is not None and (type(user_label) is not int or user_label < 0):
            raise ValueError(f"`user_label` is {user_label!r}: give the label's position in a namespace, from 0")
        self.client, self.ttl_config = client or Client(), ttl
        self._user_label, self._paths = user_label, (index or {}).get("fields") or ["$"]
        # An async client would tie the store to one event loop, and the default pool is as small as the machine.
        self._async_calls = ThreadPoolExecutor(_THREADS)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, the reads see none of the batch's writes, and an item's last write wins."""
        ops = list(ops)
        for op in ops:
            self._check(op)
        last = {(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}.values()
        writes = [(op, None if op.value is None else memory_fields(op, self._paths)) for op in last]
        results = iter(_each(self._read, [op for op in ops if not isinstance(op, PutOp)]))
        _each(lambda write: self._write(*write), writes)
        return [None if isinstance(op, PutOp) else next(results) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.wrap_future(self._async_calls.submit(self.batch, list(ops)))

    def _check(self, op: Op) -> None:
        if not isinstance(op, Op):
            raise ValueError(f"{type(op).__name__} is not an operation of a store")
        validate_op_namespace(op)
        self._user_of(_labels(op))
        if isinstance(op, SearchOp | ListNamespacesOp) and min(op.limit, op.offset) < 0:
            raise ValueError("`limit` and `offset` cannot be negative")

    def _user_of(self, labels: Namespace) -> str | None:
        if self._user_label is None:
            return None
        if len(labels) <= self._user_label:
            raise InvalidNamespaceError(
                f"{labels} names no user: with user_label={self._user_label}, a namespace or a prefix needs the "
                "user's id at that position, and no wildcard up to it"
            )
        return labels[self._user_label]

    def _read(self, op: GetOp | SearchOp | ListNamespacesOp) -> Result:
        items = UserItems(self.client, self._user_of(_labels(op)))
        if isinstance(op, ListNamespacesOp):
            return _namespaces(items, op)
        if isinstance(op, GetOp):
            memory = items.get(memory_key(op.namespace, op.key))
            self._renew([memory] if memory and op.refresh_ttl else [])
            return memory and Item(**item_fields(memory))
        found = items.search(op)
        self._renew([memory for memory, _ in found if op.refresh_ttl])
        return [SearchItem(**item_fields(memory), score=score) for memory, score in found]

    def _write(self, op: PutOp, fields: dict | None) -> None:
        user_id = self._user_of(op.namespace)
        if fields:
            self.client.remember(**fields, user_id=user_id)
            return
        with _ignoring("not_found"):
            self.client.delete(key=memory_key(op.namespace, op.key), user_id=user_id)

    def _renew(self, memories: Sequence[MemoryView]) -> None:
        def renew(memory: MemoryView) -> None:
            # Another writer or reader came first, it has just expired, or the renewal will run later.
            with _ignoring("version_conflict", "not_found", "pending"):
                ttl = float(memory.metadata[TTL_FIELD])
                self.client.update(memory.id, version=memory.version, ttl=ttl, user_id=memory.user_id)

        _each(renew, list(filter(_is_due, memories)))


def _is_due(memory: MemoryView) -> bool:
    if not memory.expires_at or TTL_FIELD not in memory.metadata:
        return False
    left = (memory.expires_at - datetime.now(UTC)).total_seconds()
    return left < (1 - _RENEW_AFTER) * float(memory.metadata[TTL_FIELD])


def _labels(op: Op) -> Namespace:
    """The labels that every namespace which the operation touches starts with."""
    if not isinstance(op, ListNamespacesOp):
        return op.namespace_prefix if isinstance(op, SearchOp) else op.namespace
    prefixes = (condition.path for condition in op.match_conditions or () if condition.match_type == "prefix")
    return max((tuple(takewhile(lambda label: label != "*", path)) for path in prefixes), key=len, default=())


def _namespaces(items: UserItems, op: ListNamespacesOp) -> list[Namespace]:
    stored = {item_fields(memory)["namespace"] for memory in items.under(key_prefix(_labels(op)))}
    matching = (found for found in stored if all(_matches(found, wanted) for wanted in op.match_conditions or ()))
    return sorted({namespace[: op.max_depth] for namespace in matching})[op.offset : op.offset + op.limit]


def _matches(namespace: Namespace, condition: MatchCondition) -> bool:
    if condition.match_type not in ("prefix", "suffix"):
        raise ValueError(f"the match type {condition.match_type!r} is not known: use prefix or suffix")
    if (spare := len(namespace) - len(condition.path)) < 0:
        return False
    labels = namespace if condition.match_type == "prefix" else namespace[spare:]
    return all(wanted in ("*", label) for wanted, label in zip(condition.path, labels, strict=False))


def _each(function: Callable[[T], R], arguments: Sequence[T]) -> list[R]:
    """Call it on all of them at once, since each call mostly waits."""
    if len(arguments) < 2:
        return list(map(function, arguments))
    with ThreadPoolExecutor(_THREADS) as threads:
        return list(threads.map(function, arguments))


@contextmanager
def _ignoring(*codes: str) -> Iterator[None]:
    try:
        yield
    except MemstreamError as error:
        if error.code not in codes:
            raise
