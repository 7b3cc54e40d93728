"""Asks the blob sink, now and then, to write the search pages that a busy user is due."""

from collections.abc import Iterable, Sequence
from zlib import crc32

from ..schemas.ids import User
from ..schemas.internal import Accepted, PagesDue, Purge, Tick
from ..schemas.settings import Settings
from ..schemas.topics import Topic
from ..sinks.kafka.publisher import Outgoing
from ..sinks.search_pages import page_rows
from .record import Record

_DOCUMENTS_PER_MESSAGE = 5  # roughly, of those that a message other than an event changes


def ask_for_pages(users: Iterable[User], *, after_sweep: bool = False) -> list[Outgoing]:
    due = (PagesDue(**user._asdict(), after_sweep=after_sweep) for user in dict.fromkeys(users))
    return [Outgoing(Topic.TO_BLOBS, message, message.user) for message in due]


def users_to_page(records: Sequence[Record], settings: Settings) -> Iterable[User]:
    """Draw about one record for each page. Its offset decides, so no count is kept, and a replay draws the same."""
    rows = page_rows(settings)
    for record in records:
        message, offset = record.message, record.position.offset
        if offset >= 2 * rows and not isinstance(message, Tick | Purge | PagesDue):
            one_in = rows if isinstance(message, Accepted) else max(1, rows // _DOCUMENTS_PER_MESSAGE)
            if crc32(str(offset).encode()) % one_in == 0:
                yield message.user
