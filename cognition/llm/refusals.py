"""What a server's error is about. Servers agree on neither statuses nor codes, so its words decide."""

import re
from collections.abc import Iterator
from typing import Literal

Cause = Literal["cap_name", "response_format", "system_role", "cap_size", "setup", "segment"]
OUTAGES: tuple[Cause, ...] = ("cap_size", "setup")  # every segment would be refused alike

_MAX_CHARS = 4_000
_ECHOES = {"input", "messages", "failed_generation", "flagged_input"}

_UNKNOWN = (
    r"unsupported|not support|n't support|unrecogni[sz]ed|unknown|unexpected|not (?:permitted|allowed)|extra.forbidden"
    r"|deprecated|instead"
)
_CAP = r"max_(?:completion_)?tokens"
_GAP = r".{0,60}?"
_KEY = r"api.?key|credentials?|(?:access|auth|bearer|security) token"
_BAD = r"invalid|incorrect|not valid|wrong|expired|missing|revoked|disabled|not found|leaked"
_SETUP = (
    rf"(?:{_KEY}){_GAP}(?:{_BAD})|(?:{_BAD}|\bvalid\b|\bno\b){_GAP}(?:{_KEY})",
    r"authenticat|unauthori[sz]ed|authorization header|permission.denied|access.?denied",
    r"credit balance|\bcredits\b|billing|\bquota\b|insufficient.(?:quota|balance|funds)|arrearage|payment required",
    rf"(?:usage|spend(?:ing)?) limit|budget{_GAP}exceed|exceed{_GAP}budget",
    rf"(?:account|organi[sz]ation|project|subscription){_GAP}(?:disabled|suspended|deactivated|restricted|verified)",
    r"(?:invalid|unknown|unsupported|unexpected|no such|not a valid).model|model.(?:identifier|name|id) is invalid",
    rf"\bmodel{_GAP}(?:not.found|not exist|decommissioned|no longer (?:available|supported)|not available)",
    r"model.(?:is.)?(?:required|not.supported)|no models? loaded|(?:does not support|not a) chat",
    r"deployment.?not.?found|provider not provided|no healthy deployments|on-demand throughput|api.version",
    rf"failed.precondition|\b(?:location|region|country|territory){_GAP}not.supported|unsupported.(?:countr|region)",
    r"not available in your",
)
# The first that matches decides.
_CAUSES: tuple[tuple[Cause, str], ...] = (
    (
        "segment",
        r"context.(?:length|window|size|limit)|input.{0,12}tokens|too long|content.(?:filter|policy|management)",
    ),
    ("cap_name", rf"(?:{_UNKNOWN}){_GAP}{_CAP}|{_CAP}{_GAP}(?:{_UNKNOWN})"),
    ("cap_size", rf"{_CAP}{_GAP}(?:too large|less than|at most|range|maximum|exceed|<=)"),
    ("response_format", r"response.?(?:format|schema|mime)|json.(?:schema|mode)|json_object|structured.output"),
    ("system_role", rf"system (?:role|message)s?{_GAP}(?:{_UNKNOWN})|not support .?system|developer instruction"),
    ("setup", "|".join(_SETUP)),
)
_PATTERNS: list[tuple[Cause, re.Pattern[str]]] = [(cause, re.compile(pattern)) for cause, pattern in _CAUSES]


def cause_of(body: object, sent: str) -> Cause:
    """An error may quote the text that was sent, whose words must not let a user fake an outage."""
    said, sent = _plain(" ".join(_texts(body))[:_MAX_CHARS]), _plain(sent)
    for cause, pattern in _PATTERNS:
        if any(cause not in OUTAGES or match[0] not in sent for match in pattern.finditer(said)):
            return cause
    return "segment"


def _texts(body: object) -> Iterator[str]:
    """Gemini wraps its error in a list, xAI gives a bare string, and a proxy nests the error of its provider."""
    if isinstance(body, str):
        yield body
    elif isinstance(body, dict):
        yield from _texts([value for key, value in body.items() if key not in _ECHOES])
    elif isinstance(body, list):
        for part in body:
            yield from _texts(part)


def _plain(text: str) -> str:
    return " ".join(text.lower().replace("\\", "").split())
