"""One request, ready to be sent any number of times, and how to read its answer. Nothing here does I/O."""

import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import httpx
from pydantic import ValidationError

from ..schemas.api import Problem
from .errors import MemstreamError
from .wire import as_query

T = TypeVar("T")
Page = TypeVar("Page")


@dataclass(frozen=True)
class Call(Generic[T]):
    method: str
    path: str
    parse: Callable[[bytes], T]
    query: Mapping[str, Any] = field(default_factory=dict)
    body: bytes | None = None
    write_id: str | None = None
    repeatable: bool = True  # false for a write that cannot carry an id
    pending: str | None = None  # what to say of a 202, if that is not success
    also_answers: int | None = None  # an error's status that comes with the usual answer

    @property
    def url(self) -> str:
        return f"/api/v1/{self.path}?{as_query(self.query)}".removesuffix("?")

    def read(self, response: httpx.Response) -> T:
        if response.status_code == 202 and self.pending:
            raise MemstreamError("pending", self.pending, 202, body=response.text, write_id=self.write_id)
        if response.is_success or response.status_code == self.also_answers:
            try:
                return self.parse(response.content)
            except ValidationError:
                pass
        raise self.failure(response)

    def failure(self, response: httpx.Response) -> MemstreamError:
        status = response.status_code
        try:
            problem = Problem.model_validate_json(response.content)
        except ValidationError:
            problem = Problem(code="unreachable", message=f"something other than memstream answered, with {status}")
        seconds = response.headers.get("Retry-After", "")  # a proxy may give a date instead
        retry_after = int(seconds) if seconds.isdecimal() else None
        return MemstreamError(
            problem.code, problem.message, status, problem.field, response.text, retry_after, self.write_id
        )


@dataclass(frozen=True)
class Pages(Generic[Page, T]):
    """A listing. `split` gives a page's items, and the value of the query's `cursor` field for the next page."""

    call: Call[Page]
    cursor: str
    split: Callable[[Page], tuple[Iterable[T], str | int | None]]

    def read(self, page: Page) -> tuple[Iterable[T], "Pages[Page, T] | None"]:
        items, place = self.split(page)
        following = replace(self.call, query={**self.call.query, self.cursor: place})
        return items, None if place is None else replace(self, call=following)


def write_id(given: str | None) -> str:
    """The id is made once for a call, so every attempt carries the same one. The API reads a blank id as none."""
    return given if given is not None and str(given).strip() else uuid.uuid4().hex
