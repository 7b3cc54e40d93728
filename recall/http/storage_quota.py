"""Refusing a write that its tenant has no room for, before anything is uploaded or published."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Annotated

from fastapi import Depends, Request

from ...schemas.commands import Remember, command_key
from ...schemas.errors import Outage
from ...schemas.fields import Json, as_text
from ...schemas.ids import User
from ...schemas.parsing import parse_event
from ...sinks.stores import Stores
from ...sinks.tenants.counting import charge_for, size_of_text
from ...sinks.tenants.quotas import StorageFull, StorageQuotas


class QuotaChecks:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._quotas = StorageQuotas(stores)

    @asynccontextmanager
    async def admitting(self, user: User, records: Mapping[str, Json]) -> AsyncIterator[None]:
        """Charge the events, and take that back if their write fails, so that retries do not use up the quota."""
        if not (records and self._quotas.limit(user.tenant_id)):
            yield
            return
        events = await asyncio.to_thread(lambda: {key: parse_event(record) for key, record in records.items()})
        charges = [await charge_for(event, event_id, self._stores.blobs) for event_id, event in events.items()]
        admission = await self._quotas.admit(user.tenant_id, charges, all_or_none=True)
        if admission.refused:
            raise StorageFull
        try:
            yield
        except Exception:
            with suppress(Outage):  # then a later count drops the charges
                await self._quotas.refund(user, admission.first_charges)
            raise

    async def admit_memory(self, user: User, command: Remember) -> None:
        if not self._quotas.limit(user.tenant_id):
            return
        is_repeat = await self._stores.mongo.receipts.one(user, command_key(user, command.command_id or ""))
        size = size_of_text((command.content or "") + as_text(command.value or ""), command.metadata)
        if not (is_repeat or await self._quotas.admit_memory(user.tenant_id, size)):
            raise StorageFull


async def _quota_checks(request: Request) -> QuotaChecks:
    return request.app.state.quota_checks


Quota = Annotated[QuotaChecks, Depends(_quota_checks)]
