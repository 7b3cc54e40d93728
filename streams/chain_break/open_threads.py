"""What chain-break remembers between batches, so that it need not read again what it has just written."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from cachetools import LRUCache

from ...schemas.chains import Cut
from ...schemas.events import Event, Thread
from ...schemas.ids import User
from ...sinks.mongo.events import Events

_CACHED_USERS = 20_000
_CACHED_EVENTS = 6_000
_CHARS_PER_EVENT = 2_000  # a longer one counts as several


class OpenThreads:
    """Reading takes an entry out, and only a finished batch puts it back, so a failed one leaves nothing stale.

    A repeat shows that an earlier attempt, or another owner, has been at work. Its user is then read from MongoDB.
    """

    def __init__(self, events: Events) -> None:
        self._stored = events
        self._last_seq: LRUCache[User, int] = LRUCache(_CACHED_USERS)
        self._open: LRUCache[Thread, list[Event]] = LRUCache(_CACHED_EVENTS, _size)

    def drop_caches(self, threads: Iterable[Thread] | None = None) -> None:
        if threads is None:
            self._last_seq.clear()
            self._open.clear()
        for thread in threads or ():
            self._last_seq.pop(thread.user, None)
            self._open.pop(thread, None)

    async def last_seqs(self, users: Collection[User]) -> dict[User, int]:
        known = {user: self._last_seq.pop(user) for user in users if user in self._last_seq}
        return known | await self._stored.last_seqs([user for user in users if user not in known])

    async def open_in(self, threads: Collection[Thread], new: Sequence[Event]) -> list[Event]:
        """Return the threads' open events in order, including the `new` ones, which have just been stored."""
        known = {thread: self._open.pop(thread) for thread in threads if thread in self._open}
        events = await self._stored.open_in(thread for thread in threads if thread not in known)
        events += [event for members in known.values() for event in members]
        events += [event for event in new if event.thread in known]
        return sorted(events, key=lambda event: event.seq)

    def remember(self, events: Sequence[Event], cuts: Sequence[Cut], new: Sequence[Event]) -> None:
        """Cache what is still open. `events` were open before these cuts."""
        taken = {key for cut in cuts for key in cut.event_keys}
        still_open: dict[Thread, list[Event]] = defaultdict(list)
        for event in events:
            still_open[event.thread] += [] if event.key in taken else [event]
        self._open.update(still_open)
        self._last_seq.update({event.user: event.seq for event in new})


def _size(events: list[Event]) -> int:
    lengths = (len(event.text) + sum(map(len, event.metadata.values())) for event in events)
    return min(_CACHED_EVENTS, 1 + sum(1 + length // _CHARS_PER_EVENT for length in lengths))
