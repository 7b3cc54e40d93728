"""The event log and its sessions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from datetime import datetime
from typing import Any, NamedTuple

from pymongo import IndexModel, UpdateMany, UpdateOne

from ...schemas.chains import Chain, Cut, Segment
from ...schemas.events import Event, EventFields, Session, Thread, Window
from ...schemas.history_ids import LINK_PREFIX, StoredLink
from ...schemas.ids import User
from .collection import Collection, Document, Page, guard, owned_by, with_id

_OPEN = {"segmentId": {"$type": "null"}}
_SEARCHED_FOR_LINKS = 5_000  # of a user's latest events, since no index leads to a thread's
_IN_TIME = [("timestamp", 1), ("seq", 1)]
_LATEST_FIRST = [("timestamp", -1), ("seq", -1)]


class Selection(NamedTuple):
    """The events of one scope, or only those of them that have one of `keys`."""

    user: User
    scope: str | None
    keys: Set[str] | None

    @property
    def query(self) -> Document:
        among = {} if self.keys is None else {"_id": {"$in": list(self.keys)}}
        return owned_by(self.user) | {"scope": self.scope} | among


class Stretch(NamedTuple):
    """Events that follow each other in time, and how many more there are on each side."""

    events: list[Event]
    earlier: int
    later: int


class Events(Collection[Event]):
    name = "cognitive_events"
    model = Event
    indexes = [  # noqa: RUF012
        # Unique, so that a stale owner cannot number events beside the new one.
        IndexModel([("userKey", 1), ("seq", 1)], unique=True),
        IndexModel([("userKey", 1), ("session_id", 1), ("seq", 1)], name="open", partialFilterExpression=_OPEN),
        IndexModel([("tenant_id", 1), ("user_id", 1), ("event_id", 1)]),
        IndexModel("chainId"),
        IndexModel([("userKey", 1), ("scope", 1), ("seq", 1)]),
        IndexModel([("userKey", 1), ("scope", 1), *_IN_TIME]),
    ]

    async def last_seqs(self, users: Sequence[User]) -> dict[User, int]:
        if not users:
            return {}
        # In this form, MongoDB reads one index entry for each user.
        steps = [
            {"$match": {"userKey": {"$in": [user.key for user in users]}}},
            {"$sort": {"userKey": -1, "seq": -1}},
            {"$group": {"_id": "$userKey", "seq": {"$first": "$seq"}}},
        ]
        with guard():
            found = {row["_id"]: row["seq"] for row in await self._collection.aggregate(steps).to_list(None)}
        return {user: found.get(user.key, 0) for user in users}

    async def after(self, user: User, seq: int, limit: int = 0) -> list[Event]:
        return await self._find({"userKey": user.key, "seq": {"$gt": seq}}, sort=["seq"], limit=limit)

    async def in_scopes_after(self, user: User, scopes: Iterable[str | None], seq: int, limit: int) -> list[Event]:
        query = owned_by(user) | {"scope": {"$in": list(scopes)}, "seq": {"$gt": seq}}
        return await self._find(query, sort=["seq"], limit=limit)

    async def at(self, user: User, seqs: Sequence[int]) -> list[Event]:
        return await self._find(owned_by(user) | {"seq": {"$in": seqs}})

    async def ids_by_seq(self, user: User) -> dict[int, str]:
        with guard():
            found = self._collection.find(owned_by(user), {"_id": 0, "seq": 1, "event_id": 1})
            return {row["seq"]: row["event_id"] for row in await found.to_list(None)}

    async def before(
        self,
        user: User,
        seq: int | None,
        limit: int,
        *,
        scope: str | None,
        agent_id: str | None = None,
        session_id: str | None = None,
        keys: Sequence[str] | None = None,
    ) -> list[Event]:
        """Return a scope's last events before `seq`, or its last of all if that is None, oldest first."""
        filters = {"seq": seq and {"$lt": seq}, "agent_id": agent_id, "session_id": session_id}
        filters |= {"_id": keys and {"$in": keys}}
        query = owned_by(user) | {"scope": scope} | {field: value for field, value in filters.items() if value}
        return (await self._find(query, sort=[("seq", -1)], limit=limit))[::-1]

    async def middle_of(self, selection: Selection, key: str | None, near: datetime | None) -> Event | None:
        """Return the event with this key, or else the first from `near` on, or else the latest.

        A key that is not there gives None, unless there is a `near`.
        """
        attempts: list[tuple[Document, Any]] = [({"$and": [{"_id": key}]}, None)] if key else []
        if near:
            attempts.append(({"timestamp": {"$gte": near}}, _IN_TIME))
        if near or not key:
            attempts.append(({}, _LATEST_FIRST))
        for narrower, order in attempts:
            if found := await self._find(selection.query | narrower, sort=order, limit=1):
                return found[0]
        return None

    async def around(self, selection: Selection, middle: Event, earlier: int, later: int) -> Stretch:
        before, more_before = await self._beside(selection.query, middle, earlier, is_later=False)
        after, more_after = await self._beside(selection.query, middle, later, is_later=True)
        return Stretch([*reversed(before), middle, *after], more_before, more_after)

    async def _beside(self, query: Document, event: Event, limit: int, *, is_later: bool) -> tuple[list[Event], int]:
        """Return the nearest events on one side of `event`, nearest first, and the number of those beyond them."""
        beyond, order = ("$gt", _IN_TIME) if is_later else ("$lt", _LATEST_FIRST)
        # Apart, each is one range of the index.
        sides = {"timestamp": event.timestamp, "seq": {beyond: event.seq}}, {"timestamp": {beyond: event.timestamp}}
        found: list[Event] = []
        for side in sides:
            if room := limit + 1 - len(found):
                found += await self._find(query | side, sort=order, limit=room)
        if len(found) <= limit:
            return found, 0
        return found[:limit], max(1, sum([await self._count(query | side) for side in sides]) - limit)

    async def stored_ids(self, user: User, event_ids: Iterable[str]) -> set[str]:
        """Return those of the ids that the user has an event with."""
        by_key = {user.event_key(event_id): event_id for event_id in event_ids}
        return {by_key[key] for key in await self.stored_keys([user], list(by_key))}

    async def stored_keys(self, users: Iterable[User], keys: Sequence[str]) -> set[str]:
        return await self._ids(owned_by(users) | {"_id": {"$in": keys}}) if keys else set()

    async def latest_links(self, thread: Thread, limit: int) -> list[StoredLink]:
        """Return the last of what was said in the thread and came as a whole history, oldest first."""
        of_thread = {"session_id": thread.session_id, "agent_id": thread.agent_id, "scope": thread.scope}
        steps = [
            {"$match": {"userKey": thread.user.key}},
            {"$sort": {"seq": -1}},
            {"$limit": _SEARCHED_FOR_LINKS},
            {"$match": of_thread | {"event_id": {"$regex": f"^{LINK_PREFIX}"}}},
            {"$limit": limit},
            {"$project": {"event_id": 1, "role": 1}},
        ]
        with guard():
            rows = await self._collection.aggregate(steps).to_list(None)
        return [StoredLink(row["event_id"], row["role"]) for row in reversed(rows)]

    async def latest_in(self, user: User, window: Window, limit: int) -> list[Event]:
        return await self.before(user, None, limit, scope=window.scope, agent_id=window.agent_id)

    async def windows_of(self, user: User) -> set[Window]:
        steps = [{"$match": owned_by(user)}, {"$group": {"_id": {name: f"${name}" for name in Window._fields}}}]
        with guard():
            return {Window(**row["_id"]) async for row in self._collection.aggregate(steps)}

    async def without_content(self, user: User) -> list[Event]:
        """Return all of the user's events, without their content."""
        with guard():
            found = self._collection.find({"userKey": user.key}, {"content": 0, "metadata": 0, "toolCalls": 0})
            return [self._parse(document) async for document in found]

    async def of_chain(self, chain: Chain) -> list[Event]:
        return await self._find({"userKey": chain.user.key, "chainId": chain.id})

    async def open_in(self, threads: Iterable[Thread]) -> list[Event]:
        """Return the threads' events that are in no segment yet, in order."""
        clauses = [
            _OPEN | {"userKey": t.user.key, "session_id": t.session_id, "agent_id": t.agent_id, "scope": t.scope}
            for t in threads
        ]
        return sorted(await self._find({"$or": clauses}), key=lambda event: event.seq) if clauses else []

    async def open_threads(self, users: Iterable[User]) -> dict[Thread, datetime]:
        """Return the threads that have open events, each with the time at which the last of those was ingested."""
        fields = {name: f"${name}" for name in (*User._fields, *Thread._fields[1:])}
        steps = [{"$match": _OPEN | owned_by(users)}, {"$group": {"_id": fields, "last": {"$max": "$ingestedAt"}}}]
        with guard():
            rows = await self._collection.aggregate(steps).to_list(None)
        return {EventFields.model_validate(row["_id"]).thread: row["last"] for row in rows}

    async def users_with_open(self, page: Page) -> list[User]:
        return await self.users(page, _OPEN)

    async def count_open(self) -> int:
        with guard():
            return await self._collection.count_documents(_OPEN, hint="open")

    async def assign_segments(self, cuts: Sequence[Cut]) -> None:
        await self._write([UpdateMany(_events_of(c), {"$set": {"segmentId": c.id}}) for c in cuts])

    async def assign_chains(self, segments: Sequence[Segment]) -> None:
        claimed = [segment for segment in segments if segment.chain_id]
        await self._write([UpdateMany(_events_of(s), {"$set": {"chainId": s.chain_id}}) for s in claimed])

    async def repoint_blobs(self, events: Sequence[Event]) -> None:
        fields = {"attachments", "blob_uri"}
        await self._write(
            [UpdateOne(with_id(e.key, e.user), {"$set": e.model_dump(by_alias=True, include=fields)}) for e in events]
        )


