"""Answers of the routes that list what is stored."""

from pydantic import Field

from .base import Instant, Model, Position
from .chains import Status
from .events import EventType, Role
from .keys import Right
from .topics import StageName


class EventView(Model):
    event_id: str
    seq: int
    agent_id: str
    session_id: str
    scope: str | None = None
    role: Role
    type: EventType
    name: str | None
    content: str
    is_cut: bool = Field(default=False, description="Whether `content` is only the start of a very long text.")
    timestamp: Instant
    segment_id: str | None = Field(description="Null while its segment is open.")
    chain_id: str | None
    blob_mime_type: str | None
    metadata: dict[str, str] = Field(default_factory=dict)
    payload: str | None = Field(default=None, description="As base64, if `payloads` was asked for.")


class ChainView(Model):
    id: str
    topic: str
    summary: str
    status: Status
    event_count: int
    heat: float = Field(description="As of now.")
    started_at: Instant | None = None
    last_event_at: Instant | None = None


class ChainPage(Model):
    chains: list[ChainView]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page.")
    total: int | None = Field(description="How many there are in all. Only the first page has it.")


class EventPage(Model):
    events: list[EventView]
    chains: list[ChainView]
    rejected: dict[str, str] = Field(description="By segment id, why the gate rejected it.")
    next_before: int | None = Field(description="Pass it as `before` for earlier events.")


class Timeline(Model):
    events: list[EventView] = Field(description="By `timestamp`, and then in the order of their arrival.")
    chains: list[ChainView]
    rejected: dict[str, str] = Field(description="By segment id, why the gate rejected it.")
    earlier: int = Field(description="How many more there are before these.")
    later: int = Field(description="How many more there are after these.")


class Access(Model):
    """What the caller's credential reaches."""

    tenant_id: str | None = Field(description="Null if a request may name any.")
    user_id: str | None = Field(description="Null if a request may name any.")
    rights: list[Right]


class TenantPage(Model):
    tenant_ids: list[str]
    next_after: str | None = Field(description="Pass it as `after` for the next page.")


class UserPage(Model):
    tenant_id: str
    user_ids: list[str]
    next_after: str | None = Field(description="Pass it as `after` for the next page.")
    tenant_ids: list[str] = Field(
        default_factory=list, description="The first of the tenants that the caller may name."
    )


class ScopePage(Model):
    scopes: list[str]
    next_after: str | None = Field(description="Pass it as `after` for the next page.")


class Changes(Model):
    mark: str = Field(description="It differs once the user has a new event, or a chain or a memory has changed.")
    erasures: int = Field(default=0, description="It differs once an erasure has removed anything of the user's.")
    stored: bool = Field(default=True, description="Whether the user has any event or memory.")


class LetterView(Model):
    id: str
    code: str
    reason: str
    source: Position
    user_id: str | None
    occurred_at: Instant


class Pipeline(Model):
    lag: dict[StageName, int]
    dead_letters: list[LetterView] = Field(description="Newest first.")
    dead_letter_count: int | None = Field(default=None, description="With those that `limit` left out.")
    all_letters_read: bool | None = Field(default=None, description="If false, older ones are not counted.")
