"""What the break model sees at each place where a segment could end.

Roles are left out, since either side may change the subject, and no cue word belongs to one field.
After a change to this file, fit the model again: see docs/quality.md.
"""

import math
import re
import zlib
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import or_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...schemas.events import Event
from ..embedding.embedder import Vector
from ..language.caches import by_turn
from ..language.text import is_content_word, words

Matrix = NDArray[np.float64]

LOOK_BACK = 2  # also the fewest events that a change of topic can close
LOOK_AHEAD = 2

_EDGE_CHARS = 200  # a long turn ties to its neighbours by how it starts and ends
_BAG_BITS = 1_024
_STEM_CHARS = 5
_OPENING_WORDS = 8
_QUESTION_MARKS = ("?", "？", "؟")
_SENTENCE = re.compile(r"[^.!?。！？؟\n]+[.!。！]*[?？؟]*")


def _phrases(text: str) -> frozenset[str]:
    """Read comma-separated phrases of up to three words. `^` is the start of the turn, and `$` its end."""
    return frozenset(" ".join(phrase.split()) for phrase in text.split(","))


def _openers(text: str) -> frozenset[str]:
    return frozenset(f"^ {phrase}" for phrase in _phrases(text))


_CUES = {
    "greets": _openers("hi, hello, hey, good morning, good afternoon, good evening, greetings, excuse me"),
    "answers": _openers("yes, yeah, yep, yup, no, nope, not, sure, of course, certainly, definitely, i do, i don't"),
    "accepts": _openers("ok, okay, alright, all right, great, perfect, good, fine, got it, i see, right, sounds"),
    "reacts": _openers("oh, wow, ah, aw, lol, haha, ha, nice, cool, awesome, really, that, that's, sorry, hmm, well"),
    "continues": _openers("and, but, or, because, then, actually, just, only, it, it's, they, he, she, there, the"),
    "asks_about_you": _phrases(
        "do you, are you, have you, did you, what is your, what's your, what are your, your favorite, your favourite"
    ),
    "asks_back": _phrases("about you, and you, you $, yourself $, yours $, u $, how are you"),
    "requests": _phrases(
        """i need, i want, looking for, i'd like, i would like, help me, can you, could you, tell me, how do i,
        how can i, can i, should i, to know, information on, information about, wondering, trying to"""
    )
    | _openers("find, give, show, get, set, check, please, explain, write, make, help, tell"),
    "offers": _phrases("would you like, do you want, shall i, do you need, would you prefer, like me to"),
    "thanks": _phrases("thanks, thank, thx, appreciate, cheers"),
    "closes": _phrases(
        """anything else, something else, bye, goodbye, you're welcome, are welcome, my pleasure, no problem,
        that's all, is all, be all, all set, have a great, have a good, have a nice, glad, happy to help, further"""
    ),
    "adds": _phrases("also, another, what about, how about, what if, ^ so, ^ now, anyway, one more, other"),
    "agrees": _phrases("too, as well, either, neither, same, me too, agree, though, instead"),
    "points_at": _phrases("it, it's, its, that, that's, this, one, ones, there, then"),
    "points_at_others": _phrases("they, them, their, they're, those, these, he, she, him, her, his"),
    "definite": _phrases("the"),
    "indefinite": _phrases("a, an, any, some"),
    "self": _phrases("i, i'm, i've, i'd, my, we, our"),
    "other": _phrases("you, your, you're"),
}
# These are looked for in the turn's last question, or else its last sentence: that is where it leads the talk.
_LEADS = {
    "asks_what": _openers("what, what's, where, where's, when, which, who, how, why"),
    "asks_whether": _openers("do, does, did, is, are, was, will, would, can, could, have, has, should, am, may, any"),
    "points_back": _phrases("it, its, it's, that, this, one, ones, there, they, them, those, he, she, him, her, his"),
    "tells_of_self": _openers("i, i'm, i've, my, we, our"),
}
_ENGLISH = _phrases("the, you, is, are, and, that, what, have, with, for, it, to, of, my, your, this, i'm, it's")
# These phrases are too rare in labelled data to be learnt, and their meaning is clear without it.
_ANNOUNCES = _phrases(
    """different subject, different topic, different question, new topic, new question, another topic,
    another question, another subject, separate question, unrelated question, ^ unrelated, ^ separately,
    changing the subject, change the subject, change of subject, changing topic, switching topics, switching gears,
    on another note, a different note, an unrelated note, ^ moving on, ^ btw"""
)
_FIRST_PAIRS = {tuple(phrase.split()[:2]) for cue in (*_CUES.values(), _ANNOUNCES) for phrase in cue}

# Pairs of turns to compare, as offsets from the first turn after the break.
_ACROSS = [(before, after) for before in (-4, -3, -2, -1) for after in (0, 1, 2)]
_FIRST, _SECOND = np.array([*_ACROSS, (-2, -1), (0, 1), (0, 2), (1, 2)]).T
_AROUND = np.array([-2, -1, 0, 1, 2])


class Turn(NamedTuple):
    traits: bytes  # each from 0 to 255; the first says whether the turn looks English
    bag: int  # one bit for each stem
    announces_break: bool


