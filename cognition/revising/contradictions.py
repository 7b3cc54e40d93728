"""The ways in which a later claim ends or replaces an earlier one."""

from collections.abc import Sequence
from itertools import pairwise, product

from .claims import Change, Claim, Term, Terms
from .judge import Comparison
from .lexicon import COLLECTED, LASTING, LOOSE_SLOTS, NAMED_SLOTS, OUTCOMES, RIVALS
from .pair import CLOSE, FEELINGS, RELATED, UNRELATED, Pair


class Contradictions(Pair):
    def _conflict(self) -> Comparison | None:
        old, new = self.old, self.new
        if old.is_history:
            return None
        if any(self._ends(gone, old, stopped=new.ended) for gone in new.gone) and self._old_is_not_restated():
            return Comparison.SUPERSEDES
        if new.is_history:
            return None
        if not self._ends_alike() and any(self._resumes(gone) for gone in old.gone):
            return Comparison.SUPERSEDES
        if self._is_outcome():
            return Comparison.SUPERSEDES
        if not (old.held and new.held) or (old.is_plan and not new.change):
            return None
        if self._turns_against():
            return Comparison.SUPERSEDES
        if new.adds:
            return None
        if old.owner == new.owner and (slots := old.slots.keys() & new.slots.keys()):
            found = [self._slot(name) for name in sorted(slots)]
            if Comparison.SUPERSEDES in found or Comparison.UNSURE in found or not new.change:
                return Comparison.SUPERSEDES if Comparison.SUPERSEDES in found else next(filter(None, found), None)
        if not (self.dropped and self.added) or self._scopes_differ() or self._differ_twice():
            return None
        return self._attribute() or self._quantity() or self._replacement()

    def _old_is_not_restated(self) -> bool:
        """ "I use Vim, not Emacs" ends no use of Vim."""
        return bool(self.dropped) or not self.kept

    def _ends(self, gone: Terms, claim: Claim, *, stopped: bool) -> bool:
        """Whether what is gone is what the claim holds, and not a part of it or another of its kind."""
        match = self.match

        def is_held(term: Term, among: Sequence[Term] = claim.held) -> bool:
            alike = match.same if term.in_scope else match.near  # the evening is near the morning, and is not it
            return any(alike(term, held) or match.is_kind_of(held, term) for held in among)

        telling = [term for term in gone if not term.is_light]
        found, other = [t for t in telling if is_held(t)], [t for t in telling if not is_held(t)]
        if not any(is_held(t, [held for held in claim.held if held.is_value or not held.in_scope]) for t in found):
            return False
        if [term.key for term in found] == [claim.owner] and not (self.kept or self.similarity >= CLOSE):
            return False  # that Ana moved out changes nothing of what she likes
        if any(term.key in LASTING for term in match.missing(claim.held, gone)):
            return False
        feelings, denied = self._feelings(claim), {term.key for term in gone} & FEELINGS
        if ("hate" in feelings) != ("hate" in denied) or (denied and not feelings):
            return False
        if feelings and not denied and (not stopped or any(term.is_value for term in found)):
            return False  # one can leave Berlin and still love it
        rest = match.missing(claim.held, gone)
        if any(term.in_scope for term in other) and (
            not stopped or any(t.in_scope for t in rest) or not all(t.in_scope for t in other)
        ):
            return False  # "I don't drink coffee after lunch"
        if not (other := [term for term in other if not term.in_scope]):
            return True
        if any(term.kind == "name" for term in other) or any(
            match.alternatives(*pair) for pair in product(other, rest)
        ):
            return False
        # "I cancelled my Spotify subscription" adds a word to a name. "I sold my mountain bike" picks out another bike.
        return stopped and any(term.kind == "name" for term in found) and not any(t.kind == "name" for t in rest)

    def _resumes(self, gone: Terms) -> bool:
        new = self.new
        narrower = any(term.in_scope and not term.is_light for term in self.match.missing(gone, new.held))
        if narrower or not self._ends(gone, new, stopped=False):
            return False
        extra = [term for term in self.match.missing(new.held, gone) if not term.in_scope and not term.is_value]
        return bool(new.change) or new.happened or not extra

    def _is_outcome(self) -> bool:
        """ "I am looking for a flat", and then "I found a flat"."""
        for state in self.old.held:
            if (outcome := OUTCOMES.get(state.key)) and outcome.search(self.new.text) and not self.new.gone:
                rest = [term for term in self.old.held if term != state and not term.is_light]
                has_other = any(t.kind == "name" for t in self.added) and any(t.kind == "name" for t in self.dropped)
                if not has_other and (self.match.shared(rest, self.new.held) if rest else self.similarity >= RELATED):
                    return not outcome.search(self.old.text)
        return False

    def _turns_against(self) -> bool:
        """The same words, but for a pair of opposites."""
        old, new = self.old.held, self.new.held
        for one, other in product(old, new):
            if self.match.opposite(one, other) and not (one.in_scope or other.in_scope or one in new or other in old):
                rest = [term for term in (*self.dropped, *self.added) if term not in (one, other)]
                is_feeling = one.key in FEELINGS
                if not rest and self.kept and (is_feeling or not self._is_collected() or self._feelings(self.new)):
                    return not self.new.adds
        return False

    def _slot(self, name: str) -> Comparison | None:
        old, new = self.old.slots[name], self.new.slots[name]
        if not (self._lacking(old, self.new.held) and self._lacking(new, self.old.held)):
            return None
        changed = self.new.change or self.new.happened
        if name != "diet" and any(self.match.is_within(*pair) for pair in product(old, new)):
            return None  # Porto is in Portugal
        if name in NAMED_SLOTS and any(t.kind == "name" for t in old) != any(t.kind == "name" for t in new):
            is_state = any(term.word in ("retired", "unemployed", "employed") for term in (*old, *new))
            return Comparison.SUPERSEDES if is_state or self.new.change else None  # "in a flat", and "in Porto"
        if name == "employer" and self.new.happened and not self._is_collected() and self._joined_something_else():
            return None
        if self._scopes_differ(beside=(*old, *new)) and name != "job" and not changed:
            return None
        if name in LOOSE_SLOTS:
            return Comparison.SUPERSEDES if self.new.change else None
        if name == "job" and not changed and not self.match.shared(old, new):
            return Comparison.UNSURE  # a teacher can be a musician
        return Comparison.SUPERSEDES

    def _lacking(self, terms: Terms, among: Terms) -> bool:
        return not {term.key for term in terms} <= {term.key for term in among}

    def _joined_something_else(self) -> bool:
        return any(term.kind == "word" for term in self.new.slots["employer"])  # "I joined the Oakline choir"

    def _scopes_differ(self, beside: Sequence[Term] = ()) -> bool:
        """Each is about a place, time or purpose that the other is not about."""
        old, new = self.old, self.new
        if old.key and new.key and self.match.missing(old.key, new.held) and self.match.missing(new.key, old.held):
            return True
        skipped = {term.key for term in beside}
        scopes = [[t for t in terms if t.in_scope and t.key not in skipped] for terms in (self.dropped, self.added)]
        outside = [t for t in (*self.dropped, *self.added) if not t.in_scope or t.key in skipped]
        if not all(scopes) or not outside or any(self.match.are_rivals(*pair) for pair in product(*scopes)):
            return False  # if nothing else differs, these are the values
        return not (new.change and all(term.kind in ("number", "date") for term in (*scopes[0], *scopes[1])))

    def _differ_twice(self) -> bool:
        """Another name with another date is another matter."""
        return all({"name", "date"} <= {term.kind for term in terms} for terms in (self.dropped, self.added))

    def _is_collected(self) -> bool:
        return any(term.key in COLLECTED for term in self.old.held if not term.in_scope) and not any(
            term.key == "prefer" for term in self.old.held
        )

    def _attribute(self) -> Comparison | None:
        """ "My editor is Vim", and then "My editor is Helix"."""
        old, new, match = self.old, self.new, self.match
        if not (old.key and new.key) or match.missing(old.key, new.key) or match.missing(new.key, old.key):
            return None
        before, after = match.missing(old.value, new.value), match.missing(new.value, old.value)
        if not (before and after) or {t.key for t in old.key if t.is_light} != {t.key for t in new.key if t.is_light}:
            return None
        if any(match.is_within(*pair) for pair in product(before, after)):
            return None
        if old.key[-1].key in COLLECTED and not new.change and not any(t.kind == "number" for t in after):
            return None  # one has several sisters
        if any(term.key == "prefer" for term in old.key):
            return Comparison.SUPERSEDES
        # "Is written in Go" and "is hosted on Fly" answer different questions.
        if before[0].is_value and after[0].is_value and self._same_sort(before, after):
            return Comparison.SUPERSEDES
        if len(before) == len(after) == 1 and match.alternatives(before[0], after[0]):
            return Comparison.SUPERSEDES
        return None

    def _same_sort(self, before: Sequence[Term], after: Sequence[Term]) -> bool:
        sorts = [{RIVALS[t.key] for t in terms if t.key in RIVALS} for terms in (before, after)]
        if all(sorts):
            return not sorts[0].isdisjoint(sorts[1])
        units = [{term.key for term in terms if not term.is_value} for terms in (before, after)]
        is_named = [terms[0].kind == "name" for terms in (before, after)]
        return is_named[0] == is_named[1] and (not all(units) or all(is_named) or bool(self.new.change))

    def _quantity(self) -> Comparison | None:
        """The same thing, counted differently."""
        if self.old.labelled or self.new.labelled:
            return None
        counted = all(any(term.kind == "number" for term in terms) for terms in (self.dropped, self.added))
        rest = [term for term in (*self.dropped, *self.added) if term.kind != "number"]
        is_event = (self.old.happened or self.new.happened) and not self.new.change
        return Comparison.SUPERSEDES if counted and self.kept and not rest and not is_event else None

    def _replacement(self) -> Comparison | None:
        """A word such as "switched" or "now", about the same matter."""
        old, new, match = self.old, self.new, self.match
        pairs = list(product(self.dropped, self.added))
        rivals = [match.alternatives(one, other) for one, other in pairs if one.key in RIVALS and other.key in RIVALS]
        if (rivals and not any(rivals)) or (old.happened and not old.change and not old.slots and not self.kept):
            return None
        if any(term.kind == "name" for gone in new.gone for term in gone):
            return None  # it names what it replaces, and that is something else
        one_sort = any(rivals) or any(match.alternatives(*pair) or match.opposite(*pair) for pair in pairs)
        if not new.change:
            preferred = all(any(term.key == "prefer" for term in claim.held) for claim in (old, new))
            if preferred and len(pairs) == 1 and (one_sort or self.kept):
                return Comparison.SUPERSEDES
            one_purpose = any(term.in_scope for term in self.kept) and not self._is_collected()
            return Comparison.UNSURE if any(rivals) and one_purpose else None
        if self._is_collected() and new.change < Change.REPLACES and not any(t.kind == "number" for t in self.added):
            return None
        if any(term.key in COLLECTED and not term.in_scope for term in self.added) and new.change < Change.REPLACES:
            return None  # "I am learning Go now" leaves what I use alone
        if self._restates_the_key() or (new.change is Change.REPLACES and self._swaps_a_modifier()):
            return Comparison.SUPERSEDES
        if any(rivals) or (self.kept and (one_sort or self.similarity >= RELATED)):
            return Comparison.SUPERSEDES if self._changes_its_point(pairs) or one_sort else Comparison.UNSURE
        if self.similarity >= CLOSE or (self.similarity >= RELATED and (one_sort or new.change is Change.REPLACES)):
            stands_in = one_sort or self._changes_its_point(pairs)
            return Comparison.SUPERSEDES if stands_in and not (old.key and new.key) else None
        return (
            Comparison.UNSURE if new.change is Change.REPLACES and one_sort and self.similarity >= UNRELATED else None
        )

    def _swaps_a_modifier(self) -> bool:
        """ "The payments team", and then "the search team"."""
        heads = [
            {head.key for word, head in pairwise(claim.held) if word in differing}
            for claim, differing in ((self.old, self.dropped), (self.new, self.added))
        ]
        return len(self.dropped) == len(self.added) == 1 and bool(heads[0] & heads[1])

    def _restates_the_key(self) -> bool:
        """ "Our default branch is master", and then "We renamed the default branch to main"."""
        old, new, match = self.old, self.new, self.match
        value = match.missing(old.value, new.held)
        if not value or not match.shared(old.key, new.held):
            return False
        has_like_value = any(one.is_value and other.is_value for one, other in product(value, self.added))
        if match.missing(old.key, new.held):
            return has_like_value and all(term.is_value for term in self.added)
        return has_like_value or (new.change is Change.REPLACES and len(self.added) == 1 and not self.added[0].is_value)

    def _changes_its_point(self, pairs: Sequence[tuple[Term, Term]]) -> bool:
        """What is new must be able to stand where the old stood: a name for a name, or a word for a like word."""
        return any(
            (one.is_value and other.is_value and (one.kind == "name") == (other.kind == "name"))
            or self.match.closeness(one, other) >= RELATED
            for one, other in pairs
        )
