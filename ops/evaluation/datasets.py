"""Labelled JSON Lines files, and their turns as events."""

import asyncio
import codecs
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from ...cognition.embedding.loading import load_embedder
from ...cognition.reading.local import LocalReader
from ...cognition.reading.reader import Reading
from ...schemas.base import Position
from ...schemas.errors import SetupError, one_line
from ...schemas.events import Event, Role
from ...schemas.settings import Settings
from ...sinks.vectors import Encoder

Row = TypeVar("Row", bound=BaseModel)

_TIME = datetime(2026, 1, 1, tzinfo=UTC)


class Turn(BaseModel):
    role: Annotated[Role, BeforeValidator(lambda role: "agent" if role == "assistant" else role)] = "user"
    speaker: str | None = None
    content: str


def read_dataset(path: Path, model: type[Row]) -> list[Row]:
    try:
        lines = path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror or one_line(error)}") from None
    rows = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip():
                rows.append(model.model_validate_json(line))
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"]))
            cause = " ".join(first["msg"].removeprefix("Value error, ").replace("at line 1 ", "at ").split())
            raise SetupError(f"{path}, line {number}: {field + ': ' if field else ''}{cause}") from None
    if not rows:
        raise SetupError(f"{path} is empty: it needs one JSON object on each line")
    return rows


def as_events(turns: Sequence[Turn]) -> list[Event]:
    """The events form one thread, with no gaps in time."""
    return [
        Event(
            key=str(index),
            event_id=str(index),
            user_id="evaluation",
            role=turn.role,
            name=turn.speaker,
            content=turn.content,
            timestamp=_TIME,
            ingested_at=_TIME,
            fingerprint="",
            source=Position(topic="evaluation", partition=0, offset=index),
        )
        for index, turn in enumerate(turns)
    ]


def read_locally(conversations: Sequence[Sequence[Turn]], settings: Settings) -> list[Reading]:
    """Read each conversation as one segment, with no LLM."""
    reader = LocalReader(settings, Encoder(load_embedder(settings)).embed)
    return list(asyncio.run(reader.read({str(n): as_events(turns) for n, turns in enumerate(conversations)})).values())


def match_scores(right: int, found: int, expected: int) -> dict[str, float]:
    precision, recall = share(right, found), share(right, expected)
    return {"precision": precision, "recall": recall, "f1": share(2 * precision * recall, precision + recall)}


def share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
