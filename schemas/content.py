"""An event's `content` and `tool_calls`, in the shapes that OpenAI's and Anthropic's chat formats give them.

Fingerprints come from this reading, so a new shape belongs in `messages`, which translates it for this module.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from .errors import BadInput
from .events import Attachment, Binary, ToolCall
from .fields import Fields, Json, as_text, check_count, decode_base64, describe, fold
from .limits import MAX_ID_CHARS, MAX_PARTS, MAX_TOOL_CALLS, MAX_URL_CHARS

_DATA_URL = re.compile(r"data:([^;,]{0,200})(?:;[^;,]{1,100}){0,5};base64,")
_TEXT_KINDS = {"text", "inputtext", "outputtext"}
_MEDIA_KINDS = {"image", "imageurl", "inputimage", "audio", "inputaudio", "video", "file", "inputfile", "document"}
# What a chat format puts in a part besides its words.
_FORMAT_FIELDS = {
    "type",
    "text",
    "cachecontrol",
    "annotations",
    "detail",
    "url",
    "imageurl",
    "source",
    "inputaudio",
    "file",
    "filedata",
}


@dataclass
class Content:
    texts: list[str] = field(default_factory=list)
    links: list[Attachment] = field(default_factory=list)
    binaries: list[Binary] = field(default_factory=list)
    tool_calls: list[ToolCall] = field(default_factory=list)
    answers_call: str | None = None  # set, maybe to "", when a part is a tool's result


def read_content(value: Any, tool_calls: Any) -> Content:
    content = Content()
    _add_parts(content, value)
    for call in as_list(tool_calls):
        content.tool_calls.append(_tool_call(call))
    check_count(len(content.tool_calls), MAX_TOOL_CALLS, "tool calls")
    check_count(len(content.links) + len(content.binaries), MAX_PARTS, "attachments")
    return content


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _add_parts(content: Content, value: Any) -> None:
    parts = as_list(value)
    if not are_parts(parts):
        content.texts.append(as_text(value))  # plain data, such as a tool's answer
        return
    for part in parts:
        if isinstance(part, str):
            content.texts.append(part)
        else:
            _add_part(content, part)


def are_parts(values: list[Any]) -> bool:
    return all(isinstance(part, str) or (isinstance(part, dict) and _is_part(part)) for part in values)


def _is_part(value: Json) -> bool:
    names = {fold(name) for name in value}
    return "type" in names or names == {"text"}


def kind_of(part: Fields) -> str:
    return fold(str(part.get("type") or "text"))


def is_tool_result(part: Any) -> bool:
    return isinstance(part, dict) and kind_of(Fields(part)) == "toolresult"


def _add_part(content: Content, given: Json) -> None:
    """Data can look like a part by chance, so whatever is not understood is kept as text."""
    part = Fields(given)
    kind = kind_of(part)
    if kind in ("tooluse", "toolcall"):
        content.tool_calls.append(_named_call(part, part))
    elif kind == "toolresult":
        content.answers_call = part.identifier("tool_use_id") or part.identifier("tool_call_id") or ""
        _add_parts(content, part.get("content"))
    elif kind in _TEXT_KINDS or (kind in _MEDIA_KINDS and _add_media(content, part)):
        rest = {
            name: item for name, item in given.items() if fold(name) not in _FORMAT_FIELDS and item not in (None, "")
        }
        if kind in _TEXT_KINDS:  # nothing else has taken its link
            rest |= {name: value for name, value in given.items() if fold(name) in ("url", "source", "file")}
        content.texts += [as_text(text) for text in (part.get("text"), rest) if text not in (None, {})]
    else:
        content.texts.append(as_text(given))


def _add_media(content: Content, part: Fields) -> bool:
    source = part.get("image_url") or part.get("source") or part.get("input_audio") or part.get("file")
    media = Fields(source) if isinstance(source, dict) else part
    url = source if isinstance(source, str) else media.get("url") or media.get("file_data")
    if isinstance(url, str) and (inline := _DATA_URL.match(url)):
        content.binaries.append(Binary(decode_base64(url[inline.end() :], "a data URL"), inline[1] or None))
    elif isinstance(url, str):
        if len(url) > MAX_URL_CHARS:
            raise BadInput("too_large", f"a part's URL is longer than {MAX_URL_CHARS:,} characters: shorten it")
        mime_type = source.get("media_type") if isinstance(source, dict) else None
        content.links.append(
            Attachment(kind="part", uri=url, mime_type=as_text(mime_type or "")[:MAX_ID_CHARS] or None)
        )
    elif media.get("data") and (media.get("type") == "base64" or part.get("input_audio")):
        content.binaries.append(Binary(decode_base64(media.get("data"), "a part"), media.identifier("media_type")))
    else:
        return False
    return True


def _tool_call(value: Any) -> ToolCall:
    if not isinstance(value, dict):
        raise BadInput("bad_field", f"a tool call is {describe(value)}: send objects with `name` and `arguments`")
    call = Fields(value)
    function = call.get("function")
    return _named_call(call, Fields(function) if isinstance(function, dict) else call)


def _named_call(call: Fields, function: Fields) -> ToolCall:
    arguments = next((v for name in ("arguments", "input", "args") if (v := function.get(name)) is not None), "")
    name = as_text(function.get("name") or "tool")[:MAX_ID_CHARS]
    return ToolCall(id=call.identifier("id") or "", name=name, arguments=as_text(arguments))
