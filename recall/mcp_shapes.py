"""What the MCP tools take and give. A model reads the descriptions."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..schemas.api import Kind
from ..schemas.facts import Category

_NOT_BLANK = r"\S"

MemoryId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$", description="The id of a `memory` from recall or remember.")]
Key = Annotated[str | None, Field(pattern=_NOT_BLANK, description="The name that a fact was stored under.")]
Scope = Annotated[
    str | None,
    Field(pattern=_NOT_BLANK, description="A compartment, such as a project. Without it, the user's general memory."),
]
ReadScope = Annotated[
    str | None, Field(pattern=_NOT_BLANK, description="A compartment to read besides the user's general memory.")
]
ReadScopes = Annotated[
    list[Annotated[str, Field(pattern=_NOT_BLANK)]] | None, Field(description="To read several compartments at once.")
]
Since = Annotated[str | None, Field(description="An ISO date or time: only what was said from then on.")]
Until = Annotated[str | None, Field(description="An ISO date or time: only what was said up to then, inclusive.")]
AsOf = Annotated[str | None, Field(description="An ISO date, to ask what was true then.")]
Tags = Annotated[list[str] | None, Field(description="Only facts that have all of these tags.")]
Categories = Annotated[list[Category] | None, Field(description="Only facts of these categories.")]
Metadata = Annotated[dict[str, Any] | None, Field(description="Only what was stored with all of these pairs.")]
Now = Annotated[str | None, Field(description='The ISO time that "yesterday" counts from, if not the present.')]
Timezone = Annotated[str | None, Field(description="The user's time zone, such as Europe/Lisbon. UTC if absent.")]
Pinned = Field(description="A pinned fact is in every context, and never fades or gives way to a later one.")


class Turn(BaseModel):
    model_config = ConfigDict(extra="forbid")  # or a turn could name a scope of its own

    role: Literal["user", "assistant"]
    content: str
    name: str | None = Field(default=None, description="Who spoke, if several people did.")
    timestamp: str | None = Field(default=None, description="An ISO time, if it was not said just now.")


class Fact(BaseModel):
    id: str
    content: str
    status: str = Field(description="`superseded` means that a later statement already replaces it.")
    category: Category | None = None
    scope: str | None = None
    key: str | None = None
    pinned: bool = False
    tags: list[str] = Field(default_factory=list)


class Stored(Fact):
    deduplicated: bool = Field(description="It was known already.")


class Listed(BaseModel):
    memories: list[Fact]
    next_cursor: str | None = Field(description="Pass it as `cursor` for older ones. Null at the end.")


class Found(BaseModel):
    kind: Kind = Field(description="`event` is a message, `chain` a past topic, `memory` a fact.")
    id: str
    content: str
    timestamp: str
    role: str | None = Field(description="Who said a message.")
    user_id: str | None = Field(default=None, description="Whose it is: the user's, or that of a team they share.")
    scope: str | None = None
    key: str | None = None
    relevant: bool = Field(default=True, description="Whether it bears on the query.")
    snippet: str | None = Field(default=None, description="The part of a long text that matched.")


class Recalled(BaseModel):
    results: list[Found]
