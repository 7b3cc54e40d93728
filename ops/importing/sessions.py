"""Session ids for transcripts, which name none themselves."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from ...schemas.errors import BadInput
from ...schemas.fields import Fields, Json, as_text, parse_json, replace_field
from ...schemas.ids import digest
from .json_records import split_items
from .sources import Source


class SessionNamer:
    def __init__(self) -> None:
        self._uses = Counter[str]()

    def fill_in(self, records: Iterable[tuple[str, Json]], source: Source) -> Iterator[tuple[str, Json]]:
        """Each list of `messages` gets a session of its own, and a file's single messages share one."""
        shared = None
        for where, record in records:
            if _is_transcript(record, source):
                if isinstance(messages := Fields(record).get("messages"), list):
                    session_id = self._new_id(source, messages)
                else:
                    session_id = shared = shared or self._new_id(source, _values_in(source))
                record = replace_field(record, "session_id", session_id)
            yield where, record

    def _new_id(self, source: Source, messages: Iterable[Any]) -> str:
        """The id comes from the file's name and the user's first message, so it stays as the transcript grows."""
        opening = ""
        with suppress(BadInput):
            said = (Fields(message) for message in messages if isinstance(message, dict))
            opening = next((m.get("content") for m in said if as_text(m.get("role")).strip().lower() == "user"), "")
        stem = (source.stem or "stdin")[:200].encode(errors="replace").decode()
        name = f"{stem}-{digest(as_text(opening))[:6]}"
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}-{self._uses[name]}"


def _is_transcript(record: Json, source: Source) -> bool:
    """A producer's events name their user, and are left as they are."""
    with suppress(BadInput):  # parsing reports it later
        fields = Fields(record)
        is_chat = bool(fields.get("messages") or (source.stem and fields.get("role")))
        return not fields.get("session_id") and (source.in_folder or (is_chat and fields.get("user_id") is None))
    return False


def _values_in(source: Source) -> Iterator[Any]:
    for item in split_items(source.text):
        with suppress(BadInput):
            yield parse_json(item.value)
