"""What has a vector, and which of Milvus's collections holds it."""

from collections.abc import Iterable
from datetime import datetime
from enum import Enum
from typing import NamedTuple

from ..schemas.chains import Chain
from ..schemas.events import Event
from ..schemas.ids import User, digest
from ..schemas.memories import Memory

VECTOR_FIELD = "embedding_vector"


class Space(Enum):
    PASSAGES = ("passage_embeddings", "passage_id")  # a key is the event's, and then the passage's number
    EVENTS = ("stm_embeddings", "page_id")
    CHAINS = ("segment_embeddings", "segment_id")
    MEMORIES = ("memory_embeddings", "memory_id")

    def __init__(self, collection: str, key_field: str) -> None:
        self.collection = collection
        self.key_field = key_field


def memory_group(user: User, scope: str | None) -> str:
    """A memory has no agent, so its `agent_id` in Milvus names the memories that it is compared with."""
    return user.scope_key(scope) if scope else ""


class Passage(NamedTuple):
    """A text that has, or should have, a vector."""

    key: str
    text: str
    user: User
    agent_id: str
    source_id: str  # the id by which users know it
    time: datetime

    @classmethod
    def of(cls, item: Event | Chain | Memory) -> "Passage":
        if isinstance(item, Event):
            return cls(item.key, item.embedded_text, item.user, item.agent_id, item.event_id, item.timestamp)
        if isinstance(item, Chain):
            return cls(item.id, item.summary, item.user, item.agent_id, item.id, item.started_at)
        group = "keyed" if item.key else memory_group(item.user, item.scope)
        return cls(item.id, item.content, item.user, group, item.id, item.valid_from)

    @classmethod
    def within(cls, event: Event, texts: Iterable[str]) -> list["Passage"]:
        whole = cls(event.key, "", event.user, event.agent_id, event.event_id, event.timestamp)
        return [whole._replace(key=f"{event.key}{number:04x}", text=text) for number, text in enumerate(texts)]

    @property
    def text_digest(self) -> str:
        return digest(self.text)
