"""Answers of the routes that list what is stored."""

from pydantic import Field

from .base import Instant, Model, Position
from .chains import Status
from .events import EventType, Role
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


class EventPage(Model):
    events: list[EventView]
    chains: list[ChainView]
    rejected: dict[str, str] = Field(description="By segment id, why the gate rejected it.")
    next_before: int | None = Field(description="Pass it as `before` for earlier events.")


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
