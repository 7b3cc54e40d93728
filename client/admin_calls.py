"""Calls about a whole tenant, or about the deployment."""

from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ..schemas.api import TenantErasureState
from ..schemas.athena import Done, Health
from ..schemas.browsing import Access, Pipeline, TenantPage, UserPage
from .call import Call, Pages, write_id
from .calls import Calls
from .errors import MemstreamError
from .wire import as_body

_LINE = TypeAdapter(dict[str, Any])


class AdminCalls(Calls):
    def access(self) -> Call[Access]:
        """The tenant, the user and the rights that the credential decides."""
        return Call("GET", "access", Access.model_validate_json)

    def tenants(self) -> Pages[TenantPage, str]:
        """The ids of the tenants that have any data, in order. A credential sees only its own."""
        call = Call("GET", "tenants", TenantPage.model_validate_json, {})
        return Pages(call, "after", lambda page: (page.tenant_ids, page.next_after))

    def users(self) -> Pages[UserPage, str]:
        """The ids of the tenant's users, in order. A JWT sees only its own."""
        call = Call("GET", "users", UserPage.model_validate_json, {"tenant_id": self.defaults.tenant_id})
        return Pages(call, "after", lambda page: (page.user_ids, page.next_after))

    def health(self) -> Call[Health]:
        """The state of each store. An unhealthy API is an answer, and not an error."""
        return Call("GET", "health", Health.model_validate_json, also_answers=503)

    def pipeline(self, *, limit: int | None = None) -> Call[Pipeline]:
        """Each stage's lag, for all tenants together, and the latest dead letters that the caller may see."""
        return Call(
            "GET", "pipeline", Pipeline.model_validate_json, {"tenant_id": self.defaults.tenant_id, "limit": limit}
        )

    def start_analytics(self) -> Call[Done]:
        """Start the job that finds the graph's communities, for the credential's tenant."""
        return Call("POST", "admin/analytics/trigger", Done.model_validate_json, repeatable=False)

    def export_tenant(
        self, tenant_id: str, *, user_id: str | None = None, scope: str | None = None
    ) -> Call[dict[str, Any]]:
        """All that is held on the tenant, one record at a time. Only this call's `user_id` and `scope` narrow it."""
        return Call(
            "GET", "admin/tenant/export", _exported, {"tenant_id": tenant_id, "user_id": user_id, "scope": scope}
        )

    def erase_tenant(self, tenant_id: str, *, command_id: str | None = None) -> Call[TenantErasureState]:
        """Remove every user of the tenant, for good, whatever the client's user and scope."""
        command_id = write_id(command_id)
        body = as_body({"tenant_id": tenant_id, "command_id": command_id})
        call = Call("POST", "admin/tenant/erase", TenantErasureState.model_validate_json, body=body)
        pending = f"the erasure is not finished: call again with command_id={command_id!r} to go on with it"
        return replace(call, write_id=command_id, pending=pending)


def _exported(line: bytes) -> dict[str, Any]:
    try:
        return _LINE.validate_json(line)
    except ValidationError:
        raise MemstreamError("unreachable", "something other than memstream answered, not with JSON Lines") from None
