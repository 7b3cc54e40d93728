"""Routes for memories and erasure. One that changes something sends a command, and waits for its outcome."""

import uuid
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response

from ...cognition.lifecycle.memories.validity import last_said
from ...cognition.redaction import redact_command
from ...schemas.api import (
    AuditEntry,
    AuditPage,
    CommandState,
    FlaggedPair,
    FlaggedPairs,
    MemoryPage,
    MemoryView,
    MemoryWritten,
    Problem,
)
from ...schemas.base import Identifier, utc_now
from ...schemas.commands import (
    Body,
    EraseBody,
    Remember,
    RememberBody,
    ResolveBody,
    UpdateBody,
    command_key,
    parse_command,
)
from ...schemas.errors import BadInput
from ...schemas.facts import Category
from ...schemas.ids import User
from ...schemas.lenient import AnyKey
from ...schemas.limits import MAX_TAGS
from ...schemas.memories import Include, Memory, Order, Tier
from ...schemas.results import CommandOutcome
from ...sinks.mongo.memory_filters import MemoryFilter
from ...sinks.outbox import send_command
from ...sinks.stores import Stores
from .auth import AppRetriever, AppStores, MayRead, MayWrite
from .cursors import Cursor, cursor_at, parse_cursor
from .errors import ApiError
from .guarded_route import GuardedRoute
from .parameters import GraphId, Limit, OneScope, Owner
from .storage_quota import Quota

router = APIRouter(tags=["memories"], route_class=GuardedRoute)

_MAY_PEND: dict[int | str, dict[str, Any]] = {
    202: {"model": CommandState, "description": "Kafka has the command: ask `/commands/{command_id}` for its outcome."}
}
Written = MemoryWritten | CommandState


class _CommandSender:
    def __init__(
        self,
        caller: MayWrite,
        stores: AppStores,
        quota: Quota,
        response: Response,
        tenant_id: Identifier | None = None,
        user_id: Identifier | None = None,
        command_id: Identifier | None = None,
    ) -> None:
        self._caller, self._stores, self._quota, self._response = caller, stores, quota, response
        self._in_query = {"tenant_id": tenant_id, "user_id": user_id, "command_id": command_id}

    async def send(self, kind: str, body: Body | None, **fields: str | None) -> tuple[User, CommandState]:
        given = body.model_dump(exclude_unset=True) if body else {}
        for name, value in self._in_query.items():
            if value and (given.get(name) or value) != value:
                raise ApiError(400, "ambiguous_field", f"{name}: the query and the body differ", name)
            given[name] = value or given.get(name)
        stores, caller, asked = self._stores, self._caller, (given["tenant_id"], given["user_id"])
        memory_id = fields.get("memory_id")
        user = await _owner_of(memory_id, caller, stores, *asked) if memory_id else caller.user(*asked)
        command_id = given["command_id"] or uuid.uuid4().hex
        command = parse_command(kind, given | fields | {"actor": caller.actor}, user, command_id)
        if isinstance(command, Remember):
            await self._quota.admit_memory(user, command)
        outcome = await send_command(redact_command(command, user), user, stores, stores.settings.write_wait_seconds)
        if outcome is None:
            self._response.status_code = 202
            return user, CommandState(command_id=command_id, command_type=kind, status="pending")
        if outcome.code:
            raise BadInput(outcome.code, outcome.reason or "")
        return user, _state(outcome)

    async def write(self, kind: str, body: Body | None, **fields: str | None) -> Written:
        user, state = await self.send(kind, body, **fields)
        if not state.memory_id:
            return state
        # Not `_find`: a write with a very short `ttl` has succeeded, though its memory has expired by now.
        if not (memory := await self._stores.mongo.memories.one(user, state.memory_id)):
            raise _no_such_memory()
        return MemoryWritten(
            **dict(MemoryView.of(memory)), command_id=state.command_id, deduplicated=state.deduplicated
        )


Sender = Annotated[_CommandSender, Depends()]


async def _owner_of(
    memory_id: Identifier,
    caller: MayRead,
    stores: AppStores,
    tenant_id: Identifier | None = None,
    user_id: Identifier | None = None,
) -> User:
    """Find out whose a memory is. Somebody else's gets the same answer as one that does not exist."""
    tenant_id, user_id = caller.tenant(tenant_id), caller.user_id or user_id
    if tenant_id and user_id:
        memory = await stores.mongo.memories.one(User(tenant_id, user_id), memory_id)
        owner = memory and memory.user
    else:
        owner = await stores.mongo.memories.owner_of(memory_id)
    if not owner or tenant_id not in (None, owner.tenant_id) or user_id not in (None, owner.user_id):
        raise _no_such_memory()
    caller.counted(owner.tenant_id)
    return owner


OwnerOfMemory = Annotated[User, Depends(_owner_of)]


async def _find(stores: Stores, memory_id: str, user: User, *, deleted_too: bool = False) -> Memory:
    memory = await stores.mongo.memories.one(user, memory_id)
    if not memory or memory.expired(utc_now()) or (memory.status == "deleted" and not deleted_too):
        raise _no_such_memory()
    return memory


def _no_such_memory() -> ApiError:
    return ApiError(404, "not_found", "there is no such memory", "memory_id")


def _state(outcome: CommandOutcome) -> CommandState:
    return CommandState(**dict(outcome), status="failed" if outcome.code else "succeeded")


@router.post("/memories", responses=_MAY_PEND)
async def remember(body: RememberBody, sender: Sender) -> Written:
    """Store a memory. One that the user has already is reinforced, or replaced if it has the same `key`."""
    return await sender.write("remember", body, memory_type=body.type)


