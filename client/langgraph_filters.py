"""The `filter` of a LangGraph search, as a test of one value."""

import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

Test = Callable[[Any], bool]

_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def value_test(fields: Mapping[str, Any]) -> Test:
    """An unknown operator is refused here, so the error does not depend on what is stored."""
    tests = {name: _test(wanted) for name, wanted in fields.items()}
    return lambda value: isinstance(value, dict) and all(test(_field(value, name)) for name, test in tests.items())


def _test(wanted: Any) -> Test:
    if isinstance(wanted, Mapping):
        if not any(str(name).startswith("$") for name in wanted):
            return value_test(wanted)
        tests = [_comparison(name, operand) for name, operand in wanted.items()]
        return lambda value: all(test(value) for test in tests)
    if isinstance(wanted, list | tuple):
        tests = [_test(element) for element in wanted]
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(tests)
            and all(test(v) for test, v in zip(tests, value, strict=True))
        )
    return lambda value: value == wanted


def _comparison(name: str, operand: Any) -> Test:
    if name in ("$eq", "$ne"):
        return lambda value: (value == operand) == (name == "$eq")
    if name not in _ORDERINGS:
        raise ValueError(f"the filter operator {name!r} is not known: use one of $eq, $ne, {', '.join(_ORDERINGS)}")

    def in_order(value: Any) -> bool:
        with suppress(TypeError, ValueError):
            return _ORDERINGS[name](float(value), float(operand))
        return isinstance(value, str) and isinstance(operand, str) and _ORDERINGS[name](value, operand)

    return in_order


def _field(value: Any, name: str) -> Any:
    """A name with dots is a path, as in LangGraph's SQLite store, unless the value has that very name."""
    if not isinstance(value, dict):
        return None
    first, dot, rest = str(name).partition(".")
    return _field(value.get(first), rest) if dot and name not in value else value.get(name)
