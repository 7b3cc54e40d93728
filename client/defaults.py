"""Whose memory a call is about, when it does not say."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

from .errors import invalid


class NoScope(Enum):
    NO_SCOPE = "NO_SCOPE"


NO_SCOPE = NoScope.NO_SCOPE
"""As a call's `scope`, the user's unscoped memory. None there means the client's own scope."""

Scope = str | NoScope | None


@dataclass(frozen=True)
class Defaults:
    tenant_id: str | None
    user_id: str | None
    scope: str | None

    def __post_init__(self) -> None:
        self.scope_of(None)

    def owner(self, user_id: str | None) -> dict[str, Any]:
        return {"tenant_id": self.tenant_id, "user_id": self.user_id if user_id is None else user_id}

    def scope_of(self, given: Scope) -> str | None:
        scope = self.scope if given is None else given
        if isinstance(scope, str) and not scope.strip():  # an event would be stored unscoped, for every scope to read
            raise invalid("scope", "it is blank: name a scope, or pass NO_SCOPE for the unscoped memory")
        return None if isinstance(scope, NoScope) else scope
