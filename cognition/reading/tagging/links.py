"""Turns the names that the tagger marked into triples, unless the grammar of the clause rules them out."""

import re
from collections.abc import Iterator

from ....schemas.facts import Entity, Triple
from ...language.frequency import is_coined, rank
from ...language.grammar.context import Context
from ...language.grammar.phrases import Phrase, is_person_or_place, is_well_known, next_item, read_thing
from ...language.grammar.subjects import Subject
from ...language.grammar.verbs import (
    BUILT_FOR,
    INTERESTED,
    LIVES_IN,
    STRUGGLES,
    TRAIT,
    USES,
    WORKS_AS,
    WORKS_AT,
    WORKS_ON,
    Meaning,
)
from ...language.grammar.vocabulary import PEOPLE
from ...language.text import words
from .features import PRONOUNS
from .spans import Span, Tagged

_MEANINGS = {
    "U": USES,
    "W": WORKS_ON,
    "S": STRUGGLES,
    "T": TRAIT,
    "I": INTERESTED,
    "H": LIVES_IN,
    "E": WORKS_AT,
    "J": WORKS_AS,
    "K": Meaning("knows", kind="Identities"),
    "R": Meaning("relates_to"),
}
_NEEDED = (0.3, 0.45, 0.75, 0.9)  # the probability, by how many reasons there are for doubt
_LONG_WORDS, _MAX_WORDS = 14, 24
_UNCOMMON = 4_500
_SELF = re.compile(r"\b(?:I|we|my|our|me|us|mine|ours|myself)\b|^she ", re.I)
_YOU = re.compile(r"\byour?\b", re.I)
_NOT_NOW = re.compile(
    r"\b(?:might|(?-i:may)|should|(?:I|we) will|(?:was|were) going to|used to|no longer|any ?more|stopped|neither)\b",
    re.I,
)
# "Can not" is left to the tagger, since it as often means a need or a passion: "I can not work without it".
_DENIAL = re.compile(r"\b(?:(?<!can )not|never|no|nobody|none|instead of|rather than)\b", re.I)
_NO_STRUGGLE = re.compile(r"\b(?:not|never|no) (?:\w+ ){0,2}(?:struggl|trouble|problem|confus|stuck)", re.I)
_PERSON = "|".join(sorted(PEOPLE - {"client", "customer"}))
_WHO = re.compile(rf"\b(?:(I|we|me)|your?|he|she|they|(?<=, )who|(?:my|our|^an?|^the) (?:{_PERSON}))\b", re.I)
_THIRD_PERSON = re.compile(r"[A-Z]\w*[^\Ws] (?!is \w+ed )\w+s ")  # "Mark works", but not "Search is powered"
_WISH = re.compile(r"\b(?:wants?|hop(?:e|ing)|plan(?:ning)?|going|like) to\b", re.I)
_PAUSE = re.compile(r", (?!like |such as |or )")  # a denial reaches no further
_JOINED = re.compile(r",|&|\band\b")
_INTRODUCED = re.compile(r"\b(?:my|our|an?|two) [\w -]{1,30}, $", re.I)


def tagger_text(clause: str, subject: Subject | None) -> str:
    """Every other person reads as "she", so that one example serves for them all."""
    return f"she {subject.rest}" if subject and subject.is_person else clause


def may_link(text: str) -> bool:
    """Whether a clause is worth tagging. With no "I" it must be short and specific: "secrets are kept in Vault"."""
    if not 0 < text.count(" ") < _MAX_WORDS or _NOT_NOW.search(text):
        return False
    if _SELF.search(text):
        return True
    is_terse = text.count(" ") < _LONG_WORDS and not _YOU.search(text)
    return is_terse and (not text[1:].islower() or any(rank(word) > _UNCOMMON for word in words(text)))


