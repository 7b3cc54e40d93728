"""Items of OpenAI's Responses API, which the Agents SDK uses too. Its messages are read by `chat`."""

from typing import Any

from ..content import as_list
from ..fields import Fields, Json
from .media import file_part, provider_output, tool_output
from .pieces import INHERITED, ONLY_ONCE, Piece, call, fields_of, result, text_of, thought, without

_NOT_CONTENT = (
    *(*INHERITED, *ONLY_ONCE, "metadata", "memstream_split", "type", "id", "call_id", "status", "role", "index"),
    *("caller", "created_by", "execution", "container_id", "fingerprint", "provider_data"),
)
_OUTPUT_FIELDS = ("output", "outputs", "result", "results", "error", "tools")
_OUTPUTS = {"program_output", "tool_search_output"}
# These only steer the model, or are encrypted.
_STEERING = {
    *("compaction", "compaction_trigger", "item_reference", "additional_tools", "configuration_update"),
    *("reasoning_deadline", "current_time_reminder", "mcp_list_tools"),
}
_APPROVALS = {"mcp_approval_request", "mcp_approval_response"}


def read_item(given: Json, item: Fields) -> list[Piece] | None:
    kind = item.get("type")
    if not isinstance(kind, str):
        return None
    if kind == "reasoning":
        texts = [_text(part) for name in ("summary", "content") for part in as_list(item.get(name))]
        return [thought(*texts, item.get("text"), item.get("reasoning"))]  # the last two are Vercel's and LangChain's
    if kind in _STEERING:
        return [result(None, [text_of(item.get("content"))])]  # Anthropic's compaction has a readable summary
    if kind in _APPROVALS:
        return read_unknown(given, item)
    if kind.endswith("_call_output") or kind in _OUTPUTS:
        return [_result(item, item.get("name"))]
    if kind.endswith("_call") or kind == "program":
        return _call(kind, given, item)
    return None


def read_unknown(given: Json, item: Fields) -> list[Piece]:
    """Keep an item as its JSON, and never as the user's word."""
    rest = without(given, _NOT_CONTENT)
    return [result(None, provider_output({"type": item.get("type")} | rest))]


def _text(part: Any) -> Any:
    return fields_of(part).get("text") if isinstance(part, dict) else part


def _call(kind: str, given: Json, item: Fields) -> list[Piece]:
    """A tool that OpenAI runs itself has its result in the same item."""
    call_id, name = item.get("call_id") or item.get("id"), item.get("name") or kind.removesuffix("_call")
    arguments = next((value for field in ("arguments", "input") if (value := item.get(field)) is not None), None)
    if arguments is None:
        rest = without(given, ("name", *_NOT_CONTENT, *_OUTPUT_FIELDS))
        arguments = provider_output(rest)[0]
    pieces = [call(call_id, name, arguments)]
    if kind == "image_generation_call" and item.get("result"):
        image = file_part(item.get("result"), f"image/{item.get('output_format') or 'png'}")
        return [*pieces, result(call_id, [image], name)]
    if any(item.get(field) for field in _OUTPUT_FIELDS):
        pieces.append(_result(item, name))
    return pieces


def _result(item: Fields, name: Any) -> Piece:
    output = item.get("output")
    is_providers = isinstance(output, dict) and "type" not in output  # a function gives text or a list of parts
    parts = (
        provider_output(output) if is_providers and item.get("type") != "function_call_output" else tool_output(output)
    )
    for field in _OUTPUT_FIELDS[1:]:
        parts += provider_output(item.get(field))
    return result(item.get("call_id") or item.get("id"), parts, name)
