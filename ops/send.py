"""Publishing imported events, or only showing them."""

import json
from collections.abc import AsyncIterator, Iterable

from ..cognition.language.text import clip
from ..cognition.redaction import redact_event
from ..schemas.errors import BadInput, Outage
from ..schemas.events import EventFields, Thread
from ..schemas.topics import Topic
from ..sinks.kafka.publisher import Outgoing
from ..sinks.outbox import outgoing_event
from ..sinks.repeats import stored_unsplit
from ..sinks.stores import Stores
from .console import console, print_table, report_progress
from .importing.importer import ImportedEvent, Importer

_BATCH = 500
_SHOWN = 20


async def publish(events: Iterable[ImportedEvent], importer: Importer, stores: Stores) -> int:
    """Return how many were sent."""
    await stores.cluster.end_offsets([Topic.EVENTS])  # fails at once if the topic is missing
    sent, batch = 0, list[Outgoing]()
    with report_progress("Sending", None) as advance:
        async for where, record, event, event_id, _ in _without_repeats(events, stores):
            try:
                batch.append(await outgoing_event(record, event, event_id, stores))
            except BadInput as error:
                importer.refuse(where, error.reason)
            if len(batch) == _BATCH:
                await stores.publisher.publish(batch)
                advance(_BATCH)
                sent, batch = sent + _BATCH, []
        await stores.publisher.publish(batch)
    return sent + len(batch)


async def _without_repeats(events: Iterable[ImportedEvent], stores: Stores) -> AsyncIterator[ImportedEvent]:
    """Leave out the thoughts that release 0.1.0 stored inside their messages, unless MongoDB is out of reach."""
    has_mongo = True
    for one in events:
        try:
            if one.main and has_mongo and await stored_unsplit([one.main], stores.mongo):
                continue
        except Outage:
            has_mongo = False
        yield one


def preview(events: Iterable[ImportedEvent], *, as_json: bool) -> int:
    """Show the events as they would be stored, and return their number."""
    count, threads, rows = 0, set[Thread](), list[list[object]]()
    for where, _, given, event_id, _ in events:
        event, count = redact_event(given), count + 1
        threads.add(event.thread)
        if as_json:
            fields = event.model_dump(mode="json", include={*EventFields.model_fields, "timestamp", "mime_type"})
            print(json.dumps({"event_id": event_id} | fields))
        elif count <= _SHOWN:
            kind = event.role if event.type == "message" else f"{event.role} {event.type}"
            time = f"{event.timestamp:%Y-%m-%d %H:%M}" if event.timestamp else "when sent"
            rows.append([where, "/".join(event.user), event.session_id, kind, time, clip(event.text, 120)])
    if rows:
        title = f"The first {_SHOWN} events; --json prints them all" if count > _SHOWN else "Events"
        print_table(title, ["from", "user", "session", "role", "time", "content"], rows)
    console.print(f"Users: {len({thread.user for thread in threads}):,}. Sessions: {len(threads):,}.")
    return count
