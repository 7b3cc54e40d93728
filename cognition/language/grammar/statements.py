"""From a clause to its triples: find the subject, then read what is said of it."""

import re
from collections.abc import Iterator

from ....schemas.facts import Entity
from ..frequency import is_unlisted
from ..names import is_known_tool
from ..text import word_set
from .clauses import Clause
from .context import Context
from .hints import read_hints
from .mentions import client_of, note_client, read_mentions
from .phrases import Phrase, read_thing, read_things
from .predicates import ADVERB, BE, MADE_FOR, Triple, after_helpers, read_client, read_predicates, triple
from .roles import fill_role, named_in_passing, owned_traits, read_role
from .verbs import BUILT_FOR, REVERSED, WORKS_ON
from .vocabulary import GROUPS, PEOPLE, PETS, PREPOSITIONS, PRODUCTS, TOOL_ROLES

_MAX_LEAD_INS = 4
_MAX_ANSWER_WORDS = 8
_NOT_OURS = word_set("former previous last ex competitor competitors rival rivals vendor supplier users friends bank")

_LEAD_IN = re.compile(
    rf"(?:(?:{ADVERB}|and|but|well|yes|yeah|yep|oh|ugh|ok|okay|hi|hey|hello|thanks|btw|fyi|tbh|anyway|plus|today|sorry"
    r"|yesterday|right now|these days|nowadays|by the way|(?:last|this) \w+|I (?:think|guess|know|admit)"
    r"|(?:remember|note)(?: that)?|because|since|although)[,!:]? "
    rf"|(?:{'|'.join(sorted(PREPOSITIONS))}) (?:[\w'-]+ ){{0,4}}?[\w'-]+(?:, | (?=I |we ))"
    r"|[\w'-]+(?: [\w'-]+){0,2}, )",
    re.I,
)
_SPEAKER = re.compile(
    rf"(?:(?:\w+ ){{1,3}}(?:and|&) I|I|we|(?:my|our|the) (?:\w+ )?(?:{'|'.join(sorted(GROUPS))})(?: and I)?) ", re.I
)
# In chat the "I" is often dropped. Orders ("use Redis") are told apart by the form of the verb.
_NO_SUBJECT = re.compile(
    rf"(?:(?:{ADVERB}) )*(?:\w{{2,}}(?:ing|ed)|been|got|stuck|allergic|spent|built|wrote|made|took|keen|curious|can not"
    r"|want to|(?:big|huge) fan|would (?:love|like)) "
    r"(?!.*\b(?:is|was|are|can|helps|makes|gives|would|sounds|seems|takes|fails|means|requires)\b)",
    re.I,
)
_HERE = re.compile(r"(?:an? )?((?:[\w-]+ ){1,4})here\b", re.I)
_AS_A = re.compile(r"(?:speaking )?as (an? [\w -]{1,40}?)(?:,| I\b| my\b|$)", re.I)
_AND_I = re.compile(r"\b([A-Z]\w+) & I $")
_EVERYTHING = re.compile(r"^everything(?: here)? ", re.I)
_PRONOUN = re.compile(r"(he|she|it|that(?= is )) ", re.I)
_HIRED = re.compile(
    r"(?:has )?(?:hired|asked|contracted|commissioned|is paying|pays) (?:me|us) (?:to \w+|for) "
    r"|(?:has )?(?:commissioned|ordered) (?=[A-Z])"
)
_CLIENT = re.compile(r"(?:the|our|my) (?:\w+ )?(?:client|customer)(?: (?:for|on) (?P<project>.{1,40}?))? is ", re.I)
_CALLED = re.compile(r"(?:I|we|they) (?:call|named) it ", re.I)
_WHICH = re.compile(
    r",? (?:(?:which|that|the one) )?(?P<verb>(?:I|we) .*?)(?P<rest>(?: for | in | with | to |, |\W*$).*)", re.I
)
_CLEFT = re.compile(r"(?:what|the (?:\w+ )?\w+(?: that)?) (?P<verb>(?:I|we) .{1,40}?) (?:is|are) (?P<rest>.*)", re.I)
_THAT_IS_WHAT = re.compile(r"^(?:that|it) is (?:what|the one) ((?:I|we) [\w ]{1,30}?)\W*$", re.I)
_CLEFT_AFTER = re.compile(r"(?:what|(?:some|the |one |a )thing(?: that)?) ((?:I|we) [^,.!]+)", re.I)
_FOR_NOW = re.compile(r"^(?:right now|now|these days|at (?:work|home|the moment)|this \w+|lately) ")
_LIVES_IN = re.compile(r"\b(?:lives?|is|are) (?:all )?(?:in|on) ")
_OWNED = re.compile(r"(?:one of )?(?:my|our) |.{0,40} of (?:mine|ours)\b", re.I)
_SAID_OF_PROJECTS = re.compile(r"(?:\w+ ){0,2}(?:built|written|made|runs on|hosted|deployed|for|commissioned) ")


