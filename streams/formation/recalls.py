"""Raises the heat of the chains that a search returned, and revives the archived ones."""

from collections.abc import Sequence

from ...cognition.lifecycle.heat import recalled
from ...schemas.chains import Chain
from ...schemas.internal import Recalled
from ...schemas.settings import Settings
from ...schemas.topics import StageName
from ...sinks.kafka.publisher import Outgoing
from ...sinks.stores import Stores
from ...sinks.vectors import Encoder, restore_vectors
from ..results import chain_result
from ..stage import count_decision
from .promotion import announce_promotion, promote


async def apply_recalls(recalls: Sequence[Recalled], stores: Stores, encoder: Encoder) -> list[Outgoing]:
    """The recalls count in order, and a chain that several name is saved once."""
    stored = await stores.mongo.chains.get({r.user for r in recalls}, {key for r in recalls for key in r.chain_ids})
    named = [(r, key) for r in recalls for key in sorted(r.chain_ids) if key in stored and stored[key].user == r.user]
    chains = dict(stored)
    for recall, key in named:
        chains[key] = _recalled(chains[key], recall, stores.settings)
    # Chains are saved before vectors, so that a blob sink that is deleting them sees the revival and restores them.
    changed = {key: chain for key, chain in chains.items() if chain is not stored[key]}
    await stores.mongo.chains.save(changed, {key: chain.version for key, chain in stored.items()})

    messages = []
    for recall, key in named:
        if (chain := chains[key]).status_cause == recall.id:
            await restore_vectors(chain, stores, encoder)
            messages.append(chain_result("chain.revived", chain, recall.id))
        messages += announce_promotion(chain, recall.id)
    return messages


def _recalled(chain: Chain, recall: Recalled, settings: Settings) -> Chain:
    if (warmed := recalled(chain, recall.at, settings)) is chain:
        return chain
    if chain.status == "archived":
        revival = {"status": "active", "archived_at": None, "status_cause": recall.id, "version": chain.version + 1}
        warmed = warmed.model_copy(update=revival)
    count_decision(StageName.FORMATION, "revived" if chain.status == "archived" else "warmed")
    return promote(warmed, chain.version + 1, recall.id, recall.at, settings)