def _events_of(part: Cut | Segment) -> Document:
    return owned_by(part.user) | {"_id": {"$in": part.event_keys}}


class Sessions(Collection[Session]):
    name = "sessions"
    model = Session
    indexes = [IndexModel("userKey"), IndexModel([("session_id", 1), ("tenant_id", 1), ("user_id", 1)])]  # noqa: RUF012

    def _document(self, item: Session) -> Document:
        # Nulls are left out, since `$min` would take a null for the earliest time.
        return {name: value for name, value in super()._document(item).items() if value is not None}

    async def named(self, session_id: str, tenant_id: str | None, user_id: str | None) -> list[Session]:
        """Return up to two live sessions with this id, which is enough to tell whether the id is ambiguous."""
        owner = {name: value for name, value in (("tenant_id", tenant_id), ("user_id", user_id)) if value}
        return await self._find(owner | {"session_id": session_id, "endedAt": None}, limit=2)

    async def adopt(self, sessions: Iterable[Session]) -> None:
        """Create sessions that began in another system. One that its events have made gains the start and metadata."""
        operations = []
        for session in sessions:
            fields = self._document(session)
            update = {"$min": {"createdAt": fields.pop("createdAt")}, "$set": {"metadata": fields.pop("metadata")}}
            operations.append(
                UpdateOne(with_id(session.key, session.user), update | {"$setOnInsert": fields}, upsert=True)
            )
        await self._write(operations)

    async def end(self, session: Session, now: datetime) -> None:
        await self._write([UpdateOne(with_id(session.key, session.user), {"$set": {"endedAt": now}})])

    async def users_begun_before(
        self, page: Page, by_tenant: Mapping[str, datetime | None], otherwise: datetime | None
    ) -> list[User]:
        """Return users who have an event that is older than their tenant's time. None is for no limit."""
        times = [*by_tenant.items(), ({"$nin": list(by_tenant)}, otherwise)]
        clauses = [{"tenant_id": tenants, "startedAt": {"$lt": time}} for tenants, time in times if time]
        return await self.users(page, {"$or": clauses}) if clauses else []

    async def set_starts(self, starts: Iterable[tuple[Session, datetime]]) -> None:
        await self._write([UpdateOne(with_id(s.key, s.user), {"$set": {"startedAt": time}}) for s, time in starts])

    async def record(self, events: Iterable[Event]) -> None:
        """Create the events' sessions, or widen their times."""
        by_session: dict[str, list[Event]] = defaultdict(list)
        for event in events:
            by_session[event.user.session_key(event.session_id)].append(event)
        operations = []
        for key, members in by_session.items():
            first, times = members[0], [event.timestamp for event in members]
            session = Session(**first.thread_fields, key=key, created_at=first.ingested_at)
            update = {
                "$setOnInsert": self._document(session),
                "$min": {"startedAt": min(times)},
                "$max": {"lastEventAt": max(times), "updatedAt": max(event.ingested_at for event in members)},
            }
            operations.append(UpdateOne(with_id(key, first.user), update, upsert=True))
        await self._write(operations)