def read_clause(clause: Clause, context: Context) -> list[Triple]:
    found = [link for link, _ in named_in_passing(clause.text, context)]
    if clause.asserted:
        note_client(clause.text, context)
        stated = [*_statement(clause.text, context), *owned_traits(clause.text, context)]
        found += stated or _guesses(clause.text, context)
        if not any(one.relation == "BUILT_FOR_CLIENT" for one in found):
            for project in [one.object for one in found if one.relation == "WORKS_ON"][:1]:
                found += [one._replace(guessed=True) for one in client_of(project, clause.text, context)]
    context.notice(clause.text)
    context.stem = ""
    for subject, _, relation, thing, _ in found:
        context.learn(subject)
        if relation != "BUILT_FOR_CLIENT":
            context.learn(thing)
    return [one for one in found if one.subject.name.lower() != one.object.name.lower()]


def _statement(text: str, context: Context) -> list[Triple]:
    rest = text
    for _ in range(_MAX_LEAD_INS):
        if found := list(_from_subject(rest, context)):
            return found
        if not (lead_in := _LEAD_IN.match(rest)):
            break
        rest = rest[lead_in.end() :]
    if context.stem and len(text.split()) <= _MAX_ANSWER_WORDS and not re.search(r"\b(?:not|none|no)\b", text, re.I):
        answer = re.sub(r",? (?:in|on|with) ", " and ", text)
        return list(_from_subject(f"{context.stem} {answer}", context))
    return []


def _from_subject(text: str, context: Context) -> Iterator[Triple]:
    text = _EVERYTHING.sub("our stack ", text)
    text = _THAT_IS_WHAT.sub(lambda said: f"{said[1].replace(' have', ' use')} it", text)
    if cleft := _CLEFT.match(text):  # "what we run is Caddy"
        text = f"{cleft['verb']} {cleft['rest']}"
    if role := _AS_A.match(text) or _HERE.match(text):  # "as a nurse, I", "nurse here"
        yield from read_predicates(context.speaker, f"am {role[1]}", context)
    speaker = _SPEAKER.match(text)
    if speaker and (found := list(read_predicates(context.speaker, text[speaker.end() :], context))):
        yield from found
        yield from _shared(speaker[0], found, context)
    elif pronoun := _PRONOUN.match(text):
        rest = text[pronoun.end() :]
        if pronoun[1].lower() in ("he", "she"):
            yield from read_predicates(context.person, rest, context) if context.person else ()
        elif context.thing:
            yield from _about(Phrase(context.thing, "", f" {rest}"), context, is_thing=True)
    elif (client := _CLIENT.match(text)) and (name := read_thing(text[client.end() :])) and name.is_name:
        context.client = name.name
        project = read_thing(client["project"] or "")
        if named := project.name if project else context.thing:
            yield triple(Entity(name=named, kind="Projects"), BUILT_FOR, name.name)
    elif (called := _CALLED.match(text)) and context.client and (name := read_thing(text[called.end() :])):
        yield triple(Entity(name=name.name, kind="Projects"), BUILT_FOR, context.client)
    elif _NO_SUBJECT.match(text) and (found := list(read_predicates(context.speaker, text, context))):
        yield from found
    elif (named := next(named_in_passing(text, context), None)) and not named[1].start():
        yield from read_predicates(named[0].object, text[named[1].end() :].lstrip(", "), context)
    else:
        yield from next((found for one in _possible_subjects(text) if (found := list(_about(one, context)))), [])


def _shared(subjects: str, found: list[Triple], context: Context) -> Iterator[Triple]:
    """What "Ana and I" work on, Ana works on too."""
    if (other := _AND_I.search(subjects)) and is_unlisted(other[1].lower()):
        person = Entity(name=other[1], kind="Identities")
        work = [one for one in found if one.relation == "WORKS_ON" and one.subject == context.speaker]
        yield from (one._replace(subject=person) for one in work)


def _guesses(text: str, context: Context) -> list[Triple]:
    said = f"I {text}" if _NO_SUBJECT.match(text) else text
    found = list(read_hints(said, context)) or list(read_mentions(said, context))
    return [one._replace(guessed=True) for one in found]


def _possible_subjects(text: str) -> Iterator[Phrase]:
    """A verb can look like a noun, so "Ines loves Rust" is tried with each length of subject."""
    if whole := read_role(text):
        yield whole
        said = whole.name.split()
        for count in range(1, len(said)):
            if said[count].islower():
                yield Phrase(" ".join(said[:count]), whole.determiner, f" {' '.join(said[count:])}{whole.rest}")


