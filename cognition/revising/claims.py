"""What a statement claims: whom it is about, what it says holds, and what it says does not."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from typing import Literal, NamedTuple

import regex

from ..language.frequency import is_coined, is_unlisted, rank
from ..language.grammar.clauses import spell_out
from ..language.grammar.vocabulary import CALENDAR
from ..language.names import canonical_name, is_known_tool
from . import lexicon as words
from .phrasing import in_usual_words
from .thesaurus import entry, is_irregular, root

_MAX_CHARS = 600
_EVERYDAY = 3_000
_SCOPES = {"for", "in", "on", "at", "when", "during", "with", "after", "before", "while", "as", "from", "about", "to"}
_TOKEN = regex.compile(r"\d+(?:[.,:]\d+)*(?:k|st|nd|rd|th)?(?![\w-]*\d)|\p{L}[\w.+#@/-]*[\w+#]|\w[\w-]*(?:\.\w+)*")
_SUBJECT = r"(?:I|we|my|our|he|she|it|they|the \w+ (?:is|are|has))\b"
_BREAK = re.compile(
    rf"[;!] |: |(?<=[a-z]{{2}})\. | [-–—]+ |,? (?:but|so|because|though|although) |,? and (?={_SUBJECT}|now |not "
    rf"|never "
    r"|(?:\w+ed|got|bought|took|went|am|have|give|use|work|live|only|just) )"
    rf"|, (?={_SUBJECT}|not |now |just |only |please |\w+ (?:me|it) )",
    re.IGNORECASE,
)
_FLAGS = re.IGNORECASE
_OF_A_RELATIVE = re.compile(rf"(?:my|our) (?:[\w-]+ ){{0,2}}?(?P<who>{words.RELATIVE})(?:'s)?\b(?P<rest>.*)", _FLAGS)
_BY_NAME = re.compile(r"(?P<who>[\w-]+)(?:'s| [A-Z]\w+)? ")
_ATTRIBUTE = re.compile(
    r"(?P<key>(?!(?:I|we|he|she|they|it|there)\b)(?:(?! (?:I|we) ).){1,70}?) (?P<verb>is|are|=|runs?(?: on)?|costs?"
    r"|will be"
    r"|lives (?:in|on|at)|(?:has )?(?:moved|relocated|changed|slipped) to|(?:starts?|begins?|ends?|opens?|closes?"
    r"|expires?|meets?)(?= (?:at|on|in) )) (?P<value>.+)",
    _FLAGS,
)
_LABELLED = re.compile(r"(?:the |my |our )?(?!(?:I|we)\b)[a-z]+ #?\d+ \w", _FLAGS)
_RUNS_ON = re.compile(r"run(?:s|ning)? (?:on (?!\w+days?\b)|[A-Z]|\d+ (?!k))")
_HAPPENED = re.compile(
    r"(?:I|we|he|she|my \w+|(?-i:[A-Z])\w+) (?:just |finally |also |recently )?(?P<verb>\w+)", _FLAGS
)


class Term(NamedTuple):
    key: str
    word: str
    kind: Literal["word", "name", "number", "date"]
    in_scope: bool  # in a phrase that says where, when or what for, after the thing itself was named

    @property
    def is_value(self) -> bool:
        return self.kind != "word"

    @property
    def is_light(self) -> bool:
        return self.kind == "word" and self.key in words.LIGHT


Terms = tuple[Term, ...]


class Change(IntEnum):
    NONE = 0
    NEW = 1  # "now"
    REPLACES = 2  # "switched"


@dataclass
class Claim:
    text: str
    owner: str = ""  # the speaker, or else a relative or a name
    held: Terms = ()
    gone: list[Terms] = field(default_factory=list)  # each denied or ended thing
    ended: bool = False  # it says that something stopped, and not just that it is not so
    clauses: int = 0  # that say something holds
    slots: dict[str, Terms] = field(default_factory=dict)
    key: Terms = ()  # of "the key is the value"
    value: Terms = ()
    change: Change = Change.NONE
    adds: bool = False
    happened: bool = False  # its verb is in the past
    labelled: bool = False  # as in "Order 1001 shipped", where the number says which one
    is_history: bool = False
    is_plan: bool = False

    @property
    def terms(self) -> Terms:
        return (*self.held, *(term for terms in self.gone for term in terms))


@lru_cache(maxsize=4_096)
def read_claim(statement: str) -> Claim:
    text = " ".join(spell_out(statement[:_MAX_CHARS]).split()).strip(" .!")
    claim = Claim(text, adds=bool(words.ADDS.search(text)), is_plan=bool(words.PLANNED.search(text)))
    claim.change = Change.REPLACES if words.REPLACES.search(text) else Change(bool(words.IS_NEW.search(text)))
    text = " ".join(words.SO_FAR.sub(r"\1", words.WHEN.sub("", words.REASON.sub("", text))).split()).strip(" ,")
    text = words.LEAD_IN.sub("", text)
    text = in_usual_words(text)
    claim.owner, claim.labelled = _owner(text), bool(_LABELLED.match(text))
    verb = said["verb"].lower() if (said := _HAPPENED.match(text)) else ""
    claim.happened = verb not in ("am", "is", "are", "has", "need") and (verb.endswith("ed") or is_irregular(verb))
    if claim.happened and (claim.change or words.ENDS.search(text) or any(_slots(text))):
        text = words.WHEN_IT_HAPPENED.sub("", text)
    claim.is_history = bool(words.HISTORY.search(text)) and not claim.change
    for clause in filter(None, (clause.strip(" ,") for clause in _BREAK.split(text))):
        _read_clause(clause, claim)
    return claim


def topics(statement: str) -> frozenset[str]:
    """Labels that two statements share if they may contradict each other, however far apart their vectors are."""
    claim = read_claim(statement)
    rivals = {words.RIVALS[term.key] for term in claim.terms if term.is_value and term.key in words.RIVALS}
    return frozenset({*claim.slots, *rivals, *(term.key for term in claim.terms if term.kind == "name")})


def _owner(text: str) -> str:
    if relative := _OF_A_RELATIVE.match(text):
        # "My dentist is Dr Okafor" is about the speaker.
        names_them = re.match(r" (?:is|are) (?:now |called |named )?(\w+)", relative["rest"])
        is_named = names_them and _is_name(names_them[1], first=False)
        acts_on_mine = re.match(r" \w+ed (?:my|our|me|us)\b", relative["rest"])  # "my doctor raised my dose"
        return "" if is_named or acts_on_mine else words.key_of(relative["who"].lower())
    named = None if re.match(r"[\w-]+ (?:and|&) I\b", text) else _BY_NAME.match(text)
    return canonical_name(named["who"]) if named and _is_name(named["who"], first=True) else ""


def _read_clause(clause: str, claim: Claim) -> None:
    ending = words.ENDS.search(clause)
    denial = words.DENIES.search(clause)
    if over := words.IS_OVER.search(clause):
        ending, gone = over, _terms(clause[: over.start()], scoped=False)
    elif ending and not (denial and denial.start() < ending.start()):  # "I have not stopped" ends nothing
        rest = clause[ending.end() :]
        gone = _terms(rest, first=False, after_verb=not re.match(r" (?:\w+ing|live|work|go|report|subscribe)\b", rest))
    elif words.FORMERLY.search(clause):
        claim.is_history = claim.is_history or not claim.change
        gone = _terms(words.FORMERLY.sub("", clause))
    elif denial and not ending:
        gone = _terms(words.DENIES.sub("", words.ANY_MORE.sub("", clause)), first=denial.start() > 0)
    else:
        _read_assertion(clause, claim)
        return
    claim.ended = claim.ended or bool(ending or words.ANY_MORE.search(clause) or words.FORMERLY.search(clause))
    if ending and not over:  # "Staging no longer uses Redis" is only about staging
        gone = (*(term._replace(in_scope=True) for term in _terms(clause[: ending.start()])), *gone)
    if gone := tuple(term for term in gone if term.key != claim.owner or over):
        claim.gone.append(gone)


def _read_assertion(clause: str, claim: Claim) -> None:
    plain = " ".join(
        re.sub(r"\b(?:now(?:adays)?|these days|currently|actually|again|new|still)\b", "", clause, flags=_FLAGS).split()
    )
    terms = _terms(words.ADDS.sub("", words.REPLACES.sub("", words.IS_NEW.sub("", plain))))
    claim.held += terms
    claim.clauses += any(not term.is_light for term in terms)
    for name, value in _slots(plain):
        claim.slots.setdefault(name, value)
    if not claim.key and (attribute := _ATTRIBUTE.match(plain)):
        claim.key, claim.value = (
            _terms(attribute["key"], scoped=False),
            _terms(attribute["value"], first=False, scoped=False),
        )


def _slots(clause: str) -> Iterator[tuple[str, Terms]]:
    for name, patterns in words.SLOTS.items():
        for match in filter(None, (pattern.search(clause) for pattern in patterns)):
            value = _terms(next(filter(None, match.groupdict().values())), first=False, scoped=False)
            # "The deadline moved to May" and "we moved to Postgres" are no change of address.
            before = clause[: match.start()]
            of_a_person = (
                not _terms(before)
                or re.match(r"(?:I|we)\b", before, _FLAGS)
                or _owner(f"{before} ")
                or name not in ("home", "age", "employer", "job")
            )
            is_place = name != "home" or not any(
                t.kind == "date" or is_known_tool(t.word) or t.key in words.RIVALS for t in value
            )
            if value and of_a_person and is_place:
                yield name, value


def _terms(text: str, *, first: bool = True, after_verb: bool = False, scoped: bool = True) -> Terms:
    """`first` says that the text opens a sentence, where any word has a capital."""
    terms: list[Term] = []
    in_scope = False
    for match in _TOKEN.finditer(text.replace("'s", "")):
        token, lower = match[0], match[0].lower()
        if lower in _SCOPES and scoped:
            in_scope = in_scope or len(terms) > (not after_verb) or any(term.is_value for term in terms)
        if token[0].isdigit() or (lower in words.NUMBER_WORDS and lower != "one"):
            terms.append(Term(_number(lower), lower, "number", in_scope))
        elif lower in CALENDAR and (lower != "may" or token[0].isupper()):
            terms.append(Term(lower.removesuffix("s"), lower, "date", in_scope))
        elif lower in words.IGNORED:
            continue
        elif _RUNS_ON.match(match.string, match.start()):
            terms.append(Term("use", "use", "word", in_scope))
        elif _is_name(token, first=first and match.start() == 0):
            terms.append(Term(canonical_name(token), lower, "name", in_scope))
        else:
            terms += [
                Term(words.key_of(part), part, "word", in_scope)
                for part in lower.split("-")
                if part not in words.IGNORED
            ]
    return tuple(terms)


def _number(token: str) -> str:
    digits = re.sub(r",(?=\d{3})|(?:st|nd|rd|th|[:.]00)$", "", words.NUMBER_WORDS.get(token, token))
    return f"{digits[:-1]}000" if digits.endswith("k") else digits


def _is_name(token: str, *, first: bool) -> bool:
    lower = token.lower()
    if lower in words.IGNORED or lower in CALENDAR:
        return False
    is_product = (is_known_tool(lower) or canonical_name(lower) in words.RIVALS) and rank(lower) > _EVERYDAY
    if is_product or is_coined(lower) or any(character.isdigit() for character in token):
        return not entry(root(lower)).classes or not token.islower() or is_product
    return is_unlisted(lower) or (token[0].isupper() and not first)
