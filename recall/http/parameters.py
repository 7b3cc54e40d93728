"""Parameters that several routes take."""

from typing import Annotated

from fastapi import Depends, Query

from ...schemas.base import Identifier
from ...schemas.ids import User
from ...schemas.lenient import AnyId
from .auth import MayRead

Limit = Annotated[int, Query(ge=1, le=1_000)]
OneScope = Annotated[AnyId | None, Query(description="Without it, only what has no scope.")]
GraphId = Annotated[Identifier | None, Query(description="Only what this node or edge of the graph is derived from.")]


def _reading(caller: MayRead, tenant_id: Identifier | None = None, user_id: Identifier | None = None) -> User:
    return caller.user(tenant_id, user_id)


Owner = Annotated[User, Depends(_reading)]
