"""Frameworks' messages, read as intake reads what the client or the API published."""

import json
from pathlib import Path

from pydantic_core import to_json

from memstream.schemas.fields import decode_record
from memstream.schemas.parsing import parse_event, split_messages

# What release 0.1.0 made of each message: `stored` by intake, from offset 0, and the ids `sent` for chat.json.
RELEASED = json.loads((Path(__file__).parents[1] / "release" / "messages-0.1.0.json").read_text())


def as_sent(value):
    return decode_record(to_json(value, bytes_mode="base64"))


def read(message, **fields):
    """Return its events. They must be the same from a top-level record, from `messages`, and after a second split."""
    message = as_sent(message)
    alone = split_messages(message | {"user_id": "ana"} | fields)
    inside = split_messages({"user_id": "ana", "messages": [message | fields]})
    again = [one for _, part in alone for one in split_messages(as_sent(part))]
    events, *others = ([parse_event(part) for _, part in parts] for parts in (alone, inside, again))
    assert others == [events, events]
    return events


def told(*messages):
    return [(event.role, event.type, event.text) for message in messages for event in read(message)]
