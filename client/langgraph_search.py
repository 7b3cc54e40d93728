"""A LangGraph search, from the API's listing and its search, which has no offset and cannot filter on values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from os.path import commonprefix

from langgraph.store.base import SearchOp

from ..schemas.api import MAX_RESULTS
from . import Client, Hit, MemoryView, MemstreamError
from .calls import as_search_query
from .langgraph_filters import value_test
from .langgraph_items import key_prefix

Scored = tuple[MemoryView, float | None]


@dataclass(frozen=True)
class UserItems:
    """Reads the items of one user."""

    client: Client
    user_id: str | None

    def get(self, key: str) -> MemoryView | None:
        try:
            return self.client.get(key=key, user_id=self.user_id, touch=False)
        except MemstreamError as error:
            if error.code == "not_found":
                return None
            raise

    def under(self, prefix: str) -> Iterator[MemoryView]:
        return self.client.list(key_prefix=prefix, user_id=self.user_id)

    def search(self, op: SearchOp) -> Sequence[Scored]:
        prefix, end, passes = key_prefix(op.namespace_prefix), op.offset + op.limit, value_test(op.filter or {})
        passing = (memory for memory in self.under(prefix) if passes(memory.value or {}))
        if not op.limit or not (query := as_search_query(op.query or "")):
            return [(memory, None) for memory in islice(passing, op.offset, end)]

        best = self._hits(query, prefix)
        if not op.filter and len(best) >= end:  # so there is no need to list what may be a large namespace
            page = [(self.get(hit.key or ""), hit) for hit in best[op.offset : end]]
            # A hit may have been deleted since, or lie outside the client's scope.
            if all(memory and memory.id == hit.id for memory, hit in page):
                return [(memory, hit.score) for memory, hit in page if memory]

        memories = list(passing)
        scores = self._scores(query, prefix, best, [memory for memory in memories if memory.content], end)
        memories.sort(key=lambda memory: -scores.get(memory.id, -1))
        return [(memory, scores.get(memory.id)) for memory in memories[op.offset : end]]

    def _hits(self, query: str, prefix: str) -> list[Hit]:
        return self.client.search(
            query,
            user_id=self.user_id,
            key_prefix=prefix,
            kinds=["memory"],
            limit=MAX_RESULTS,
            touch=False,
        ).results

    def _scores(
        self, query: str, prefix: str, hits: list[Hit], memories: list[MemoryView], count: int
    ) -> dict[str, float]:
        """Score at least the best `count` of the memories, by id, given the best hits under their prefix.

        If those hits are too few, longer prefixes are searched in turn. A score does not depend on the prefix.
        """
        wanted = {memory.id for memory in memories}
        scores = {hit.id: hit.score for hit in hits if hit.id in wanted}
        if len(hits) < MAX_RESULTS or len(scores) >= count:
            return scores
        rest = sorted((memory for memory in memories if memory.id not in scores), key=lambda memory: memory.key or "")
        cut = len(_common_prefix(rest)) + 1
        missing = count - len(scores)
        for _, group in groupby(rest, lambda memory: (memory.key or "")[:cut]):
            group = list(group)
            if (longer := _common_prefix(group)) != prefix:
                scores |= self._scores(query, longer, self._hits(query, longer), group, missing)
        return scores


def _common_prefix(memories: list[MemoryView]) -> str:
    return commonprefix([memory.key or "" for memory in memories])  # noqa: RUF071 - keys are not paths
