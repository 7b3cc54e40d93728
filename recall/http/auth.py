"""Authentication. The credential decides the tenant, never the request."""

import hmac
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any

from fastapi import Depends, Request, Security
from fastapi.security import APIKeyHeader

from ...schemas.ids import DEFAULT, User
from ...schemas.keys import PREFIX, Right, hash_key
from ...sinks.stores import Stores
from ..retrieve.retriever import Retriever
from .errors import ApiError

_EVERY_RIGHT = frozenset(Right)
_USERS_RIGHTS = frozenset({Right.READ, Right.WRITE})


@dataclass(frozen=True)
class Caller:
    """Where the tenant or the user is None, the request may choose it."""

    tenant_id: str | None = None
    user_id: str | None = None
    rights: frozenset[Right] = _EVERY_RIGHT
    shared_key: bool = False
    actor: str = "anonymous"  # for the audit trail
    count_request: Callable[[str], None] | None = None
    also: frozenset[str] = frozenset()  # whom a caller who is one user may read besides

    def demand(self, rights: Iterable[Right]) -> None:
        if lacking := set(rights) - self.rights:
            raise ApiError(403, "forbidden", f"this credential lacks the {min(lacking)} right")

    def demand_reach(self, user_ids: Iterable[str]) -> None:
        if self.user_id and (others := set(user_ids) - self.also - {self.user_id}):
            raise ApiError(403, "forbidden", f"the JWT's `also` claim does not list {min(others)!r}", "also")

    def tenant(self, asked: str | None) -> str | None:
        # Athena's one key served every tenant. Sending them all to ours would mix their users' memories.
        if self.shared_key and asked and asked != self.tenant_id:
            message = "MEMORY_OS_API_KEY is bound to another tenant: see MEMSTREAM_API_KEY_TENANT and `memstream keys`"
            raise ApiError(403, "wrong_tenant", message, "tenant_id")
        tenant_id = self.tenant_id or asked
        return tenant_id and self.counted(tenant_id)

    def counted(self, tenant_id: str) -> str:
        """Count the request against the tenant's rate limit. Without a credential, only the route knows the tenant."""
        if self.count_request:
            self.count_request(tenant_id)
        return tenant_id

    def user(self, tenant_id: str | None, user_id: str | None) -> User:
        if not (user_id := self.user_id or user_id):
            raise ApiError(400, "invalid_field", "user_id: say whose memory this is", "user_id")
        return User(self.tenant(tenant_id) or self.counted(DEFAULT), user_id)


async def _retriever(request: Request) -> Retriever:
    return request.app.state.retriever


async def _stores(request: Request) -> Stores:
    return request.app.state.retriever.stores


AppRetriever = Annotated[Retriever, Depends(_retriever)]
AppStores = Annotated[Stores, Depends(_stores)]


async def identify(request: Request) -> Caller:
    stores = await _stores(request)
    settings, key, token = stores.settings, request.headers.get("X-API-Key"), request.headers.get("X-JWT-Token")
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    scheme, value = scheme.lower(), value.strip()
    if scheme == "jwt" or (scheme == "bearer" and value.count(".") == 2 and value != settings.shared_api_key):
        token = token or value
    elif scheme == "bearer":
        key = key or value

    by_key = await _check_key(key, stores) if key else None
    named = await request.app.state.tokens.holder_of(token) if token else None
    by_token = named and Caller(named.user.tenant_id, named.user.user_id, _USERS_RIGHTS, actor="jwt", also=named.also)
    if settings.require_api_key and not by_key:
        raise ApiError(401, "unauthenticated", "send an API key in X-API-Key", "X-API-Key")
    if settings.require_jwt and not by_token:
        raise ApiError(401, "unauthenticated", "send a JWT in X-JWT-Token", "X-JWT-Token")
    if by_key and by_token:
        if by_key.tenant_id != by_token.tenant_id and not by_key.shared_key:
            raise ApiError(403, "wrong_tenant", "the API key and the JWT are for different tenants", "X-JWT-Token")
        return replace(by_token, rights=by_key.rights)
    if settings.require_auth and not (by_key or by_token):
        raise ApiError(401, "unauthenticated", "send an API key in X-API-Key, or a JWT in X-JWT-Token", "X-API-Key")
    return by_key or by_token or Caller()


async def _check_key(key: str, stores: Stores) -> Caller | None:
    settings, key_hash = stores.settings, hash_key(key)
    if settings.shared_api_key and hmac.compare_digest(key_hash, hash_key(settings.shared_api_key)):
        return Caller(settings.api_key_tenant, shared_key=True, actor="shared-key")
    if stored := await stores.mongo.keys.valid(key_hash):
        rights = _EVERY_RIGHT if Right.ADMIN in stored.rights else frozenset(stored.rights)
        return Caller(stored.tenant_id, rights=rights, actor=f"key:{stored.id}")
    if settings.authenticates or key.startswith(PREFIX):
        raise ApiError(401, "unauthenticated", "the API key is unknown or revoked", "X-API-Key")
    return None  # a client that always sends its key still works against an open API


def _header(name: str, description: str) -> Any:
    return Security(APIKeyHeader(name=name, scheme_name=name, description=description, auto_error=False))


async def _caller(
    request: Request,
    _key: Annotated[str | None, _header("X-API-Key", "A key from `memstream keys create`.")],
    _token: Annotated[str | None, _header("X-JWT-Token", "A JWT that names the tenant and the user.")],
    _authorization: Annotated[str | None, _header("Authorization", "`Bearer <key or JWT>`, or `JWT <token>`.")],
) -> Caller:
    """`GuardedRoute` has identified the caller. The headers are named here for the OpenAPI document."""
    return request.state.caller


AnyCaller = Annotated[Caller, Depends(_caller)]


@dataclass(frozen=True)
class Needs:
    """A dependency that gives the caller. `GuardedRoute` finds it, and demands its right before it reads the body."""

    right: Right

    async def __call__(self, caller: AnyCaller) -> Caller:
        return caller


def needs(right: Right) -> Any:
    return Depends(Needs(right))


MayRead = Annotated[Caller, needs(Right.READ)]
MayWrite = Annotated[Caller, needs(Right.WRITE)]
MayAdminister = Annotated[Caller, needs(Right.ADMIN)]