def _about(subject: Phrase, context: Context, *, is_thing: bool = False) -> Iterator[Triple]:
    """A clause whose subject is not the speaker."""
    mine, rest = subject.determiner in ("my", "our"), _FOR_NOW.sub("", subject.rest.lstrip(", "))
    if "favo" in rest and is_thing:
        return  # "it is my favourite" too often means something other than the last name
    if (be := BE.match(rest)) and (found := list(_equation(subject, rest[be.end() :], context))):
        yield from found
    elif subject.is_vague and not (mine or subject.head in PRODUCTS):
        return
    elif verb := next((v for text in after_helpers(rest) for v in REVERSED if v.pattern.match(f"{text} ")), None):
        if not subject.is_vague and subject.head not in PEOPLE | PETS:
            yield triple(context.speaker, verb.meaning, subject.name)
    elif (
        subject.is_name and subject.rest.startswith((", which", ", the one")) and (which := _WHICH.match(subject.rest))
    ):
        yield from _from_subject(f"{which['verb']} {subject.name}{which['rest']}", context)
    elif (hired := _HIRED.match(rest)) and subject.is_name and (project := read_thing(rest[hired.end() :])):
        yield (work := triple(context.speaker, WORKS_ON, project.name))
        yield triple(work.object, BUILT_FOR, subject.name)
    elif mine and subject.head in PEOPLE | PETS:
        yield from read_predicates(Entity(name=subject.name, kind="Identities"), rest, context)
    elif (mine or " here" in rest) and subject.name[1:].islower() and not MADE_FOR.match(rest):
        yield from _our_things_use(subject, rest, context)
    elif is_thing or subject.head in PRODUCTS or (subject.is_name and _SAID_OF_PROJECTS.match(rest)):
        found = list(_project_does(subject, rest, context))
        yield from found or ([] if is_thing else _person_does(subject, rest, context))
    else:
        yield from _person_does(subject, rest, context)


def _our_things_use(subject: Phrase, rest: str, context: Context) -> Iterator[Triple]:
    """What "our backend" runs on, or "my notes" live in, the speaker uses."""
    if _NOT_OURS.isdisjoint(subject.name.lower().split()) and not rest.startswith("used "):
        said = read_predicates(context.speaker, _LIVES_IN.sub("stored in ", rest), context)
        yield from (one for one in said if one.relation == "USES")


def _project_does(subject: Phrase, rest: str, context: Context) -> Iterator[Triple]:
    project = context.project if subject.is_vague else Entity(name=subject.name, kind="Projects")
    if project and subject.determiner not in ("a", "an"):
        said = read_predicates(project, rest, context)
        yield from (one for one in said if one.relation in ("USES", "BUILT_FOR_CLIENT"))


def _person_does(subject: Phrase, rest: str, context: Context) -> Iterator[Triple]:
    # Any word has a capital at the start of a sentence, so the verb must agree with one person or firm.
    agrees = re.match(rf"(?:(?:{ADVERB}) )*(?:\w+s|joined|moved|switched|built) ", rest)
    is_name = subject.is_name and (subject.name.split()[-1][0].isupper() or " " not in subject.name)
    if agrees and is_name and not subject.determiner and not subject.name.endswith("ing"):
        known = context.project is not None and context.project.name == subject.name
        yield from read_predicates(Entity(name=subject.name, kind="Projects" if known else "Identities"), rest, context)


def _equation(subject: Phrase, complement: str, context: Context) -> Iterator[Triple]:
    """ "My dentist is Dr Okafor", "Dr Okafor is my dentist", and "Falcon is a tool that we are building"."""
    is_our_tool = subject.name.lower() in TOOL_ROLES and (tool := read_thing(complement)) and is_known_tool(tool.name)
    if subject.determiner in ("my", "our") or is_our_tool:
        for value in read_things(re.sub(r"^(?:called|named) ", "", complement)):
            yield from fill_role(subject, value, context)
    elif (cleft := _CLEFT_AFTER.match(complement)) and not subject.is_vague:
        verb, *tail = re.split(r"( for | to (?=[A-Z]))", cleft[1], maxsplit=1)
        yield from _from_subject(f"{verb} {subject.name}{''.join(tail)}", context)
    elif (role := read_role(complement)) and not subject.is_vague:
        if _OWNED.match(complement):
            yield from fill_role(role, subject._replace(rest=role.rest), context, value_first=True)
        elif subject.is_name and (which := _WHICH.match(role.rest)):
            yield from _from_subject(f"{which['verb']} {subject.name}{which['rest']}", context)
        elif subject.is_name and re.search(r"\b(?:client|customer)\b", complement):
            yield from read_client(Entity(name=subject.name, kind="Projects"), role.rest, context)
