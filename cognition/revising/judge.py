"""What the stages ask of whatever compares two statements."""

from enum import Enum
from typing import Protocol

from ...schemas.commands import Verdict


class Comparison(Enum):
    DUPLICATE = "duplicate"
    SUPERSEDES = "supersedes"
    UNSURE = "unsure"
    COMPATIBLE = "compatible"


class Judge(Protocol):
    """Compares statements while a memory is written. `similarity` is the cosine of their vectors. Calls may block."""

    def compare(self, earlier: str, later: str, similarity: float) -> Comparison: ...

    def covers(self, keeper: str, other: str, similarity: float) -> bool:
        """Return whether `keeper` says all that `other` does."""
        ...

    def drop_caches(self) -> None:
        """Drop any cached words, which an erasure must not leave in memory."""


class PairResolver(Protocol):
    """Gives a slower second opinion on a pair that the judge was unsure of."""

    actor: str  # how the audit trail names it

    async def compare(self, earlier: str, later: str) -> Verdict | None:
        """Return None to leave the pair flagged."""
