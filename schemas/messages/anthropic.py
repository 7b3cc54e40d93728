"""Content blocks of Anthropic's Messages API. The plain reader knows `text`, `image` and `tool_use`."""

from ..content import kind_of
from ..fields import Fields, Json
from .media import provider_output, tool_output
from .pieces import Piece, call, result, thought, without


def read_block(given: Json, block: Fields) -> list[Piece] | None:
    kind = kind_of(block)
    if kind == "thinking" and any(name in given for name in ("thinking", "signature")):
        return [thought(block.get("thinking"))]
    if kind == "redactedthinking":
        return [thought()]
    if kind in ("servertooluse", "mcptooluse"):
        return [call(block.get("id"), block.get("name"), block.get("input"))]
    if kind in ("toolresult", "mcptoolresult"):
        return [result(block.get("tool_use_id") or block.get("tool_call_id"), tool_output(block.get("content")))]
    if kind.endswith("toolresult") and block.get("tool_use_id"):  # of a tool that Anthropic runs
        return [result(block.get("tool_use_id"), provider_output(block.get("content")))]
    if kind == "searchresult" and block.get("source"):  # found by the application, though it is in the user's turn
        return [result(None, provider_output(without(given, ("type", "citations", "cache_control"))))]
    return None


def is_response(message: Fields) -> bool:
    return message.get("type") == "message" and message.get("role") == "assistant" and bool(message.get("usage"))
