"""When two words name the same thing."""

from collections.abc import Callable, Sequence

from ..embedding.embedder import Vector
from .claims import Term
from .lexicon import OPPOSITES, RIVALS
from .thesaurus import entry, root

_CACHED_WORDS = 20_000
_SYNONYM, _NEAR = 0.45, 0.62


class Matcher:
    def __init__(self, embed: Callable[[Sequence[str]], Vector]) -> None:
        self._embed = embed
        self._vectors: dict[str, Vector] = {}

    def drop_caches(self) -> None:
        self._vectors = {}

    def closeness(self, one: Term, other: Term) -> float:
        vectors = self._vectors = self._vectors if len(self._vectors) < _CACHED_WORDS else {}
        for word in (one.word, other.word):
            if word not in vectors:
                vectors[word] = self._embed([word])[0]  # alone, since an int8 vector shifts with its batch
        return float(vectors[one.word] @ vectors[other.word])

    def same(self, one: Term, other: Term) -> bool:
        """WordNet knows senses that nobody meant, so the vectors must agree with it."""
        if one.key == other.key or root(one.word) == root(other.word):
            return True
        if one.is_value or other.is_value:
            return False
        listed = root(other.word) in entry(root(one.word)).same or root(one.word) in entry(root(other.word)).same
        return listed and self.closeness(one, other) >= _SYNONYM

    def is_kind_of(self, one: Term, other: Term) -> bool:
        return root(other.word) in entry(root(one.word)).broader or RIVALS.get(one.key) == other.word

    def is_within(self, one: Term, other: Term) -> bool:
        return self.is_kind_of(one, other) or self.is_kind_of(other, one)

    def near(self, one: Term, other: Term) -> bool:
        """Close in meaning, without being alternatives as coffee and tea are."""
        if self.same(one, other):
            return True
        if one.is_value or other.is_value or one.is_light or other.is_light:
            return False
        return not (self.alternatives(one, other) or self.opposite(one, other)) and self.closeness(one, other) >= _NEAR

    def are_rivals(self, one: Term, other: Term) -> bool:
        return one.key in RIVALS and RIVALS[one.key] == RIVALS.get(other.key)

    def alternatives(self, one: Term, other: Term) -> bool:
        if one.key in RIVALS and other.key in RIVALS:
            return self.are_rivals(one, other)
        if one.kind in ("number", "date"):
            return one.kind == other.kind
        return not set(entry(root(one.word)).classes).isdisjoint(entry(root(other.word)).classes)

    def opposite(self, one: Term, other: Term) -> bool:
        return {one.key, other.key} in OPPOSITES or root(other.word) in entry(root(one.word)).opposite

    def missing(self, terms: Sequence[Term], among: Sequence[Term]) -> list[Term]:
        """Those of `terms` that say something, and that `among` lacks."""
        return [term for term in terms if not term.is_light and not any(self.same(term, other) for other in among)]

    def shared(self, terms: Sequence[Term], among: Sequence[Term]) -> list[Term]:
        return [term for term in terms if not term.is_light and any(self.same(term, other) for other in among)]
