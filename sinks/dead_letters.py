"""Listing dead letters, and sending their records through again."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import orjson
from aiokafka import ConsumerRecord

from ..schemas.base import Origin, Position
from ..schemas.erasure import Tombstone
from ..schemas.errors import BadInput
from ..schemas.fields import Fields
from ..schemas.ids import DEFAULT, User
from ..schemas.results import DeadLetter
from ..schemas.tenants import TenantErasure
from ..schemas.topics import Topic
from .kafka.publisher import Outgoing
from .kafka.reader import read_at, read_records
from .mongo.tenants import TenantErasures
from .stores import Stores

_ID_FIELD = re.compile(r'"(user|tenant)[ _-]?id"\s*:\s*("(?:[^"\\]|\\.){0,2000}"|\d+)', re.IGNORECASE)


class Entry(NamedTuple):
    """One letter, however often it was delivered."""

    letter: DeadLetter
    place: str  # of its latest delivery. A replay that fails again gives it a new one
    replayed: bool

    @classmethod
    def of(cls, record: ConsumerRecord, replayed: Container[str]) -> "Entry":
        place = f"{record.topic}:{record.partition}:{record.offset}"
        return cls(DeadLetter.model_validate_json(record.value or b""), place, place in replayed)

    @property
    def owner(self) -> User | None:
        with suppress(BadInput):
            return self.letter.user or _ids_in(self.letter.record or "").user()
        return None

    @property
    def named_tenant(self) -> str | None:
        """For a letter that has no owner."""
        with suppress(BadInput):
            return _ids_in(self.letter.record or "").identifier("tenant_id") or DEFAULT
        return None

    def without_record(self) -> "Entry":
        """It can still be replayed."""
        return self._replace(letter=self.letter.model_copy(update={"record": None, "truncated": True}))


async def read_letters(stores: Stores) -> list[Entry]:
    """Return the letters that Kafka holds and that were not erased, oldest first."""
    entries = [(entry, entry.owner) for entry in await read_entries(stores)]
    tombstones = await tombstones_by_user(stores, (owner for _, owner in entries))
    tenants = {tenant for entry, owner in entries if not owner and (tenant := entry.named_tenant)}
    erasures = await TenantErasures(stores.mongo.database).of_tenants(tenants) if tenants else []
    kept = (
        _after_erasures(entry, tombstones[owner]) if owner else _after_tenant_erasures(entry, erasures)
        for entry, owner in entries
    )
    return [entry for entry in kept if entry]


async def read_entries(stores: Stores) -> list[Entry]:
    """Return the erased letters too, whose text must not be shown."""
    topics, replayed = [Topic.DEAD_LETTERS], await stores.mongo.meta.replayed_letters()
    starts, ends = await stores.cluster.start_offsets(topics), await stores.cluster.end_offsets(topics)
    if starts == ends:
        return []
    return last_deliveries([Entry.of(record, replayed) async for record in read_records(stores.settings, starts, ends)])


def last_deliveries(entries: Iterable[Entry]) -> list[Entry]:
    """Return each letter once, oldest first."""
    last: dict[str, Entry] = {}
    for entry in entries:
        if entry.letter.id not in last or last[entry.letter.id].letter.occurred_at <= entry.letter.occurred_at:
            last[entry.letter.id] = entry
    return sorted(last.values(), key=lambda entry: entry.letter.occurred_at)


async def tombstones_by_user(stores: Stores, owners: Iterable[User | None]) -> dict[User, list[Tombstone]]:
    tombstones: dict[User, list[Tombstone]] = defaultdict(list)
    for tombstone in await stores.mongo.tombstones.of_users(filter(None, owners)):
        tombstones[tombstone.user].append(tombstone)
    return tombstones


def _after_erasures(entry: Entry, tombstones: Sequence[Tombstone]) -> Entry | None:
    """A letter that may hold erased text loses its copy of the record."""
    if any(tombstone.covers_letter(entry.letter) for tombstone in tombstones):
        return None
    if any(tombstone.may_cover_letter(entry.letter) for tombstone in tombstones):
        return entry.without_record()
    return entry


def _after_tenant_erasures(entry: Entry, erasures: Sequence[TenantErasure]) -> Entry:
    earlier_than = {erasure.tenant_id for erasure in erasures if erasure.covers(entry.letter.source)}
    return entry.without_record() if entry.named_tenant in earlier_than else entry


def _ids_in(record: str) -> Fields:
    """For a letter that has no user: its JSON is broken, or release 0.1.0 took it from a private topic."""
    ids: dict[str, Any] = {}
    for name, value in _ID_FIELD.findall(record):
        with suppress(orjson.JSONDecodeError):
            ids.setdefault(f"{name.lower()}_id", str(orjson.loads(value)))
    return Fields(ids)


async def replay(chosen: Sequence[Entry], everything: Sequence[Entry], stores: Stores) -> list[Entry]:
    """Publish the whole original records, under their first positions. Return those that Kafka no longer holds."""
    ours = {stores.settings.topic(topic): topic for topic in Topic}
    sources = {str(entry.letter.source): entry.letter.source for entry in chosen}
    found = set[str]()
    async for record in read_at(stores.settings, sources.values()):
        position = Position(topic=record.topic, partition=record.partition, offset=record.offset)
        origin = Origin(position=position, timestamp=record.timestamp / 1000.0)
        headers = [*record.headers, (Origin.HEADER, origin.model_dump_json().encode())]
        # A mapped topic is not ours to write to. Intake picks the mapping by the first position.
        topic, partition = (ours[record.topic], record.partition) if record.topic in ours else (Topic.EVENTS, 0)
        await stores.publisher.publish([Outgoing(topic, record.value, None, partition, headers, record.key)])
        found.add(str(position))
    expired = await stores.mongo.meta.replayed_letters() - {entry.place for entry in everything}
    await stores.mongo.meta.record_replayed([e.place for e in chosen if str(e.letter.source) in found], expired)
    return [entry for entry in chosen if str(entry.letter.source) not in found]
