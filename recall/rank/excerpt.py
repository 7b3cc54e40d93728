"""What a context is made of: a memory, a summary, or a sentence of an event."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from ...cognition.ranking.columns import NOBODY
from ...cognition.ranking.passages import Span
from ...schemas.chains import Chain
from ...schemas.facts import Days
from ...schemas.memories import Memory

_WITH_QUESTION = re.compile(r"\[(.+?[?？])\] (.+)", re.DOTALL)
_BARE_QUESTION = re.compile(
    r"(?:wh(?:at|en|ere|ich|o|y)|how|is|are|was|do|does|did|can|will|should)\b[^.!]*", re.IGNORECASE
)
_WORD_OR_AMOUNT = re.compile(r"(?<!\w)[-+−$€£]*\d+(?:[.,:]\d+)*%?|\w+")
_SUMMARY_SENTENCE = re.compile(r"([^\s:.!?][^:.!?]{0,39}: )?(\S.*?(?:(?<=\S{3})[.!?](?=\s)|[。！？]|$))", re.DOTALL)
_BARE_WORDS = 3
NOWHERE = Span(0, 0)


@dataclass(eq=False)
class Excerpt:
    text: str
    time: datetime
    role: str | None = None
    name: str | None = None
    event_id: str = ""  # or the id of the command that wrote it
    scope: str | None = field(default=None, kw_only=True)  # only where a context has several
    # Only if it is quoted from an event:
    row: int = NOBODY
    source: str = field(default="", repr=False)  # the event's whole text
    span: Span = NOWHERE
    # Only of a memory:
    memory: Memory | None = None
    refers_to: Days | None = None
    order: int = 0  # it settles equal times
    ended_at: datetime | None = None
    ended_by: str | None = None
    is_corrected: bool = False  # an edit has changed what its event said
    # Only of a summary:
    chain: Chain | None = None

    @property
    def asks(self) -> bool:
        return self.text.endswith(("?", "？")) or bool(_BARE_QUESTION.fullmatch(self.text))

    @property
    def is_bare(self) -> bool:
        """A few words, such as "No", mean something else each time that they are said."""
        return not self.memory and self.plain.count(" ") <= _BARE_WORDS + 1

    @property
    def fact(self) -> tuple[str, datetime | None] | None:
        """What tells a memory from others: one that was merged is its keeper, and one that came back is a new one."""
        if not (memory := self.memory):
            return None
        return memory.superseded_by if memory.superseded_by and not memory.valid_to else memory.id, self.ended_at

    @cached_property
    def plain(self) -> str:
        return plain(self.text)


def plain(text: str) -> str:
    """The words and the amounts alone, between spaces, by which a repeat is known."""
    return f" {' '.join(_WORD_OR_AMOUNT.findall(text.lower())) or text} "


def without_sentences(summary: Excerpt, said: str) -> Excerpt | None:
    """Take out of a summary the sentences that are in `said`, which is `plain`."""
    parts, rest, speaker = _SUMMARY_SENTENCE.findall(summary.text), [], ""
    for label, sentence in parts:
        speaker = label or speaker
        if plain(sentence) not in said:
            rest.append(speaker + sentence)
            speaker = ""
    if 2 * len(rest) <= len(parts):  # what is left would be scraps under a title
        return None
    return summary if len(rest) == len(parts) else replace(summary, text=" ".join(rest))


def split_question(content: str) -> tuple[str, str]:
    """A memory of an answer opens with its question, in brackets. Return the two apart."""
    return (found[1], found[2]) if (found := _WITH_QUESTION.fullmatch(content)) else ("", content)
