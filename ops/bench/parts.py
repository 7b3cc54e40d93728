"""The parts of a benchmark, and which of them the options ask for."""

from collections.abc import Iterable
from enum import StrEnum

from ...schemas.errors import SetupError


class Part(StrEnum):
    EMBEDDER = "embedder"
    INGEST = "ingest"
    SEARCH = "search"
    LONG_SEARCH = "long-search"
    LOAD = "load"
    STAGES = "stages"
    NO_EMBEDDING = "no-embedding"
    SCALING = "scaling"
    IDLE = "idle"
    MEMORY = "memory"
    TWO_WORKERS = "two-workers"
    FLOOD = "flood"
    SHAPES = "shapes"
    BIG_USER = "big-user"
    MEM0 = "mem0"
    HINDSIGHT = "hindsight"


USUAL = frozenset({Part.EMBEDDER, Part.INGEST, Part.SEARCH, Part.LONG_SEARCH, Part.LOAD, Part.STAGES})
VARIANTS = frozenset(Part) - USUAL - {Part.BIG_USER, Part.MEM0, Part.HINDSIGHT}
_OF_A_BASELINE = frozenset({Part.INGEST, Part.NO_EMBEDDING})


def choose_parts(only: Iterable[str], added: Iterable[Part], *, with_baseline: bool) -> frozenset[Part]:
    """`only` holds comma-separated names, which take the place of the usual parts."""
    names = [name.strip() for given in only for name in given.split(",")]
    if unknown := [name for name in names if name not in list(Part)]:
        raise SetupError(f"there is no part {unknown[0]!r}: choose from {', '.join(Part)}")
    named = frozenset(map(Part, names))
    parts = (named or USUAL).union(added)
    if with_baseline and not named & _OF_A_BASELINE:
        parts |= _OF_A_BASELINE
    if Part.LOAD in parts:  # it needs the full rate, and a user to search
        parts |= {Part.INGEST, Part.SEARCH}
    return parts
