"""What the plainest verbs say of their subject and object. Any other wording is left to the tagger."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ....schemas.facts import Entity, EntityKind, Relation, Triple
from ..names import is_known_tool
from .phrases import Phrase


class Meaning(NamedTuple):
    predicate: str
    relation: Relation = "RELATES_TO"
    kind: EntityKind = "Concepts"  # of the object

    def between(self, subject: Entity, name: str) -> Triple:
        thing = Entity(name=name, kind="Tools" if self.kind == "Concepts" and is_known_tool(name) else self.kind)
        return Triple(subject=subject, predicate=self.predicate, relation=self.relation, object=thing)


USES = Meaning("uses", "USES", "Tools")
WORKS_ON = Meaning("works_on", "WORKS_ON", "Projects")
BUILT_FOR = Meaning("built_for", "BUILT_FOR_CLIENT", "Identities")
STRUGGLES = Meaning("struggles_with", "STRUGGLES_WITH")
INTERESTED = Meaning("interested_in", "EXPRESSED_INTEREST")
_LEARNS = Meaning("learns", "EXPRESSED_INTEREST")
TRAIT = Meaning("has_trait", "EXHIBITS")
LIVES_IN = Meaning("lives_in")
WORKS_AT = Meaning("works_at", kind="Identities")
WORKS_AS = Meaning("works_as")


class Verb(NamedTuple):
    pattern: re.Pattern[str]
    meaning: Meaning
    accepts: Callable[[Phrase], bool]
    needs: float  # how much the tagger must believe in the object. It does not, in "I use the stairs".


def _verb(
    pattern: str, meaning: Meaning, accepts: Callable[[Phrase], bool] = lambda _: True, *, needs: float = 0.1
) -> Verb:
    """`~` stands for the endings of a regular verb in the present."""
    pattern = pattern.replace("e~", "(?:e|es|ing)").replace("~", "(?:s|ing)?")
    return Verb(re.compile(f"(?:{pattern}) ", re.I), meaning, accepts, needs)


def _named(thing: Phrase) -> bool:
    return thing.is_name


def _tool(thing: Phrase) -> bool:
    return is_known_tool(thing.name)


def _general(thing: Phrase) -> bool:
    """ "I love the colours" is a reaction to something at hand, and no lasting taste."""
    return thing.is_name or thing.determiner in ("", "a", "an")


def _counted(thing: Phrase) -> bool:
    return thing.determiner in ("a", "an", "two", "three", "four")


def _plural(thing: Phrase) -> bool:
    return not thing.determiner and thing.head.endswith("s")


# These follow the subject and its auxiliaries, so "is built with" is listed as "built with". The first that fits holds.
VERBS = [
    _verb(r"use~|rel(?:y|ies|ying) on|(?:written|built) (?:in|with|on)|run~ on", USES, _named, needs=0),
    _verb(r"moved(?: [\w.-]+){0,3}? to|work~ (?:in|with)|runs?", USES, _tool, needs=0),
    _verb(r"(?:switched|migrated)(?: [\w.-]+){0,3}? to", USES, _named, needs=0),
    _verb(r"use~", USES),
    _verb(r"drives?", Meaning("drives", "USES", "Tools"), _counted, needs=0),
    _verb(r"work~ on|building|develop~|maintain~", WORKS_ON, _named, needs=0),
    _verb(r"work~ on|building|built|develop~|maintain~|(?:re)?writing|lead~|contribute~ to", WORKS_ON),
    _verb(r"(?:lead|run)s?(?= \w+'s )", WORKS_ON, _named, needs=0),
    _verb(r"struggle~ with", STRUGGLES, _general, needs=0),
    _verb(r"stuck (?:on|with)|confused (?:by|about)|bad at|(?:have|has|having) (?:\w+ )?trouble with", STRUGGLES),
    _verb(r"interested in|fascinated by", INTERESTED, _general, needs=0),
    _verb(r"curious about|into|(?:would (?:\w+ly )?(?:love|like)|wants?) to (?:learn|try)", INTERESTED, _general),
    _verb(r"learning", _LEARNS, _named, needs=0),
    _verb(r"learning(?: how)? to play", _LEARNS, needs=0),
    _verb(r"learning(?: how to)?|stud(?:y|ies|ying)", _LEARNS),
    _verb(r"(?:love|like|enjoy|adore|prefer)s?", Meaning("likes", "EXPRESSED_INTEREST"), _general),
    _verb(r"(?:hate|dislike)s?", Meaning("dislikes"), _general, needs=0),
    _verb(r"allergic to", Meaning("allergic_to"), needs=0),
    _verb(r"suffer~ from|(?:was )?diagnosed with", Meaning("has_condition")),
    _verb(r"speaks?|fluent in", Meaning("speaks"), _named, needs=0),
    _verb(r"live~ in|based in|(?:moved|relocated) to", LIVES_IN, _named, needs=0),
    _verb(r"(?:comes? )?from|grew up in|(?:was )?born in", Meaning("comes_from"), _named, needs=0),
    _verb(r"work~ (?:at|for)", WORKS_AT, _named, needs=0),
    _verb(r"work~ (?:at|for)", WORKS_AT, _counted, needs=0),
    _verb(r"work~ as", WORKS_AS, needs=0),
    _verb(r"work~ with", Meaning("works_with", kind="Identities"), _named),
    _verb(r"reports? to", Meaning("reports_to", kind="Identities"), _named, needs=0),
    _verb(r"married to", Meaning("has_partner", kind="Identities"), _named, needs=0),
    _verb(r"a member of|volunteer~ (?:at(?! least)|for|with)", Meaning("member_of", kind="Identities")),
    _verb(r"stud(?:y|ies|ying) at", Meaning("studies_at", kind="Identities"), _named, needs=0),
    _verb(r"(?:sail|climb|train|dance|live)s? with", Meaning("spends_time_with", kind="Identities"), _named),
    _verb(r"owns?", Meaning("owns"), _counted, needs=0),
    _verb(r"(?:have|has)(?= (?:an?|two|three|four) )", Meaning("has"), needs=0.4),
    _verb(r"keeps?(?! \w+ing\b)", Meaning("keeps"), _plural),
    _verb(r"plays?", Meaning("plays")),
    _verb(r"teach(?:es)?", Meaning("teaches"), _general),
]
