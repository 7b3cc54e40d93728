"""The formats that a record can have, with one reader for each."""

from collections.abc import Callable
from typing import NamedTuple

from ...schemas.fields import Json
from ...schemas.mappings import TopicMapping
from . import chatgpt


class FormatReader(NamedTuple):
    recognises: Callable[[Json], bool]
    read: Callable[[Json], list[Json]]  # gives records as a producer would publish them, or raises BadInput


# The first reader that recognises a record reads it. The last takes our own events and OpenAI's chat messages.
READERS = [
    FormatReader(chatgpt.is_conversation, chatgpt.read_conversation),
    FormatReader(lambda _: True, lambda record: [record]),
]


def mapping_reader(mapping: TopicMapping) -> FormatReader:
    return FormatReader(lambda _: True, lambda record: [mapped] if (mapped := mapping.apply(record)) else [])
