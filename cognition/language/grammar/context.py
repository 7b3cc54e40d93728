"""What earlier turns make of "it", "she" and "them"."""

import re
from dataclasses import dataclass

from ....schemas.facts import Entity, Triple
from ..caches import by_text, by_word
from ..frequency import is_coined, rank
from ..names import is_known_tool
from .phrases import is_person_or_place, read_thing
from .vocabulary import CALENDAR, PHRASE_ENDS, VAGUE_NOUNS

_REMEMBERED_MESSAGES = 2
_EVERYDAY, _UNCOMMON = 3_000, 4_500
_TOKEN = re.compile(r"\w+(?:[-.]\w+)*[+#]*|[^\w\s]")
_NOT_NAMES = PHRASE_ENDS | VAGUE_NOUNS | CALENDAR | {"redacted"}
_ADDRESSES = {",", "hi", "hey", "hello", "thanks", "wow", "bye", "congrats"}
_ASKS_USER = re.compile(
    r"(?:^|[.!] )(?:what|which|where)\b[^.?!]{0,40}? (?P<helper>do|are) you (?P<verb>\w+(?: \w+){0,3}?)"
    r"(?: (?:now|today|at the moment|currently|for \w+))?\?$",
    re.IGNORECASE,
)
_ASKS_FOR_WHOM = re.compile(r"\bwho(?: is| was|'s) (?:(?:it|that|this) for|the (?:client|customer))\?$", re.IGNORECASE)


@dataclass
class Context:
    speaker: Entity
    person: Entity | None = None
    project: Entity | None = None
    thing: str | None = None  # the latest name, if it stood alone
    stem: str = ""  # the start of an answer to the question just asked: "I am using"
    _age: int = 0

    def hear_agent(self, text: str) -> None:
        """The assistant's words state no fact, but the user may go on to say "we already use that"."""
        ending = text[-200:].strip()
        if self.thing is None:
            self.notice(ending)
        if _ASKS_FOR_WHOM.search(ending):
            self.stem = "The client is"
        elif asked := _ASKS_USER.search(ending):
            self.stem = f"I am {asked['verb']}" if asked["helper"].lower() == "are" else f"I {asked['verb']}"

    @property
    def antecedent(self) -> str | None:
        """What "it" stands for. A first name or a place is no candidate."""
        return None if self.thing is None or is_person_or_place(self.thing) else self.thing

    def end_message(self) -> None:
        self.stem, self._age = "", self._age + 1
        if self._age > _REMEMBERED_MESSAGES:
            self.thing = self.project = self.person = None

    def notice(self, clause: str) -> None:
        """Two names in one clause leave "it" unclear, and then it is better left unread."""
        found = set(names_in(clause)) - {self.person and self.person.name}
        if names := {name for name in found if not name.islower()} or found:
            self.thing, self._age = names.pop() if len(names) == 1 else None, 0
            if self.project and self.project.name != self.thing:
                self.project = None
        elif heading := _heading(clause):
            self.thing, self._age = heading, 0

    def learn(self, triple: Triple) -> None:
        for entity in (triple.subject,) if triple.relation == "BUILT_FOR_CLIENT" else (triple.subject, triple.object):
            if entity.kind == "Projects":
                self.project, self.thing, self._age = entity, entity.name, 0
            elif entity.kind == "Identities" and entity != self.speaker and triple.predicate != "works_at":
                self.person, self._age = entity, 0
                self.thing = None if self.thing == entity.name else self.thing


def _heading(clause: str) -> str | None:
    """A clause that only names its subject: "ugh, pointers again"."""
    phrase = read_thing(re.sub(r"^\w+, |^(?:what (?:is|are)|explain) ", "", clause, flags=re.IGNORECASE))
    if phrase is None or phrase.determiner or rank(phrase.head) < _UNCOMMON:
        return None
    return None if re.search(r"\w", phrase.rest.removeprefix(" again")) else phrase.name


@by_word
def _is_tool(token: str) -> bool:
    """In lower case, "express" and "swift" are words first."""
    return is_known_tool(token) and not (token.islower() and token.isalpha() and rank(token) < _EVERYDAY)


@by_text
def names_in(clause: str) -> list[str]:
    names: list[str] = []
    before, joins = "", False
    for token in _TOKEN.findall(clause):
        lower = token.lower()
        capital = bool(before) and token[0].isupper() and before not in _ADDRESSES
        is_name = len(token) > 1 and lower not in _NOT_NAMES and (capital or is_coined(lower) or _is_tool(token))
        if is_name:
            names.append(f"{names.pop()} {token}" if joins and capital else token)
        before, joins = lower, is_name
    return [name for name in names if len(name) <= 80]
