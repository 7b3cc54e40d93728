"""Compares one user's windows and marks in Redis with their last events, and repairs them."""

from collections.abc import AsyncIterator, Collection, Sequence
from datetime import timedelta
from itertools import pairwise

from ...schemas.base import utc_now
from ...schemas.erasure import Tombstone
from ...schemas.events import Event, Window
from ...schemas.ids import User
from ...schemas.settings import Settings
from ...sinks.stores import Stores
from ..rebuilding import restore_window
from .findings import Finding, Kind, Store

_CLOCK_SLACK = timedelta(minutes=1)


async def compare_windows(user: User, stores: Stores, marked: Collection[Window]) -> AsyncIterator[Finding]:
    """`marked` names the windows for which Redis had a mark when the run began."""
    mongo, tombstones = stores.mongo, await stores.mongo.tombstones.of_user(user)
    windows = {*await mongo.events.windows_of(user), *marked}
    findings = [finding for window in windows async for finding in _compare(user, window, stores, tombstones)]
    if await mongo.mirror_backlog.behind([user]):
        findings = [Finding(Store.REDIS, "users", Kind.BEHIND, user, user.key)]
    for finding in findings:
        yield finding


async def _compare(
    user: User, window: Window, stores: Stores, tombstones: Sequence[Tombstone]
) -> AsyncIterator[Finding]:
    mark, entries = await stores.mirror.mark(user, window), await stores.mirror.window(user, window)
    size = max(stores.settings.window_size, len(entries))  # the size may have been lowered since
    latest = (await stores.mongo.events.latest_in(user, window, size))[::-1]
    if not latest:
        if mark:  # without an erasure, nothing says that this deployment ever wrote it
            yield Finding(Store.REDIS, "marks", Kind.STRAY if tombstones else Kind.UNCLAIMED, user, window.name, mark)
        return
    if mark != (seq := latest[0].seq):
        kind = Kind.MISSING if not mark else Kind.OUTDATED if mark < seq else Kind.WRONG
        yield Finding(Store.REDIS, "marks", kind, user, window.name, (mark, seq))

    held = [entry for entry in entries if entry]
    if held != [(event.event_id, event.seq) for event in latest[: len(held)]]:
        yield Finding(Store.REDIS, "windows", Kind.WRONG, user, window.name, (*held, seq))
    elif len(entries) < _fewest_entries(latest, tombstones, stores.settings) and None not in entries:
        yield Finding(Store.REDIS, "windows", Kind.MISSING, user, window.name, (*held, seq))


def _fewest_entries(latest: Sequence[Event], tombstones: Sequence[Tombstone], settings: Settings) -> int:
    """Return how many of the events, which come newest first, the window must still hold."""
    # It expires in any silence that outlasts its time to live, and starts empty afterwards.
    lifetime = timedelta(hours=settings.window_ttl_hours) - _CLOCK_SLACK
    times = [utc_now(), *(event.ingested_at for event in latest)]
    count = next((n for n, (later, earlier) in enumerate(pairwise(times)) if later - earlier > lifetime), len(latest))
    # An erasure does not bring back the older entries that the erased ones had pushed out.
    erasures = [tombstone.created_at for tombstone in tombstones if not tombstone.is_whole_user]
    since_erasure = sum(all(event.ingested_at > time for time in erasures) for event in latest)
    return min(count, since_erasure, settings.window_size)


async def repair_windows(user: User, stores: Stores, findings: Collection[Finding]) -> None:
    """A window that another program writes too is never rewritten, since that would delete its entries."""
    mirror, mongo = stores.mirror, stores.mongo
    windows = {Window.named(finding.id) for finding in findings}
    shared = {one for one in windows | await mongo.events.windows_of(user) if None in await mirror.window(user, one)}
    may_be_erased = any(finding.kind in (Kind.STRAY, Kind.WRONG) for finding in findings)
    if may_be_erased and not shared and await mongo.tombstones.of_user(user):  # the queues may name it too
        await mirror.retain(user, await mongo.events.without_content(user))
    for window in windows:
        mark, held = await mirror.mark(user, window), await mirror.window(user, window)
        latest = await mongo.events.latest_in(user, window, stores.settings.window_size)
        # Restoring a window leaves a mark that is too low, since that usually means that a worker is about to push.
        if mark and (unpushed := [event for event in latest if event.seq > mark]):
            is_shared = window in shared  # then a push cannot tell what the window has already
            await mirror.push([e for e in unpushed if not (is_shared and (e.event_id, e.seq) in held)], utc_now())
        if window not in shared:
            await restore_window(user, window, stores)
        elif latest:  # as of a time when the window has expired, only its mark is restored
            await mirror.restore_window(latest, mark, utc_now() + 2 * timedelta(hours=stores.settings.window_ttl_hours))
