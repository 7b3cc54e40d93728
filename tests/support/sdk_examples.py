"""Values made from an SDK's own types, so that a test covers each member of a union and not only the famous ones."""

import collections.abc
import types
import typing

from pydantic import BaseModel

OPAQUE = "OPAQUE00"  # in every signature and encrypted field
WORDS = "readable"  # in every other string. Both are valid base64


def members(union):
    origin = typing.get_origin(union)
    if origin is typing.Annotated:
        return members(typing.get_args(union)[0])
    if origin in (typing.Union, types.UnionType):
        return [member for choice in typing.get_args(union) for member in members(choice) if member is not type(None)]
    return [union]


def example(kind, field="", depth=0):
    """Fill every field, with the first choice of each union."""
    kind = members(kind)[0]
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Literal:
        return arguments[0]
    if getattr(origin, "_name", None) in ("Required", "NotRequired"):
        return example(arguments[0], field, depth)
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        return [example(arguments[0], field, depth + 1)] if depth < 6 else []
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        hints = {info.alias or name: info.annotation for name, info in kind.model_fields.items()}
    elif isinstance(kind, type) and issubclass(kind, dict):
        hints = typing.get_type_hints(kind)
    elif kind is str:
        return OPAQUE if field.startswith(("signature", "encrypted", "fingerprint")) else WORDS
    else:
        return {int: 1, float: 1.0, bool: True}.get(kind, {"key": WORDS})
    return {name: example(hint, name, depth + 1) for name, hint in hints.items()} if depth < 6 else {}
