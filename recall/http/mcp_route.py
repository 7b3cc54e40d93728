"""MCP over streamable HTTP, behind the API's own authentication."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ...schemas.base import Identifier
from ...schemas.fields import fold
from ...schemas.lenient import AnyId
from .auth import AnyCaller
from .errors import ApiError
from .guarded_route import GuardedRoute

router = APIRouter(route_class=GuardedRoute)


class _ServerOnDemand:
    """The MCP library takes 20 MB, so it is loaded for the first request that needs it."""

    def __init__(self, app: FastAPI) -> None:
        self._is_wanted = asyncio.Event()
        self._started = asyncio.Future[ASGIApp]()
        self.task = asyncio.create_task(self._run(app))  # the library must be started and stopped in one task

    async def _run(self, app: FastAPI) -> None:
        await self._is_wanted.wait()
        await asyncio.to_thread(import_module, "mcp.server.mcpserver")  # other requests go on meanwhile
        from .mcp_server import running_server

        async with running_server(app) as server:
            self._started.set_result(server)
            await asyncio.Future()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._is_wanted.set()
        await asyncio.wait([self._started, self.task], return_when=asyncio.FIRST_COMPLETED)
        if self.task.done():
            self.task.result()  # raises what ended it
        await self._started.result()(scope, receive, send)


@asynccontextmanager
async def mcp_lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.mcp = server = _ServerOnDemand(app)
    try:
        yield
    finally:
        server.task.cancel()
        await asyncio.wait([server.task])


class _HandedToMcp(Response):
    def __init__(self, request: Request) -> None:
        super().__init__()
        self._receive = request.receive  # the server's own has already given the body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await scope["app"].state.mcp(scope, self._receive, send)


@router.post("/mcp", include_in_schema=False)
async def mcp(
    request: Request,
    caller: AnyCaller,
    tenant_id: Identifier | None = None,
    user_id: Identifier | None = None,
    scope: AnyId | None = None,
    also: Annotated[list[AnyId] | None, Query()] = None,
) -> Response:
    """The user comes from the JWT, or else from the URL that the MCP client was given, as the rest does."""
    like_scope = [name for name, _ in request.query_params.multi_items() if fold(name).startswith("scope")]
    if like_scope not in ([], ["scope"]):
        # Ignoring it would leave the server free of the scope that it was meant to be tied to.
        raise ApiError(400, "invalid_field", "to tie the server to a scope, give `scope` once, spelled so", "scope")
    request.state.owner, request.state.tied_to, request.state.also = caller.user(tenant_id, user_id), scope, also or ()
    caller.demand_reach(also or ())
    return _HandedToMcp(request)
