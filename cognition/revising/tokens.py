"""Splits a statement into tokens, so that "don't" and "do not", or "two" and "2", come out the same."""

import re

from ..language.caches import by_word
from ..language.frequency import is_coined, rank

_TOKEN = re.compile(r"\d+(?:[.,:]\d+)*|[^\W\d_]+(?:'[^\W\d_]+)?[+#]*|[,;:.!?%$€£(]")
_DENIAL = re.compile(r"(do|does|did|is|are|was|were|has|have|had|ca|can|wo|would|could|should)(?:n'?t|not)")
_FULL_FORMS = {"ca": "can", "wo": "will", "'m": "am", "'re": "are", "'ve": "have", "'ll": "will", "'d": "would"}
_UNPUNCTUATED = {"im": "i'm", "ive": "i've", "thats": "that's", "hes": "he's", "shes": "she's"}
_COUNTING = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred""".split()
_NUMBERS = {word: str(number) for word, number in zip(_COUNTING, [*range(20), *range(20, 101, 10)], strict=True)}
# Common in the languages that look most like English, and rare in English.
_FOREIGN = frozenset(
    """ich ist nicht mein meine und wir ik mijn niet een het je j'ai suis mon est pas une et yo mi mis nos las estoy
    tengo llamo una es en eu meu minha sou uma não sono ho mio il di che jag jeg är ikke og och jest nie""".split()
)
_SHORT_WORD, _UNLISTED = 3, 30_000


def tokens(text: str) -> list[str]:
    """Capitals are kept. Closing punctuation is not, since people leave it off."""
    return [token for piece in _TOKEN.findall(text.replace("’", "'").rstrip(" .!\n")) for token in _expand(piece)]


@by_word
def _expand(piece: str) -> tuple[str, ...]:
    lowered = piece.lower()
    if lowered in _UNPUNCTUATED:
        return _expand(_UNPUNCTUATED[lowered])
    if denial := _DENIAL.fullmatch(lowered):
        return _FULL_FORMS.get(denial[1], denial[1]), "not"
    word, mark, ending = piece.partition("'")
    if (ending := mark + ending.lower()) == "'s" or ending in _FULL_FORMS:
        return word, _FULL_FORMS.get(ending, ending)
    return (piece,)


def as_number(word: str) -> str | None:
    """Return one spelling for "1,200" and "1200", or for "9:00" and "nine". `word` is in lower case."""
    if not word[0].isdigit():
        return _NUMBERS.get(word)
    return re.sub(r",(?=\d{3})|[:.]00$", "", word).lstrip("0") or "0"


def is_english(statement: list[str]) -> bool:
    """A capital after the first word marks a name, which belongs to no language."""
    return sum(_evidence(token) for place, token in enumerate(statement) if not place or not token[0].isupper()) > 0


@by_word
def _evidence(token: str) -> float:
    word = token.lower()
    if not word[0].isalpha():
        return 0
    if word in _FOREIGN:
        return -2
    if rank(word) == _UNLISTED or not word.isascii():
        is_name = token[0].isupper() or not is_coined(word)
        return -0.55 if is_name else -1
    return 1 if len(word) > _SHORT_WORD or word in ("i", "my", "the") else 0.5
