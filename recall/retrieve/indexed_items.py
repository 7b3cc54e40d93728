"""A user's chains or memories, with the keywords and the vector of each."""

from typing import Generic, TypeVar

from ...cognition.ranking.keywords import term_counts
from ...cognition.ranking.transcript import Texts
from ...schemas.chains import Chain
from ...schemas.memories import Memory
from ...sinks.milvus import Passage, Space
from .pending_vectors import PendingVectors

Item = TypeVar("Item", Chain, Memory)


class IndexedItems(Generic[Item]):
    """An item whose text changes gets a new row."""

    def __init__(self, space: Space, dimensions: int) -> None:
        self.texts = Texts(dimensions)
        self.vectors = PendingVectors(space, self.texts)
        self.items: dict[str, Item] = {}
        self.rows: dict[str, int] = {}
        self._keys: dict[int, str] = {}  # by row
        self._searched: dict[str, str] = {}

    def at(self, row: int) -> Item | None:
        """A row has no item once its text has changed or been removed."""
        return self.items[self._keys[row]] if row in self._keys else None

    def put(self, item: Item, text: str) -> None:
        if self._searched.get(item.id) != text:
            self.remove(item.id)
            row = self.rows[item.id] = self.texts.add_terms(term_counts(text))
            self._keys[row], self._searched[item.id] = item.id, text
        elif _vector_state(self.items[item.id]) == _vector_state(item):
            self.items[item.id] = item
            return
        self.items[item.id] = item
        if item.status == "archived":
            self.vectors.drop(self.rows[item.id])
        elif isinstance(item, Memory) and not item.has_vector:
            self.vectors.drop(self.rows[item.id])  # a key's new write can take it out of Milvus
            self.vectors.want_embedded(self.rows[item.id], item.content)
        else:
            self.vectors.want(self.rows[item.id], Passage.of(item))

    def remove(self, key: str) -> None:
        if self.items.pop(key, None):
            self.vectors.drop(row := self.rows.pop(key))
            del self._keys[row], self._searched[key]


def _vector_state(item: Chain | Memory) -> tuple[str, bool]:
    return item.status, isinstance(item, Memory) and item.has_vector
