"""Ids for the events of a history that is passed whole every turn. Stored ids come from here, so they must not change.

What the user and the agent said forms a chain: each id is made from the words and from the id before it, or from the
message's own id if it has one. System messages, thoughts and tools' results hang from the chain without being links
of it, since callers rewrite and drop those.
"""

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from .ids import digest

LINK_PREFIX = "h-"
KEY_CHARS = 16

_LINK = re.compile(rf"{LINK_PREFIX}([0-9a-f]{{{KEY_CHARS}}})-[0-9a-f]{{24}}")
_LONGEST_SUMMARY = 2  # messages: a summary, and the agent's reply to it
_SHORTEST_OVERLAP = 2  # one equal message, such as "yes", is too likely to be chance
_EXCHANGE = 2  # messages: a question and its answer
_LONGEST_BRANCH = 50  # how far back a link's predecessor is looked for


class Turn(NamedTuple):
    """One event of a history."""

    key: str  # a hash of what was said, and by whom
    is_link: bool
    is_instruction: bool = False  # a system message
    message_id: str | None = None  # the framework's
    event_id: str | None = None  # the caller's, which is kept


class StoredLink(NamedTuple):
    event_id: str
    role: str


class Overlap(NamedTuple):
    """Where a history whose start was cut off meets what is stored."""

    ids: dict[int, str]  # of stored links, by their places in the history
    before: str | None  # the stored link before those


def event_ids(root: str, turns: Sequence[Turn], overlap: Overlap | None = None) -> list[str]:
    """`root` names the conversation."""
    stored, cut_off = overlap or Overlap({}, None)
    first_stored = min(stored, default=0)
    last_unmatched = max((n for n in range(first_stored) if turns[n].is_link), default=-1)
    ids, previous, counts = [], root, Counter[tuple[str, str]]()
    for n, turn in enumerate(turns):
        if turn.message_id:
            base = digest(root, turn.message_id)
        elif cut_off and last_unmatched < n < first_stored and not turn.is_instruction:
            base = cut_off  # such as a tool's result whose call was cut off
        else:
            base = previous
        counts[base, turn.key] += 1
        number = counts[base, turn.key]
        made = _link_id(base, turn.key, number) if turn.is_link else f"hs-{digest(base, turn.key, number)}"
        ids.append(stored.get(n) or turn.event_id or made)
        if turn.is_link:
            previous = ids[-1]
    return ids


def find_overlap(
    root: str, turns: Sequence[Turn], stored_ids: Container[str], latest: Sequence[StoredLink]
) -> Overlap | None:
    """`latest` is the end of the stored conversation, oldest first.

    Where a history could overlap it by more or by less, see `_likeliest`.
    """
    ids = event_ids(root, turns)
    places = [n for n, turn in enumerate(turns) if turn.is_link]
    first_new = next((at for at, n in enumerate(places) if ids[n] not in stored_ids), None)
    if first_new is None or not latest or latest[-1].event_id in ids:
        return None
    # A message with an id of its own is the stored one only if that id says so.
    wanted = [ids[n] if turns[n].message_id or turns[n].event_id else turns[n].key for n in places]
    endings = list(_endings(_last_branch(root, latest)))
    for start in dict.fromkeys([0, *range(first_new, first_new + _LONGEST_SUMMARY + 1)]):
        for ending in endings:
            if lengths := _overlaps(ending, wanted[start:]):
                # After a known beginning, it may as well be an edit, with a question and an answer that recur.
                after_known = bool(start and first_new)
                length = _likeliest(lengths, len(wanted) - start)
                if length < _SHORTEST_OVERLAP + after_known or start + length <= first_new:
                    return None
                if after_known and ending[-length] in (ids[n] for n in places[:first_new]):
                    return None
                before = ending[-length - 1] if len(ending) > length else None
                return Overlap(dict(zip(places[start:], ending[-length:], strict=False)), before)
    return None


def _link_id(base: str, key: str, number: int = 1) -> str:
    """The key is in the id, so that a history can be compared with stored events by their ids alone."""
    return f"{LINK_PREFIX}{key}-{digest(base, key, number)[:24]}"


def _key_of(event_id: str) -> str:
    match = _LINK.fullmatch(event_id)
    return match[1] if match else ""


def _last_branch(root: str, links: Sequence[StoredLink]) -> list[StoredLink]:
    """Leave out the answers that were regenerated, and the summaries."""
    branch, place = [], len(links) - 1
    while place >= 0:
        branch.append(link := links[place])
        key = _key_of(link.event_id)
        if _link_id(root, key) == link.event_id:
            break
        earlier = range(place - 1, max(place - 1 - _LONGEST_BRANCH, -1), -1)
        place = next((n for n in earlier if _link_id(links[n].event_id, key) == link.event_id), place - 1)
    return branch[::-1]


def _endings(branch: Sequence[StoredLink]) -> Iterator[list[str]]:
    """A history goes on from the last message, or regenerates the last answer, or edits the last question."""
    ids = [link.event_id for link in branch]
    yield ids
    asked = max((n for n, link in enumerate(branch) if link.role == "user"), default=None)
    if asked is not None:
        yield ids[: asked + 1]
        yield ids[:asked]


def _overlaps(stored: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """Return each number of links that both end `stored` and begin `wanted`, from the lowest."""
    names = [(event_id, _key_of(event_id)) for event_id in stored]
    lengths = range(1, min(len(names), len(wanted)) + 1)
    return [length for length in lengths if all(wanted[n] in names[n - length] for n in range(length))]


def _likeliest(lengths: Sequence[int], total: int) -> int:
    """A history comes every turn, so take the shortest overlap that leaves one exchange at most, if there is one.

    A short one may store a message again, whereas a longer one could take a new message for an old one.
    """
    return next((length for length in lengths if total - length <= _EXCHANGE), lengths[0])
