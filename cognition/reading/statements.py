"""Finds statements that are no triples, and words every statement so that it is clear without the conversation."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from ...schemas.events import Event
from ...schemas.facts import Statement, TripleStatement
from ..language.grammar.clauses import Clause, split_clauses
from ..language.grammar.context import Context
from ..language.grammar.statements import read_clause
from ..language.grammar.vocabulary import PEOPLE, PETS
from ..language.small_talk import informative_words
from ..language.text import words
from ..redaction import REDACTED
from ..revising.claims import Change, read_claim
from .triples import MAX_STATEMENTS_PER_EVENT, THE_USER, clauses_of

_MAX_WORDS = 16
_FLAGS = re.IGNORECASE
_OWN = re.compile(r"(?:\w+,? ){0,2}?(?:I|we|my|our)\b|(?:please )?(?:call me|from now on|going forward)\b", _FLAGS)
_SURELY_ENDS = re.compile(
    r"\b(?:no longer|any ?more|stopped|quit|g[ai]ven? up|sold|cancell?ed|got rid of|broke up|died|passed away)\b",
    _FLAGS,
)
_NOT = re.compile(r"\b(?:do not|does not|not|never) ", _FLAGS)
_ABSTAINS = re.compile(r"I (?:do not|never|can not) (?:eat|drink|smoke|drive)\b", _FLAGS)
_ADJECTIVES = ("allergic", "interested", "member", "built")


def statements_without_triples(events: Sequence[Event], facts: Sequence[TripleStatement]) -> list[Statement]:
    """Find what no triple can hold: that something has ended or is not so, and attributes such as a deadline."""
    stated = {(fact.event_id, fact.content, fact.object.name.lower()) for fact in facts}
    return [
        Statement(content=text, confidence=0.7, event_id=event.event_id, timestamp=event.timestamp)
        for event in events
        if event.is_user_message
        for text in islice(dict.fromkeys(_statements_of(event, stated)), MAX_STATEMENTS_PER_EVENT)
    ]


def _statements_of(event: Event, stated: set[tuple[str, str, str]]) -> Iterator[str]:
    for sentence, clause in clauses_of(event.content):
        text = clause.text.lower()
        has_triple = any(key[:2] == (event.event_id, sentence) and key[2] in text for key in stated)
        if clause.asserted and not has_triple and len(text.split()) <= _MAX_WORDS and _is_worth_keeping(clause.text):
            yield _alone(sentence, clause)


def _is_worth_keeping(text: str) -> bool:
    if REDACTED in text:
        return False
    claim = read_claim(text)
    is_own, is_named = bool(_OWN.match(text) or claim.owner), any(term.kind == "name" for term in claim.terms)
    if claim.is_plan or claim.is_history:
        return False
    if claim.ended:
        is_sure = _SURELY_ENDS.search(text) and informative_words(" ".join(term.word for term in claim.terms))
        return is_own and bool(claim.gone) and bool(is_named or is_sure)
    if claim.gone:
        positive = read_clause(Clause(_NOT.sub("", text), asserted=True), Context(THE_USER))
        return bool(_ABSTAINS.match(text)) or any(not triple.guessed for triple in positive)
    if claim.change is Change.REPLACES and any(term.is_value for term in claim.held):
        return is_own or bool(claim.key)
    has_owner = text.lower().startswith(("my ", "our ")) or any(term.kind == "name" for term in claim.key[:1])
    if 0 < len(claim.key) <= 4 and has_owner:
        return any(term.is_value for term in claim.value[:1]) or any(term.key == "prefer" for term in claim.key)
    return is_own and any(name != "workplace" for name in claim.slots)


def reword_standalone(facts: Sequence[Statement]) -> list[Statement]:
    """Give each statement words of its own, because a memory is merged, superseded and erased as a whole."""
    sharing = Counter((fact.event_id, fact.content) for fact in facts)
    reworded = [
        fact.model_copy(update={"content": _own_words(fact, sharing[fact.event_id, fact.content] > 1, facts)})
        if isinstance(fact, TripleStatement)
        else fact
        for fact in facts
    ]
    return list({(fact.event_id, fact.content): fact for fact in reworded}.values())


def _own_words(fact: TripleStatement, is_shared: bool, facts: Sequence[Statement]) -> str:
    clauses = [clause for clause in split_clauses(fact.content) if _states(clause.text, fact)]
    if not clauses:
        return fact.content if _states(fact.content, fact) and not is_shared else _spelled(fact)
    others = (f for f in facts if f is not fact and (f.event_id, f.content) == (fact.event_id, fact.content))
    if any(not isinstance(other, TripleStatement) or _states(clauses[0].text, other) for other in others):
        return _spelled(fact)
    return _alone(fact.content, clauses[0], is_shared)


def _states(text: str, fact: TripleStatement) -> bool:
    """Return whether the text names both ends of the triple, and leaves neither to "it" or to an earlier question."""
    said, thing = set(words(text)), set(words(fact.object.name))
    return thing < said and (_is_speaker(fact) or set(words(fact.subject.name)) <= said)


def _is_speaker(fact: TripleStatement) -> bool:
    return fact.subject == THE_USER or fact.subject.name == fact.speaker


def _alone(sentence: str, clause: Clause, is_shared: bool = False) -> str:
    """Return the sentence as it was said, or only the clause if the sentence says other things too."""
    if (
        not is_shared
        and sum(len(other.text.split()) > 2 for other in split_clauses(sentence)) <= 1
        and len(sentence) < 200
    ):
        return sentence
    return clause.text[0].upper() + clause.text[1:].replace(" & I ", " and I ").rstrip(".!?") + "."


def _spelled(fact: TripleStatement) -> str:
    """Write the triple as a sentence."""
    verb, _, rest = fact.predicate.partition("_")
    rest, name, own = rest.replace("_", " "), fact.subject.name, _is_speaker(fact)
    subject = "I" if own else f"My {name}" if name.lower() in PEOPLE | PETS else name
    if verb == "has" and rest not in ("", "trait", "condition"):
        return f"My {rest} is {fact.object.name}." if own else f"{subject}'s {rest} is {fact.object.name}."
    if verb in _ADJECTIVES or verb == "is" or rest == "trait":
        verb, rest = "am" if own else "is", f"{verb} {rest}" if verb in _ADJECTIVES else ""
    elif verb == "has":
        verb, rest = "have" if own else "has", ""
    elif own:
        verb = re.sub(r"(?<=ch|sh|ss)es$|(?<!s)s$", "", re.sub(r"ies$", "y", verb))
    return " ".join(filter(None, [subject, verb, rest, fact.object.name])) + "."
