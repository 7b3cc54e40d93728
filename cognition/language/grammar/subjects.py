"""Whom a clause is about, and who the people in it are to the speaker."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ....schemas.facts import Entity, Triple
from ..frequency import is_unlisted
from .context import Context
from .phrases import is_well_known
from .verbs import Meaning
from .vocabulary import ADVERBS, CALENDAR, PEOPLE, PETS, PREPOSITIONS, PROFESSIONALS

ADVERB = "|".join(sorted(ADVERBS))
_BEINGS = "|".join(sorted((PEOPLE | PETS) - {"client", "customer"}))
_ROLE = rf"(?i:my|our) (?:[a-z-]+ ){{0,2}}?(?P<role>{_BEINGS})\b(?!'s)"
_NAME = r"(?!I\b)[A-ZÀ-Þ][\w-]{1,30}(?: (?!I\b)[A-ZÀ-Þ][\w-]{1,30}){0,2}\b(?!'s)"
_IN_PASSING = re.compile(rf"\b{_ROLE}(?:,? (?:called |named )?)(?P<name>{_NAME}|[a-z]{{3,30}}\b)")
_EQUATIONS = [
    re.compile(rf"{_ROLE}(?:'s name)? is (?:called |named )?(?P<name>{_NAME})(?=\W*$|,| and )"),
    re.compile(rf"(?P<name>{_NAME}) is {_ROLE}"),
]
_LEAD_IN = re.compile(
    rf"(?:(?:{ADVERB}|and|but|well|yes|yeah|oh|ok|okay|hi|hey|btw|fyi|anyway|plus|today|I think|because|since)[,!]? "
    rf"|(?:{'|'.join(sorted(PREPOSITIONS))}|last|this|these) (?:[\w'-]+ ){{0,4}}?[\w'-]+(?:, | (?=I |we ))"
    r"|[\w'-]+(?: [\w'-]+){0,2}, ){1,3}(?=(?:I|we|my|our|he|she|it) )",
    re.I,
)
_SPEAKER = re.compile(r"(?:(?:\w+ ){1,3}& I|I|we|(?:my|our) (?:team|company)) ", re.I)
_PRONOUN = re.compile(r"(?:(s?he)|it) ", re.I)
_RELATIVE = re.compile(rf"{_ROLE} ")
_NAMED = re.compile(rf"({_NAME}) (?=(?:(?:{ADVERB}) )*[a-z]+s )")  # the verb agrees with one person or thing


class Subject(NamedTuple):
    entity: Entity | None  # None if it is a pronoun for nobody known
    rest: str  # what is said of it
    is_person: bool = False  # one other than the speaker
    is_speaker: bool = False


def find_subject(clause: str, context: Context) -> Subject | None:
    text = clause[lead_in.end() :] if (lead_in := _LEAD_IN.match(clause)) else clause
    if speaker := _SPEAKER.match(text):
        return Subject(context.speaker, text[speaker.end() :], is_speaker=True)
    if pronoun := _PRONOUN.match(text):
        is_person = bool(pronoun[1])
        return Subject(context.person if is_person else context.project, text[pronoun.end() :], is_person)
    if (named := _IN_PASSING.match(text)) and _is_name(named["name"]):
        return Subject(_person(named["name"]), text[named.end() :].lstrip(", "), is_person=True)
    if relative := _RELATIVE.match(text):
        return Subject(_person(relative["role"]), text[relative.end() :], is_person=True)
    if named := _NAMED.match(text):
        return _named_subject(named[1], text[named.end() :], context)
    return None


def _named_subject(name: str, rest: str, context: Context) -> Subject | None:
    if context.person and name == context.person.name:
        return Subject(context.person, rest, is_person=True)
    if (context.project and name == context.project.name) or re.match(r"is (?:built|written) |runs on ", rest):
        return Subject(Entity(name=name, kind="Projects"), rest)
    # Any word has a capital at the start of a sentence, so only one that English lacks is taken for a name.
    first = name.partition(" ")[0].lower()
    return Subject(_person(name), rest, is_well_known(first)) if is_unlisted(first) else None


def read_people(clause: str, speaker: Entity) -> Iterator[Triple]:
    """ "My wife Mira" tells who Mira is, whatever the rest of the clause does."""
    for match in _IN_PASSING.finditer(clause):
        # In "I love my dog, Sam" the comma may as well set off the person who is addressed.
        is_addressed = "," in match[0] and not clause[match.end() :].strip(".!?")
        if _is_name(match["name"]) and not is_addressed:
            yield _has(speaker, match)


def read_equation(clause: str, speaker: Entity) -> Iterator[Triple]:
    """ "My dentist is Dr Okafor", and "Dr Okafor is my dentist"."""
    for pattern in _EQUATIONS:
        if (match := pattern.match(clause)) and (match.start("name") or is_unlisted(match["name"].split()[-1].lower())):
            yield (link := _has(speaker, match))
            if match["role"] in PROFESSIONALS:
                yield Meaning("is").between(link.object, match["role"])


def _has(speaker: Entity, match: re.Match[str]) -> Triple:
    return Meaning(f"has_{match['role']}", kind="Identities").between(speaker, match["name"])


def _person(name: str) -> Entity:
    return Entity(name=name, kind="Identities")


def _is_name(name: str) -> bool:
    return name.lower() not in CALENDAR and (name[0].isupper() or is_unlisted(name))
