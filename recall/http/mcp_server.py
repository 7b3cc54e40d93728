"""The API's own MCP server, whose tools call the API in the same process."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import httpx
from fastapi import FastAPI, Request
from mcp.server.mcpserver import Context
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import ASGIApp, Receive, Scope, Send

from ..mcp_api import Api
from ..mcp_tools import create_server
from .guarded_route import FROM_MCP_TOOL

_CREDENTIALS = ("authorization", "x-api-key", "x-jwt-token")


@asynccontextmanager
async def running_server(app: FastAPI) -> AsyncIterator[ASGIApp]:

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
    transport, sessions = httpx.ASGITransport(from_tool, raise_app_exceptions=False), server.session_manager
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as itself, sessions.run():
        yield sessions.handle_request
