"""What every model shares."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Annotated, ClassVar, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from .ids import DEFAULT, User
from .limits import MAX_ID_CHARS

T = TypeVar("T")


def in_parts(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def as_instant(time: datetime) -> datetime:
    """Round to UTC in whole milliseconds, as MongoDB does, so that a time equals itself after a round trip."""
    if time.tzinfo is UTC and not time.microsecond % 1000:
        return time
    time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return time - timedelta(microseconds=time.microsecond % 1000)


def utc_now() -> datetime:
    return as_instant(datetime.now(UTC))


Instant = Annotated[datetime, AfterValidator(as_instant)]
Identifier = Annotated[str, Field(min_length=1, max_length=MAX_ID_CHARS)]


class Model(BaseModel):
    """Fields are snake_case in code and in messages. An alias is a field's name in the stores."""

    model_config = ConfigDict(
        validate_by_name=True, validate_by_alias=True, json_schema_serialization_defaults_required=True
    )

    def compacted(self) -> Self:
        """Save a third of its RAM. Each model has a set of the fields that it was given, and full sets are shared."""
        if len(self.__pydantic_fields_set__) == len(names := _field_names(type(self))):
            object.__setattr__(self, "__pydantic_fields_set__", names)
        for value in filter(None, self.__dict__.values()):
            for part in value.values() if type(value) is dict else value if type(value) is list else (value,):
                if not hasattr(part, "compacted"):  # `isinstance` is slow for models
                    break
                part.compacted()
        return self


@cache
def _field_names(model: type[Model]) -> set[str]:
    return set(model.model_fields)


class Scoped(Model):
    tenant_id: Identifier = DEFAULT
    user_id: Identifier

    @property
    def user(self) -> User:
        return User(self.tenant_id, self.user_id)


class Position(Model):
    """Where a record lies in Kafka."""

    topic: str
    partition: int
    offset: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.partition}] offset {self.offset}"


class Origin(Model):
    """The header of a replayed record: it is processed as if it still lay where it first did."""

    HEADER: ClassVar[str] = "memstream-origin"

    position: Position
    timestamp: float | None

    @model_validator(mode="after")
    def _fits_kafka(self) -> Self:
        topic, partition, offset = dict(self.position).values()
        if not (len(topic) < 250 and 0 <= partition < 2**31 and 0 <= offset < 2**63):
            raise ValueError("no record can lie there")
        return self
