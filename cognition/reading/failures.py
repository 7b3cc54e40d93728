"""The lesson of a failed tool call: which tool failed, and what it answered."""

import re
from collections.abc import Sequence

from ...schemas.events import Event
from ...schemas.facts import Statement
from ..language.text import clip

_MAX_CHARS = 240
# A line of output that opens with "Error:", "fatal:" or an exception's name, or JSON that opens with an `error`.
_ERROR = re.compile(
    r"""^(?:<tool_use_error>|(?i:error|fatal)(?:\[\w+\])?:|[\w.]{1,80}(?:Error|Exception): """
    r"""|\{\s*"error"\s*:\s*["{]).*""",
    re.MULTILINE,
)


def failed_calls(events: Sequence[Event]) -> list[Statement]:
    calls = {call.id: call.name for event in events for call in event.tool_calls}
    lessons = []
    for event in events:
        lines = event.content.strip().splitlines() if event.type == "observation" else []
        # Further in, it is more likely a line of a file or a log that the tool has read.
        error = _ERROR.match(lines[0]) or _ERROR.match(lines[-1]) if lines else None
        if error and (tool := event.name or calls.get(event.metadata.get("tool_call_id", ""))):
            content = clip(f"{tool}: {error[0]}", _MAX_CHARS)
            said = {"event_id": event.event_id, "timestamp": event.timestamp}
            lessons.append(Statement(content=content, category="lesson", confidence=0.8, **said))
    return lessons
