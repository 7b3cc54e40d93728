"""What a verb phrase says of its subject. It must fit from its first word, so a denial or a modal fits nothing."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from ....schemas.facts import Entity, Relation
from ..frequency import is_coined
from ..names import is_known_tool
from .context import Context
from .phrases import Phrase, read_thing, read_things
from .verbs import BUILT_FOR, DESCRIPTIONS, INTERESTED, LEARNS, USES, VERBS, WORKS_AS, WORKS_AT, Meaning
from .vocabulary import ADVERBS

ADVERB = "|".join(sorted(ADVERBS))
BE = re.compile(
    rf"(?:(?:{ADVERB}|have|has) )*(?:am|is|are|been) (?:(?:{ADVERB}|a bit of|more of|a bit|kind of|such) )*", re.I
)
MADE_FOR = re.compile(
    r"(?:is|was|are|were) (?:being )?(?:(?:built|made|developed|designed|written|created) )?"
    r"(?=for |commissioned |a commission )"
)
_HELPER = re.compile(
    rf"(?:am|is|are|have|has|been|started|begun|began|ended up|busy|do|kind of|kinda|a bit(?: of)?|{ADVERB}) ", re.I
)
_AND_VERB = re.compile(r",? and |, ")
# In "I want to move and work at Brio" the wish covers both verbs.
_COVERS_THE_REST = re.compile(
    r"\b(?:not|never|no|would|might|could|should|will|may|(?:wants?|needs?|plans?|hopes?|going|trying|like|love|used"
    r"|about|have) to)\b"
)
_FOR = re.compile(
    r"\b(?:for|on behalf of|commission(?:ed by| from)|(?:delivered|shipped) to|to(?= (?:our|my|a) client"
    r"| (?-i:[A-Z]\w+ [A-Z]))) (?P<client>(?:(?:one of )?(?:our|my)|a|the) "
    r"(?:\w+ )?(?:client|customer)s?(?: of \w+)?[,:]? (?:called |named )?|client )?",
    re.I,
)
_WITH_TOOL = re.compile(r"\b(?:(?P<sure>using|(?:written|built) (?:in|with|on))|in|with|on|to) ", re.I)
_DENIAL = re.compile(r"\b(?:not|never|instead of|rather than|without)\b")
_IT = re.compile(
    r"(?:it|that(?=\W*$| (?:too|one|in|at|for|here|already|every|daily)\b))\b(?! (?:is|was|when|out|up)\b)", re.I
)
_TOGETHER_WITH = re.compile(r",? (?:with|behind|under|via|through|on top of) ")
_AT = re.compile(r" (?:at|for|with) ")
_AS = re.compile(r",? as ")


class Triple(NamedTuple):
    subject: Entity
    predicate: str
    relation: Relation
    object: Entity
    guessed: bool = False  # from a telling word, and not from the grammar


def triple(subject: Entity, meaning: Meaning, name: str) -> Triple:
    kind = "Tools" if meaning.kind == "Concepts" and is_known_tool(name) else meaning.kind
    return Triple(subject, meaning.predicate, meaning.relation, Entity(name=name, kind=kind))


def read_predicates(subject: Entity, text: str, context: Context) -> Iterator[Triple]:
    """Each of "uses Rust and is learning Go"."""
    yield from _predicate(subject, text, context)
    for joint in list(_AND_VERB.finditer(text))[:3]:
        rest = text[joint.end() :]
        # After a comma, a word in -ing is more often the next item of a list than a verb.
        if not _COVERS_THE_REST.search(text[: joint.start()]) and not re.match(r", \w+ing ", text[joint.start() :]):
            yield from _predicate(subject, rest, context)


def _predicate(subject: Entity, text: str, context: Context) -> Iterator[Triple]:
    if subject.kind == "Projects" and (made := MADE_FOR.match(text)):
        yield from read_client(subject, text[made.end() :], context)
        return
    options = [
        (verb, rest[match.end() :])
        for rest in after_helpers(text)
        for verb in VERBS
        if (match := verb.pattern.match(rest))
    ]
    if be := BE.match(text):
        options += [(verb, text[be.end() :]) for verb in DESCRIPTIONS]
    for verb, rest in options[:6]:
        if things := list(takewhile(verb.accepts, _objects(rest, verb.meaning, context))):
            for thing in things:
                yield from with_details(triple(subject, verb.meaning, thing.name), thing.rest, context)
            return


def _objects(text: str, meaning: Meaning, context: Context) -> Iterator[Phrase]:
    if not (pronoun := _IT.match(text)):
        yield from read_things(text)
    elif thing := context.thing:
        # "I love it" and "I am working on it" are mostly just things that people say.
        is_project = context.project is not None or is_coined(thing.lower())
        if (
            meaning.relation in ("USES", "STRUGGLES_WITH")
            or meaning in (INTERESTED, LEARNS)
            or (meaning.relation == "WORKS_ON" and is_project)
        ):
            yield Phrase(thing, "", text[pronoun.end() :])


def with_details(found: Triple, rest: str, context: Context) -> Iterator[Triple]:
    """The triple, and what the words after its object add."""
    yield found
    if found.relation == "WORKS_ON":
        if found.subject != context.speaker and re.match(r" with (?:me|us)\b", rest):
            yield found._replace(subject=context.speaker)
        yield from read_client(found.object, rest, context)
        for means in list(_WITH_TOOL.finditer(_DENIAL.split(rest)[0]))[:3]:
            for tool in read_things(rest[means.end() :]):
                if is_known_tool(tool.name) or (means["sure"] and tool.is_name):
                    yield triple(found.subject, USES, tool.name)
    elif found.predicate == USES.predicate and (also := _TOGETHER_WITH.match(rest)):
        tools = (tool.name for tool in read_things(rest[also.end() :]) if not tool.determiner)
        yield from (
            triple(found.subject, USES, name) for name in tools if is_known_tool(name) or is_coined(name.lower())
        )
    elif found.predicate == WORKS_AS.predicate and (at := _AT.match(rest)):
        if (employer := read_thing(rest[at.end() :])) and employer.is_name:
            yield triple(found.subject, WORKS_AT, employer.name)
    elif (
        found.predicate == WORKS_AT.predicate and (role := _AS.match(rest)) and (job := read_thing(rest[role.end() :]))
    ):
        yield triple(found.subject, WORKS_AS, job.name)


def read_client(project: Entity, text: str, context: Context) -> Iterator[Triple]:
    for match in list(_FOR.finditer(_DENIAL.split(text)[0]))[:3]:
        rest = text[match.end() :]
        if context.client and re.match(r"them\b", rest):
            yield triple(project, BUILT_FOR, context.client)
            return
        client = read_thing(rest)
        if client and _is_client(client, is_called_one=bool(match["client"])):
            yield triple(project, BUILT_FOR, client.name)
            return


def _is_client(phrase: Phrase, *, is_called_one: bool) -> bool:
    """An app "for Android" or "for a Python course" has no client."""
    is_proper = phrase.is_name and (phrase.name[0].isupper() or not phrase.name.endswith("ing"))
    if is_known_tool(phrase.name):
        return False
    if is_called_one:
        return is_proper or not phrase.determiner
    return is_proper and phrase.determiner in ("", "the")


def after_helpers(text: str) -> Iterator[str]:
    """The text, then the text after each auxiliary or adverb that opens it."""
    for _ in range(5):
        yield text
        if not (helper := _HELPER.match(text)):
            return
        text = text[helper.end() :]
