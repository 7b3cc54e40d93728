"""Where a memory lies in the text of its event."""

from collections.abc import Iterator, Sequence

from ...cognition.language.text import words
from ...cognition.ranking.passages import Span, sentence_spans
from .excerpt import split_question

_FEWEST_WORDS = 4  # of what a memory leaves of its sentence
_ANCHOR_CHARS = 24  # of each end of a memory, by which it is found in its event
_SEARCHED_CHARS = 20_000


def find_memory(content: str, text: str) -> Span | None:
    """Find a memory in its event. One that an LLM or an edit has reworded is not there."""
    # The reader may have changed the first letter's case, and the closing mark.
    own = split_question(content)[1][1:].rstrip(".,;: ")
    if own and (start := text.find(own, 1)) > 0:
        return Span(start - 1, start + len(own))
    # It may also have left out an opening such as "By the way," between two sentences.
    start = text.find(own[:_ANCHOR_CHARS], 1)
    end = text.find(own[-_ANCHOR_CHARS:], start) + _ANCHOR_CHARS
    is_there = 0 < start < end - _ANCHOR_CHARS < start + 2 * len(own) and set(words(own)[1:]) <= set(
        words(text[start - 1 : end])
    )
    return Span(start - 1, end) if is_there else None


def left_of(text: str, sentence: Span, stated: Sequence[Span]) -> Iterator[Span]:
    """Yield the sentence, or what the memories leave of it."""
    if not (taken := [span for span in stated if span.overlaps(sentence)]):
        yield sentence
        return
    starts, ends = [sentence.start, *(one.end for one in taken)], [*(one.start for one in taken), sentence.end]
    for start, end in zip(starts, ends, strict=True):
        if len(words(left := text[start:end].lstrip(".,;:-–— "))) >= _FEWEST_WORDS:
            yield Span(end - len(left), end - len(left) + len(left.rstrip()))


def closest_sentence(content: str, text: str) -> Span | None:
    """Find the sentence that an edit of a memory has corrected."""
    own, spans = set(words(content)), sentence_spans(text[:_SEARCHED_CHARS])
    shared, span = max(((len(own.intersection(words(one.of(text)))), one) for one in spans), default=(0, None))
    return span if 2 * shared >= len(own) else None
