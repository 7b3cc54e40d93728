"""Logs as JSON lines, with no users' text and no secret in them."""

import json
import logging
import traceback
from collections.abc import Sequence
from datetime import UTC, datetime

from ..cognition.redaction import redact
from ..schemas.settings import Settings

_FAUST_LOGGER = "memstream.topologies.faust_fixes"  # Faust logs under the module of our subclasses


def start_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(settings.secrets))
    level = logging.getLevelNamesMapping()[settings.log_level]
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("memstream").setLevel(level)
    logging.getLogger(_FAUST_LOGGER).setLevel(max(level, logging.WARNING))


class JsonFormatter(logging.Formatter):
    def __init__(self, secrets: Sequence[str]) -> None:
        super().__init__()
        self._secrets = sorted(secrets, key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        is_ours = record.name.startswith("memstream.") and record.name != _FAUST_LOGGER
        message = redact(record.getMessage() if is_ours else _without_objects(record))
        for secret in self._secrets:
            message = message.replace(secret, "[REDACTED]")
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": message,
        }
        if record.exc_info and (error := record.exc_info[1]):
            # The error's message is left out, since it often quotes the input.
            frames = traceback.extract_tb(error.__traceback__)
            line |= {"error": type(error).__name__, "stack": [f"{f.filename}:{f.lineno} in {f.name}" for f in frames]}
        return json.dumps(line)


class _TypeName(str):
    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def _without_objects(record: logging.LogRecord) -> str:
    """A library may log a whole record or error. Only names and numbers are kept, and only the first line."""
    if not isinstance(record.msg, str):
        return type(record.msg).__name__
    arguments = tuple(map(_harmless, record.args)) if isinstance(record.args, tuple) else ()
    return (record.msg % arguments if arguments else record.msg).strip().partition("\n")[0]


def _harmless(value: object) -> object:
    if isinstance(value, tuple):  # such as a topic and partition
        return tuple(map(_harmless, value))
    return value if isinstance(value, str | int | float | None) else _TypeName(type(value).__name__)
