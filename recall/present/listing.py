"""The lists of a context's answer: the hits whose words are in its text."""

from collections.abc import Sequence
from typing import NamedTuple

from ...cognition.ranking.columns import NOBODY
from ...cognition.ranking.ranker import Scores, as_score
from ...schemas.api import Hit
from ..rank.excerpt import Excerpt
from ..rank.hits import chain_hit, event_hit, memory_hit
from ..rank.scoring import Scoring
from ..retrieve.candidates import Candidates
from .packing import Packer, Section
from .prompt import quotation


class Lists(NamedTuple):
    window: list[Hit]
    facts: list[Hit]
    profile: list[Hit]
    instructions: list[Hit]
    chains: list[Hit]
    events: list[Hit]


def list_hits(packer: Packer, candidates: Candidates, scoring: Scoring | None) -> Lists:
    index = candidates.index

    def judged(scores: Scores | None, row: int) -> tuple[float, bool]:
        if not (scoring and scores):
            return 0, False
        return float(as_score(scores.points[row])), bool(scoring.is_relevant(scores.bearing[row]))

    def quoted(row: int, excerpts: list[Excerpt]) -> Hit:
        text = quotation(excerpts)
        snippet = None if text == index.transcript.texts[row].strip() else text
        return event_hit(index, row, *judged(scoring and scoring.events, row), snippet)

    facts: dict[str, Hit] = {}
    chains: dict[str, Hit] = {}
    standing: dict[Section, dict[str, Hit]] = {Section.PROFILE: {}, Section.INSTRUCTIONS: {}}
    for section, excerpt in ((section, one) for section, offer in packer.held for one in offer.excerpts):
        if (chain := excerpt.chain) and chain.id not in chains:
            about = judged(scoring and scoring.chains, index.chains.rows[chain.id])
            chains[chain.id] = chain_hit(chain, candidates.events_of(chain), *about)
        elif (memory := excerpt.memory) and (seen := candidates.observations_of(memory)):
            if memory.id not in facts:
                about = judged(scoring and scoring.memories, index.memories.rows[memory.id])
                facts[memory.id] = memory_hit(memory, seen, *about, candidates.request.as_of)
            standing.get(section, {})[memory.id] = facts[memory.id]

    window: list[Hit] = []
    earlier: dict[int, list[Excerpt]] = {}
    for block in packer.blocks:
        if block.section is Section.WINDOW:
            window.insert(0, quoted(block.excerpts[0].row, block.excerpts))
        elif scoring and block.section not in standing:
            for excerpt in block.excerpts:
                earlier.setdefault(excerpt.row, []).append(excerpt)
    events = [quoted(row, sorted(own, key=lambda one: one.span)) for row, own in earlier.items() if row != NOBODY]
    return Lists(
        window=window,
        facts=_best_first(list(facts.values())),
        profile=list(standing[Section.PROFILE].values()),
        instructions=list(standing[Section.INSTRUCTIONS].values()),
        chains=_best_first(list(chains.values())),
        events=_best_first(events),
    )


def with_shared(own: Lists, shared: Sequence[Lists]) -> Lists:
    def merged(name: str) -> list[Hit]:
        return _best_first([hit for lists in (own, *shared) for hit in getattr(lists, name)])

    return own._replace(facts=merged("facts"), chains=merged("chains"), events=merged("events"))


def _best_first(hits: list[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: -hit.score)
