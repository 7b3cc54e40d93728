"""What the functions that build calls share."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, TypeVar

from pydantic import BaseModel

from ..schemas.api import MAX_QUERY_CHARS
from .call import Call, write_id
from .defaults import Defaults
from .wire import as_body

T = TypeVar("T", bound=BaseModel)

Time = datetime | date | str


@dataclass(frozen=True)
class Calls:
    defaults: Defaults

    def _get(self, path: str, answer: type[T], user_id: str | None, **query: Any) -> Call[T]:
        return Call("GET", path, answer.model_validate_json, self.defaults.owner(user_id) | query)

    def _post(self, path: str, answer: type[T], user_id: str | None, **fields: Any) -> Call[T]:
        return Call("POST", path, answer.model_validate_json, body=as_body(self.defaults.owner(user_id) | fields))

    def _command(
        self, method: str, path: str, answer: type[T], user_id: str | None, command_id: str | None, **fields: Any
    ) -> Call[T]:
        command_id = write_id(command_id)
        fields |= self.defaults.owner(user_id) | {"command_id": command_id}
        # Some proxies drop the body of a DELETE.
        query, body = (fields, None) if method == "DELETE" else ({}, as_body(fields))
        pending = f"Kafka has the command, and it will run; pass command_id={command_id!r} to wait for it again"
        return Call(method, path, answer.model_validate_json, query, body, command_id, pending=pending)


def as_list(values: Iterable[str] | None) -> list[str] | None:
    """One string is a sequence of strings too, and is meant as one value."""
    return None if values is None else [values] if isinstance(values, str) else [*values]


def as_search_query(said: str) -> str:
    """Make a message fit for a query. Of a very long one, take its start and its end."""
    if len(said) > MAX_QUERY_CHARS:
        said = said[: MAX_QUERY_CHARS // 2] + said[-MAX_QUERY_CHARS // 2 :]
    return said.encode(errors="replace").decode().strip()
