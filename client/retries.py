"""Which failures are tried again, and after how long."""

import random
import ssl
from asyncio import sleep as async_sleep
from time import sleep
from typing import Any

import httpx
import tenacity

from .call import Call
from .errors import MemstreamError

PATIENCE_SECONDS = 30  # no attempt starts later than this after the first
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.5, 8

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_CUT_OFF = (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError)


def blocking(call: Call[Any], retries: int) -> tenacity.Retrying:
    return tenacity.Retrying(sleep=sleep, **_policy(call, retries))


def awaited(call: Call[Any], retries: int) -> tenacity.AsyncRetrying:
    return tenacity.AsyncRetrying(sleep=async_sleep, **_policy(call, retries))


def _policy(call: Call[Any], retries: int) -> dict[str, Any]:
    def is_worth_repeating(error: BaseException) -> bool:
        return isinstance(error, MemstreamError) and (_had_no_effect(error) or (call.repeatable and _may_pass(error)))

    return {
        "retry": tenacity.retry_if_exception(is_worth_repeating),
        "wait": _wait,
        "stop": tenacity.stop_after_attempt(retries + 1) | tenacity.stop_before_delay(PATIENCE_SECONDS),
        "reraise": True,
    }


def _had_no_effect(error: MemstreamError) -> bool:
    """Whether the request was turned away, for now, before any work on it began."""
    if isinstance(error.__cause__, _NEVER_SENT):
        return not _is_bad_certificate(error)
    return error.code in ("rate_limited", "overloaded") or (error.status, error.code) == (429, "unreachable")


def _may_pass(error: MemstreamError) -> bool:
    """Whether waiting may cure a failure that leaves it unknown what the API did. A gateway gives 502 and 504."""
    if isinstance(error.__cause__, _CUT_OFF):
        return not _is_bad_certificate(error)
    return error.status in (502, 503, 504)


def _is_bad_certificate(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _wait(state: tenacity.RetryCallState) -> float:
    """The random part keeps callers that failed together from coming back together."""
    error = state.outcome and state.outcome.exception()
    backoff = min(_FIRST_WAIT_SECONDS * 2 ** min(state.attempt_number - 1, 10), _LONGEST_WAIT_SECONDS)
    asked = error.retry_after if isinstance(error, MemstreamError) else None
    return random.uniform(backoff / 2, backoff) if asked is None else asked + random.uniform(0, backoff / 2)
