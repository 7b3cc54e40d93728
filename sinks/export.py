"""All that is held on a user, or on one of their scopes."""

import base64
from collections.abc import AsyncIterator, Iterable
from typing import Any

import orjson

from ..schemas.base import Scoped
from ..schemas.erasure import Tombstone
from ..schemas.events import Event, Session
from ..schemas.ids import User
from ..schemas.memories import Change
from .blobs import archive_folder, event_key_of
from .stores import Stores


async def export_lines(stores: Stores, users: Iterable[User], scope: str | None = None) -> AsyncIterator[bytes]:
    """Yield JSON Lines. Each names its user, which a blob's own data does not."""
    for user in users:
        async for record in export(stores, user, scope):
            yield orjson.dumps(record | {"user_id": user.user_id}, option=orjson.OPT_APPEND_NEWLINE)


async def export(stores: Stores, user: User, scope: str | None = None) -> AsyncIterator[dict[str, Any]]:
    """Yield each document and blob. Vectors and the Redis mirror are left out, since they derive from these."""
    mongo = stores.mongo
    events = [event for event in await mongo.events.without_content(user) if event.scope == scope] if scope else []
    wanted = _Wanted(user, scope, events)
    for kind, collection in {
        "session": mongo.sessions,
        "event": mongo.events,
        "cut": mongo.cuts,
        "segment": mongo.segments,
        "chain": mongo.chains,
        "memory": mongo.memories,
        "audit": mongo.audits,
        "command": mongo.receipts,
        "tombstone": mongo.tombstones,
        "erased": mongo.erased_items,
    }.items():
        async for items in collection.scan(user=user):
            for item in filter(wanted.document, items):
                yield {"kind": kind, "data": item.model_dump(mode="json")}
    graph = await stores.graph.read(user)
    for kind, items in {"node": graph.nodes, "edge": graph.edges, "community": graph.communities}.items():
        for item in filter(wanted.document, items):
            yield {"kind": kind, "data": item.model_dump(mode="json")}
    for key in filter(wanted.blob, sorted(await stores.blobs.under(f"{user.key}/"))):
        if (data := await stores.blobs.get(key)) is not None:
            yield {"kind": "blob", "data": {"uri": stores.blobs.uri(key), "base64": base64.b64encode(data).decode()}}


class _Wanted:
    """Everything, or with a scope, what belongs to that. Its events tell which sessions and blobs do."""

    def __init__(self, user: User, scope: str | None, events: list[Event]) -> None:
        self._user, self._scope = user, scope
        self._session_ids = {event.session_id for event in events}
        self._event_keys = {event.key for event in events}
        self._archived_under = {event.chain_id or event.segment_id for event in events}

    def document(self, item: Scoped) -> bool:
        if not self._scope:
            return True
        match item:
            case Session():
                return item.session_id in self._session_ids
            case Change():
                return item.after.scope == self._scope
            case Tombstone():
                return item.scope_key == self._user.scope_key(self._scope)
        return getattr(item, "scope", None) == self._scope

    def blob(self, key: str) -> bool:
        folder = key.removeprefix(archive_folder(self._user)).partition("/")[0]
        return not self._scope or folder in self._archived_under or event_key_of(key) in self._event_keys
