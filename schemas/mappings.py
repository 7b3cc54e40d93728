"""Reading other people's topics: how a record of another shape becomes an event."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from .base import Model
from .errors import BadInput, SetupError, one_line
from .fields import Json, as_text

EventField = Literal[
    "event_id", "tenant_id", "user_id", "agent_id", "session_id", "scope", "role", "type", "name", "content",
    "timestamp", "metadata", "tool_calls", "tool_call_id", "payload", "mime_type", "messages",
]  # fmt: skip


def _compiles(expression: str) -> str:
    import jmespath  # the small install of the client imports this module, and has no jmespath
    from jmespath.exceptions import JMESPathError

    try:
        jmespath.compile(expression)
    except JMESPathError as error:
        raise ValueError(f"it is not JMESPath ({one_line(error)})") from None
    return expression


Expression = Annotated[str, AfterValidator(_compiles)]


class TopicMapping(Model):
    model_config = Model.model_config | {"extra": "forbid"}

    filter: Expression | None = None
    fields: dict[EventField, Expression]
    values: dict[EventField, dict[str, str]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _can_give_an_event(self) -> Self:
        if "user_id" not in self.fields or not self.fields.keys() & {"content", "messages", "payload", "tool_calls"}:
            raise ValueError("`fields` needs user_id, and one of content, messages, payload and tool_calls")
        if "messages" not in self.fields and (unmapped := self.values.keys() - self.fields.keys()):
            raise ValueError(f"`values` has {min(unmapped)}, which `fields` does not give")
        return self

    def apply(self, record: Json, key: bytes | None = None) -> Json | None:
        """Return the record as an event, or None if the filter skips it."""
        record = {"_key": key and key.decode(errors="replace")} | record
        if self.filter and _search(f"!({self.filter})", record, "filter"):
            return None
        event = self._translated({name: _search(expression, record, name) for name, expression in self.fields.items()})
        if isinstance(messages := event.get("messages"), list):
            event["messages"] = [self._translated(each) if isinstance(each, dict) else each for each in messages]
        return event

    def _translated(self, event: Json) -> Json:
        return event | {
            name: table.get(as_text(event[name]), event[name]) for name, table in self.values.items() if name in event
        }


def _search(expression: str, record: Json, name: str) -> Any:
    import jmespath
    from jmespath.exceptions import JMESPathError

    try:
        return jmespath.search(expression, record)
    except (JMESPathError, TypeError, ValueError, ArithmeticError) as error:  # its message would quote the record
        reason = f"the mapping's expression for `{name}` fails on this record with {type(error).__name__}"
        raise BadInput("mapping_failed", f"{reason}: correct it, then run `memstream dlq replay`") from None


class _File(Model):
    model_config = Model.model_config | {"extra": "forbid"}

    topics: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")], TopicMapping]


def read_mappings(path: Path) -> dict[str, TopicMapping]:
    try:
        return _File.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig"))).topics
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(str(part) for part in first["loc"] if part != "[key]")
        hint = '; quote a topic\'s name that has dots, as [topics."a.b"]' if first["loc"][2:] == ("fields",) else ""
        raise SetupError(f"{path}: {where}: {first['msg'].removeprefix('Value error, ')}{hint}") from None
    except (OSError, ValueError) as error:
        raise SetupError(f"{path} is not TOML in UTF-8: {one_line(error)}") from None
