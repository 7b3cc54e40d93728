"""Keeping the graph equal to what the current facts say."""

import asyncio
from collections.abc import Collection, Iterable, Sequence

from ...cognition.graph.communities import find_communities
from ...cognition.graph.derivation import Times, derive_edges, derive_nodes, node_id, node_of, times_after, times_named
from ...cognition.lifecycle.memories.user_memories import UserMemories
from ...schemas.facts import Edge, Node
from ...schemas.ids import User
from ...schemas.memories import KeyedTriple, Memory
from ...schemas.topics import StageName
from ...sinks.stores import Stores
from ..stage import count_decision

_Changed = Sequence[tuple[Memory | None, Memory | None]]  # each row as it was, and as it is


async def update_graph(loaded: Collection[UserMemories], stores: Stores) -> None:
    """Write the nodes and edges that the users' changes touch. MongoDB has those changes already."""
    nodes: list[Node] = []
    edges: list[Edge] = []
    lost_nodes: list[User] = []
    for memories in loaded:
        versions = ((before, memories.rows.get(key)) for key, before in memories.stored.items())
        changed = [pair for pair in versions if not pair[1] or pair[1].pending]
        facts = [row for pair in changed for row in pair if row and row.triples and row.is_current_fact]
        if not facts:
            continue
        triples = [triple for row in facts for triple in row.triples]
        own_edges = await _edges(memories, triples, stores)
        own_nodes = await _nodes(memories, facts, changed, stores)
        nodes += own_nodes
        edges += own_edges
        gone_nodes = {node_id(*end) for triple in triples for end in triple.ends} - {node.id for node in own_nodes}
        gone_edges = {triple.edge_key for triple in triples} - {edge.key for edge in own_edges}
        await stores.graph.remove(gone_nodes, gone_edges, memories.user)
        lost_nodes += [memories.user] if gone_nodes else []
    await stores.graph.write(nodes, edges)
    for user in lost_nodes:
        await _refresh_communities(user, stores)


async def _edges(memories: UserMemories, triples: Sequence[KeyedTriple], stores: Stores) -> list[Edge]:
    keys, facts = {triple.edge_key for triple in triples}, memories.rows.values()
    if not memories.is_complete:
        new = {key for triple in triples for key, _ in triple.ends if memories.node_times.get(key, ()) is None}
        older = [triple for triple in triples if new.isdisjoint((triple.subject_key, triple.object_key))]
        found = await stores.mongo.memories.on_edges(memories.user, older, apart_from=memories.rows)
        facts = [*facts, *found]
    on_edges = [row for row in facts if row.triples and any(triple.edge_key in keys for triple in row.triples)]
    return [edge for edge in derive_edges(on_edges) if edge.key in keys]


async def _nodes(memories: UserMemories, facts: Sequence[Memory], changed: _Changed, stores: Stores) -> list[Node]:
    """Most facts name the user's own node, so a node's times are kept, and its facts are read only if they must be."""
    named = {key: (entity, row) for row in facts for triple in row.triples for key, entity in triple.ends}
    before, after = (times_named(side) for side in zip(*changed, strict=True))
    known, nodes = memories.node_times, []
    for key in named.keys() & known:
        if named[key][0] == memories.entities.get(key) and (times := times_after(known[key], before[key], after[key])):
            nodes.append(node_of(key, *named[key], times))
    if unknown := named.keys() - {node.key for node in nodes}:
        if memories.is_complete:
            naming = [row for row in memories.rows.values() if row.triples and _names_any(row, unknown)]
        else:
            naming = await stores.mongo.memories.on_nodes(memories.user, unknown)
        nodes += [node for node in derive_nodes(naming) if node.key in unknown]
    known |= dict.fromkeys(named) | {node.key: Times(node.created_at, node.last_seen) for node in nodes}
    ids = {node_id(*end) for row in facts for triple in row.triples for end in triple.ends}
    return [node for node in nodes if node.id in ids]


def _names_any(memory: Memory, node_keys: Collection[str]) -> bool:
    return any(triple.subject_key in node_keys or triple.object_key in node_keys for triple in memory.triples)


async def rebuild_graph(user: User, memories: Iterable[Memory], stores: Stores) -> None:
    """Write all of one user's graph, from all of their memories."""
    memories = list(memories)
    nodes, edges = await asyncio.to_thread(lambda: (derive_nodes(memories), derive_edges(memories)))
    graph = await stores.graph.read(user)
    await stores.graph.remove(
        {node.id for node in graph.nodes} - {node.id for node in nodes},
        {edge.key for edge in graph.edges} - {edge.key for edge in edges},
        user,
    )
    await stores.graph.write(nodes, edges)
    await _refresh_communities(user, stores)


async def analyse_user(user: User, stores: Stores) -> None:
    graph = await stores.graph.read(user)
    nodes, communities = await asyncio.to_thread(find_communities, graph)
    before = {node.id: node for node in graph.nodes}
    await stores.graph.write([node for node in nodes if node != before[node.id]])
    await stores.graph.replace_communities(user, communities)
    count_decision(StageName.GRAPH, "analysed")


async def _refresh_communities(user: User, stores: Stores) -> None:
    """Analyse again at once, or a community's name could keep showing a node that was removed."""
    if await stores.graph.has_communities(user):
        await analyse_user(user, stores)
