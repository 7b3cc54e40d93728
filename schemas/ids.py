"""Users and deterministic ids. Ids from producers are data: they reach a key only hashed or escaped."""

import hashlib
import json
from functools import lru_cache
from typing import NamedTuple

DEFAULT = "default"


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(*parts: str | int | None) -> str:
    """Return 32 hex digits that identify `parts`. Stored ids are made by this function, so it must never change."""
    return sha256(json.dumps(parts).encode())[:32]


def escape(identifier: str) -> str:
    """Make an id safe between colons. One with no `:` or `%` is unchanged."""
    return identifier.replace("%", "%25").replace(":", "%3A")


class User(NamedTuple):
    """One user of one tenant. Data is isolated between users, and ordered within one."""

    tenant_id: str
    user_id: str

    @property
    def key(self) -> str:
        """A hash that filters, graph keys and blob paths use in place of the ids."""
        return _user_key(self)

    @property
    def kafka_key(self) -> bytes:
        return f"{escape(self.tenant_id)}:{escape(self.user_id)}".encode()

    def event_key(self, event_id: str) -> str:
        return digest("event", *self, event_id)

    def session_key(self, session_id: str) -> str:
        return digest("session", *self, session_id)

    def scope_key(self, scope: str) -> str:
        return digest("scope", *self, scope)


@lru_cache(maxsize=10_000)
def _user_key(user: User) -> str:
    return digest("user", *user)
