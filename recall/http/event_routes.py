"""The route that adds events."""

import uuid
from typing import Annotated, Any

from fastapi import APIRouter, Body, Response

from ...schemas.api import EventsAdded
from ...schemas.fields import Fields, Json, replace_field
from ..splitting import split_request
from ..writes import write_events
from .auth import AppStores, MayWrite
from .errors import ApiError
from .guarded_route import GuardedRoute
from .storage_quota import Quota

router = APIRouter(tags=["events"], route_class=GuardedRoute)

_MAY_PEND: dict[int | str, dict[str, Any]] = {202: {"model": EventsAdded, "description": "Only Kafka has them so far."}}


@router.post("/events", responses=_MAY_PEND)
async def add_events(
    record: Annotated[Json, Body()], caller: MayWrite, stores: AppStores, quota: Quota, response: Response
) -> EventsAdded:
    """Store an event as a producer would publish it, or one user's `messages`. If one is refused, none is stored."""
    fields = Fields(record)
    user = caller.user(fields.identifier("tenant_id"), fields.identifier("user_id"))
    record = replace_field(record, "event_id", fields.identifier("event_id") or uuid.uuid4().hex)
    record = replace_field(replace_field(record, "tenant_id", user.tenant_id), "user_id", user.user_id)
    parts, stored_ids = await split_request(record, user, stores)
    records: dict[str, Json] = {}
    for place, part in parts:
        if not isinstance(part, dict):
            raise ApiError(400, "not_an_object", f"{place}send an object with `role` and `content`", "messages")
        if Fields(part).user() != user:
            raise ApiError(
                400, "ambiguous_field", f"{place}it names another user or tenant than the request", "user_id"
            )
        records[Fields(part).identifier("event_id") or uuid.uuid4().hex] = part
    if len(records) < len(parts):
        raise ApiError(409, "id_conflict", "two of the messages have the same `event_id`", "event_id")
    new = {event_id: part for event_id, part in records.items() if event_id not in stored_ids}
    async with quota.admitting(user, new):
        stored = await write_events(stores, new)
    if not stored:
        response.status_code = 202
    return EventsAdded(event_ids=list(records), stored=stored)
