"""Fills a token budget with offers, one at a time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from enum import Enum
from typing import NamedTuple

from ...cognition.ranking.columns import NOBODY
from ..rank.excerpt import Excerpt
from ..rank.history import Offer
from .prompt import CLOSING, INSTRUCTIONS, UNITS_PER_TOKEN, heading, line, opening, size_of
from .repeats import Said


class Section(Enum):
    """In the order of the text."""

    INSTRUCTIONS = INSTRUCTIONS
    PROFILE = "Profile"
    TOPICS = "Earlier topics"
    EARLIER = "Said earlier"
    NEAR_MISSES = "Perhaps related"
    WINDOW = "Recent conversation"


_STANDING = (Section.INSTRUCTIONS, Section.PROFILE)


@dataclass(eq=False)
class Block:
    """The line that quotes one event, or the lines of one fact that has changed."""

    section: Section
    excerpts: list[Excerpt]
    is_change: bool
    text: str


class Held(NamedTuple):
    """An offer that the text holds, be it in the words of an earlier one."""

    section: Section
    offer: Offer


def room_in(max_tokens: int) -> int:
    """Return what a context of this size has room for, inside its fence."""
    return UNITS_PER_TOKEN * max_tokens - size_of(opening(has_instructions=False) + CLOSING)


class Packer:
    """Sizes are in the units of `size_of`, which add up exactly."""

    def __init__(self, budget: int, zone: tzinfo, owner: str | None = None) -> None:
        """`owner` names another user, whose memory is read besides."""
        self.zone, self._owner = zone, owner
        self.budget = self.room = budget
        self.used = dict.fromkeys(Section, 0)
        self.blocks: list[Block] = []
        self.held: list[Held] = []
        self.said = Said()
        self.has_refused = False  # an offer, for want of room
        self._quoting: dict[int, Block] = {}  # by the event's row
        self._stating: dict[str, Block] = {}  # by the memory's id, where the memory has its own line

    def add(self, section: Section, offer: Offer, most: float | None = None) -> bool:
        """Return whether the text now holds the offer, or its fallback, at a cost of no more than `most`."""
        room = self.room if most is None else min(self.room, most)
        fresh = self._fresh(section, offer)
        if sum(len(excerpt.text) for excerpt in fresh) <= max(0, room):
            changes = self._as_change(section, offer, fresh) if offer.is_change else self._as_quotes(section, fresh)
            cost = sum(size_of(new.text) - size_of(old.text if old else "") for old, new in changes)
            cost += sum(map(self._opening_cost, {new.section for _, new in changes}))
            if not changes or cost <= room:
                self._apply(changes, fresh)
                self.room, self.used[section] = self.room - cost, self.used[section] + cost
                self.held.append(Held(section, offer))
                return True
        self.has_refused = True
        return offer.fallback is not None and self.add(section, offer.fallback, most)

    def text(self, shared: Sequence["Packer"] = ()) -> str:
        """The others' memory stands before the recent conversation, which the model is to go on with."""
        *earlier, window = Section
        parts = [part for packer in (self, *shared) for part in packer._parts(earlier)] + self._parts([window])
        has_instructions = any(block.section is Section.INSTRUCTIONS for block in self.blocks)
        return opening(has_instructions=has_instructions) + "".join(parts) + CLOSING if parts else ""

    def _parts(self, sections: Iterable[Section]) -> list[str]:
        """The profile has its most needed lines first, and every other section its oldest."""
        parts = []
        for section in sections:
            if blocks := [block for block in self.blocks if block.section is section]:
                if section is Section.WINDOW:
                    blocks.reverse()
                elif section is not Section.PROFILE:
                    blocks.sort(key=lambda block: _in_time(block.excerpts[-1]))
                parts += [heading(section.value, self._owner), *(block.text for block in blocks)]
        return parts

    def _fresh(self, section: Section, offer: Offer) -> list[Excerpt]:
        """The window is word for word, and an instruction may be followed only where it stands under its heading."""
        if section is Section.WINDOW:
            return list(offer.excerpts)
        if section is Section.INSTRUCTIONS:
            return [one for one in offer.excerpts if one.memory and one.memory.id not in self._stating]
        return self.said.not_yet(offer)

    def _as_quotes(self, section: Section, fresh: Sequence[Excerpt]) -> list[tuple[Block | None, Block]]:
        """Excerpts of one event share its line, and so its date and its speaker."""
        changes: list[tuple[Block | None, Block]] = []
        by_row: dict[int, list[Excerpt]] = defaultdict(list)
        for excerpt in fresh:
            if _shares_line(section, excerpt):
                by_row[excerpt.row].append(excerpt)
            else:
                changes.append((None, self._block(section, [excerpt], is_change=False)))
        for row, excerpts in by_row.items():
            old = self._quoting.get(row)
            changes.append((old, self._block(section, [*(old.excerpts if old else ()), *excerpts], is_change=False)))
        return changes

    def _as_change(self, section: Section, offer: Offer, fresh: Sequence[Excerpt]) -> list[tuple[Block | None, Block]]:
        """A fact's other values join the one that is already shown, in whatever section that is."""
        shown = (self._stating.get(one.memory.id) for one in offer.excerpts if one.memory)
        # Under the instructions' heading, a value that has ended would be followed.
        is_instruction = section is Section.INSTRUCTIONS
        old = next((b for b in shown if b and (b.section is Section.INSTRUCTIONS) == is_instruction), None)
        excerpts = [*(old.excerpts if old else ()), *fresh]
        return [(old, self._block(old.section if old else section, excerpts, is_change=True))] if fresh else []

    def _block(self, section: Section, excerpts: Iterable[Excerpt], *, is_change: bool) -> Block:
        in_order = sorted(excerpts, key=_in_time)
        names_user = section not in _STANDING
        if not is_change:
            return Block(section, in_order, is_change, line(in_order, self.zone, names_user=names_user))
        lines = (
            line([one], self.zone, names_user=names_user, may_replace=_is_flagged(one, before))
            for before, one in zip([None, *in_order], in_order, strict=False)
        )
        return Block(section, in_order, is_change, "".join(lines))

    def _opening_cost(self, section: Section) -> int:
        if any(block.section is section for block in self.blocks):
            return 0
        longer_opening = size_of(opening(has_instructions=True)) - size_of(opening(has_instructions=False))
        return size_of(heading(section.value, self._owner)) + longer_opening * (section is Section.INSTRUCTIONS)

    def _apply(self, changes: Sequence[tuple[Block | None, Block]], fresh: Sequence[Excerpt]) -> None:
        for old, new in changes:
            if old:
                self.blocks[self.blocks.index(old)] = new
            else:
                self.blocks.append(new)
            if not new.is_change and _shares_line(new.section, new.excerpts[0]):
                self._quoting[new.excerpts[0].row] = new
            else:
                self._stating |= {one.memory.id: new for one in new.excerpts if one.memory}
        for excerpt in fresh:
            self.said.add(excerpt)


def _shares_line(section: Section, excerpt: Excerpt) -> bool:
    return excerpt.row != NOBODY and section in (Section.EARLIER, Section.NEAR_MISSES)


def _in_time(excerpt: Excerpt) -> tuple[datetime, int, int, int]:
    return excerpt.time, excerpt.row, excerpt.span.start, excerpt.order


def _is_flagged(excerpt: Excerpt, before: Excerpt | None) -> bool:
    return bool(excerpt.memory and before and before.memory and before.memory.id in excerpt.memory.contradicts)
