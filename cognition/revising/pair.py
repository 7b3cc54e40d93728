"""Two claims side by side: what the later drops, adds and keeps."""

from functools import cached_property
from itertools import product

from .claims import Claim, Term
from .matching import Matcher

UNRELATED, RELATED, CLOSE, PARAPHRASE = 0.25, 0.4, 0.55, 0.7  # between two statements
FEELINGS = {"like", "hate", "prefer"}


class Pair:
    def __init__(self, old: Claim, new: Claim, similarity: float, matcher: Matcher) -> None:
        self.old, self.new, self.similarity, self.match = old, new, similarity, matcher

    @cached_property
    def dropped(self) -> list[Term]:
        return self.match.missing(self.old.held, self.new.held)

    @cached_property
    def added(self) -> list[Term]:
        return self.match.missing(self.new.held, self.old.held)

    @cached_property
    def kept(self) -> list[Term]:
        return [term for term in self.match.shared(self.old.held, self.new.held) if term.key != self.old.owner]

    def _ends_alike(self) -> bool:
        return any(not self.match.missing(gone, other) for gone, other in product(self.old.gone, self.new.gone))

    def _feelings(self, claim: Claim) -> set[str]:
        return {term.key for term in claim.held} & FEELINGS

    def _same_mood(self) -> bool:
        return (self.old.is_plan, self.old.is_history) == (self.new.is_plan, self.new.is_history)
