"""The one way into the long-term tier, for direct writes, promotions and facts from chat.

Text is redacted before it gets here. Contradictions are looked for first, so a correction is never taken for a repeat.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ....schemas.facts import Description
from ....schemas.limits import MAX_TAGS
from ....schemas.memories import CURRENT, SURELY_HEALTH, Link, Memory, Observation, Wording, wording_key
from ....schemas.outlines import Outline, later
from ...graph.derivation import keyed
from ...revising.judge import Comparison
from .candidates import Candidates, Said, Verdicts, is_comparable, may_revise
from .user_memories import Cause, UserMemories
from .validity import in_time

MAX_OBSERVATIONS = 10_000  # of one memory, which keeps its document well inside MongoDB's limit
MAX_METADATA_KEYS = 200


class _Candidate(NamedTuple):
    memory: Memory
    links: list[Link]  # with "" in place of the new statement's memory
    repeats: bool


@dataclass(frozen=True)
class Writer:
    memories: UserMemories
    candidates: Candidates
    fetch: Callable[[Collection[str]], None]  # brings these rows to hand, with those that are linked to them

    def wording(self, said: Description, scope: str | None) -> Wording:
        triples = [keyed(self.memories.user, scope, triple, self.memories.entities) for triple in said.triples]
        return Wording(content=said.content, triples=triples)

    def draft(self, memory_id: str, scope: str | None, said: Description, observation: Observation) -> Memory:
        """Return a long-term memory that has been said once, and is not yet among the user's memories."""
        key, order = wording_key(said.content), self.memories.last_order + 1
        seen = observation.model_copy(update={"wording": key, "order": order, "version": 1})
        return Memory(
            **self.memories.user._asdict(),
            id=memory_id,
            scope=scope,
            type="long-term",
            content=said.content,
            category=said.category,
            health=said.health,
            wordings={key: self.wording(said, scope)},
            observations=[seen],
            valid_from=seen.timestamp,
            created_at=seen.recorded_at,
            updated_at=seen.recorded_at,
        )

    def write(
        self, draft: Memory, cause: Cause, make_room: Callable[[], object], replaces: Collection[str] = ()
    ) -> Memory:
        """Return the memory that now holds the draft: itself, or one that said the same already.

        `make_room` is called before a memory is added, and may refuse. `replaces` names memories that the draft is
        known to end, whatever the judge says.
        """
        rows, key = self.memories.rows, wording_key(draft.content)
        alike = (row for row in self.memories.worded(key) if row.status != "deleted")
        alike = (row for row in alike if is_comparable(Outline.of(row), Outline.of(draft)))
        if exact := next((row for row in alike if _name_the_same_days(row, draft)), None):
            is_known = exact.status != "pruned" and not (replaces or exact.imported)  # its neighbours were judged
            return self._reinforce(exact, draft, [] if is_known else self._links(exact, draft, replaces), cause)

        candidates = self._candidates(draft, replaces)
        if same := next((one.memory for one in candidates if one.repeats and not one.links), None):
            return self._reinforce(same, draft, self._links_for(same, candidates), cause)
        links = self._links_for(draft, candidates)
        linked = draft if links == draft.links else draft.model_copy(update={"links": links})
        ended = (rows[link.of] for link in linked.links if (link.kind, link.by) == ("ends", draft.id))
        if draft.category == "episode" and not draft.category_given and any(row.category == "profile" for row in ended):
            linked = linked.model_copy(update={"category": "profile"})  # it takes that one's place
        make_room()
        return self.memories.put(linked, "promote" if draft.id in rows else "create", cause)

    def relinked(self, memory: Memory) -> Memory:
        """Look again for contradictions, after an edit or after the memory was removed while others were written."""
        return memory.model_copy(update={"links": [*memory.links, *self._links(memory, memory)]})

    def _links(self, holder: Memory, draft: Memory, replaces: Collection[str] = ()) -> list[Link]:
        return self._links_for(holder, self._candidates(draft, replaces))

    def _candidates(self, draft: Memory, replaces: Collection[str]) -> list[_Candidate]:
        """Return the memories that the draft may repeat or contradict. Only those are loaded whole."""
        outline, rows = Outline.of(draft), self.memories.rows
        chosen = self.candidates.choose(Said(outline, draft.observations[-1].timestamp))
        verdicts = zip(chosen, self.candidates.verdicts(draft.content, chosen), strict=True)
        ids = [one.id for one, verdict in verdicts if one.id in replaces or not verdict.are_compatible]
        if not (ids or replaces):
            return []
        if absent := [key for key in ids if key not in rows]:
            self.fetch(absent)
        ids += (key for key in replaces if key in rows and may_revise(Outline.of(rows[key]), outline))
        found = [rows[key] for key in dict.fromkeys(ids) if key in rows and rows[key].has_vector]
        verdicts = zip(found, self.candidates.verdicts(draft.content, list(map(Outline.of, found))), strict=True)
        return [self._candidate(row, draft, verdict, is_replaced=row.id in replaces) for row, verdict in verdicts]

    def _candidate(self, memory: Memory, draft: Memory, verdicts: Verdicts, *, is_replaced: bool) -> _Candidate:
        forward, keys = Comparison.SUPERSEDES if is_replaced else verdicts.forward, list(memory.wordings)
        backward = dict(zip((keys[0], *later(keys)), verdicts.backward, strict=True))
        links = [
            Link(kind="ends", by=memory.id, of="", wording=key)
            for key, comparison in backward.items()
            if comparison is Comparison.SUPERSEDES
        ]
        if forward is Comparison.SUPERSEDES:
            links.append(Link(kind="ends", by="", of=memory.id, wording=wording_key(draft.content)))
        is_later = in_time(draft.observations[-1]) > min(map(in_time, memory.observations))
        in_order = forward if is_later else next(iter(backward.values()))
        only_flags = self.memories.settings.contradiction_policy == "flag"
        # Only instructions may stand where a model is told to follow them, so they are not mixed with other memories.
        are_alike = (memory.category == "instruction") == (draft.category == "instruction")
        if (in_order is Comparison.UNSURE and are_alike) or (only_flags and in_order is Comparison.SUPERSEDES):
            links.append(Link(kind="doubt", by="", of=memory.id))
        links = [link for link in links if not (only_flags and link.kind == "ends")]
        repeats = forward is Comparison.DUPLICATE and are_alike and may_merge(memory, draft)
        return _Candidate(memory, links, repeats)

    def _links_for(self, holder: Memory, candidates: Sequence[_Candidate]) -> list[Link]:
        """Attach the candidates' links to `holder`, except for pairs that a person or the LLM has resolved."""
        known = self.memories.links.get(holder.id, set())
        ruled = {end for link in known if link.wording is None for end in (link.by, link.of) if link.kind != "doubt"}
        links = (
            link.model_copy(update={"by": link.by or holder.id, "of": link.of or holder.id})
            for candidate in candidates
            if candidate.memory.id != holder.id and candidate.memory.id not in ruled
            for link in candidate.links
        )
        return [link for link in links if link not in known]

    def _reinforce(self, memory: Memory, draft: Memory, links: list[Link], cause: Cause) -> Memory:
        if memory.status == "superseded" and memory.superseded_by and not memory.valid_to:
            memory, links = self.memories.rows[memory.superseded_by], []  # it was merged, so its keeper is reinforced
        tags = [tag for tag in draft.tags if tag not in memory.tags][: max(0, MAX_TAGS - len(memory.tags))]
        keys = [key for key in draft.metadata if key not in memory.metadata]
        keys = keys[: max(0, MAX_METADATA_KEYS - len(memory.metadata))]
        stamp = {"version": memory.version + 1, "tags": tags, "metadata_keys": keys}
        said = [seen.model_copy(update=stamp) for seen in draft.observations if not _has(memory, seen)]
        if not said or (len(memory.observations) >= MAX_OBSERVATIONS and memory.status in CURRENT):
            return memory
        update = {
            "status": "superseded" if memory.status == "superseded" else "active",
            "observations": [*memory.observations, *said],
            "wordings": draft.wordings | memory.wordings,
            "links": [*memory.links, *links],
            "tags": [*memory.tags, *tags],
            "metadata": memory.metadata | {key: draft.metadata[key] for key in keys},
            "pinned": memory.pinned or draft.pinned,
            "health": max(memory.health, draft.health),
        }
        if memory.category == "episode" and not memory.category_given:  # what is once said to last does not fade
            update["category"] = draft.category
        return self.memories.put(memory.model_copy(update=update), "reinforce", cause)


def _has(memory: Memory, observation: Observation) -> bool:
    """An event counts once, even if it says the same thing twice."""
    return observation.source in memory.sources and any(
        (seen.source, seen.position is None) == (observation.source, observation.position is None)
        for seen in memory.observations
    )


def may_merge(keeper: Memory, other: Memory) -> bool:
    """A merge shows only the keeper's words, so "I have a cat" must not take in "I have a cat allergy"."""
    return _name_the_same_days(keeper, other) and not keeper.health < SURELY_HEALTH <= other.health


def _name_the_same_days(memory: Memory, other: Memory) -> bool:
    """The same words about "yesterday", said on two days, tell of two things."""
    return None in (memory.refers_to, other.refers_to) or memory.refers_to == other.refers_to
