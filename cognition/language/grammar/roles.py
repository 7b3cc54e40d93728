"""What someone or something is to the speaker: "my dentist", "our current project", "a flaw of mine"."""

import re
from collections.abc import Iterator

from ..caches import by_text
from ..frequency import is_unlisted
from .context import Context
from .phrases import Phrase, read_phrase
from .predicates import Triple, triple, with_details
from .verbs import INTERESTED, IS, LIKES, STRUGGLES, TRAIT, USES, WORKS_AT, WORKS_ON, Meaning
from .vocabulary import CALENDAR, OCCUPATIONS, PEOPLE, PETS, PRODUCTS, TOOL_ROLES, TRAIT_NOUNS, VAGUE_NOUNS

_BEINGS = PEOPLE | PETS | OCCUPATIONS
_ROLE_MEANINGS = {
    role: meaning
    for roles, meaning in [
        ("hobby hobbies passion passions interest interests obsession", INTERESTED),
        ("weakness struggle challenge blocker headache nemesis", STRUGGLES),
        ("flaw fault habit trait quality strength vice quirk", TRAIT),
    ]
    for role in roles.split()
}
_NAMED = re.compile(
    rf"\b(?i:my|our) (?:[a-z-]+ ){{0,2}}?(?P<role>{'|'.join(sorted(_BEINGS | {'person', 'guy', 'employer'}))}),? "
    r"(?:called |named )?"
    r"(?P<name>(?!I\b)[A-Z][\w-]{1,30}(?: (?!I\b)[A-Z][\w-]{1,30}){0,2}|[a-z]{3,30}\b)(?!'s|,? and I\b)"
)
_OWN_TRAIT = re.compile(rf"\bmy (?:own |usual |chronic )?({'|'.join(sorted(TRAIT_NOUNS))})\b", re.I)


def has(role: str) -> Meaning:
    return Meaning("has_" + "_".join(role.split()), "RELATES_TO", "Identities")


@by_text
def _named(clause: str) -> list[re.Match[str]]:
    return list(_NAMED.finditer(clause))[:4]


def named_in_passing(clause: str, context: Context) -> Iterator[tuple[Triple, re.Match[str]]]:
    """ "My wife Mira" tells who Mira is, whatever the rest of the clause does."""
    for match in _named(clause):
        name = match["name"]
        if (
            match["role"] not in ("client", "customer")
            and name.lower() not in CALENDAR
            and (name[0].isupper() or is_unlisted(name))
        ):
            yield triple(context.speaker, has(match["role"]), name), match


def owned_traits(clause: str, context: Context) -> Iterator[Triple]:
    return (triple(context.speaker, TRAIT, trait) for trait in _OWN_TRAIT.findall(clause))


def read_role(text: str) -> Phrase | None:
    """A phrase that keeps "favourite", which is only praise elsewhere."""
    phrase = read_phrase(text)
    if phrase and re.search(r"\bfavou?rite ", text[: len(text) - len(phrase.rest)], re.I):
        return phrase._replace(name=f"favourite {phrase.name}")
    return phrase


def fill_role(role: Phrase, value: Phrase, context: Context, *, value_first: bool = False) -> Iterator[Triple]:
    """`value` is the speaker's `role`."""
    me = context.speaker
    label = re.sub(r"'s name$| of choice$|^go-to ", "", role.name.lower())
    head = label.rpartition(" ")[2]
    if head in TOOL_ROLES and (value.could_be_name or (value.determiner and value.is_uncommon)):
        yield triple(me, USES, value.name)
    elif re.match(r"favou?rite", label):
        yield triple(me, LIKES, value.name)
    elif meaning := STRUGGLES if "weak " in label else _ROLE_MEANINGS.get(head):
        yield triple(me, meaning, value.name)
    elif head in ("employer", "company") and value.is_name:
        yield triple(me, WORKS_AT, value.name)
    elif (head in PRODUCTS and value.is_name) or (head == "project" and (value.determiner or value.could_be_name)):
        yield from with_details(triple(me, WORKS_ON, value.name), value.rest, context)
    elif value.name.split()[-1][0].isupper() and value.is_name and head not in VAGUE_NOUNS:
        if head in _BEINGS:
            yield (link := triple(me, has(label), value.name))
            yield triple(link.object, IS, label)
        elif not value_first or is_unlisted(value.name.lower()):
            yield triple(me, has(label)._replace(kind="Identities" if head == "name" else "Concepts"), value.name)
