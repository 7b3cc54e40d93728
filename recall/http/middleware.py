"""Checks every request's host and size, and times it."""

import ipaddress
import time
from contextlib import suppress
from urllib.parse import urlsplit

import orjson
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...schemas import metrics
from ...schemas.errors import BadInput
from ...schemas.fields import check_size, decode_record
from ...schemas.limits import MAX_RECORD_BYTES, MIB
from .errors import ApiError

_MAX_BODY_BYTES = MIB
_EVENT_ROUTES = ("/events", "/interactions")  # these take bodies as large as a Kafka record


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


def _names_loopback(url: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(url).hostname or "")
    return False


class RequestChecks:
    def __init__(self, app: ASGIApp, *, local_only: bool) -> None:
        self._app = app
        self._local_only = local_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.monotonic()

        async def timed_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "name", "other")  # never the path, which can hold an id
                metrics.HTTP_SECONDS.labels(route, message["status"]).observe(time.monotonic() - started)
            await send(message)

        request = Request(scope, receive)
        try:
            self._check_origin(request)
            unread = [{"type": "http.request", "body": await _read_json(request)}]
        except ApiError as refused:
            return await refused.response()(scope, receive, timed_send)
        except ClientDisconnect:
            return None

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        MutableHeaders(scope=scope)["content-type"] = "application/json"  # Athena ignores the declared type too
        return await self._app(scope, replay, timed_send)

    def _check_origin(self, request: Request) -> None:
        """Keep web pages from reaching an open API by DNS rebinding or cross-origin requests."""
        urls = {"Host": "//" + request.headers.get("host", ""), "Origin": request.headers.get("origin")}
        for header, url in urls.items():
            if self._local_only and url is not None and not _names_loopback(url):
                message = f"without authentication, {header} must be localhost or a loopback address"
                raise ApiError(403, "foreign_host", message, header)


async def _read_json(request: Request) -> bytes:
    limit = MAX_RECORD_BYTES if request.scope["path"].endswith(_EVENT_ROUTES) else _MAX_BODY_BYTES
    body = bytearray()
    try:
        check_size(int(request.headers.get("content-length", 0)), limit, "the `body`")
        async for chunk in request.stream():
            body += chunk
            check_size(len(body), limit, "the `body`")
        # Stricter than FastAPI's parser: no NaN, lone surrogate, deep nesting or integer beyond 64 bits gets through.
        return orjson.dumps(decode_record(bytes(body))) if body else b""
    except BadInput as error:
        refused = ApiError.of(error)
        refused.problem.field = "body"
        raise refused from None
