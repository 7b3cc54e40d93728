"""Rebuilding one user's derived data while the workers may be changing it. `reindex` and `verify` share this."""

from collections.abc import Awaitable, Callable

from ..schemas.base import utc_now
from ..schemas.events import Window
from ..schemas.ids import User
from ..sinks.stores import Stores
from ..streams.memories.graph import analyse_user, rebuild_graph

_ATTEMPTS = 10


async def until_steady(user: User, stores: Stores, rebuild: Callable[[], Awaitable[None]]) -> bool:
    """Repeat `rebuild` until no worker has changed its sources meanwhile. Return False if they kept doing so."""
    first = await _erasures(user, stores)
    for _ in range(_ATTEMPTS):
        before = await _state(user, stores)
        await rebuild()
        # An erasure may have run since the windows' events were read.
        if stores.settings.redis_mirror and await _erasures(user, stores) != first:
            await stores.mirror.retain(user, await stores.mongo.events.without_content(user))
        if await _state(user, stores) == before:
            return True
    return False


async def _state(user: User, stores: Stores) -> object:
    """The value changes whenever what we wrote may be stale. New events alone do not make it so."""
    return (
        await _erasures(user, stores),
        {chain.id: chain.version for chain in await stores.mongo.chains.of_user(user)},
        {memory.id: memory.version for memory in await stores.mongo.memories.of_user(user)},
    )


async def _erasures(user: User, stores: Stores) -> dict[str, int]:
    return {tombstone.id: tombstone.progress for tombstone in await stores.mongo.tombstones.of_user(user)}


async def restore_graph(user: User, stores: Stores) -> None:
    await rebuild_graph(user, await stores.mongo.memories.of_user(user), stores)
    await analyse_user(user, stores)


async def restore_window(user: User, window: Window, stores: Stores) -> None:
    """Each attempt is refused if a worker has pushed meanwhile. A user who is that busy soon has a full window."""
    for _ in range(_ATTEMPTS):
        mark = await stores.mirror.mark(user, window)
        latest = await stores.mongo.events.latest_in(user, window, stores.settings.window_size)
        if not latest or await stores.mirror.restore_window(latest, mark, utc_now()):
            return
