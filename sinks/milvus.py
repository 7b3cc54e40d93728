"""Milvus: one collection each for the vectors of events, of the passages of long events, of chains and of memories.

Keys and filters hold only hex digits, so no id from a producer is ever part of an expression.
"""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ..cognition.embedding.embedder import Vector
from ..schemas.base import in_parts
from ..schemas.ids import User
from ..schemas.settings import Settings
from .milvus_collections import Collections
from .milvus_connection import Connection
from .spaces import VECTOR_FIELD, Passage, Space, memory_group

__all__ = ["Milvus", "Passage", "Space"]

T = TypeVar("T")

_ROWS_PER_CALL, _ROWS_PER_QUERY, _RANGES_PER_CALL = 1_000, 16_000, 50
_DOCUMENT_KEY_CHARS = 32
_READ_SECONDS = 5  # a ping or a search has given up by then, and its call should not keep a thread


class Milvus:
    def __init__(self, settings: Settings) -> None:
        self._timeout = settings.store_timeout_seconds
        self._read_timeout = min(self._timeout, _READ_SECONDS)
        self._connection = Connection(settings)

    async def ping(self) -> None:
        await self._connection.call(lambda client: client.list_collections(timeout=self._read_timeout))

    async def check_port(self) -> None:
        await self._connection.check_port()

    async def close(self) -> None:
        await self._connection.close()

    async def check_ownership(self) -> None:
        """Refuse a database in which another program has a collection with one of our names."""
        await self._connection.manage(Collections.survey)

    async def missing_collections(self) -> set[Space]:
        """Unlike a read of the passages' collection, this does not create it."""
        names = await self._connection.call(lambda client: client.list_collections(timeout=self._timeout))
        return {space for space in Space if space.collection not in names}

    async def check_embedder(self) -> None:
        await self._connection.manage(Collections.check)

    async def prepare(self, *, replace_other_models: bool = False) -> bool:
        """Create the missing collections. Return True if one was created, and so is empty."""
        return await self._connection.manage(lambda collections: collections.prepare(replace_other_models))

    async def upsert(self, space: Space, passages: Sequence[Passage], vectors: Mapping[str, Vector]) -> None:
        rows = {
            passage.key: {  # by key, since a server refuses one that is repeated
                space.key_field: passage.key,
                "user_key": passage.user.key,
                "text_digest": passage.text_digest,
                "tenant_id": passage.user.tenant_id,
                "user_id": passage.user.user_id,
                "agent_id": passage.agent_id,
                "source_id": passage.source_id,
                "created_at": int(passage.time.timestamp()),
                VECTOR_FIELD: vectors[passage.key].tolist(),
            }
            for passage in passages
        }
        for part in in_parts(list(rows.values()), _ROWS_PER_CALL):
            await self._connection.write(
                space, lambda client, p=part: client.upsert(space.collection, p, timeout=self._timeout)
            )

    async def get(self, space: Space, passages: Sequence[Passage]) -> dict[str, Vector]:
        """Return the vectors that Milvus holds now, and that were made from exactly these texts."""
        return await self._get(space, passages, "Strong", self._timeout)

    async def peek(self, space: Space, passages: Sequence[Passage]) -> dict[str, Vector]:
        """As `get`, but as Milvus was a moment ago. A server answers this without waiting for its latest writes."""
        return await self._get(space, passages, "Bounded", self._read_timeout)

    async def find(self, space: Space, passages: Sequence[Passage]) -> dict[str, Vector]:
        """Return all that `get` would, and wait for the latest writes only if a vector is absent without them.

        A vector that was just deleted may be among them. It is right for its text, but no proof of what is stored.
        """
        found = await self.peek(space, passages)
        absent = [passage for passage in passages if passage.key not in found]
        return found | await self._get(space, absent, "Strong", self._read_timeout)

    async def _get(self, space: Space, passages: Sequence[Passage], level: str, seconds: float) -> dict[str, Vector]:
        digests = {passage.key: passage.text_digest for passage in passages}

        def fetch(client: Any, keys: Sequence[str]) -> dict[str, Vector]:
            fields = ["text_digest", VECTOR_FIELD]
            rows = client.get(space.collection, keys, fields, timeout=seconds, consistency_level=level)
            return {
                row[space.key_field]: np.asarray(row[VECTOR_FIELD], dtype=np.float32)
                for row in rows
                if row["text_digest"] == digests[row[space.key_field]]
            }

        found: dict[str, Vector] = {}
        for part in in_parts(list(digests), _ROWS_PER_CALL):
            found |= await self._connection.read(space, lambda client, keys=part: fetch(client, keys))
        return found

    async def nearest_memories(
        self, user: User, scope: str | None, vectors: Sequence[Vector], limit: int
    ) -> dict[str, float]:
        """Return the ids of the scope's unkeyed memories that are nearest to each vector, with their best cosines."""
        space, own = Space.MEMORIES, f'user_key == "{user.key}" and agent_id == "{memory_group(user, scope)}"'

        def search(client: Any, part: Sequence[Vector]) -> Any:
            data = [vector.tolist() for vector in part]
            return client.search(space.collection, data, own, limit, output_fields=[], timeout=self._timeout)

        found: dict[str, float] = {}
        for part in in_parts(vectors, _ROWS_PER_CALL):
            for hits in await self._connection.read(space, lambda client, p=part: search(client, p)):
                found |= {hit.id: max(hit.distance, found.get(hit.id, -1)) for hit in hits}
        return found

    async def delete(self, space: Space, keys: Sequence[str]) -> None:
        for part in in_parts(list(keys), _ROWS_PER_CALL):
            await self._connection.write(
                space, lambda client, p=part: client.delete(space.collection, ids=p, timeout=self._timeout)
            )

    async def delete_passages(self, event_keys: Sequence[str]) -> None:
        space = Space.PASSAGES
        for part in in_parts(event_keys, _RANGES_PER_CALL):
            ranges = " or ".join(f"({_starts_with(space.key_field, key)})" for key in part)
            await self._connection.write(
                space, lambda c, r=ranges: c.delete(space.collection, filter=r, timeout=self._timeout)
            )

    async def digests_of(self, space: Space, user: User) -> dict[str, str]:
        """Return the digest of the text behind each of the user's vectors, by key."""

        def fetch(client: Any, prefix: str) -> dict[str, str]:
            """A query returns only so many rows, so a full answer is asked for again in sixteen parts."""
            key, fields = space.key_field, ["text_digest"]
            expression = f'user_key == "{user.key}" and {_starts_with(space.key_field, prefix)}'
            rows = client.query(space.collection, expression, fields, limit=_ROWS_PER_QUERY, timeout=self._timeout)
            if len(rows) < _ROWS_PER_QUERY:
                return {row[key]: row["text_digest"] for row in rows}
            return dict(item for digit in "0123456789abcdef" for item in fetch(client, prefix + digit).items())

        return await self._connection.read(space, lambda client: fetch(client, ""))

    async def user_keys(self, space: Space) -> set[str]:
        """Return the key of every user who has a vector."""
        found: set[str] = set()

        async def add(prefix: str) -> None:
            """A full answer is asked for again in sixteen parts, without the users that it has named."""
            known = json.dumps([key for key in found if key.startswith(prefix)])
            others = f"{_starts_with('user_key', prefix)} and user_key not in {known}"
            rows = await self._connection.read(
                space,
                lambda c: c.query(space.collection, others, ["user_key"], limit=_ROWS_PER_QUERY, timeout=self._timeout),
            )
            found.update(row["user_key"] for row in rows)
            for digit in "0123456789abcdef" if len(rows) == _ROWS_PER_QUERY else "":
                await add(prefix + digit)

        await add("")
        return found

    async def delete_user(self, space: Space, user_key: str) -> None:
        own = f"user_key == {json.dumps(user_key, ensure_ascii=False)}"
        await self._connection.write(
            space, lambda client: client.delete(space.collection, filter=own, timeout=self._timeout)
        )

    async def delete_orphans(self, space: Space, user: User, owned: Callable[[User], Awaitable[set[str]]]) -> None:
        """Delete vectors whose documents are gone. `owned` is asked second, since a document precedes its vector."""
        stored, documents = await self.digests_of(space, user), await owned(user)
        await self.delete(space, sorted(key for key in stored if key[:_DOCUMENT_KEY_CHARS] not in documents))


def _starts_with(field: str, hex_digits: str) -> str:
    return f'{field} >= "{hex_digits}" and {field} < "{hex_digits}g"'
