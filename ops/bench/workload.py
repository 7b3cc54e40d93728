"""The events and queries of a benchmark."""

import random
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path
from typing import Self

import orjson

from ...cognition.language.text import sentences
from ...schemas.base import Model
from ...schemas.errors import SetupError
from ...schemas.events import EventType, Role
from ...schemas.ids import DEFAULT, User
from ..evaluation.recall import Conversation, read_conversations
from ..importing.importer import Importer
from ..importing.sources import Source
from . import texts

FEWEST_EVENTS = 100
SEARCHED_EVENTS = 1_000
SESSION_TURNS = 22

_SEARCHES = 300
_FEWEST_QUERIES = 20
_LONGEST_LINE = 50_000_000
_WARM_UP = (
    "I moved to Oslo {} years ago, and I work as a nurse at the city hospital.",
    "Which of the {} ferries leaves first on Mondays?",
    "I prefer tea to coffee, and I am allergic to {} kinds of nuts.",
    "Actually I live in Bodo now, at number {}.",
)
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
            session = 0 if one_session else place // SESSION_TURNS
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
        return cls(turns=turns, queries=invented_queries(rng))

    @classmethod
    def read(cls, path: Path, most: int | None = None) -> Self:
        """Use the texts of the first `most` events. A file with no questions is asked the starts of some of them."""
        importer = Importer({"user_id": "me"})
        conversations = read_conversations(path) if _has_questions(path) else []
        imported = importer.read(_as_source(conversations)) if conversations else importer.read_paths([path])
        turns: list[Turn] = []
        for event in islice((one.event for one in imported if one.event.text.strip()), most):
            own = {"user_id": "/".join(event.user)[-200:], "event_id": f"e-{len(turns)}", "content": event.text}
            turns.append(Turn.model_validate(dict(event) | own))
        if len(turns) < FEWEST_EVENTS:
            raise SetupError(f"{path} has {len(turns)} events with text, and a benchmark needs {FEWEST_EVENTS}")
        queries = _questions(conversations, min(SEARCHED_EVENTS, len(turns)))
        if len(queries) < _FEWEST_QUERIES:
            sample = random.Random(0).choices(turns, k=500)
            queries += [" ".join(turn.content.split()[:10])[:200] for turn in sample]
        return cls(turns=turns, queries=list(dict.fromkeys(queries)))

    @property
    def user_ids(self) -> list[str]:
        return list(dict.fromkeys(turn.user_id for turn in self.turns))

    @property
    def searched_events(self) -> int:
        """The size of the user whom both we and the peers search."""
        return min(SEARCHED_EVENTS, len(self.turns))

    @property
    def timed_queries(self) -> list[str]:
        """The first loads the user, and does not count."""
        return self.queries[: 1 + min(_SEARCHES, self.searched_events // 2)]

    def repeated_sentences(self) -> float:
        """Return the share of the sentences that a cache of unlimited size would have seen before."""
        found = [sentence for turn in self.turns for sentence in sentences(turn.content)]
        return 1 - len(set(found)) / len(found)

    def of_one_user(self, user_id: str, events: int) -> list[Turn]:
        """Give one conversation after another to one user. Texts repeat only if there are too few."""
        turns = []
        for number, turn in enumerate(islice(cycle(sorted(self.turns, key=lambda turn: turn.user_id)), events)):
            ids = {"user_id": user_id, "event_id": f"e-{number}"}
            turns.append(turn.model_copy(update=ids | {"session_id": f"{turn.user_id}/{turn.session_id}"[-200:]}))
        return turns


def for_new_users(turns: Sequence[Turn], prefix: str) -> list[Turn]:
    return [turn.model_copy(update={"user_id": prefix + turn.user_id}) for turn in turns]


def invented_queries(rng: random.Random) -> list[str]:
    return list(dict.fromkeys(texts.query(rng.choice(texts.NAMES[:2]), rng) for _ in range(1_000)))


def warm_up_turns(prefix: str) -> list[Turn]:
    """Enough users to reach every partition. No sentence is one of a workload's."""
    return [
        Turn(user_id=f"{prefix}-{user}", event_id=f"e-{n}", session_id="s", name=None, content=text, timestamp=_START)
        for user in range(16)
        for n, text in enumerate(line.format(user + 2) for line in _WARM_UP)
    ]


def _has_questions(path: Path) -> bool:
    """Whether it is a file for `eval recall`."""
    if not path.is_file():  # a pipe can be read only once
        return False
    try:
        with path.open(encoding="utf-8-sig") as file:
            first = orjson.loads(file.readline(_LONGEST_LINE))
    except (OSError, ValueError):
        return False
    return isinstance(first, dict) and first.keys() >= {"turns", "questions"}


def _as_source(conversations: Sequence[Conversation]) -> Source:
    """Each conversation is one user, and the users' names sort in the order of the file."""
    lines = (
        orjson.dumps({"user_id": f"{number:06}"} | turn.model_dump(by_alias=True)).decode()
        for number, conversation in enumerate(conversations)
        for turn in conversation.turns
    )
    return Source.of_text("turn", "\n".join(lines))


def _questions(conversations: Sequence[Conversation], events: int) -> list[str]:
    """Return the questions that the first `events` turns answer."""
    found = []
    for conversation in conversations:
        held = {turn.id for turn in conversation.turns[:events]}
        found += [one.question for one in conversation.questions if held.issuperset(one.evidence)]
        events -= len(held)
    return found