@router.get("/memories")
async def list_memories(
    user: Owner,
    stores: AppStores,
    include: Include = "current",
    tier: Annotated[Tier | None, Query(alias="type")] = None,
    tag: Annotated[list[Identifier] | None, Query(max_length=MAX_TAGS)] = None,
    category: Category | None = None,
    scope: OneScope = None,
    key: AnyKey | None = None,
    key_prefix: AnyKey | None = None,
    graph_id: GraphId = None,
    order: Order = "created_at",
    limit: Limit = 100,
    cursor: Cursor = None,
) -> MemoryPage:
    """List memories, newest first. Listing does not count as reading."""
    wanted = MemoryFilter(
        now=utc_now(),
        include=include,
        scope=scope,
        tier=tier,
        tags=tag or (),
        category=category,
        key=key,
        key_prefix=key_prefix,
        graph_id=graph_id,
    )
    found = await stores.mongo.memories.listed(user, wanted, order, parse_cursor(cursor), limit + 1)
    page = MemoryPage(memories=[MemoryView.of(memory) for memory in found[:limit]], next_cursor=None)
    if len(found) > limit:
        page.next_cursor = cursor_at(getattr(found[limit - 1], order), found[limit - 1].id)
    if not cursor:
        page.total = await stores.mongo.memories.count_listed(user, wanted) if page.next_cursor else len(found)
    return page


@router.delete("/memories", responses=_MAY_PEND)
async def delete_by_key(key: AnyKey, sender: Sender, scope: OneScope = None) -> Written:
    """Delete the memory that has this key."""
    return await sender.write("delete", None, key=key, scope=scope)


@router.get("/memories/{memory_id}")
async def get_memory(
    memory_id: Identifier, user: OwnerOfMemory, retriever: AppRetriever, touch: bool = True, deleted: bool = False
) -> MemoryView:
    """This counts as a read, a moment after the answer, unless `touch` is false. `deleted` finds a deleted one too."""
    memory = await _find(retriever.stores, memory_id, user, deleted_too=deleted)
    if touch and memory.status != "deleted":
        retriever.touches.add_ids(user, (), [memory.id])
    return MemoryView.of(memory)


@router.patch("/memories/{memory_id}", responses=_MAY_PEND)
async def update_memory(memory_id: Identifier, body: UpdateBody, sender: Sender) -> Written:
    """The status is 409 if the memory has changed since `version`."""
    return await sender.write("update", body, memory_id=memory_id)


@router.delete("/memories/{memory_id}", responses=_MAY_PEND)
async def delete_memory(memory_id: Identifier, sender: Sender, body: Body | None = None) -> Written:
    """A deleted memory can be restored, so its text is kept. `/erase` removes text for good."""
    return await sender.write("delete", body, memory_id=memory_id)


@router.post("/memories/{memory_id}/promote", responses=_MAY_PEND)
async def promote_memory(memory_id: Identifier, sender: Sender, body: Body | None = None) -> Written:
    return await sender.write("promote", body, memory_id=memory_id)


@router.post("/memories/{memory_id}/restore", responses=_MAY_PEND)
async def restore_memory(memory_id: Identifier, sender: Sender, body: Body | None = None) -> Written:
    """Undo a delete or a prune, or overrule the decision that superseded it."""
    return await sender.write("restore", body, memory_id=memory_id)


@router.get("/memories/{memory_id}/flagged")
async def flagged_pairs(memory_id: Identifier, user: OwnerOfMemory, stores: AppStores) -> FlaggedPairs:
    """List the pairs that this memory is flagged in, each in the order in which the two were last said."""
    memory = await _find(stores, memory_id, user)
    others = (await stores.mongo.memories.get(user, memory.contradicts)).values()
    pairs = (map(MemoryView.of, sorted((memory, other), key=last_said)) for other in sorted(others, key=last_said))
    return FlaggedPairs(pairs=[FlaggedPair(earlier=earlier, later=later) for earlier, later in pairs])


@router.post("/memories/{memory_id}/resolve", responses=_MAY_PEND)
async def resolve_memory(memory_id: Identifier, body: ResolveBody, sender: Sender) -> Written:
    """Settle a pair that is flagged as a possible contradiction."""
    return await sender.write("resolve", body, memory_id=memory_id)


@router.get("/memories/{memory_id}/audit")
async def memory_audit(
    memory_id: Identifier,
    user: OwnerOfMemory,
    stores: AppStores,
    limit: Limit = 100,
    cursor: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
) -> AuditPage:
    """List the memory's changes, newest first."""
    await _find(stores, memory_id, user, deleted_too=True)
    changes = await stores.mongo.audits.of_memory(user, memory_id, cursor, limit + 1)
    earlier = [*(change.after for change in changes[1:]), None]
    entries = [AuditEntry(**dict(change), before=before) for change, before in zip(changes, earlier, strict=False)]
    return AuditPage(audit=entries[:limit], next_cursor=entries[limit - 1].version if len(entries) > limit else None)


@router.post("/erase", responses=_MAY_PEND | {500: {"model": Problem, "description": "It failed: run it again."}})
async def erase(body: EraseBody, sender: Sender) -> CommandState:
    """Remove a user, a scope, a session or an event from every store, for good."""
    _, state = await sender.send("erase", body)
    return state


@router.get("/commands/{command_id:path}")
async def command_state(command_id: Identifier, user: Owner, stores: AppStores) -> CommandState:
    """A command that has not run yet is `pending`, and so is one that was never sent."""
    receipt = await stores.mongo.receipts.one(user, command_key(user, command_id))
    return (
        _state(receipt.outcome) if receipt else CommandState(command_id=command_id, command_type="", status="pending")
    )
