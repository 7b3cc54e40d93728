"""Reading a producer's JSON: decoding it, and finding fields however their names are spelled."""

import base64
import codecs
import re
from functools import lru_cache
from typing import Any

import orjson

from .errors import BadInput
from .ids import DEFAULT, User
from .limits import MAX_ID_CHARS, MAX_NESTING, MAX_RECORD_BYTES, MIB

Json = dict[str, Any]

_CONFLUENT_FRAME = re.compile(rb"\0\0...", re.DOTALL)  # a zero, and a schema id in four bytes
_BINARY = re.compile(rb"[\0-\x08\x0e-\x1a]")


def decode_record(value: bytes | None) -> Json:
    if value is None:
        raise BadInput("null_value", "the record's value is null: send a JSON object")
    check_size(len(value), MAX_RECORD_BYTES, "the record")
    if not _CONFLUENT_FRAME.match(value):
        return check_record(parse_json(value))
    try:
        record = parse_json(value[5:])
    except BadInput:
        record = None
    if not isinstance(record, dict):
        raise BadInput(
            "unsupported_format",
            f"the record is framed with Confluent schema id {int.from_bytes(value[1:5])}, and is not JSON: "
            "Avro and Protobuf are read only from Kafka, by workers that have MEMSTREAM_SCHEMA_REGISTRY_URL set",
        )
    return check_record(record)


def parse_json(value: bytes) -> Any:
    try:
        return orjson.loads(value.removeprefix(codecs.BOM_UTF8))
    except orjson.JSONDecodeError as error:
        hint = "; it is binary, and Avro and Protobuf need a schema registry" if _BINARY.search(value, 0, 200) else ""
        raise BadInput(
            "invalid_json", f"the record is not JSON in UTF-8: {error.msg}, at character {error.pos + 1}{hint}"
        ) from None


def check_record(record: object) -> Json:
    if record is None:
        raise BadInput("null_value", "the record is JSON null: send a JSON object")
    if not isinstance(record, dict):
        raise BadInput("not_an_object", f"the record is {describe(record)}: send one JSON object a record")
    level: list[Any] = [record]
    for _ in range(MAX_NESTING):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return record
    raise too_deep()


def too_deep() -> BadInput:
    return BadInput("too_deep", f"the record nests more than {MAX_NESTING} levels: flatten it, or send it as `payload`")


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise BadInput("too_large", f"{what} is {size:,} bytes, over the limit of {limit / MIB:g} MiB: split it")


def check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise BadInput("too_large", f"there are {count:,} {what}, over the limit of {limit:,}: split the record")


def describe(value: object) -> str:
    names = {dict: "an object", list: "an array", str: "a string", bool: "a boolean", type(None): "null"}
    return names.get(type(value), "a number")


def as_text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def decode_base64(text: object, what: str) -> bytes:
    """Takes the standard and the URL-safe alphabet, with or without padding and line breaks."""
    if isinstance(text, str):
        compact = "".join(text.split()).rstrip("=")
        try:
            return base64.b64decode(compact + "=" * (-len(compact) % 4), altchars=b"-_", validate=True)
        except ValueError:
            pass
    raise BadInput("bad_base64", f"{what} is not base64: encode the bytes as base64, or send text as `content`")


def fold(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")


_fold_own = lru_cache(maxsize=1_000)(fold)  # for the names in our code, which each record is asked for


def replace_field(record: Json, field: str, value: Any) -> Json:
    """Return a copy with `field` set, and its other spellings removed."""
    return {name: item for name, item in record.items() if fold(name) != fold(field)} | {field: value}


class Fields:
    """An object in which `user_id`, `userId` and `User-ID` are one field, and null or "" means absent."""

    def __init__(self, record: Json) -> None:
        self._spellings: dict[str, list[tuple[str, Any]]] = {}
        for name, value in record.items():
            if value is not None and value != "":
                self._spellings.setdefault(fold(name), []).append((name, value))

    def get(self, field: str) -> Any:
        if not (spellings := self._spellings.get(_fold_own(field))):
            return None
        (name, value), *others = spellings
        for other_name, other_value in others:
            if other_value != value:
                raise BadInput("ambiguous_field", f"`{name:.80}` and `{other_name:.80}` differ: send only one of them")
        return value

    def identifier(self, field: str) -> str | None:
        value = self.get(field)
        if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53:
            value = int(value)  # larger ones have lost digits, and could name somebody else
        if isinstance(value, int) and not isinstance(value, bool):
            value = str(value)
        if value is not None and not isinstance(value, str):
            raise BadInput("bad_field", f"`{field}` is {describe(value)} that cannot be an id: send it as a string")
        if value is not None and len(value) > MAX_ID_CHARS:
            raise BadInput("too_large", f"`{field}` is longer than {MAX_ID_CHARS} characters: shorten it")
        return value if value and value.strip() else None

    def user(self) -> User:
        if (user_id := self.identifier("user_id")) is None:
            raise BadInput("missing_user", "`user_id` is missing or empty: say whose memory this is")
        return User(self.identifier("tenant_id") or DEFAULT, user_id)
