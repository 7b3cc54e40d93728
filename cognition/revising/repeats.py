"""Whether two claims say the same in other words."""

import re
from itertools import groupby, product

from .claims import Terms
from .pair import CLOSE, PARAPHRASE, Pair

_SAME_VALUES, _ALL_BUT_EQUAL = 0.78, 0.92
_HINTED, _IMPLIED = 0.33, 0.5  # between two words
_MOST_REWORDED = 4
_DONE_TO_ME = re.compile(r"\S+ (?!is\b|are\b).*\b(?:me|my)\b")  # "Ana reports to me"


class Repeats(Pair):
    def _repeats(self) -> bool:
        old, new, match = self.old, self.new, self.match
        if not self._same_mood() or (new.adds and self.added):
            return False
        if bool(old.held) != bool(new.held) or (not old.held and not (old.gone and new.gone)):
            return False
        if not old.held:
            return self._say_the_same(old.terms, new.terms)
        if old.gone and new.gone and not self._ends_alike():
            return False
        if any(term.kind == "name" for gone in new.gone for term in match.missing(gone, old.terms)):
            return False  # it also ends something, which it must stay to say
        feelings = self._feelings(old), self._feelings(new)
        if feelings[0] != feelings[1] and ("hate" in feelings[0] | feelings[1] or self._has_and_likes()):
            return False
        return self._same_slot() or self._say_the_same(old.held, new.held)

    def _has_and_likes(self) -> bool:
        """To use a thing is not to like it. "I take my tea black" and "I like my tea black" are the same."""
        return len(self.kept) < 2 and not (self._feelings(self.old) and self._feelings(self.new))

    def _same_slot(self) -> bool:
        old, new, match = self.old, self.new, self.match
        if not old.slots or old.slots.keys() != new.slots.keys() or old.owner != new.owner:
            return False
        if any(
            match.missing(old.slots[k], new.slots[k]) or match.missing(new.slots[k], old.slots[k]) for k in old.slots
        ):
            return False
        # All that differs is the way of saying the slot, which is a word or so on each side.
        return all(
            len(terms) <= 1 and not any(t.is_value or t.in_scope for t in terms) for terms in (self.dropped, self.added)
        )

    def _say_the_same(self, old: Terms, new: Terms) -> bool:
        match = self.match
        dropped, added = match.missing(old, new), match.missing(new, old)
        if not match.shared(old, new) or any(term.is_value for term in (*dropped, *added)):
            return False
        if not (dropped or added):
            return self.similarity >= CLOSE and not self._roles_swapped(old, new)
        if any(match.alternatives(*pair) or match.opposite(*pair) for pair in product(dropped, added)):
            return False
        if self.similarity < PARAPHRASE:
            return False
        shared = match.shared(old, new)
        is_anchored = len(shared) > 1 and any(term.is_value for term in shared) and self.similarity >= _SAME_VALUES
        narrows = not dropped and any(term.in_scope for term in added)  # "plays the cello in an orchestra"
        if not (narrows or self._in_one_frame(old, new)) and (is_anchored or self.similarity >= _ALL_BUT_EQUAL):
            slack = 1 + (self.similarity >= _ALL_BUT_EQUAL or bool(dropped and added))
            if len(dropped) + len(added) <= slack:  # "my rent is 900", and "I pay 900 in rent"
                return True
        if not (
            dropped and added
        ):  # "oolong tea" says no more than "oolong", and "hiking alone" says more than "hiking"
            return all(
                any(
                    match.is_kind_of(one, t) or (not t.in_scope and match.closeness(one, t) >= _IMPLIED)
                    for one in shared
                )
                for t in (*dropped, *added)
            )
        if self._in_one_frame(
            old, new
        ):  # a word swapped for another is a new fact, unless the two are all but the same
            are_verbs = old[0] in dropped  # whose vectors are close whatever they mean: read and write
            near = not are_verbs and all(any(match.near(one, other) for other in added) for one in dropped)
            return near or (are_verbs and self.similarity >= _ALL_BUT_EQUAL)
        support = [
            max(match.closeness(t, other) for other in others)
            for terms, others in ((dropped, new), (added, old))
            for t in terms
        ]
        return len(support) <= _MOST_REWORDED and min(support) >= _HINTED

    def _in_one_frame(self, old: Terms, new: Terms) -> bool:
        frames = [
            [any(self.match.same(term, other) for other in others) for term in terms]
            for terms, others in ((old, new), (new, old))
        ]
        return [same for same, _ in groupby(frames[0])] == [same for same, _ in groupby(frames[1])]

    def _roles_swapped(self, old: Terms, new: Terms) -> bool:
        """ "Ana reports to Ben" and "Ben reports to Ana" have the same words."""
        values = [[term.key for term in terms if term.kind in ("name", "number")] for terms in (old, new)]
        frames = [[term.kind if term.is_value else term.key for term in terms] for terms in (old, new)]
        return (frames[0] == frames[1] and values[0] != values[1]) or any(
            one.text.startswith("I ") and other.owner and _DONE_TO_ME.match(other.text)
            for one, other in ((self.old, self.new), (self.new, self.old))
        )
