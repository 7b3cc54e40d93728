"""The default reader, which needs no LLM."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain

from ...schemas.events import Event
from ...schemas.facts import Category, Description, Statement
from ...schemas.settings import Settings
from ..embedding.embedder import Vector
from .failures import failed_calls
from .own_words import own_sentences
from .quality import score_importance
from .reader import FindRelated, Reading, SegmentReader
from .scoring import Message, Unscored, awaiting_vectors, rescore, score_by_words, score_sentences
from .selector import load_selector
from .statements import choose_statements, describe
from .summary import summarise
from .titles import name_topic
from .triples import THE_USER, TripleFinder

_VERSION = 3  # raise it when a change to the code gives other statements
_MAX_TRIPLES = 50  # of a direct write

Embed = Callable[[Iterable[str]], Awaitable[Mapping[str, Vector]]]


def reading_of(events: Sequence[Event], statements: Sequence[Statement], read_by: str = "") -> Reading:
    summary = summarise(events, (statement.content for statement in statements))
    return Reading(name_topic(events, summary), summary, score_importance(events, len(statements)), statements, read_by)


class LocalReader(SegmentReader):
    batch_limit = None

    def __init__(self, settings: Settings, embed: Embed) -> None:
        self._selector = load_selector(settings)
        self._embed = embed
        self.name = f"local:{_VERSION}:{self._selector.version}"

    async def read(
        self, segments: Mapping[str, Sequence[Event]], related: FindRelated | None = None
    ) -> dict[str, Reading]:
        scored = await asyncio.to_thread(score_by_words, list(segments.values()), self._selector)
        undecided = awaiting_vectors(chain(*scored))
        vectors = await self._embed(sentence.text for sentence in undecided)

        def finish() -> dict[str, Reading]:
            rescore(undecided, vectors, self._selector)
            return {key: self._read(segments[key], own) for key, own in zip(segments, scored, strict=True)}

        return await asyncio.to_thread(finish)

    def _read(self, events: Sequence[Event], messages: Sequence[Message]) -> Reading:
        chosen = choose_statements(messages, english_vectors=not self._selector.is_multilingual)
        distinct = {(said.event_id, said.content): said for said in (*chosen, *failed_calls(events))}
        order = {event.event_id: place for place, event in enumerate(events)}
        return reading_of(events, sorted(distinct.values(), key=lambda said: order[said.event_id]), self.name)

    def describe(self, text: str, vector: Vector, time: datetime, category: Category | None) -> Description:
        (whole,) = score_sentences([Unscored(text)], self._selector)
        rescore([whole], {text: vector}, self._selector)
        finder, sentences = TripleFinder(), [] if category == "lesson" else own_sentences(text)
        own_vector = whole.vector if len(sentences) == 1 and not self._selector.is_multilingual else None
        triples = [triple for sentence in sentences for triple in finder.read(sentence.text, THE_USER, own_vector)]
        said = describe(text, [whole], triples[:_MAX_TRIPLES], time)
        return said.model_copy(update={"category": category}) if category else said
