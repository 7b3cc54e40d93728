"""A fact that has changed is shown with its history, so that a reader sees the change."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .excerpt import Excerpt
from .excerpts import Excerpts

_MOST_RELATED = 3  # of a memory's earlier values, of its later ones, and of those that it may contradict
_LONGEST_HISTORY = 100


class Offer(NamedTuple):
    """Excerpts that a context shows together or not at all."""

    excerpts: Sequence[Excerpt]
    points: float = 0
    is_change: bool = False  # they are one fact at several times
    fallback: "Offer | None" = None  # for when there is no room for this one


def with_history(source: Excerpts, excerpts: Sequence[Excerpt], points: float = 0) -> Iterator[Offer]:
    """Offer the excerpts together, except that each changed fact has an offer of its own.

    Its earlier values can be left out. The value that is true now, and any that may contradict it, cannot.
    """
    unchanged = []
    for excerpt in excerpts:
        if not (excerpt.memory and (excerpt.ended_by or excerpt.memory.contradicts or source.replaced_by(excerpt))):
            unchanged.append(excerpt)
            continue
        later = _later_values(source, excerpt)
        latest = (later[-1] if later else excerpt).memory
        flagged = _latest_of(source, latest.contradicts if latest else ())
        earlier = [one for one in _latest_of(source, source.replaced_by(excerpt)) if one.ended_at]
        if later or earlier or flagged:
            least = Offer([excerpt, *later[-1:], *flagged], points, is_change=True)
            yield least._replace(excerpts=[*earlier, excerpt, *later[-_MOST_RELATED:], *flagged], fallback=least)
        else:
            unchanged.append(excerpt)
    if unchanged:
        yield Offer(unchanged, points)


def _later_values(source: Excerpts, excerpt: Excerpt) -> list[Excerpt]:
    values = [excerpt]
    while (
        values[-1].ended_by and len(values) < _LONGEST_HISTORY and (found := _latest_of(source, [values[-1].ended_by]))
    ):
        values += found
    return values[1:]


def _latest_of(source: Excerpts, memory_ids: Iterable[str]) -> list[Excerpt]:
    found = filter(None, map(source.of_memory_id, memory_ids))
    return sorted(found, key=lambda one: one.time)[-_MOST_RELATED:]
