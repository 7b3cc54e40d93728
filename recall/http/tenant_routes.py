"""Routes that erase and export a whole tenant."""

import uuid
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from ...schemas.api import Problem, TenantErasureRequest, TenantErasureState
from ...schemas.ids import User
from ...schemas.lenient import AnyId
from ...schemas.results import ERASURE_FAILED
from ...sinks.export import export_lines
from ...sinks.tenants.erasing import TenantEraser
from ...sinks.tenants.users import users_of
from .auth import AppStores, Caller, MayAdminister
from .errors import ApiError
from .guarded_route import GuardedRoute

router = APIRouter(tags=["tenants"], route_class=GuardedRoute)

_JSON_LINES = "application/x-ndjson"
_UNFINISHED: dict[int | str, dict[str, Any]] = {
    202: {"model": TenantErasureState, "description": "Send the request again with this `command_id`, until it ends."},
    500: {"model": Problem, "description": "Some users' erasures failed: run it again under a new `command_id`."},
}


def _check_reach(caller: Caller, tenant_id: str) -> None:
    """Elsewhere a credential overrides the request's tenant. Here that would erase a tenant that nobody named."""
    if caller.user_id:
        raise ApiError(403, "forbidden", "a JWT reaches only its own user: send the admin key alone", "X-JWT-Token")
    if caller.tenant(tenant_id) != tenant_id:
        raise ApiError(403, "wrong_tenant", "this credential is for another tenant", "tenant_id")


@router.post("/admin/tenant/erase", responses=_UNFINISHED)
async def erase_tenant(
    body: TenantErasureRequest, caller: MayAdminister, stores: AppStores, response: Response
) -> TenantErasureState:
    """Remove every user of the tenant from every store, for good."""
    _check_reach(caller, body.tenant_id)
    eraser = TenantEraser(stores, body.tenant_id, body.command_id or uuid.uuid4().hex, caller.actor)
    state = await eraser.run(stores.settings.write_wait_seconds)
    if state.status == "failed":
        raise ApiError(500, ERASURE_FAILED, f"{state.summary} Run it again under a new command_id.")
    if state.status == "pending":
        response.status_code = 202
    return state


@router.get("/admin/tenant/export", response_class=StreamingResponse, responses={200: {"content": {_JSON_LINES: {}}}})
async def export_tenant(
    tenant_id: AnyId, caller: MayAdminister, stores: AppStores, user_id: AnyId | None = None, scope: AnyId | None = None
) -> Response:
    """All that is held on the tenant, a user or a scope, as JSON Lines. If a store fails, the connection breaks."""
    _check_reach(caller, tenant_id)
    users = [User(tenant_id, user_id)] if user_id else await users_of(stores, tenant_id)
    return StreamingResponse(export_lines(stores, users, scope), media_type=_JSON_LINES)
