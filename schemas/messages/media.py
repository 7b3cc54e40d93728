"""Text and files, which every SDK spells a little differently, and what tools return."""

import base64
import re
from collections.abc import Collection
from typing import Any

from ..content import are_parts, as_list, kind_of
from ..errors import BadInput
from ..fields import Fields, Json, as_text, fold
from .pieces import Part, fields_of, text_of, without

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]{0,30}:")  # base64 has no colon
_DATA_URL = re.compile(r"data:[\w.+/-]{1,200};base64,[\w+/=-]+")
_CIPHERTEXT = re.compile(r"[\w+/=-]{32,}")
_TEXT_KINDS = {"text", "inputtext", "outputtext"}
_MEDIA_KINDS = {
    *("image", "audio", "video", "file", "document", "textplain", "media", "computerscreenshot"),
    *("inputimage", "inputaudio", "inputvideo", "inputfile", "imagedata", "imageurl", "filedata", "fileurl"),
}
# What SDKs put beside a part's words for their own use.
_BOOKKEEPING = {
    *("id", "index", "state", "phase", "extras", "logprobs", "citations", "parsed", "parsedoutput", "signature"),
    *("thoughtsignature", "provideroptions", "providermetadata", "promptcachebreakpoint", "transformations"),
}
_ALSO_IN_DATA = {"id", "index", "state", "phase", "citations", "signature"}  # a tool may mean these
_LANGCHAIN_ID = "lc_"
_SOURCES = ("base64", "data", "image", "file_data", "file_url", "image_url", "video_url", "url")
_CAPTIONS = ("filename", "title", "context", "text")
_FORMAT = ("type", "source_type", "media_type", "mime_type", "detail", "cache_control", "file_id")


def file_part(source: Any, mime_type: Any = None) -> Json:
    """`source` is a URL, or the bytes as base64."""
    if isinstance(source, str) and _URL.match(source):
        return {"type": "file", "source": {"type": "url", "url": source, "media_type": mime_type}}
    return {"type": "file", "source": {"type": "base64", "data": _as_base64(source), "media_type": mime_type}}


def read_part(given: Json, *, from_tool: bool = False) -> list[Part] | None:
    """Return None unless it is text or a file that the plain reader would read badly."""
    part, bookkeeping = Fields(given), _BOOKKEEPING
    if from_tool and not text_of(part.get("id")).startswith(_LANGCHAIN_ID):
        bookkeeping = _BOOKKEEPING - _ALSO_IN_DATA
    kind = kind_of(part)
    if kind == "refusal" and isinstance(part.get("refusal"), str):
        return [part.get("refusal")]
    if kind not in _TEXT_KINDS | _MEDIA_KINDS:
        return None
    if kind in _MEDIA_KINDS and (media := _read_media(given, part, bookkeeping)):
        return media
    holds = ("source", "file", "file_id", *_SOURCES) if kind in _MEDIA_KINDS else ("text",)
    if any(fold(name) in bookkeeping for name in given) and any(part.get(name) is not None for name in holds):
        return [without(given, bookkeeping)]
    return None


def tool_output(value: Any) -> list[Part]:
    """Read text and files. Anything else is the tool's data, even if it looks like a call or a thought."""
    if not are_parts(as_list(value)):
        return [text_of(value)]
    parts: list[Part] = []
    for part in as_list(value):
        if isinstance(part, str):
            parts.append(part)
        else:
            is_plain = kind_of(Fields(part)) in _TEXT_KINDS | _MEDIA_KINDS
            parts += read_part(part, from_tool=True) or [part if is_plain else as_text(_unencrypted(part))]
    return parts


def provider_output(value: Any) -> list[Part]:
    """Read what a model's provider made. Files in it become attachments, and what only it can read is left out."""
    files: list[Part] = []

    def clean(item: Any) -> Any:
        if isinstance(item, list):
            return [clean(one) for one in item]
        if isinstance(item, str) and _DATA_URL.fullmatch(item):
            files.append(file_part(item))
            return "[file]"
        if not isinstance(item, dict):
            return item
        if item.get("type") == "base64" and isinstance(item.get("data"), str):
            files.append(file_part(item["data"], item.get("media_type")))
            return without(item, ["data"])
        return {name: clean(one) for name, one in item.items() if one is not None and not is_opaque(name)}

    cleaned = clean(value)
    return [text_of(cleaned) if cleaned not in ({}, []) else "", *files]


def is_opaque(field: str) -> bool:
    return fold(field).startswith("encrypted") or fold(field) in ("signature", "thoughtsignature")


def has_ciphertext(part: Json) -> bool:
    """A person's or a function's `signature` is short, or has spaces."""
    return any(
        is_opaque(name) and (name != "signature" or _CIPHERTEXT.fullmatch(text_of(one))) for name, one in part.items()
    )


def _unencrypted(part: Json) -> Json:
    """A `signature` stays, since in a tool's data it may well be a function's or a person's."""
    return {name: value for name, value in part.items() if fold(name) != "encryptedcontent"}


def _read_media(given: Json, part: Fields, bookkeeping: Collection[str]) -> list[Part] | None:
    inner = fields_of(part.get("source") or part.get("file"))
    source_field = next((name for name in _SOURCES if part.get(name)), "")
    source, mime_type = part.get(source_field), part.get("media_type") or part.get("mime_type")
    if inner.get("type") == "text":  # Anthropic's document of plain text
        parts: list[Part] = [text_of(inner.get("data"))]
    elif inner.get("type") == "content":
        parts = tool_output(inner.get("content"))
    elif inner.get("file_data"):  # OpenAI's chat format
        parts = [file_part(inner.get("file_data")), text_of(inner.get("filename"))]
    elif source_field == "url" and not mime_type:
        return None
    elif isinstance(source, str) or (source and source_field in ("data", "image")):
        parts = [file_part(source, mime_type)]
    elif part.get("text") and kind_of(part) == "textplain":
        parts = []
    else:
        return None
    captions = [text_of(part.get(name)) for name in _CAPTIONS]
    rest = without(given, (source_field, "source", "file", *_CAPTIONS, *_FORMAT, *bookkeeping))
    return [one for one in (*captions, *parts, as_text(rest) if rest else "") if one]


def _as_base64(source: Any) -> Any:
    """JavaScript writes a Buffer as {"type": "Buffer", "data": [...]}, and a Uint8Array as {"0": 137, ...}."""
    if not isinstance(source, dict):
        return source
    try:
        numbers = source["data"] if source.get("type") == "Buffer" else [source[str(n)] for n in range(len(source))]
        return base64.b64encode(bytes(list(numbers))).decode()
    except (KeyError, TypeError, ValueError):
        raise BadInput("bad_base64", "a file's data is an object: send base64 or a URL") from None
