"""The events and queries of a benchmark."""

import random
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from typing import Self

from ...schemas.base import Model
from ...schemas.errors import SetupError
from ...schemas.events import EventType, Role
from ...schemas.ids import DEFAULT, User
from ..importing.importer import Importer
from . import texts

FEWEST_EVENTS = 100

_SESSION_TURNS = 22
_START = datetime(2025, 1, 6, 18, tzinfo=UTC)


class Turn(Model):
    """An event, as a producer would publish it."""

    user_id: str
    event_id: str
    session_id: str
    role: Role = "user"
    type: EventType = "message"
    name: str | None
    content: str
    timestamp: datetime | None

    @property
    def user(self) -> User:
        return User(DEFAULT, self.user_id)

    @property
    def embedded_text(self) -> str:
        return f"{self.name}: {self.content}" if self.name else self.content


class Workload(Model):
    turns: list[Turn]
    queries: list[str]

    @classmethod
    def invented(cls, events: int, users: int, *, one_session: bool = False, seed: int = 0) -> Self:
        """The users speak in turn, as live traffic would."""
        rng, used = random.Random(seed), set[str]()
        names = texts.NAMES[0], texts.NAMES[1]
        talks = [texts.turns(names, rng, used) for _ in range(users)]
        turns = []
        for number in range(events):
            place, user = divmod(number, users)
            session = 0 if one_session else place // _SESSION_TURNS
            name, content = next(talks[user])
            turns.append(
                Turn(
                    user_id=f"user-{user}",
                    event_id=f"e-{number}",
                    session_id=f"s-{session}",
                    name=name,
                    content=content,
                    timestamp=_START + timedelta(days=session, seconds=20 * place),
                )
            )
        return cls(turns=turns, queries=[texts.query(rng.choice(names), rng) for _ in range(500)])

    @classmethod
    def read(cls, path: Path) -> Self:
        """Only the texts of the events are used. The queries are the starts of some of them."""
        turns: list[Turn] = []
        importer = Importer({"user_id": "me"})
        for event in (imported.event for imported in importer.read_paths([path]) if imported.event.text.strip()):
            own = {"user_id": "/".join(event.user)[-200:], "event_id": f"e-{len(turns)}", "content": event.text}
            turns.append(Turn.model_validate(dict(event) | own))
        if len(turns) < FEWEST_EVENTS:
            raise SetupError(f"{path} has {len(turns)} events with text, and a benchmark needs {FEWEST_EVENTS}")
        sample = random.Random(0).choices(turns, k=500)
        return cls(turns=turns, queries=[" ".join(turn.content.split()[:10])[:200] for turn in sample])

    def of_one_user(self, user_id: str, events: int) -> list[Turn]:
        """Give one conversation after another to one user. Texts repeat only if there are too few."""
        turns = []
        for number, turn in enumerate(islice(cycle(sorted(self.turns, key=lambda turn: turn.user_id)), events)):
            ids = {"user_id": user_id, "event_id": f"e-{number}"}
            turns.append(turn.model_copy(update=ids | {"session_id": f"{turn.user_id}/{turn.session_id}"[-200:]}))
        return turns


def for_new_users(turns: Sequence[Turn], prefix: str) -> list[Turn]:
    return [turn.model_copy(update={"user_id": prefix + turn.user_id}) for turn in turns]
