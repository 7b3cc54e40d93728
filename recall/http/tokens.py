"""Verifying a JWT, by the HMAC secret or by the keys that an identity provider publishes."""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jwt

from ...schemas.errors import BadInput, Outage, one_line
from ...schemas.fields import Fields
from ...schemas.ids import User
from ...schemas.settings import Settings
from ...sinks.guard import Guard
from .errors import ApiError

log = logging.getLogger(__name__)

_HMAC_ALGORITHMS = ("HS256", "HS384", "HS512")
_PROVIDER_ALGORITHMS = ("RS256", "ES256")
_PROVIDER_CLOCK_SLACK_SECONDS = 10
_FETCH_SECONDS = 5
_REFRESH_WAIT_SECONDS = 1
SECONDS_BETWEEN_FETCHES = 10
KEYS_FRESH_SECONDS = 300


class ProviderKeys:
    """PyJWKClient fetches and parses. Its own cache is not used: it expires in an outage, and retries without pause."""

    def __init__(self, url: str, clock: Callable[[], float] = time.monotonic) -> None:
        # Some providers' firewalls refuse urllib's own User-Agent.
        headers = {"User-Agent": "memstream"}
        self._client = jwt.PyJWKClient(url, cache_jwk_set=False, headers=headers, timeout=_FETCH_SECONDS)
        # Parsing a malformed key set can raise nearly anything.
        self._guard = Guard("jwks", Exception)
        self._clock = clock
        self._keys: dict[tuple[str | None, str], jwt.PyJWK] = {}
        self._fetched_at = self._tried_at = -math.inf
        self._failure: Outage | None = None
        self._fetching: asyncio.Task[None] | None = None

    async def find(self, key_id: str, algorithm: str) -> jwt.PyJWK | None:
        """Return None if the provider has no such key, and raise `Outage` if it could not be asked."""
        now, name = self._clock(), (key_id, algorithm)
        is_due = name not in self._keys or now - self._fetched_at >= KEYS_FRESH_SECONDS
        if is_due and not self._fetching and now - self._tried_at >= SECONDS_BETWEEN_FETCHES:
            self._fetching = asyncio.create_task(self._fetch())
            if name in self._keys and not self._failure:  # it may have been withdrawn since
                await asyncio.wait([self._fetching], timeout=_REFRESH_WAIT_SECONDS)
        if name not in self._keys and self._fetching:
            await asyncio.shield(self._fetching)
        if name not in self._keys and self._failure:
            raise Outage("the identity provider", "its keys could not be fetched from MEMSTREAM_JWKS_URL")
        return self._keys.get(name)

    async def _fetch(self) -> None:
        try:
            keys = await self._guard.in_thread(self._client.get_signing_keys)
            self._keys = {(key.key_id, key.algorithm_name): key for key in keys}
            self._fetched_at, self._failure = self._clock(), None
        except Outage as outage:
            log.warning("%s", outage)
            self._failure = outage
        finally:
            self._tried_at, self._fetching = self._clock(), None


class Holder(NamedTuple):
    """Whom a token names."""

    user: User
    also: frozenset[str]  # the other users whose memory they may read


class Tokens:
    def __init__(self, settings: Settings, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings = settings
        self._provider = ProviderKeys(settings.jwks_url, clock) if settings.jwks_url else None

    async def holder_of(self, token: str) -> Holder | None:
        """Return None if this API takes no JWTs."""
        settings = self._settings
        if not (settings.jwt_secret or self._provider):
            return None
        try:
            claims = await self._verify(token)
            named = {"tenant_id": claims[settings.jwt_tenant_claim], "user_id": claims[settings.jwt_user_claim]}
            if not (fields := Fields(named)).identifier("tenant_id"):
                raise BadInput("missing_tenant", f"`{settings.jwt_tenant_claim}` is empty")
            return Holder(fields.user(), _ids_in(claims.get(settings.jwt_also_claim)))
        except (jwt.PyJWTError, BadInput) as error:
            raise ApiError(401, "unauthenticated", f"the JWT is not valid: {one_line(error)}", "X-JWT-Token") from None

    async def _verify(self, token: str) -> dict[str, Any]:
        """The algorithm picks the kind of key, so a public key is never taken for an HMAC secret."""
        settings, header = self._settings, jwt.get_unverified_header(token)
        algorithm, required = header.get("alg", ""), [settings.jwt_tenant_claim, settings.jwt_user_claim]
        if settings.jwt_secret and algorithm in _HMAC_ALGORITHMS:
            key, leeway = settings.jwt_secret, 0
        elif self._provider and algorithm in _PROVIDER_ALGORITHMS:
            if not (found := header.get("kid") and await self._provider.find(header["kid"], algorithm)):
                raise jwt.InvalidTokenError("the identity provider has no key with its `kid`")
            key, leeway = found.key, _PROVIDER_CLOCK_SLACK_SECONDS
            required.append("exp")
        else:
            raise jwt.InvalidAlgorithmError("its algorithm is not one that this API takes")
        return jwt.decode(
            token,
            key,
            [algorithm],
            audience=settings.jwt_audience or None,
            issuer=[settings.jwt_issuer] if settings.jwt_issuer else None,
            leeway=leeway,
            options={"require": required, "verify_aud": bool(settings.jwt_audience), "verify_sub": False},
        )


def _ids_in(claim: object) -> frozenset[str]:
    """Some providers give a list of one as that one value. Whatever is not an id grants nothing."""
    return frozenset(str(one) for one in (claim if isinstance(claim, list) else [claim]) if type(one) in (str, int))
