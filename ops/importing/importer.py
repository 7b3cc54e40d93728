"""Reads files as events, whose ids stay the same when a file is read again."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ...cognition.redaction.fingerprints import event_fingerprint
from ...schemas.errors import BadInput, SetupError
from ...schemas.events import InputEvent
from ...schemas.fields import Fields, Json, check_record, parse_json, replace_field
from ...schemas.history import History, is_history
from ...schemas.ids import digest
from ...schemas.mappings import TopicMapping
from ...schemas.parsing import mains_of, parse_event, split_messages
from ..console import console, plain
from .formats import READERS, mapping_reader
from .json_records import split_items
from .sessions import SessionNamer
from .sources import Source, sources_at


class ImportedEvent(NamedTuple):
    where: str
    record: Json
    event: InputEvent  # the record, parsed
    event_id: str
    main: tuple[InputEvent, str] | None = None  # the event that it was split off, and its id


class Importer:
    """`defaults` are the user, tenant and scope of records that name none. Refused records are reported and counted."""

    def __init__(self, defaults: dict[str, str], mapping: TopicMapping | None = None) -> None:
        self._defaults = defaults
        self._readers = [mapping_reader(mapping)] if mapping else READERS
        self._is_mapped = mapping is not None
        self._sessions = SessionNamer()
        self.refused = 0
        self.skipped = 0  # by the mapping's filter

    def read_paths(self, paths: Iterable[Path]) -> Iterator[ImportedEvent]:
        for source in (source for path in paths for source in sources_at(path)):
            if isinstance(source, SetupError):
                self.refuse("memstream", str(source))
            else:
                yield from self.read(source)

    def read(self, source: Source) -> Iterator[ImportedEvent]:
        occurrences = Counter[str]()
        for where, record in self._sessions.fill_in(self._records(source), source):
            try:
                filled = self._with_defaults(record)
                parts = History(filled, event_fingerprint).parts() if is_history(filled) else split_messages(filled)
            except BadInput as error:
                self.refuse(where, error.reason)
                continue
            read: dict[int, ImportedEvent] = {}
            for n, (place, part) in enumerate(parts):
                try:
                    event = parse_event(part)
                except BadInput as error:
                    hint = ", or pass --user" if error.code == "missing_user" else ""
                    self.refuse(where, place + error.reason + hint)
                else:
                    read[n] = ImportedEvent(where, part, event, event.event_id or _derived_id(event, occurrences))
            mains = {n: (read[at].event, read[at].event_id) for n, at in mains_of(parts).items() if at in read}
            yield from (one._replace(main=mains.get(n)) for n, one in read.items())

    def refuse(self, where: str, reason: str) -> None:
        self.refused += 1
        console.print(plain(f"{where}: {reason}"))

    def _records(self, source: Source) -> Iterator[tuple[str, Json]]:
        for item in split_items(source.text):
            where = f"{source.name}:{item.line}"
            try:
                record = check_record(parse_json(item.value))
                records = next(reader for reader in self._readers if reader.recognises(record)).read(record)
            except BadInput as error:
                lost = "; nothing after it in this array could be read" if item.last else ""
                self.refuse(where, error.reason + lost)
            else:
                self.skipped += self._is_mapped and not records
                yield from ((where, record) for record in records)

    def _with_defaults(self, record: Json) -> Json:
        fields = Fields(record)
        for name, value in self._defaults.items():
            if fields.identifier(name) is None:
                record = replace_field(record, name, value)
        return record


def _derived_id(event: InputEvent, occurrences: Counter[str]) -> str:
    # With the time, "yes" in this file and "yes" in tomorrow's stay two events.
    time, name = event.timestamp and event.timestamp.isoformat(), (event.first_reading or event).name
    said = digest(*event.user, event.fingerprint, name, time, *([event.scope] if event.scope else []))
    occurrences[said] += 1
    return digest(said, occurrences[said])
