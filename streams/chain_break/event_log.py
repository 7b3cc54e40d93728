"""Appends accepted events to the log. Each is stored once, and numbered within its user."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...schemas.erasure import Tombstone
from ...schemas.errors import BadInput
from ...schemas.events import Event, EventFields
from ...schemas.internal import Accepted
from ...sinks.blobs import Blobs, payload_key
from ...sinks.mongo import Mongo
from .open_threads import OpenThreads


@dataclass
class Appended:
    events: dict[str, Event] = field(default_factory=dict)  # as stored, repeats included, in the order they came
    new: dict[str, Event] = field(default_factory=dict)  # those of them that were not stored before
    refused: list[tuple[Event, BadInput]] = field(default_factory=list)
    erased: int = 0


async def append(
    batch: Sequence[Accepted], tombstones: Sequence[Tombstone], mongo: Mongo, blobs: Blobs, threads: OpenThreads
) -> Appended:
    stored = await mongo.events.get((accepted.user for accepted in batch), (accepted.event.key for accepted in batch))
    threads.drop_caches(event.thread for event in stored.values())
    last_seq = await threads.last_seqs({accepted.event.user for accepted in batch if accepted.event.key not in stored})

    appended = Appended()
    not_stored: list[Event] = []
    erased_users = {tombstone.user for tombstone in tombstones}
    for accepted in batch:
        event = accepted.event
        if any(tombstone.covers(event) for tombstone in tombstones):
            not_stored.append(event)
            appended.erased += 1
        elif first := stored.get(event.key):
            not_stored.append(event)
            if (first.fingerprint, first.scope) == (event.fingerprint, event.scope):
                appended.events[event.key] = first
            else:
                appended.refused.append((event, _conflict(event, first)))
        elif missing := await _missing_payload(accepted, blobs, after_erasure=event.user in erased_users):
            appended.refused.append((event, missing))
        else:
            last_seq[event.user] += 1
            numbered = event.model_copy(update={"seq": last_seq[event.user]})
            stored[event.key] = appended.events[event.key] = appended.new[event.key] = numbered

    await mongo.events.insert(list(appended.new.values()))
    await mongo.sessions.record(appended.events.values())
    await blobs.delete({key for event in not_stored for key in _unused_uploads(event, stored.get(event.key))})
    return appended


async def _missing_payload(accepted: Accepted, blobs: Blobs, *, after_erasure: bool) -> BadInput | None:
    """A purge also deletes the payload of an event that was sent again, under the same id, just behind it."""
    event = accepted.event
    if accepted.uploaded and not await blobs.exists(payload_key(event.user, event.attachments[0].blob_name or "")):
        reason = "`payload_sha256` names no uploaded payload: give `send` the workers' blob settings"
        return BadInput("payload_missing", reason)
    if after_erasure and not all([await blobs.exists(payload_key(event.user, name)) for name in event.blob_names]):
        return BadInput("payload_missing", "the erasure of an event with this id took the payload: replay this record")
    return None


def as_producer_record(event: Event) -> bytes:
    return event.model_dump_json(include={*EventFields.model_fields, "event_id", "timestamp"}).encode()


def _conflict(event: Event, first: Event) -> BadInput:
    other = "session" if first.session_id != event.session_id else "scope" if first.scope != event.scope else None
    difference = f"in another {other}" if other else "with other content"
    return BadInput("id_conflict", f"this user already has an event with this `event_id`, {difference}: use a new id")


def _unused_uploads(repeat: Event, stored: Event | None) -> set[str]:
    """Intake uploads a repeat's blobs too. They are orphans if the stored event has others, or has been archived."""
    in_use = {
        a.blob_name
        for a in (stored.attachments if stored else ())
        if a.blob_name and a.uri.endswith(payload_key(repeat.user, a.blob_name))
    }
    return {payload_key(repeat.user, name) for name in repeat.blob_names - in_use}
