"""Builds the dead letter for a record that cannot be processed."""

from contextlib import suppress

import orjson

from ..cognition.redaction import redact, redact_fragment, redact_json
from ..schemas.base import utc_now
from ..schemas.errors import BadInput
from ..schemas.fields import Fields, Json, decode_record
from ..schemas.ids import digest
from ..schemas.limits import DEAD_LETTER_BYTES
from ..schemas.results import DeadLetter
from ..schemas.topics import StageName, Topic
from ..sinks.kafka.publisher import Outgoing
from .record import Record


def dead_letter(stage: StageName, record: Record, error: BadInput, mapped: Json | None = None) -> Outgoing:
    """For a mapped topic, `mapped` is the record after mapping, and the user is read from that."""
    user = event_id = text = None
    value, truncated = record.value, False
    with suppress(BadInput):
        decoded = decode_record(value)
        if (clean := redact_json(decoded)) != decoded:
            value = orjson.dumps(clean)
        fields = Fields(decoded if mapped is None else mapped)
        user = fields.user()
        event_id = fields.identifier("event_id")
    if value is not None:
        # Redact past the cut, so that a secret lying across it is still recognised.
        start = redact_fragment(value[: 2 * DEAD_LETTER_BYTES].decode(errors="replace")).encode()
        text = start[:DEAD_LETTER_BYTES].decode(errors="ignore")
        truncated = len(start) > DEAD_LETTER_BYTES or len(value) > 2 * DEAD_LETTER_BYTES
    position = record.position
    letter = DeadLetter(
        id=digest("dead letter", position.topic, position.partition, position.offset, error.code, error.reason),
        code=error.code,
        reason=redact(error.reason),
        stage=stage,
        source=position,
        tenant_id=user and user.tenant_id,
        user_id=user and user.user_id,
        event_id=event_id,
        record=text,
        truncated=truncated,
        occurred_at=utc_now(),
    )
    return Outgoing(Topic.DEAD_LETTERS, letter, user)
