"""What the stages ask of whatever compares two statements."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple, Protocol

from ...schemas.commands import Verdict
from ..embedding.embedder import Vector


class Comparison(Enum):
    DUPLICATE = "duplicate"
    SUPERSEDES = "supersedes"
    UNSURE = "unsure"
    COMPATIBLE = "compatible"


class Embedded(NamedTuple):
    text: str
    vector: Vector  # of unit length, from the configured embedder


class Judge(Protocol):
    """Compares statements while a memory is written. Calls may block."""

    def compare(self, pairs: Sequence[tuple[Embedded, Embedded]]) -> list[Comparison]:
        """Return one answer for each pair, which is (earlier, later)."""
        ...

    def covers(self, keeper: Embedded, other: Embedded) -> bool:
        """Return whether `keeper` says all that `other` does."""
        ...


class PairResolver(Protocol):
    """Gives a slower second opinion on a pair that the judge was unsure of."""

    actor: str  # how the audit trail names it

    async def compare(self, earlier: str, later: str) -> Verdict | None:
        """Return None to leave the pair flagged."""
