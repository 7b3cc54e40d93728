"""Brings back the vectors of a revived chain. Formation revives it, and the blob sink may be deleting them."""

from ..schemas.chains import Chain
from ..sinks.milvus import Passage, Space
from ..sinks.stores import Stores
from ..sinks.vectors import Encoder, VectorIndex


async def restore_vectors(chain: Chain, stores: Stores, encoder: Encoder) -> None:
    events = await stores.mongo.events.of_chain(chain.id)
    await VectorIndex(Space.EVENTS, stores, encoder).ensure([Passage.of(event) for event in events])
    await VectorIndex(Space.CHAINS, stores, encoder).ensure([Passage.of(chain)])