def read_turn(event: Event) -> Turn:
    text = event.text if event.tool_calls else event.content
    return _read(text if len(text) <= 2 * _EDGE_CHARS else f"{text[:_EDGE_CHARS]} {text[-_EDGE_CHARS:]}")


@by_turn
def _read(text: str) -> Turn:
    said = words(text)
    parts = [part for part in _SENTENCE.findall(text) if any(map(str.isalpha, part))] or [text]
    questions = [part for part in parts if part.endswith(_QUESTION_MARKS)]
    lead = words((questions or parts)[-1])
    grams, lead_grams = _grams(said), {*lead, f"^ {lead[0]}"} if lead else set()
    stems = {word[:_STEM_CHARS] for word in said if is_content_word(word)}
    bag = sum({1 << zlib.crc32(stem.encode(errors="replace")) % _BAG_BITS for stem in stems})
    flags = [
        not _ENGLISH.isdisjoint(grams),
        bool(questions),
        parts[-1].endswith(_QUESTION_MARKS),
        len(parts) > 1,
        *(not cue.isdisjoint(grams) for cue in _CUES.values()),
        *(not cue.isdisjoint(lead_grams) for cue in _LEADS.values()),
    ]
    sizes = [_size(len(said), 32), _size(len(stems), 12), _size(sum(map(is_content_word, lead)), 6)]
    announces = not _ANNOUNCES.isdisjoint(grams) and not _ANNOUNCES.isdisjoint(_grams(said[:_OPENING_WORDS]))
    traits = bytes(round(255 * trait) for trait in (*flags, *sizes))
    return Turn(traits, bag, announces or said[:3] == ["by", "the", "way"])


def _grams(said: list[str]) -> set[str]:
    """Return the words, and those runs of two and three words that may be a cue."""
    marked = ["^", *said, "$"]
    starts = [place for place, pair in enumerate(pairwise(marked)) if pair in _FIRST_PAIRS]
    return {*said, *(" ".join(marked[start : start + size]) for start in starts for size in (2, 3))}


def _size(count: int, most: int) -> float:
    return min(1.0, math.log1p(count) / math.log1p(most))


def describe_places(turns: Sequence[Turn], vectors: Vector, located: Matrix, places: Sequence[int]) -> Matrix:
    """One row for each place, from the turns before it and LOOK_AHEAD after.

    A place is the index of the turn that would start a segment, and needs one more turn after it.
    `located` holds the vectors on the model's axes.
    """
    count, at = len(turns), np.array(places)
    traits = np.frombuffer(b"".join(turn.traits for turn in turns), np.uint8).reshape(count, -1) / 255
    packed = b"".join(turn.bag.to_bytes(_BAG_BITS // 8) for turn in turns)
    bags = np.unpackbits(np.frombuffer(packed, np.uint8)).reshape(count, -1).astype(np.float32)
    points = vectors.astype(np.float64)
    shared = (bags @ bags.T).astype(np.float64)
    sizes = np.sqrt(np.maximum(shared.diagonal(), 1))
    likeness = np.stack([points @ points.T, shared / sizes / sizes[:, None]])

    def near(offsets: NDArray[np.int_]) -> NDArray[np.int_]:
        """Past either end of the segment, the nearest turn stands in."""
        return np.minimum(np.maximum(at[:, None] + offsets, 0), count - 1)

    around = near(_AROUND)
    first = near(_FIRST)
    at_end = at + LOOK_AHEAD >= count
    first[at_end, -1] -= 1  # or the last turn would be compared with itself
    pairs = likeness[:, first, near(_SECOND)]
    last, ahead = at[:, None] - 1, around[:, LOOK_BACK:]
    best_so_far = np.maximum.accumulate(likeness, axis=1)[:, last, ahead]
    mean_so_far = likeness.cumsum(axis=1)[:, last, ahead] / at[:, None]
    meaning, wording = np.concatenate([pairs, best_so_far, mean_so_far], axis=2)

    # Cosines run higher in some languages and models, so each is also set against the others nearby.
    level = meaning.mean(axis=1, keepdims=True)
    relative = (meaning - level) / np.maximum(1 - level, 0.05)
    english = np.maximum.accumulate(traits[:, 0])[around[:, -1]]
    novelty = np.log1p(_novelty(turns, places)).T
    whole = np.stack([*novelty, english, at_end, at == 2, at == 3, np.log(np.minimum(at, 8))], axis=1)
    cues = traits[around, 1:].reshape(len(at), -1)
    manner = located[around[:, 1:-1]].reshape(len(at), -1) * english[:, None]
    return np.concatenate([level, relative, np.sqrt(wording), whole, cues, manner], axis=1, dtype=np.float64)


def _novelty(turns: Sequence[Turn], places: Sequence[int]) -> list[tuple[int, int]]:
    """Count the new words that each place brings in, and how many of those the next turns take up."""
    bags = [*(turn.bag for turn in turns), 0]
    so_far = list(accumulate(bags, or_))
    fresh = [(bags[place] & ~so_far[place - 1], bags[place + 1] | bags[place + 2]) for place in places]
    return [(min(new.bit_count(), 10), min((new & ahead).bit_count(), 3)) for new, ahead in fresh]
