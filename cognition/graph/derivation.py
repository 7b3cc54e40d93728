"""Derives nodes and edges from facts. Values are computed anew each time, and never incremented."""

import re
from collections import defaultdict
from collections.abc import Iterable, Set
from datetime import datetime
from statistics import fmean
from typing import NamedTuple

from ...schemas.facts import Edge, Entity, Node, Triple
from ...schemas.ids import User, digest
from ...schemas.memories import MAX_SOURCES, KeyedTriple, Memory, Observation
from ..language.names import canonical_name


class Times(NamedTuple):
    """When the current facts first and last named a node."""

    first: datetime
    last: datetime


def node_key(user: User, name: str, scope: str | None = None) -> str:
    """The key is the name in snake_case and the owner's key. A name that loses characters (C++, 成都) is hashed too."""
    spelled, owner = canonical_name(name), user.scope_key(scope) if scope else user.key
    slug = re.sub(r"[^a-z0-9_]", "", spelled)[:100]
    return f"{slug}-{owner}" if slug == spelled else f"{slug}.{digest(spelled)[:12]}-{owner}"


def keyed(user: User, scope: str | None, triple: Triple, known: dict[str, Entity]) -> KeyedTriple:
    """Add node and edge keys to a triple. An entity keeps the spelling and kind that `known` first had for it."""
    subject_key, object_key = (node_key(user, end.name, scope) for end in (triple.subject, triple.object))
    return KeyedTriple(
        subject=known.setdefault(subject_key, triple.subject),
        predicate=triple.predicate,
        relation=triple.relation,
        object=known.setdefault(object_key, triple.object),
        subject_key=subject_key,
        object_key=object_key,
        edge_key=digest("edge", subject_key, object_key, triple.relation),
    )


def node_id(key: str, entity: Entity) -> str:
    return f"{entity.kind}/{key}"


def derive_edges(memories: Iterable[Memory]) -> list[Edge]:
    """An edge sums the current facts on it, so it is right only if `memories` holds them all."""
    on_edge: dict[str, list[tuple[Observation, Memory, KeyedTriple]]] = defaultdict(list)
    for memory in memories:
        for key, triple in {triple.edge_key: triple for triple in memory.triples if memory.is_current_fact}.items():
            on_edge[key] += [(observation, memory, triple) for observation in memory.observations]
    edges = []
    for key, seen in on_edge.items():
        seen.sort(key=lambda said: (said[0].timestamp, said[0].order))
        # An event counts once, though several of its sentences may lie on one edge.
        seen = list({(said[0].source, said[0].position is None): said for said in seen}.values())
        latest, memory, triple = seen[-1]
        source, target = (node_id(*end) for end in triple.ends)
        edges.append(
            Edge(
                key=key,
                **memory.user._asdict(),
                scope=memory.scope,
                agent_id=latest.agent_id,
                source=source,
                target=target,
                relation=triple.relation,
                context_nuance=memory.wordings[latest.wording].content,
                confidence=round(fmean(observation.confidence for observation, *_ in seen), 4),
                weight=len(seen),
                heat_score=latest.heat,
                created_at=seen[0][0].timestamp,
                last_seen=latest.timestamp,
                sources=list(dict.fromkeys(observation.source for observation, *_ in seen))[-MAX_SOURCES:],
            )
        )
    return edges


def derive_nodes(memories: Iterable[Memory]) -> list[Node]:
    """A node is right only if `memories` holds every current fact that names it."""
    named: dict[str, tuple[Entity, Memory]] = {}
    times: dict[str, list[datetime]] = defaultdict(list)
    for memory in memories:
        for key, entity in (end for triple in memory.triples if memory.is_current_fact for end in triple.ends):
            named[key] = entity, memory
            times[key] += [observation.timestamp for observation in memory.observations]
    return [node_of(key, *named[key], Times(min(own), max(own))) for key, own in times.items()]


def node_of(key: str, entity: Entity, memory: Memory, times: Times) -> Node:
    """`memory` is any that names it."""
    return Node(
        key=key,
        kind=entity.kind,
        name=entity.name,
        **memory.user._asdict(),
        scope=memory.scope,
        created_at=times.first,
        last_seen=times.last,
    )


def times_named(memories: Iterable[Memory | None]) -> dict[str, set[datetime]]:
    """Return when the current facts among these have named each node."""
    times: dict[str, set[datetime]] = defaultdict(set)
    for memory in memories:
        if memory and memory.triples and memory.is_current_fact:
            for key in {key for triple in memory.triples for key, _ in triple.ends}:
                times[key].update(observation.timestamp for observation in memory.observations)
    return times


def times_after(known: Times | None, before: Set[datetime], after: Set[datetime]) -> Times | None:
    """Return a node's times once some of its facts have changed, or None if only all of its facts can tell."""
    if known and not (before - after).isdisjoint(known):
        return None
    times = {*(known or ()), *after}
    return Times(min(times), max(times)) if times else None
