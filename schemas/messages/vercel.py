"""The Vercel AI SDK: the `parts` of a UIMessage, and the content of a ModelMessage."""

from typing import Any

from ..content import kind_of
from ..fields import Fields, Json
from .media import provider_output, read_part, tool_output
from .pieces import Part, Piece, call, fields_of, gather, result, said, spoken_by, text_of, thought, without

_BOOKKEEPING = ("provider_metadata", "provider_options", "source_id", "id")


def read_ui_message(message: Fields) -> list[Piece]:
    """The agent's parts stay apart and in order, so that those stored already are the same when it gains more."""
    role = message.get("role")
    pieces = [piece for part in message.get("parts") for piece in _read_ui_part(part)]
    return spoken_by(role, pieces) if role == "assistant" else gather(pieces, Piece(role, name=message.get("name")))


def read_block(given: Json, block: Fields) -> list[Piece] | None:
    kind, call_id = kind_of(block), block.get("tool_call_id")
    if kind == "toolcall" and block.get("tool_name"):
        return [call(call_id, block.get("tool_name"), given.get("input", given.get("args")))]
    if kind == "toolresult" and block.get("content") is None and given.keys() & {"output", "result"}:
        return [result(call_id, _output(given.get("output", given.get("result"))), block.get("tool_name"))]
    if kind in ("toolapprovalrequest", "toolapprovalresponse"):
        return [result(None, provider_output(without(given, _BOOKKEEPING)))]
    return None


def _read_ui_part(given: Any) -> list[Piece]:
    if not isinstance(given, dict):
        return [said(text_of(given))]
    part = Fields(given)
    kind, is_streaming = text_of(part.get("type")), part.get("state") == "streaming"
    if kind == "step-start":
        return []
    if kind == "reasoning":
        return [thought(part.get("text"))._replace(unfinished=is_streaming)]
    if kind == "dynamic-tool" or (kind.startswith("tool-") and part.get("tool_call_id")):
        return _tool_use(part, part.get("tool_name") or kind.removeprefix("tool-"))
    if kind.startswith(("source-", "data-", "tool-")):
        return [result(None, provider_output(without(given, _BOOKKEEPING)))]
    if kind == "text" and "text" in given:
        return [said(text_of(part.get("text")))._replace(unfinished=is_streaming)]
    return [said(*(read_part(given) or tool_output(given)))]


def _tool_use(part: Fields, name: Any) -> list[Piece]:
    call_id, state = part.get("tool_call_id"), part.get("state")
    arguments = part.get("raw_input") if part.get("input") is None else part.get("input")
    pieces = [call(call_id, name, arguments)._replace(unfinished=state == "input-streaming")]
    approval = fields_of(part.get("approval"))
    if approval.get("reason") or approval.get("approved") is False:
        verdict = "Approved." if approval.get("approved") else "Denied."
        pieces.append(result(call_id, [verdict, text_of(approval.get("reason"))], name))
    if state == "output-available":
        output = result(call_id, [text_of(part.get("output"))], name)
        pieces.append(output._replace(unfinished=part.get("preliminary") is True))
    elif state == "output-error":
        pieces.append(result(call_id, [text_of(part.get("error_text"))], name))
    return pieces


def _output(given: Any) -> list[Part]:
    output = fields_of(given)
    match output.get("type"):
        case "text" | "json" | "error-text" | "error-json":
            return [text_of(output.get("value"))]
        case "content":
            return tool_output(output.get("value"))
        case "execution-denied":
            return ["Denied.", text_of(output.get("reason"))]
    return [text_of(given)]
