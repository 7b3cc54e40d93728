"""The parts of a sentence that assert or ask something."""

import re
from typing import NamedTuple

from ..caches import by_text
from ..frequency import is_unlisted
from ..text import words
from .vocabulary import PEOPLE

_SHORT_FORMS = {
    "can't": "can not",
    "cant": "can not",
    "cannot": "can not",
    "won't": "will not",
    "dont": "do not",
    "doesnt": "does not",
    "didnt": "did not",
    "im": "I am",
    "ive": "I have",
    "wanna": "want to",
    "n't": " not",
    "'m": " am",
    "'re": " are",
    "'ve": " have",
    "'ll": " will",
    "'d": " would",
}
_SHORT_FORM = re.compile(rf"\b(?:{'|'.join(_SHORT_FORMS)})\b|n't\b", re.I)
_IS = re.compile(r"\b(it|he|she|that|what|there|here|who|name)'s\b", re.I)
_TITLE = re.compile(r"\b(Dr|Mr|Mrs|Ms|Prof|St)\.")
_NAME_THEN_ROLE = re.compile(rf"\b([A-Z]\w+), ((?:my|our) (?:\w+ )?(?:{'|'.join(sorted(PEOPLE))}))(?:,|(?=\W*$))")
_AND_I = re.compile(r"^((?:[Mm]y \w+ )?[A-Z]\w+|[Mm]y \w+) and I ")
# Someone else's words, a caption or an aside. A quoted title of a few words is kept.
_QUOTED = re.compile(r'"[^"]*\b(?:I|we|my|our)\b[^"]*"|\[(?!REDACTED)[^\[\]]*\]|\([^()]*\)', re.I)

_SUBJECT = r"(?:I|we|(?:all )?(?:my|our)|he|she|they|it|you)\b"
_ASKS = (
    r"(?:(?:what|how|why|where|when|which|who)(?! I | we )(?: \w+){0,2}? )?"
    r"(?:do|does|did|is|are|am|was|were|can|could|should|would|will|have|has|may|shall) "
    r"(?:not )?(?:I|we|you|it|that|this|there|they|he|she|anyone)\b"
    r"|any (?:\w+ )?\w+s\b|any advice\b|(?:what|how) (?!I |we )"
)
# After one of these, the mood of the sentence starts afresh.
_STRONG_BREAK = re.compile(r"; |: |,? but |, (?:so|yet|although|though|whereas) | [-–—]+ |[–—]", re.I)
_WEAK_BREAK = re.compile(
    rf"(?:,? (?:and|so|because|since|while|as|although|plus)|,) (?={_SUBJECT}|{_ASKS})"
    r"(?!(?<=, )(?:my|our) (?:(?!is |are )[\w-]+ ){0,2}[\w-]+(?:,|\W*$))"  # "Ladle, my recipe app" is one phrase
    r"| (?=(?:how|what|where|why|when) (?:do|can|should) (?:I|we) )"
    r"|,? (?:and|because|while) (?=(?:the \w+(?: \w+)?|(?-i:[A-Z])\w+) (?:is|are|has|uses|works|runs|lives|loves) )",
    re.I,
)
_QUESTION = re.compile(
    rf"(?:(?:so|and|but|also|well|hey|hi|ok|okay),? )?(?:{_ASKS}|(?:is|are|does|should|can(?! not)|could) )", re.I
)
_CONDITION = re.compile(r"\b(?:if|unless|in case|provided that|had I|were I|were we)\b", re.I)
# All that follows one of these is made up, or someone else's claim.
_SUPPOSITION = re.compile(
    r"\b(?:suppose|supposing|imagine(?<!not imagine)|pretend|assume|assuming|hypothetical(?:ly)?|in theory|let's say"
    r"|maybe|perhaps|wish|hopefully|someday|(?<!other )one day|dreamt|for example|according to|apparently|supposedly"
    r"|said|says|claims?|thinks|(?:people|they|friends|others) (?:\w+ )?(?:say|think|call)"
    r"|(?:tells?|told) me (?:that )?I|not true|(?:not|never) (?:say|think|mean|sure)|doubt|kidding)\b|^say\b",
    re.I,
)
_TAG = re.compile(r"(?:right|yes|no|ok|okay|correct|remember|or .*|\w+ (?:not )?(?:I|we|it|you|they|he|she))\W*", re.I)


class Clause(NamedTuple):
    text: str
    asserted: bool  # or else asked


def spell_out(text: str) -> str:
    plain = _TITLE.sub(r"\1", text.replace("’", "'").replace("`", ""))
    if plain.isascii() and "'" not in plain and _SHORT_FORMS.keys().isdisjoint(words(plain)):
        return plain  # as most sentences are, and the patterns are slow
    plain = _IS.sub(r"\1 is", plain)
    return _SHORT_FORM.sub(lambda short: _SHORT_FORMS.get(short[0].lower(), short[0]), plain)


@by_text
def split_clauses(sentence: str) -> list[Clause]:
    """Clauses with their short forms spelled out, less those that suppose."""
    text = " ".join(spell_out(_QUOTED.sub(" ", sentence.replace("“", '"').replace("”", '"'))).split())
    text = _AND_I.sub(r"\1 & I ", text)  # one subject, so no break between clauses
    text = _NAME_THEN_ROLE.sub(_role_first, text) if "," in text else text
    asked_from = _start_of_question(text)
    clauses, asking = [], False
    for half, is_asked in ((text[:asked_from], False), (text[asked_from:], True)):
        for part in _STRONG_BREAK.split(half) if half else ():
            is_condition = _CONDITION.search(part)
            for clause in _WEAK_BREAK.split(part):
                if _SUPPOSITION.search(clause):
                    return clauses
                asking = asking or is_asked or bool(_QUESTION.match(clause))
                if (trimmed := clause.strip(" ,*-•")) and not is_condition:
                    clauses.append(Clause(trimmed, not asking))
    return clauses


def _role_first(said: re.Match[str]) -> str:
    """ "Ana, my manager," reads as "my manager Ana". "Thanks, my friend" names nobody."""
    return f"{said[2]} {said[1]}" if is_unlisted(said[1].lower()) else said[0]


def _start_of_question(text: str) -> int:
    """ "I use Figma, any plugins?" says something before it asks. "I use Figma, right?" does not."""
    if "?" not in text[-3:]:
        return len(text)
    breaks = [*_STRONG_BREAK.finditer(text), *_WEAK_BREAK.finditer(text), *re.finditer(", ", text)]
    last = max(breaks, key=re.Match.end, default=None)
    if last is None or _TAG.fullmatch(text[last.end() :]):
        return 0
    asks = _QUESTION.match(text[last.end() :]) or ("and" not in last[0] and " " in text[last.end() :])
    return last.start() if asks else 0
