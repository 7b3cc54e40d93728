"""Whether an English sentence speaks of something that it does not name."""

import re

from ..language.small_talk import informative_words

_BRIEF_WORDS = 3  # informative ones
_ANTECEDENT_WORDS = 2  # with fewer informative words before it, a pronoun points outside the text

# "This" and "that" are pronouns where no noun follows, and "that" must not open a relative clause.
_DEMONSTRATIVE = (
    r"(?:(?:this|these|those|(?:^|(?<=if )|(?<=how )|(?<=whether ))that)(?:'s| is| was| are| were| will| [wc]ould)\b"
    r"|(?:this|that|these|those)(?=[.!?]|$))"
)
_UNNAMED = re.compile(rf"\b(?:(?:it|they|them|their|s?he|him|his|her|something)\b|{_DEMONSTRATIVE})", re.IGNORECASE)
_AS_SUBJECT = re.compile(r"(?:\w+, )?(?:s?he|they|it|his|her|their)\b", re.IGNORECASE)
# A pronoun cannot stand for anything in its own clause.
_IN_FIRST_CLAUSE = re.compile(
    r"(?:\w+,? )?(?:I|we)\b\S* (?:(?!(?:and|but|so|that|which|who|when|where|because|since|my|our)\b)[a-z']+ )"
    rf"{{0,6}}?(?:(?P<it>it)\b|(?:them|him|her|his)\b(?!/)|{_DEMONSTRATIVE})",
    re.IGNORECASE,
)
_NAME = re.compile(r" [A-Z][a-z]")


def opens_with_pronoun(text: str) -> bool:
    return bool(_AS_SUBJECT.match(text))


def points_back(text: str) -> bool:
    """Say whether a pronoun comes before anything that it could stand for, as in "I started working with her"."""
    return bool((clause := _first_clause(text)) and not clause["it"])


def may_point_back(text: str) -> bool:
    """Include the pronouns that can stand for nothing, as in "It's my birthday" or "I find it hard to sleep"."""
    return opens_with_pronoun(text) or bool(_first_clause(text)) or is_vague(text)


def is_vague(text: str) -> bool:
    """Say whether a brief text is about something that it does not name, as "How long have you had them?" is."""
    if not (unnamed := _UNNAMED.search(text)) or len(informative_words(text)) > _BRIEF_WORDS:
        return False
    return len(informative_words(text[: unnamed.start()])) < _ANTECEDENT_WORDS


def _first_clause(text: str) -> re.Match[str] | None:
    clause = _IN_FIRST_CLAUSE.match(text)
    return clause if clause and not _NAME.search(clause[0]) else None
