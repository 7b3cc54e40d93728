"""LangChain's messages, from `model_dump`, `message_to_dict` or `dumpd`, and its standard content blocks."""

from ..content import as_list, kind_of
from ..fields import Fields, Json
from .media import provider_output
from .pieces import Piece, call, fields_of, result, text_of

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "system": "system",
    "tool": "tool",
    "function": "function",
    "chat": None,  # it has a `role` of its own
    "remove": "system",
}


def as_chat_message(message: Fields) -> Json | None:
    """Return the message in OpenAI's chat format, or None if it is not LangChain's."""
    kind = message.get("type")
    if kind == "constructor" and message.get("lc"):
        kind, message = as_list(message.get("id") or "")[-1], fields_of(message.get("kwargs"))
    elif not isinstance(kind, str) or _short(kind) not in _ROLES:
        return None
    elif isinstance(message.get("data"), dict) and message.get("content") is None:
        message = Fields(message.get("data"))
    if (kind := _short(text_of(kind))) not in _ROLES:
        return None
    extra = fields_of(message.get("additional_kwargs"))
    calls = [*as_list(message.get("tool_calls")), *as_list(message.get("invalid_tool_calls"))]
    return {
        "role": _ROLES[kind] or message.get("role"),
        "tool_calls": calls or extra.get("tool_calls"),
        "function_call": None if calls else extra.get("function_call"),  # Gemini's repeats a call here
        **{name: message.get(name) for name in ("id", "name", "content", "tool_call_id")},
        **{name: extra.get(name) for name in ("refusal", "reasoning_content", "reasoning", "audio")},
    }


def read_block(given: Json, block: Fields) -> list[Piece] | None:
    kind = kind_of(block)
    if kind in ("servertoolcall", "servertoolcallchunk", "toolcallchunk", "invalidtoolcall"):
        return [call(block.get("id"), block.get("name"), block.get("args"))]
    if kind == "servertoolresult":
        return [result(block.get("tool_call_id"), provider_output(block.get("output")))]
    return None


def _short(kind: str) -> str:
    """`ai`, `AIMessage` and `AIMessageChunk` are one kind."""
    return kind.lower().removesuffix("chunk").removesuffix("message")
