"""The blob sink's part of an erasure, which is the last: pages, bundles, archived payloads and the outcome."""

from datetime import timedelta

from ...schemas.chains import Chain, Segment
from ...schemas.erasure import Tombstone
from ...schemas.errors import Outage
from ...schemas.internal import Purge
from ...sinks.blobs import archive_folder, archive_key, event_key_of, only_copies, payload_key
from ...sinks.dead_letters import read_entries
from ...sinks.kafka.publisher import Outgoing
from ...sinks.milvus import Space
from ...sinks.search_pages import PageWriter
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder, restore_vectors
from ..erasure_outcomes import end_round, items_to_finish, record_outcome
from .bundles import BUNDLE_NAME, archive, write_bundle
from .intake_wait import IntakeWait

_FILE_TIME_STEP = timedelta(seconds=1)  # S3 rounds times down to this


async def erase_blobs(
    tombstone: Tombstone, purge: Purge, stores: Stores, encoder: Encoder, intake: IntakeWait
) -> list[Outgoing]:
    mongo, user = stores.mongo, tombstone.user
    await stores.check_blob_identity()
    await PageWriter(user, stores, encoder).renew()
    # Orphans go first, as a full store has no room for new bundles until then.
    unclaimed = await _delete_orphans(tombstone, stores)
    # Formation and this stage may have restored a revived chain's vectors since chain-break deleted them.
    for space in (Space.EVENTS, Space.PASSAGES):
        await stores.milvus.delete_orphans(space, user, mongo.events.ids_of)
    await stores.milvus.delete_orphans(Space.CHAINS, user, mongo.chains.ids_of)
    changed = [item.subject_id for item in await items_to_finish(tombstone, mongo) if not item.removed]
    segments = [segment for segment in (await mongo.segments.get(user, changed)).values() if not segment.chain_id]
    for subject in (*(await mongo.chains.get(user, changed)).values(), *segments):
        await _bundle_again(subject, stores, encoder)
    if stores.settings.redis_mirror and any(gap.erased for gap in await mongo.mirror_backlog.of_user(user)):
        raise Outage("redis", "an erasure is not done until the mirror has caught up")
    if unclaimed:
        await intake.check(tombstone)

    await end_round(tombstone, mongo, last=purge.last, failed=purge.failed)
    return [await record_outcome(purge.command, user, tombstone.position, mongo)] if purge.command else []


async def _bundle_again(subject: Chain | Segment, stores: Stores, encoder: Encoder) -> None:
    if subject.status == "archived":
        await archive(subject, stores)  # in full, since the rewrite outdated any waiting archive message
    elif await stores.blobs.exists(archive_key(subject.user, subject.id, BUNDLE_NAME)):
        await write_bundle(subject, stores)
    if isinstance(subject, Chain):
        for chain in (await stores.mongo.chains.get(subject.user, [subject.id])).values():
            if chain.status == "active":
                await restore_vectors(chain, stores, encoder)


async def _delete_orphans(tombstone: Tombstone, stores: Stores) -> bool:
    """Return whether uploads remain that only their events, which have not come yet, can show to be erased."""
    mongo, user = stores.mongo, tombstone.user
    archived = await stores.blobs.under(archive_folder(user))
    payloads = await stores.blobs.under(payload_key(user, ""))
    events = await mongo.events.without_content(user)
    subjects = await mongo.chains.ids_of(user) | await mongo.segments.ids_of(user)
    wanted = {archive_key(user, key, BUNDLE_NAME) for key in subjects}
    wanted |= {archive_key(user, e.chain_id or e.segment_id or "", name) for e in events for name in e.blob_names}
    await stores.blobs.delete(archived.keys() - wanted - only_copies(events, archived | payloads))
    # A newer upload may belong to an event that was published after the erasure.
    keys, long_ago = {event.key for event in events}, tombstone.created_at - _FILE_TIME_STEP
    unclaimed = {
        key: time
        for key, time in payloads.items()
        if time <= tombstone.created_at and event_key_of(key) not in keys
        if tombstone.event_key in (None, event_key_of(key))
    }
    erased_until = min(long_ago, tombstone.before or long_ago)  # an event is no later than its upload
    erased = {key for key, time in unclaimed.items() if time < erased_until}
    # Only a dead letter can tell the session or the scope of an event that never came.
    if (tombstone.session_key or tombstone.scope_key) and unclaimed:
        letters = (entry.letter for entry in await read_entries(stores) if entry.letter.user == user)
        refused = {user.event_key(one.event_id) for one in letters if one.event_id and tombstone.covers_letter(one)}
        erased = {key for key in unclaimed if event_key_of(key) in refused}
    await stores.blobs.delete(erased)
    return len(unclaimed) > len(erased)
