"""The one way into the long-term tier, for direct writes, promotions and facts from chat.

Text is redacted before it gets here. Contradictions are looked for first, so a correction is never taken for a repeat.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from ....schemas.facts import Triple
from ....schemas.limits import MAX_TAGS
from ....schemas.memories import CURRENT, Link, Memory, Observation, Wording, wording_key
from ...embedding.embedder import Vector
from ...graph.derivation import keyed
from ...revising.judge import Comparison, Judge
from .neighbours import Neighbours, triple_keys
from .user_memories import Cause, UserMemories
from .validity import in_time

MAX_OBSERVATIONS = 10_000  # of one memory, which keeps its document well inside MongoDB's limit
MAX_METADATA_KEYS = 200
_CANDIDATES = 10  # this many memories that are or were true at the time, and this many that are no longer current
_SCANNED = 500
_WORDINGS = 4  # of each candidate


class _Candidate(NamedTuple):
    memory: Memory
    links: list[Link]  # with "" in place of the new statement's memory
    repeats: bool


@dataclass(frozen=True)
class Writer:
    memories: UserMemories
    judge: Judge
    vector_of: Callable[[str], Vector]

    @property
    def neighbours(self) -> Neighbours:
        assert self.memories.neighbours, "the memories were opened without their vectors"
        return self.memories.neighbours

    def wording(self, content: str, triples: Iterable[Triple]) -> Wording:
        return Wording(content=content, triples=[keyed(self.memories.user, t, self.memories.entities) for t in triples])

    def draft(self, memory_id: str, wording: Wording, observation: Observation) -> Memory:
        """Return a long-term memory that has been said once, and is not yet among the user's memories."""
        key = wording_key(wording.content)
        said = observation.model_copy(update={"wording": key, "order": self.memories.last_order + 1, "version": 1})
        return Memory(
            **self.memories.user._asdict(),
            id=memory_id,
            type="long-term",
            content=wording.content,
            wordings={key: wording},
            observations=[said],
            valid_from=said.timestamp,
            created_at=said.recorded_at,
            updated_at=said.recorded_at,
        )

    def write(self, draft: Memory, cause: Cause, *, may_add: Callable[[], None] = lambda: None) -> Memory:
        """Return the memory that now holds the draft: itself, or one that said the same already.

        `may_add` raises if the user may have no more memories.
        """
        wording = draft.wordings[wording_key(draft.content)]
        alike = [row for key in self.neighbours.alike(wording) if (row := self.memories.rows.get(key))]
        alike = [row for row in alike if row.status != "deleted" and row.id != draft.id and _one_speaker(row, draft)]
        if exact := next((row for row in alike if wording_key(wording.content) in row.wordings), None):
            return self._reinforce(exact, draft, self._links(exact, draft) if exact.status == "pruned" else [], cause)

        candidates = self._candidates(draft, alike)
        same = next((candidate.memory for candidate in candidates if candidate.repeats and not candidate.links), None)
        if same is None and draft.observations[0].position is None:
            # In chat, an equal triple is a repeat, as the event keeps the rest. A direct write has only its text.
            same = next((r.memory for r in candidates if not r.links and _same_triple(r.memory, wording)), None)
        if same:
            return self._reinforce(same, draft, self._links_for(same, candidates), cause)
        may_add()
        linked = draft.model_copy(update={"links": self._links_for(draft, candidates)})
        return self.memories.put(linked, "promote" if draft.id in self.memories.rows else "create", cause)

    def relinked(self, memory: Memory) -> Memory:
        """Look again for contradictions, after an edit or after the memory was removed while others were written."""
        return memory.model_copy(update={"links": [*memory.links, *self._links(memory, memory)]})

    def _links(self, holder: Memory, draft: Memory) -> list[Link]:
        return self._links_for(holder, self._candidates(draft, []))

    def _candidates(self, draft: Memory, alike: Sequence[Memory]) -> list[_Candidate]:
        vector, said_at = self.vector_of(draft.content), draft.observations[-1].timestamp
        near = list(islice(self.neighbours.nearest(draft.content, vector, self.memories.rows), _SCANNED))
        holding = [pair for pair in near if pair[0].status in CURRENT or pair[0].period_at(said_at)][:_CANDIDATES]
        others = [pair for pair in near if pair[0].status not in CURRENT][:_CANDIDATES]
        named = [(row, float(self.neighbours.vector(row) @ vector)) for row in alike if row.has_vector]
        candidates = {memory.id: (memory, cosine) for memory, cosine in (*named, *holding, *others)}
        return [
            self._compare(memory, draft, cosine)
            for memory, cosine in candidates.values()
            if memory.id != draft.id and _one_speaker(memory, draft)
        ]

    def _compare(self, memory: Memory, draft: Memory, cosine: float) -> _Candidate:
        """Compare in both directions, since either may yet turn out to be the later."""
        forward = self.judge.compare(memory.content, draft.content, cosine)
        if memory.sources == [draft.observations[0].source]:  # "I live in Porto and Ghent" corrects nothing
            return _Candidate(memory, [], repeats=False)
        keys = list(memory.wordings)
        backward = {
            key: self.judge.compare(draft.content, memory.wordings[key].content, cosine)
            for key in (keys[0], *keys[1:][1 - _WORDINGS :])
        }
        links = [
            Link(kind="ends", by=memory.id, of="", wording=key)
            for key, comparison in backward.items()
            if comparison is Comparison.SUPERSEDES
        ]
        if forward is Comparison.SUPERSEDES:
            links.append(Link(kind="ends", by="", of=memory.id, wording=wording_key(draft.content)))
        is_later = in_time(draft.observations[-1]) > min(map(in_time, memory.observations))
        in_order = forward if is_later else backward[keys[0]]
        only_flags = self.memories.settings.contradiction_policy == "flag"
        if in_order is Comparison.UNSURE or (only_flags and in_order is Comparison.SUPERSEDES):
            links.append(Link(kind="doubt", by="", of=memory.id))
        links = [link for link in links if not (only_flags and link.kind == "ends")]
        return _Candidate(memory, links, repeats=forward is Comparison.DUPLICATE)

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
        }
        return self.memories.put(memory.model_copy(update=update), "reinforce", cause)


def _has(memory: Memory, observation: Observation) -> bool:
    """An event counts once, even if it says the same thing twice."""
    return observation.source in memory.sources and any(
        (seen.source, seen.position is None) == (observation.source, observation.position is None)
        for seen in memory.observations
    )


def _same_triple(memory: Memory, wording: Wording) -> bool:
    return bool(keys := triple_keys(wording)) and any(triple_keys(said) == keys for said in memory.wordings.values())


def _one_speaker(memory: Memory, draft: Memory) -> bool:
    """In a conversation between named people, one's "I" says nothing about another's."""
    speaker = draft.observations[0].speaker
    return speaker is None or next((seen.speaker for seen in memory.observations if seen.speaker), speaker) == speaker
