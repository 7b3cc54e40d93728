"""Gemini's `Content`, whose parts have no `type`: the field that is set tells what a part is."""

from typing import Any

from ..content import as_list
from ..fields import Fields
from .media import file_part, provider_output
from .pieces import Part, Piece, call, fields_of, gather, result, said, text_of, thought, without

_BOOKKEEPING = ("thought", "thought_signature", "media_resolution", "media_processing", "part_metadata")


def read_content(content: Fields) -> list[Piece]:
    pieces = [_read_part(part) for part in as_list(content.get("parts"))]
    return gather(pieces, Piece(content.get("role"), name=content.get("name")))


def _read_part(given: Any) -> Piece:
    if not isinstance(given, dict):
        return said(text_of(given))
    part = Fields(given)
    if asked := part.get("function_call") or part.get("tool_call"):
        asked = fields_of(asked)
        return call(asked.get("id"), _tool_name(asked), asked.get("args"))
    if answer := part.get("function_response") or part.get("tool_response"):
        answer = fields_of(answer)
        files = [file for one in as_list(answer.get("parts")) for file in _files(fields_of(one))]
        data = answer.get("response")
        parts = [text_of(data)] if part.get("function_response") else provider_output(data)
        return result(answer.get("id"), [*parts, *files], _tool_name(answer))
    if code := part.get("executable_code"):
        return call(fields_of(code).get("id"), "code_execution", fields_of(code).get("code"))
    if run := part.get("code_execution_result"):
        run = fields_of(run)
        return result(run.get("id"), [text_of(run.get("output") or run.get("outcome"))], "code_execution")
    texts = [text_of(part.get("text")), text_of(fields_of(part.get("audio_transcription")).get("text"))]
    if part.get("thought") is True:
        return Piece("agent", "thought", [*thought(*texts).content, *_files(part)])
    if any(texts) or _files(part):
        return said(*texts, *_files(part))
    return said(*provider_output(without(given, _BOOKKEEPING)))


def _tool_name(tool: Fields) -> Any:
    return tool.get("name") or tool.get("tool_name") or tool.get("tool_type")


def _files(part: Fields) -> list[Part]:
    inline, linked = fields_of(part.get("inline_data")), fields_of(part.get("file_data"))
    files: list[Part] = [file_part(inline.get("data"), inline.get("mime_type"))] if inline.get("data") else []
    if uri := linked.get("file_uri"):  # it may be a bare name, such as files/abc
        files.append({"type": "file", "source": {"url": uri, "media_type": linked.get("mime_type")}})
    return files
