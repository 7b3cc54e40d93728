"""How the MCP tools reach the HTTP API, and what a server's configuration keeps them to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import httpx
from mcp.server.mcpserver.exceptions import ToolError

from ..schemas.errors import one_line


@dataclass(frozen=True)
class Api:
    """A tool's arguments cannot change the tenant, the user, whom else it reads, or the scope that it is tied to."""

    http: httpx.AsyncClient
    tenant_id: str | None
    user_id: str | None
    headers: dict[str, str] | None = None
    tied_to: str | None = None
    also: Sequence[str] = ()

    async def ask(self, method: str, path: str, **fields: Any) -> Any:
        owned = fields | {"tenant_id": self.tenant_id, "user_id": self.user_id}
        given: dict[str, Any] = {name: value for name, value in owned.items() if value is not None}
        where: dict[str, Any] = {"params": given} if method in ("GET", "DELETE") else {"json": given}
        try:
            response = await self.http.request(method, f"/api/v1/{path}", headers=self.headers, **where)
            answer = response.json()
        except (httpx.TransportError, ValueError) as error:
            raise ToolError(f"memstream cannot be reached ({one_line(error)}): is it running?") from None
        if response.status_code == 202:
            raise ToolError("memstream has accepted this and will carry it out shortly: do not repeat it")
        if not response.is_success:
            raise ToolError(answer.get("message", f"memstream answered {response.status_code}"))
        return answer

    def scope(self, asked: str | None) -> str | None:
        if self.tied_to and asked not in (None, self.tied_to):
            raise ToolError(f"this server is tied to the scope {self.tied_to!r}: leave out the scope")
        return self.tied_to or asked

    def reach(self, scope: str | None, scopes: Sequence[str] | None) -> dict[str, list[str] | None]:
        """Return the fields that say what a search or a context reads besides the user's unscoped memory."""
        asked = dict.fromkeys(filter(None, map(self.scope, [scope, *(scopes or ())])))
        return {"scopes": list(asked) or None, "also": list(self.also) or None}

    async def memory_to_change(self, memory_id: str) -> dict[str, Any]:
        memory = await self.ask("GET", f"memories/{memory_id}", touch=False)
        if self.tied_to and memory["scope"] != self.tied_to:
            raise ToolError(f"this server can change only the facts of the scope {self.tied_to!r}")
        return memory
