"""The order in which a context's budget is spent, and the share that each part may take."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from ...schemas.memories import Memory
from ..rank.excerpts import Excerpts
from ..rank.history import Offer, with_history
from ..rank.offers import offers_for
from ..rank.scoring import Scoring
from ..retrieve.candidates import Candidates
from .packing import Packer, Section
from .prompt import UNITS_PER_TOKEN, shortened
from .standing import Standing

# Shares of the budget, which these parts get before any match does:
_WINDOW, _VITAL, _INSTRUCTIONS, _PROFILE = 0.5, 0.2, 0.2, 0.07
# Shares that are never passed:
_STANDING, _NEAR_MISSES, _LATEST_TOPICS, _LONGEST_TEXT = 0.35, 0.8, 0.25, 0.3

_FEWEST_UNITS = 12 * UNITS_PER_TOKEN  # less room than this holds no line worth having
_MISFITS, _SHORT_LINE_UNITS = 3, 20 * UNITS_PER_TOKEN  # after so many, in so little room, only trivial lines would fit


def fill(packer: Packer, candidates: Candidates, scoring: Scoring | None, max_tokens: int, window: int) -> None:
    excerpts, standing = Excerpts(candidates), Standing(candidates, scoring)
    filling = _Filling(packer, excerpts, candidates.window_rows(window))
    filling.add_window(_WINDOW)
    filling.add_standing(Section.PROFILE, standing.vital[:1], _STANDING)
    filling.add_standing(Section.PROFILE, standing.vital, _VITAL)
    filling.add_standing(Section.INSTRUCTIONS, standing.instructions, _INSTRUCTIONS)
    if scoring and scoring.is_known:
        filling.add_standing(Section.PROFILE, standing.profile, _PROFILE)
        filling.add(Section.EARLIER, offers_for(scoring, excerpts, max_tokens))
    filling.add_standing(Section.INSTRUCTIONS, standing.instructions, _STANDING)
    filling.add_standing(Section.PROFILE, standing.profile, _STANDING)
    if not scoring:
        summaries = filter(None, map(excerpts.of_chain, candidates.latest_chains()))
        filling.add(Section.EARLIER, (Offer([summary]) for summary in summaries), _LATEST_TOPICS)
    elif scoring.nearness and not scoring.is_known:
        filling.add(Section.NEAR_MISSES, offers_for(scoring, excerpts, max_tokens), _NEAR_MISSES * scoring.nearness)
    filling.add_window(1)
    others = standing.others(only_pinned=scoring is not None)
    filling.add(Section.EARLIER, filter(None, map(filling.offer_of, others)))


def fill_shared(packer: Packer, candidates: Candidates, scoring: Scoring | None, max_tokens: int) -> None:
    """Another user's memory has no window and no profile, and its instructions are not the user's, so they are data."""
    excerpts, standing = Excerpts(candidates), Standing(candidates, scoring)
    filling = _Filling(packer, excerpts, [])
    always = list(filter(None, map(filling.offer_of, [*standing.instructions, *standing.others(only_pinned=True)])))
    filling.add(Section.EARLIER, always, _STANDING)
    if scoring and scoring.is_known:
        filling.add(Section.EARLIER, offers_for(scoring, excerpts, max_tokens))
    filling.add(Section.EARLIER, always)
    if not scoring:
        filling.add(Section.EARLIER, filter(None, map(filling.offer_of, standing.others())))
    elif scoring.nearness and not scoring.is_known:
        filling.add(Section.NEAR_MISSES, offers_for(scoring, excerpts, max_tokens), _NEAR_MISSES * scoring.nearness)


class _Filling:
    def __init__(self, packer: Packer, excerpts: Excerpts, window: list[int]) -> None:
        """`window` has the rows of the recent events, newest first."""
        self.packer, self._excerpts, self._window = packer, excerpts, window[::-1]
        self._longest = max(_FEWEST_UNITS, int(_LONGEST_TEXT * packer.budget))
        self._standing: set[str] = set()  # the ids of the profile and the instructions
        self._taken = Counter[Section]()  # by those

    def add(self, section: Section, offers: Iterable[Offer], share: float = 1) -> None:
        packer = self.packer
        reserve = max(0, packer.room - share * packer.budget)
        for offer in offers:
            if (most := packer.room - reserve) < _FEWEST_UNITS:
                packer.has_refused = True
                break
            packer.add(
                Section.TOPICS if offer.excerpts[0].chain and section is Section.EARLIER else section, offer, most
            )

    def add_window(self, share: float) -> None:
        """The window has no gaps, so it ends at the first event that does not fit, or that is quoted already."""
        packer = self.packer
        while self._window and not packer.said.quotes(whole := self._excerpts.whole(self._window[-1])):
            shown = replace(whole, text=shortened(whole.text, self._longest))
            if not packer.add(Section.WINDOW, Offer([shown]), share * packer.budget - packer.used[Section.WINDOW]):
                break
            if shown.text == whole.text:
                packer.said.add_stated(excerpt for _, excerpt in self._excerpts.stated_in(whole.row))
            self._window.pop()

    def add_standing(self, section: Section, memories: Iterable[Memory], share: float) -> None:
        """A line that does not fit is passed over, since a long one must not keep out an allergy."""
        packer, taken, misfits = self.packer, self._taken, 0
        for memory in (memory for memory in memories if memory.id not in self._standing):
            most = min(share * packer.budget - taken[section], _STANDING * packer.budget - taken.total())
            room, length = packer.room, len(memory.content)
            if length <= most and (offer := self.offer_of(memory, section)) and packer.add(section, offer, most):
                taken[section] += max(room - packer.room, length)  # it counts even if it was in the text already
                self._standing.add(memory.id)
            elif (misfits := misfits + 1) >= _MISFITS and min(most, room) < _SHORT_LINE_UNITS:
                break

    def offer_of(self, memory: Memory, section: Section = Section.EARLIER) -> Offer | None:
        """What a memory has replaced is left to the query. What it may contradict is always shown with it."""
        if not (excerpt := self._excerpts.of_memory(memory)):
            return None
        (offer,) = with_history(self._excerpts, [excerpt])
        offer = offer.fallback or offer
        if section is Section.INSTRUCTIONS:  # a pinned one can be flagged with a memory that is not to be followed
            return offer._replace(
                excerpts=[e for e in offer.excerpts if e.memory and e.memory.category == "instruction"]
            )
        return offer
