"""A sentence without what only leads into it."""

import re

from .caches import by_text

MARKUP = re.compile(r"^(?:[-*•]|#{1,6}|\d{1,2}[.)]) +|\*\*")
_PREAMBLE = re.compile(
    r"^(?:(?:well|oh|ah|um+|uh|hmm+|wow|hey|hi|hello|ok|okay|so|look|anyway|by the way|btw|you know|you see|excuse me"
    r"|thanks|thank you|good (?:morning|afternoon|evening)|different subject)[,:] |(?:and|but|so) ){1,3}"
    r"(?=\w\S* \S+ \S)",
    re.IGNORECASE,
)


@by_text
def tidy(sentence: str) -> str:
    """Remove list marks, and openings such as "By the way,"."""
    whole = " ".join(sentence.split())
    bare = _PREAMBLE.sub("", MARKUP.sub("", whole)) or whole
    return bare if bare == whole or not bare.partition(" ")[0].islower() else bare[0].upper() + bare[1:]


def with_full_stop(sentence: str) -> str:
    return f"{sentence}." if sentence[-1:].isalnum() else sentence
