"""Cuts, segments and chains."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from pymongo import IndexModel, UpdateOne

from ...schemas.chains import Chain, Cut, Segment
from ...schemas.ids import User
from .collection import (
    CHANGES,
    ChangeTracked,
    Collection,
    Document,
    Owners,
    Page,
    after_cursor,
    guard,
    owned_by,
    with_id,
)

_ACTIVE = {"status": "active"}
_REJECTED = {"chainId": None}


class Cuts(Collection[Cut]):
    name = "cuts"
    model = Cut
    indexes = [IndexModel("eventKeys"), IndexModel("cause"), IndexModel("userKey")]  # noqa: RUF012

    async def holding(self, owners: Owners, event_keys: Sequence[str]) -> list[Cut]:
        return await self._find(owned_by(owners) | {"eventKeys": {"$in": event_keys}}) if event_keys else []

    async def trim(self, cuts: Iterable[Cut]) -> None:
        await self._write([UpdateOne(with_id(c.id, c.user), {"$set": {"eventKeys": c.event_keys}}) for c in cuts])

    async def caused_by(self, owners: Owners, causes: Sequence[str]) -> list[Cut]:
        return await self._find(owned_by(owners) | {"cause": {"$in": causes}}) if causes else []


class Segments(ChangeTracked[Segment]):
    name = "segments"
    model = Segment
    indexes = [IndexModel([("userKey", 1), ("chainId", 1), ("status", 1)]), CHANGES]  # noqa: RUF012

    async def of_session(self, user: User, session_id: str, scope: str | None) -> list[Segment]:
        return await self._find({"userKey": user.key, "session_id": session_id, "scope": scope}, sort=["firstSeq"])

    async def ids_in_order(self, user: User) -> list[str]:
        with guard():
            found = await self._collection.find({"userKey": user.key}, ["firstSeq"]).to_list(None)
        return [document["_id"] for document in sorted(found, key=lambda document: document["firstSeq"])]

    async def event_keys_of_chain(self, user: User, chain_id: str) -> set[str]:
        with guard():
            return set(await self._collection.distinct("eventKeys", owned_by(user) | {"chainId": chain_id}))

    async def mark_applied(self, segments: Iterable[Segment]) -> None:
        """This is the graph sink's one write to a segment. If formation overwrites it, the work is only repeated."""
        await self._write([UpdateOne(with_id(s.id, s.user), {"$set": {"applied": s.read_by}}) for s in segments])

    async def users_with_rejected(self, page: Page, idle_since: datetime, cause: str) -> list[User]:
        return await self.users(page, _REJECTED | _due(idle_since, cause))

    async def rejected(self, user: User, idle_since: datetime, cause: str) -> list[Segment]:
        return await self._find({"userKey": user.key} | _REJECTED | _due(idle_since, cause))


class Chains(ChangeTracked[Chain]):
    name = "cognitive_chains"
    model = Chain
    indexes = [  # noqa: RUF012
        IndexModel([("userKey", 1), ("status", 1), ("agent_id", 1), ("lastIngestedAt", -1)]),
        IndexModel([("tenant_id", 1), ("user_id", 1), ("agent_id", 1)]),
        IndexModel("chainID"),
        CHANGES,
    ]

    def _document(self, item: Chain) -> Document:
        return super()._document(item) | {"_id": item.id}

    async def recent(self, user: User, agent_id: str, scope: str | None, limit: int) -> list[Chain]:
        """Return the active chains that were most recently added to."""
        query = _ACTIVE | {"userKey": user.key, "agent_id": agent_id, "scope": scope}
        return await self._find(query, sort=[("lastIngestedAt", -1)], limit=limit)

    async def latest(
        self, user: User, scope: str | None, cursor: tuple[datetime, str] | None, limit: int
    ) -> list[Chain]:
        """`cursor` is the last event's time and the id of the last chain on the previous page."""
        query = owned_by(user) | {"scope": scope} | after_cursor("lastEventAt", cursor)
        return await self._find(query, sort=[("lastEventAt", -1), ("_id", -1)], limit=limit)

    async def count_in(self, user: User, scope: str | None) -> int:
        return await self._count(owned_by(user) | {"scope": scope})

    async def users_with_active(self, page: Page, cause: str) -> list[User]:
        return await self.users(page, _promotable(cause))

    async def active(self, user: User, cause: str) -> list[Chain]:
        return await self._find({"userKey": user.key} | _promotable(cause))

    async def users_with_idle(self, page: Page, idle_since: datetime, cause: str) -> list[User]:
        return await self.users(page, _due(idle_since, cause))

    async def idle(self, user: User, idle_since: datetime, cause: str) -> list[Chain]:
        return await self._find({"userKey": user.key} | _due(idle_since, cause))

    async def save_heat(self, chains: Iterable[Chain]) -> None:
        """Store new heat scores. Cooling does not count as a change, so a chain keeps its version."""
        unchanged = ((with_id(chain.id, chain.user) | {"version": chain.version}, chain) for chain in chains)
        await self._write([UpdateOne(query, {"$set": {"heatScore": chain.heat_score}}) for query, chain in unchanged])


def _promotable(cause: str) -> Document:
    """Match chains that are active, or that `cause` has promoted, since its replay must announce them again."""
    return {"$or": [_ACTIVE, {"members.promotion.cause": cause}]}


def _due(idle_since: datetime, cause: str) -> Document:
    """Match what is active and idle, or what `cause` has archived, since its replay must announce it again."""
    return {"$or": [_ACTIVE | {"lastIngestedAt": {"$lt": idle_since}}, {"statusCause": cause}]}
