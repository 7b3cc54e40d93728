"""Reads the texts in a file, a folder or a zip."""

import json
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple, TypeVar

from ...schemas.errors import SetupError, one_line

P = TypeVar("P", bound=PurePath)

STDIN = Path("-")

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_MAX_UNPACKED_BYTES = 2**30
_CHATGPT_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json")
_CHATGPT_COMPANIONS = {"chat.html", "user.json"}


class Source(NamedTuple):
    name: str  # for messages
    text: str
    stem: str | None = None  # of its file, if it has one
    in_folder: bool = False


def sources_at(path: Path) -> Iterator[Source | SetupError]:
    """An unreadable file is yielded as an error, so that the others are still read."""
    if path == STDIN or not path.is_dir():
        yield from _file(path, in_folder=False)
        return
    files = _wanted([file.relative_to(path) for file in path.rglob("*") if file.is_file()], (*_SUFFIXES, ".zip"))
    if not files:
        yield SetupError(f"{path} holds no {', '.join(_SUFFIXES)} or .zip file")
    for file in files:
        yield from _file(path / file, in_folder=True)


def read_text(path: Path) -> str:
    try:
        data = sys.stdin.buffer.read() if path == STDIN else path.read_bytes()
    except OSError as error:
        raise SetupError(f"cannot read {path}: {error.strerror}") from None
    return decode(data, str(path))


def decode(data: bytes, name: str) -> str:
    try:
        # Bytes that are not UTF-8 are kept, so that they fail their own record and not the file.
        return data.decode(json.detect_encoding(data), "surrogateescape")
    except UnicodeError:
        raise SetupError(f"{name} is not text: save it as UTF-8 JSON Lines") from None


def _file(path: Path, *, in_folder: bool) -> Iterator[Source | SetupError]:
    try:
        if path.suffix.lower() == ".zip":
            yield from _zipped(path)
        elif path == STDIN:
            yield Source("stdin", read_text(path))
        else:
            yield Source(str(path), read_text(path), path.stem, in_folder)
    except SetupError as error:
        yield error


def _zipped(path: Path) -> Iterator[Source]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {PurePosixPath(member.filename): member for member in archive.infolist() if not member.is_dir()}
            if not (wanted := _wanted(list(members), _SUFFIXES)):
                raise SetupError(f"{path} holds no conversations.json or other JSON file")
            for inner in wanted:
                name = f"{path}/{inner}"
                if members[inner].file_size > _MAX_UNPACKED_BYTES:
                    raise SetupError(f"{name} unpacks to more than 1 GiB: unzip it, and send the folder")
                yield Source(name, decode(archive.read(members[inner]), name), inner.stem, in_folder=True)
    except (OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise SetupError(f"cannot read {path}: {one_line(error)}") from None


def _wanted(files: Sequence[P], suffixes: Sequence[str]) -> list[P]:
    """Choose and sort the files to read. In a ChatGPT export, only the conversations are wanted."""
    visible = [file for file in files if not any(part.startswith((".", "__MACOSX")) for part in file.parts)]
    conversations = {file for file in visible if _CHATGPT_CONVERSATIONS.fullmatch(file.name)}
    exports = {file.parent for file in visible if file.name in _CHATGPT_COMPANIONS} & {f.parent for f in conversations}
    others = (file for file in visible if file.suffix.lower() in suffixes and exports.isdisjoint(file.parents))
    return sorted({*conversations, *others})
