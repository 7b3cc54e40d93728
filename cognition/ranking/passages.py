"""Cuts a text into sentences, and a long text into passages of a few sentences each. Both are spans of the text."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from ..language.text import STOP_WORDS, sentences

MAX_EMBEDDED_PASSAGES = 256  # of one event

_LONG_CHARS, _PASSAGE_CHARS = 400, 300
_HEADING_CHARS = 80
_ROUTINE_SENTENCES = 12  # in fewer, a repeated word is only the subject
_SENTENCE_CHARS = 400  # a longer one is data, or has no punctuation
_LINE_WINDOW_CHARS = 4_000  # the sentence splitter is slow on a very long line
_CUT_AFTER = ("},", ". ", "。", ", ", " ", ",")
_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_LETTERS = re.compile(r"\b[^\W\d_]+\b")


class Span(NamedTuple):
    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


def sentence_spans(text: str, within: Span | None = None) -> list[Span]:
    """A line break always ends a sentence, so a line of a log, a list or a program counts as one."""
    lines = (Span(*line.span()) for line in _LINE.finditer(text, *(within or (0, len(text)))))
    windows = (window for line in lines for window in _cut(text, line, _LINE_WINDOW_CHARS))
    return [part for window in windows for one in _sentences(text, window) for part in _cut(text, one, _SENTENCE_CHARS)]


def is_long(text: str) -> bool:
    """Only a long text has passages. A short one is covered well by its own vector."""
    return len(text) > _LONG_CHARS


def passage_spans(text: str) -> dict[Span, bool]:
    """Return the passages in order, each with whether it is routine, as most lines of a log are.

    Routine sentences share no passage with others, since they would drown the one error among them.
    """
    spans = sentence_spans(text) if is_long(text) else []
    passages: list[tuple[Span, bool]] = []
    for sentence, is_routine in zip(spans, _mark_routine(text, spans), strict=True):
        if passages and passages[-1][1] == is_routine and _continues(text, passages[-1][0], sentence):
            passages[-1] = Span(passages[-1][0].start, sentence.end), is_routine
        else:
            passages.append((sentence, is_routine))
    return dict(passages)


def worth_embedding(text: str, passages: Sequence[Span]) -> list[int]:
    """Choose the passages that get vectors: those with the words that are rarest in this text, up to the cap.

    Of passages that differ only in their numbers, as the lines of a log do, the first stands for all.
    """
    first: dict[frozenset[str], int] = {}
    for place, passage in enumerate(passages):
        first.setdefault(frozenset(_LETTERS.findall(passage.of(text).lower())), place)
    holders = Counter(word for words in first for word in words)
    # The counts are whole numbers, so that every process chooses alike, in whatever order it adds them.
    rarest = nlargest(MAX_EMBEDDED_PASSAGES, first, key=lambda words: sum(1_000 // holders[word] for word in words))
    return sorted(first[words] for words in rarest if words)


def embedded_passages(text: str) -> list[str]:
    passages = list(passage_spans(text))
    return [passages[place].of(text) for place in worth_embedding(text, passages)]


def starts_anew(text: str, before: Span, span: Span) -> bool:
    """Return whether a paragraph, or a record of JSON, starts at `span`, after more than a heading."""
    is_heading = before.end - before.start <= _HEADING_CHARS and text[before.end - 1] not in ".!?。"
    return not is_heading and (text.count("\n", before.end, span.start) > 1 or text[span.start] == "{")


def _mark_routine(text: str, spans: Sequence[Span]) -> list[bool]:
    """A sentence is routine if it lies in a run whose words are mostly in many of the text's other sentences."""
    if len(spans) < _ROUTINE_SENTENCES:
        return [False] * len(spans)
    each = [set(_LETTERS.findall(span.of(text).lower())) - STOP_WORDS for span in spans]
    holders, many = Counter(word for words in each for word in words), max(_ROUTINE_SENTENCES, len(spans) // 20)
    marks = [False]
    for words in each:  # one with no words goes with the one before it
        marks.append(2 * sum(holders[word] >= many for word in words) > len(words) > 1 if words else marks[-1])
    # The fields that each record of a list repeats belong with the field that tells the record apart.
    runs = (
        (mark, [span for _, span in run]) for mark, run in groupby(zip(marks[1:], spans, strict=True), itemgetter(0))
    )
    return [mark and run[-1].end - run[0].start > _PASSAGE_CHARS for mark, run in runs for _ in run]


def _continues(text: str, passage: Span, sentence: Span) -> bool:
    is_short = sentence.end - passage.start <= _PASSAGE_CHARS or passage.end - passage.start < _HEADING_CHARS // 2
    return is_short and not starts_anew(text, passage, sentence)


def _sentences(text: str, line: Span) -> Iterator[Span]:
    start = position = line.start
    for sentence in sentences(line.of(text)):
        position = max(position, text.find(sentence, position, line.end)) + len(sentence)
        # "1." belongs to what it numbers, and a full stop with no space after it is in a name or an address.
        is_end = position < line.end and (text[position].isspace() or not text[position - 1].isascii())
        if is_end and _LETTERS.search(text, start, position):
            yield Span(start, position)
            start = line.end - len(text[position : line.end].lstrip())
    yield Span(start, line.end)


def _cut(text: str, span: Span, most: int) -> Iterator[Span]:
    """Cut at the end of a record, a clause or a word, where there is one."""
    start = span.start
    while span.end - start > most:
        found = ((text.rfind(mark, start + most // 4, start + most), len(mark)) for mark in _CUT_AFTER)
        end = next((place + length for place, length in found if place >= 0), start + most)
        yield Span(start, start + len(text[start:end].rstrip()))
        start = end
        while text[start].isspace():
            start += 1
    yield Span(start, span.end)
