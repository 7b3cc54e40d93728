"""The default judge. It takes two statements as compatible unless shown otherwise, as a wrong merge loses a fact."""

from collections.abc import Callable, Sequence

from ..embedding.embedder import Vector
from .claims import read_claim
from .contradictions import Contradictions
from .judge import Comparison
from .matching import Matcher
from .repeats import Repeats

_LONGEST_STATEMENT = 600  # characters; a longer text is a document, which no one sentence replaces


class RuleJudge:
    def __init__(self, embed: Callable[[Sequence[str]], Vector]) -> None:
        self._matcher = Matcher(embed)

    def drop_caches(self) -> None:
        self._matcher.drop_caches()
        read_claim.cache_clear()

    def compare(self, earlier: str, later: str, similarity: float) -> Comparison:
        if max(len(earlier), len(later)) > _LONGEST_STATEMENT:
            return Comparison.COMPATIBLE
        return _Pair(read_claim(earlier), read_claim(later), similarity, self._matcher).verdict()

    def covers(self, keeper: str, other: str, similarity: float) -> bool:
        if max(len(keeper), len(other)) > _LONGEST_STATEMENT:
            return False
        pair = _Pair(read_claim(other), read_claim(keeper), similarity, self._matcher)
        return pair.verdict() is Comparison.DUPLICATE or (
            pair.verdict() is Comparison.COMPATIBLE and pair.adds_detail()
        )


class _Pair(Contradictions, Repeats):
    def verdict(self) -> Comparison:
        old, new = self.old, self.new
        if not self._one_subject() or (new.is_plan and not old.is_plan):
            return Comparison.COMPATIBLE
        if found := self._conflict():
            # Retiring "I live in Porto and I keep bees" would take the bees too.
            return Comparison.UNSURE if old.clauses > 1 and not self._all_clauses_touched() else found
        return Comparison.DUPLICATE if self._repeats() else Comparison.COMPATIBLE

    def adds_detail(self) -> bool:
        alike = self._one_subject() and self._same_mood() and not (self.old.gone or self.new.gone)
        return alike and bool(self.kept) and not self.dropped and self._feelings(self.old) <= self._feelings(self.new)

    def _one_subject(self) -> bool:
        old, new = self.old, self.new
        named = [(old.owner, new), (new.owner, old)]
        is_replaced = any(term.key == old.owner for gone in new.gone for term in gone)
        return (
            old.owner == new.owner
            or is_replaced
            or all(not who or any(t.key == who for t in other.terms) for who, other in named)
        )

    def _all_clauses_touched(self) -> bool:
        return len(self.match.missing(self.old.held, self.new.terms)) <= 2 and len(self.old.slots) <= len(
            self.new.slots
        )
