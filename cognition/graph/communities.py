"""Clusters in one user's graph, and the nodes that bridge them."""

from ...schemas.facts import Community, Graph, Node
from ...schemas.ids import digest


def find_communities(graph: Graph) -> tuple[list[Node], list[Community]]:
    """Each scope is clustered alone, since the weight of the whole graph sways where its clusters part."""
    found = [_in_one_scope(graph.within(scope)) for scope in dict.fromkeys(node.scope for node in graph.nodes)]
    return [node for nodes, _ in found for node in nodes], [one for _, communities in found for one in communities]


def _in_one_scope(graph: Graph) -> tuple[list[Node], list[Community]]:
    """Louvain with a fixed seed and order, so that an unchanged graph gives an unchanged answer.

    A node's `bridge_score` is the number of other communities among its neighbours.
    """
    import networkx  # it takes 11 MB, and most processes never cluster

    nodes = {node.id: node for node in sorted(graph.nodes, key=lambda node: node.id)}
    ids = list(nodes)
    # Louvain walks sets of nodes, and only integers hash alike in every process.
    number = {node_id: index for index, node_id in enumerate(ids)}
    network = networkx.Graph()
    network.add_nodes_from(range(len(ids)))
    for edge in sorted(graph.edges, key=lambda edge: edge.key):
        if edge.source in number and edge.target in number:
            ends = number[edge.source], number[edge.target]
            network.add_edge(*ends, weight=network.get_edge_data(*ends, {"weight": 0})["weight"] + edge.weight)

    communities, community_of = [], {}
    for cluster in networkx.community.louvain_communities(network, seed=0):
        members = [nodes[ids[index]] for index in sorted(cluster, key=lambda index: (-len(network[index]), index))]
        key = digest("community", min(member.id for member in members))
        community_of |= dict.fromkeys(cluster, key)
        communities.append(
            Community(
                key=key,
                **members[0].user._asdict(),
                scope=members[0].scope,
                name=", ".join(member.name for member in members[:3]),
                members=[member.id for member in members],
                size=len(members),
                created_at=min(member.created_at for member in members),
                last_seen=max(member.last_seen for member in members),
            )
        )

    labelled = []
    for index, node in enumerate(nodes.values()):
        score = len({community_of[neighbour] for neighbour in network[index]} - {community_of[index]})
        update = {"community_id": community_of[index], "is_bridge": score > 0, "bridge_score": score}
        labelled.append(node.model_copy(update=update))
    return labelled, communities
