"""MCP over streamable HTTP, behind the API's own authentication."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import httpx
from fastapi import APIRouter, FastAPI, Query, Request, Response
from mcp.server.mcpserver import Context
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import Receive, Scope, Send

from ...schemas.base import Identifier
from ...schemas.fields import fold
from ...schemas.lenient import AnyId
from ..mcp_api import Api
from ..mcp_tools import create_server
from .auth import AnyCaller
from .errors import ApiError
from .guarded_route import FROM_MCP_TOOL, GuardedRoute

router = APIRouter(route_class=GuardedRoute)

_CREDENTIALS = ("authorization", "x-api-key", "x-jwt-token")


@asynccontextmanager
async def mcp_lifespan(app: FastAPI) -> AsyncIterator[None]:

    def api_of(call: Context) -> Api:
        request: Request = call.request_context.request  # pyright: ignore[reportAssignmentType]
        credentials = {name: value for name, value in request.headers.items() if name in _CREDENTIALS}
        state = request.state
        return Api(itself, state.owner.tenant_id, state.owner.user_id, credentials, state.tied_to, state.also)

    async def from_tool(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, FROM_MCP_TOOL: True}, receive, send)

    server = create_server(api_of)
    # With no sessions, any API process can answer any request. The middleware checks the host and origin.
    unchecked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
    server.streamable_http_app(json_response=True, stateless_http=True, transport_security=unchecked)
    app.state.mcp = server.session_manager
    transport = httpx.ASGITransport(from_tool, raise_app_exceptions=False)
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as itself, app.state.mcp.run():
        yield


class _HandedToMcp(Response):
    def __init__(self, request: Request) -> None:
        super().__init__()
        self._receive = request.receive  # the server's own has already given the body

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await scope["app"].state.mcp.handle_request(scope, self._receive, send)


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
