"""Tests of what a verb takes as its object. They tell "I run NixOS" from "I run a book club"."""

from collections.abc import Callable

from ..frequency import is_coined
from ..names import is_known_tool
from .phrases import Phrase, is_well_known
from .vocabulary import ORGANISATIONS, PASSING_NOUNS, PEOPLE, PETS, PRODUCTS, TOOL_ROLES, TRAITS


def named(thing: Phrase) -> bool:
    return thing.is_name


def maybe_named(thing: Phrase) -> bool:
    return thing.could_be_name


def undertaking(thing: Phrase) -> bool:
    """ "Working on being kinder" and "writing about birds" are no projects."""
    first = thing.name.partition(" ")[0]
    return bool(thing.determiner) or product(thing) or not (first.endswith("ing") or thing.name == first)


def usable(thing: Phrase) -> bool:
    return thing.determiner != "my" or thing.is_name or thing.head in TOOL_ROLES or thing.is_uncommon


def lone_name(thing: Phrase) -> bool:
    """ "I run NixOS" and "I run netdata", but not "I run Halden's book club"."""
    return not thing.determiner and " " not in thing.name and is_coined(thing.name.lower())


def bare(thing: Phrase) -> bool:
    return thing.is_name or not thing.determiner


def possession(thing: Phrase) -> bool:
    if thing.head in PETS or thing.head in PEOPLE - {"friend", "buddy", "client", "customer"}:
        return bool(thing.determiner)
    counted = thing.determiner in ("a", "an", "two", "three", "four")
    ends = not thing.rest.startswith((" that", " with", " to ", " for ", " about", " where", " on ", " in ", " like"))
    lasts = PASSING_NOUNS.isdisjoint(word.removesuffix("s") for word in thing.name.split())
    return counted and ends and lasts and thing.is_uncommon


def tool(thing: Phrase) -> bool:
    return is_known_tool(thing.name) or (" " in thing.name and thing.head in ("shell", "editor", "terminal", "ide"))


def means(thing: Phrase) -> bool:
    """ "I draw in Krita", but not "I run in Lisbon"."""
    if thing.determiner == "the" and thing.name.islower():
        return False
    return thing.could_be_name and (is_known_tool(thing.name) or not is_well_known(thing.name))


def general(thing: Phrase) -> bool:
    """ "I love the colours" is a reaction to something at hand, and no lasting taste."""
    return thing.is_name or thing.determiner in ("", "a", "an")


def product(thing: Phrase) -> bool:
    return thing.is_name or thing.head in PRODUCTS or thing.head.removesuffix("s") in PRODUCTS


def institution(thing: Phrase) -> bool:
    return thing.is_name and thing.head in ORGANISATIONS


def one_of(words: frozenset[str]) -> Callable[[Phrase], bool]:
    return lambda thing: thing.head in words


def trait(thing: Phrase) -> bool:
    if thing.rest.startswith((" to ", " today", " right now")):  # "too lazy to look it up" is a mood
        return False
    if thing.head == "person":
        return " " in thing.name
    if thing.head in ("nerd", "freak") and " " in thing.name:  # "a film nerd" has an interest
        return thing.name.startswith(("control ", "neat "))
    return thing.head in TRAITS or thing.head.endswith(("ist", "holic", "-oriented", "-minded", "-averse", "-driven"))