def read_links(tagged: Tagged, subject: Subject | None, known: list[Triple], context: Context) -> Iterator[Triple]:
    """The triples that add to those already `known` from the grammar."""
    owner = subject.entity if subject and subject.is_person else context.speaker
    taken = {word for triple in known for word in words(triple.object.name)}
    project = next((triple.object for triple in known if triple.relation == "WORKS_ON"), None)
    clients = []
    for span in _best_spans(tagged):
        for name in _names(tagged.text, span, context):
            if not (owner and taken.isdisjoint(words(name))):
                continue
            taken.update(words(name))
            if span.tag in "PW":
                project = project or Entity(name=name, kind="Projects")
            if span.tag == "C":
                clients.append(name)
            elif span.tag in _MEANINGS:
                yield _MEANINGS[span.tag].between(owner, name)
    if clients and (project := project or context.project or _coined(context.thing)):
        yield BUILT_FOR.between(project, clients[0])


def _best_spans(tagged: Tagged) -> Iterator[Span]:
    """Of two names with one tag, the weaker is dropped unless they are in a list."""
    text = tagged.text
    spans = [span for span in tagged.spans() if span.probability >= _needed(text, span) and _holds(text, span)]
    for span in spans:
        best = max((other for other in spans if other.tag == span.tag), key=lambda other: other.probability)
        between = text[min(span.end, best.end) : max(span.start, best.start)]
        if span is best or span.tag == "U" or (_JOINED.search(between) and between.count(" ") <= 3):
            yield span


def _needed(text: str, span: Span) -> float:
    """The tagger is right most often about a name, in a short clause that holds an "I"."""
    phrase = Phrase(text[span.start : span.end], "", "")
    is_named = phrase.is_name and not (span.start == 0 and phrase.name.istitle() and not is_coined(phrase.head))
    doubts = (
        text.count(" ") >= _LONG_WORDS,
        not (span.tag in "CP" or _SELF.search(text) or is_coined(phrase.head)),
        not is_named,
        not is_named and span.tag in "UWR" and phrase.head not in PRONOUNS,
        span.tag in "SUW" and is_person_or_place(phrase.name),
    )
    return _NEEDED[min(sum(doubts), len(_NEEDED) - 1)]


def _holds(text: str, span: Span) -> bool:
    """Whether it is said of the subject, and not denied. A denial can state a struggle: "I do not get monads"."""
    before = text[: span.start].removeprefix("she ")
    last = [None, *_WHO.finditer(before)][-1]
    is_anothers = not last[1] if last else _THIRD_PERSON.match(before) and not _SELF.search(text)
    is_denied = (_NO_STRUGGLE if span.tag == "S" else _DENIAL).search(_PAUSE.split(before)[-1] or text)
    is_unowned = span.tag in "EH" and not _SELF.search(text)
    is_wished = span.tag in "EHJRTU" and _WISH.search(before)
    return not (is_denied or is_wished or is_unowned or (is_anothers and span.tag not in "CK"))


def _names(text: str, span: Span, context: Context) -> list[str]:
    """What the span stands for, and the next name if it opens a list of them."""
    name, before = text[span.start : span.end], text[: span.start]
    if name.lower() in PRONOUNS:
        # "I am working on it" is mostly just a thing that people say.
        is_meant = span.tag in "USI" or (span.tag in "PW" and (context.project or _coined(context.thing)))
        return [context.antecedent] if context.antecedent and is_meant else []
    phrase = Phrase(name, "", text[span.end :])
    if before.endswith(", ") and name.istitle() and " " not in name and not phrase.rest.strip(".!"):
        # Most often the person who is addressed, though "my plugin, Glint" names the plugin.
        is_listed = span.tag in "CUW" and _INTRODUCED.search(before) and not is_well_known(name)
        return [name] if is_listed else []
    if phrase.is_vague or name[0].isdigit() or (span.tag in "CEHKP" and not phrase.is_name):
        return []
    if (called := read_thing(text[span.start :])) and called.sort:
        return [called.name]
    following = next_item(phrase) if phrase.is_name and span.tag in "ISUW" else None
    return [name, following.name] if following and following.is_name else [name]


def _coined(name: str | None) -> Entity | None:
    return Entity(name=name, kind="Projects") if name and is_coined(name.lower()) else None
