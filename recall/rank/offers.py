"""Ranks sentences, passages, memories and summaries on one scale: what each is worth for the tokens that it takes.

Points behave as logarithms of odds, so adding the logarithm of what an offer tells, and subtracting that of its size,
gives the logarithm of its worth for each token.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from ...cognition.language.frequency import rarity
from ...cognition.language.small_talk import informative_words
from ...cognition.language.text import words
from ...cognition.ranking.columns import best_first
from ...cognition.ranking.ranker import Scores
from ...cognition.reading.passages import MAX_CHARS
from ...schemas.memories import Memory
from .excerpt import Excerpt
from .excerpts import Excerpts
from .history import Offer, with_history
from .scoring import Scoring

_TELLING, _SIZE = 2.3, 1.7
_LINE_CHARS = 30  # its date and its speaker
# Points less than a memory gets. The selector passed over a plain sentence, and a summary is mostly others' words.
_PLAIN, _QUESTION, _PASSAGE, _SUMMARY = 1.5, 0.5, 2, 4
_RUNS_ON = 2  # and less than the passage that it continues
_FEWEST_SOURCES, _TOKENS_PER_SOURCE = 18, 50  # how many events, and how many memories, are looked at
_CHARS_PER_TOKEN = 7  # of offers from events: nearly twice what fits is choice enough


def offers_for(scoring: Scoring, excerpts: Excerpts, max_tokens: int) -> list[Offer]:
    """Return what bears on the query, or nearly does, with the most worth for each token first."""
    maker = _OfferMaker(scoring, excerpts, most=_FEWEST_SOURCES + max_tokens // _TOKENS_PER_SOURCE)
    offers = [*maker.of_events(_CHARS_PER_TOKEN * max_tokens), *maker.of_other_memories(), *maker.of_chains()]
    return sorted(_latest_of_repeats(offers), key=lambda offer: _SIZE * math.log(_size(offer)) - offer.points)


def _latest_of_repeats(offers: Iterable[Offer]) -> Iterable[Offer]:
    """Of "the shop is open", "it is closed" and "the shop is open", the first must not stand for the last."""
    by_words: dict[object, Offer] = {}
    for offer in offers:
        first = offer.excerpts[0]
        is_single = len(offer.excerpts) == 1 and not (offer.is_change or first.is_bare)
        key = (first.scope, first.role, first.name, first.text, str(first.refers_to)) if is_single else id(offer)
        known = by_words.get(key, offer)
        latest = max(known, offer, key=lambda one: (one.excerpts[0].time, one.excerpts[0].row))
        by_words[key] = latest if known is offer else latest._replace(points=max(known.points, offer.points))
    return by_words.values()


def _size(offer: Offer) -> int:
    return _LINE_CHARS + sum(len(excerpt.text) for excerpt in offer.excerpts)


def _telling(excerpts: Sequence[Excerpt]) -> float:
    """An answer is most often a rare word, such as a name."""
    told = {word for excerpt in excerpts for word in informative_words(excerpt.text)}
    return _TELLING * math.log(1 + sum(0.5 + rarity(word) for word in told))


class _OfferMaker:
    def __init__(self, scoring: Scoring, excerpts: Excerpts, most: int) -> None:
        self._scoring, self._excerpts, self._most = scoring, excerpts, most
        self._index = scoring.candidates.index
        self._names = {
            word for name in self._index.transcript.speakers for word in words(name)
        }  # "Hi, Ana!" tells nothing
        self._offered: set[str] = set()  # the ids of memories

    def of_events(self, enough_chars: int) -> list[Offer]:
        offers, chars, rows = [], 0, self._best(self._scoring.events, self._most)
        self._excerpts.fetch_around(rows)
        for place, row in enumerate(rows):
            if self._index.transcript.events[row].is_empty:
                continue
            if self._index.transcript.passages.rows(row):
                most = max(1, self._most // (2 + place) // 2)
                own = [*self._of_passages(row, most, is_best=not place), *self._of_memories_in_long(row, most)]
            else:
                own = [*self._of_sentences(row), *self._of_memories_in_short(row)]
            offers += own
            chars += sum(len(excerpt.text) for offer in own for excerpt in offer.excerpts)
            if chars >= enough_chars and place >= _FEWEST_SOURCES:
                break
        return offers

    def of_other_memories(self) -> Iterator[Offer]:
        """Those that were written directly, or whose events are hidden or rank low."""
        points = self._scoring.memories.points
        best = list(islice(self._scoring.near_memories(points), self._most))
        self._excerpts.fetch_sources(memory for _, memory in best if memory.id not in self._offered)
        for row, memory in best:
            if memory.id not in self._offered and (excerpt := self._excerpts.of_memory(memory)):
                yield from self._of_memory(memory, excerpt, points[row])

    def of_chains(self) -> Iterator[Offer]:
        scores = self._scoring.chains
        for row, chain in self._index.chains.each(self._best(scores, self._most // 5)):
            if excerpt := self._excerpts.of_chain(chain):
                yield Offer([excerpt], scores.points[row] + _telling([excerpt]) - _SUMMARY)

    def _of_memory(self, memory: Memory, excerpt: Excerpt, points: float) -> Iterator[Offer]:
        self._offered.add(memory.id)
        if len(excerpt.text) > MAX_CHARS:  # only a direct write is so long
            excerpt = replace(excerpt, text=self._scoring.snippet(excerpt.text))
        return with_history(self._excerpts, [excerpt], points + _telling([excerpt]))

    def _of_memories_in_short(self, row: int) -> Iterator[Offer]:
        """Half of a memory's match is its event's, since the sentence that matches is often not the answer."""
        events, rows = self._scoring.events, self._index.memories.rows
        for memory, excerpt in self._excerpts.stated_in(row):
            difference = self._scoring.memories.own_points[rows[memory.id]] - events.own_points[row]
            yield from self._of_memory(memory, excerpt, events.points[row] + difference / 2)

    def _of_memories_in_long(self, row: int, most: int) -> Iterator[Offer]:
        """Like passages, they stand on their own match, and each further one is worth less."""
        scores, stated = self._scoring.memories, self._excerpts.stated_in(row)
        rows = [self._index.memories.rows[memory.id] for memory, _ in stated]
        points = scores.own_points[rows]
        self._offered.update(memory.id for memory, _ in stated)
        for place, one in enumerate(islice(best_first(points, self._scoring.is_near(scores.bearing[rows])), most)):
            yield from self._of_memory(
                *stated[one], self._scoring.surroundings[row] + points[one] - math.log(1 + place)
            )

    def _of_sentences(self, row: int) -> Iterator[Offer]:
        """A sentence has no vector of its own, so it takes its event's points."""
        whole, of_event = self._excerpts.whole(row), float(self._scoring.events.points[row])
        sentences = self._excerpts.within(row, whole.span) if whole.source.strip() else [whole]
        is_alone = len(sentences) == 1
        for place, sentence in enumerate(sentences):
            tells = not sentence.memory and not self._names.issuperset(informative_words(sentence.text))
            if not (tells or (is_alone and not sentence.memory)):
                continue
            needed = self._excerpts.needed_before(sentence, sentences[:place])
            if tells or (needed and needed[0].asks):  # "No" tells something only after a question
                points = of_event + _telling([sentence]) - _PLAIN * (not is_alone) - _QUESTION * sentence.asks
                yield from with_history(self._excerpts, [*needed, sentence], points)

    def _of_passages(self, row: int, most: int, *, is_best: bool) -> Iterator[Offer]:
        """Each further passage of one event is worth less, so that one document does not fill the context."""
        passages, scores = self._index.transcript.passages, self._scoring.passages
        rows = passages.rows(row)
        points, bearing = scores.points[rows.start : rows.stop], scores.bearing[rows.start : rows.stop]
        best = int(points.argmax())
        is_wanted = self._scoring.is_near(bearing)
        is_wanted[best] = True
        if is_best and passages.runs_on(
            rows[best], self._index.transcript.texts[row]
        ):  # the answer may follow the match
            points = points.copy()
            points[best + 1], is_wanted[best + 1] = max(points[best + 1], points[best] - _RUNS_ON), True
        for place, one in enumerate(islice(best_first(points, is_wanted), most)):
            excerpts = self._excerpts.within(row, passages.span(rows[one]))
            worth = self._scoring.surroundings[row] + points[one] + _telling(excerpts) - _PASSAGE - math.log(1 + place)
            for offer in with_history(self._excerpts, excerpts, worth):
                is_needed = is_best and not place and not offer.is_change  # even where a passage has no room
                yield offer._replace(fallback=self._best_sentence(offer)) if is_needed else offer

    def _best_sentence(self, offer: Offer) -> Offer | None:
        coverage = [self._scoring.coverage_of(excerpt.text) for excerpt in offer.excerpts]
        return offer._replace(excerpts=[offer.excerpts[coverage.index(max(coverage))]]) if any(coverage) else None

    def _best(self, scores: Scores, most: int) -> list[int]:
        return list(islice(best_first(scores.points, scores.matched & self._scoring.is_near(scores.bearing)), most))
