"""The network of cognition/reading/selector.py, in PyTorch, and the loop that trains it."""

# pyright: reportMissingImports=false

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...cognition.embedding.embedder import Vector, unit
from ...cognition.language.text import is_english
from ...cognition.reading.features import START, token_features, tokens_of
from ...cognition.reading.selector import ENGLISH_EMBEDDER, FRAMES, KINDS
from ...schemas.base import in_parts
from .selector_examples import UNKNOWN, Example, Labels

Vectors = Mapping[str, Mapping[str, Vector]]  # by embedder, and then by text

_NETWORKS, _WIDTH, _HIDDEN = 3, 64, 96
_EPOCHS, _BATCH, _RATE, _DECAY = 8, 64, 0.004, 0.2
_DROPOUT, _WORD_DROPOUT, _VECTOR_DROPOUT = 0.2, 0.08, 0.2
_FREQUENT = 12  # a word that occurs this often gets a vector of its own, besides its fixed one
_INPUT_SCALE = 6  # the inputs are unit vectors, so each number is small
_JOINED, _LOWER_CASE, _WITHOUT_WORDS = 0.25, 0.1, 0.6  # shares of the examples
_JOINTS = ([",", "and"], [",", "and"], ["and"], [",", "but"], [",", "so"], [","], [])


class _Shown(NamedTuple):
    """An example as the network sees it in one epoch."""

    tokens: list[str]
    labels: Labels
    answers: bool
    embedder: str | None
    vector: Vector | None
    has_words: bool


class _Network(nn.Module):
    def __init__(self, words: Sequence[str], dimensions: Mapping[str, int]) -> None:
        super().__init__()
        self._rows = {word: row for row, word in enumerate(words)}
        self.frequent, self.token = nn.Embedding(len(words), _WIDTH), nn.Linear(len(token_features([START])[0]), _WIDTH)
        self.near, self.wider = nn.Linear(3 * _WIDTH, _WIDTH), nn.Linear(3 * _WIDTH, _WIDTH)
        self.pooled, self.situation = nn.Linear(2 * _WIDTH, _HIDDEN), nn.Linear(2, _HIDDEN)
        self.vectors = nn.ModuleDict({_key(name): nn.Linear(size, _HIDDEN) for name, size in dimensions.items()})
        self.output = nn.Linear(_HIDDEN, 3 + len(KINDS) + len(FRAMES))
        nn.init.normal_(self.frequent.weight, std=0.02)

    def forward(self, batch: Sequence[_Shown]) -> Tensor:
        length = max(len(one.tokens) for one in batch)
        present = torch.tensor([[place < len(one.tokens) for place in range(length)] for one in batch])
        said = [token for one in batch for token in one.tokens]
        tokens = self.token(_INPUT_SCALE * torch.from_numpy(token_features(said)))
        tokens = tokens + self.frequent(torch.tensor([self._rows.get(token.lower(), 0) for token in said]))
        state = torch.zeros(len(batch), length, _WIDTH)
        state[present] = tokens.relu() * (torch.rand(len(said), 1) > _WORD_DROPOUT)
        for layer in (self.near, self.wider):
            seen = nn.functional.pad(_dropout(state), (0, 0, 1, 1))
            state = state + layer(torch.cat([seen[:, :-2], seen[:, 1:-1], seen[:, 2:]], 2)).relu() * present[..., None]
        words = self.pooled(_dropout(torch.cat([state.amax(1), state.sum(1) / present.sum(1, keepdim=True)], 1)))

        situation = torch.tensor([[one.answers, not one.has_words] for one in batch], dtype=torch.float32)
        hidden = self.situation(situation) + words * (1 - situation[:, 1:])
        for name in {one.embedder for one in batch if one.embedder}:
            rows = [row for row, one in enumerate(batch) if one.embedder == name]
            vectors = _INPUT_SCALE * torch.from_numpy(np.stack([batch[row].vector for row in rows]))  # pyright: ignore
            added = self.vectors[_key(name)](nn.functional.dropout(vectors, _VECTOR_DROPOUT))
            hidden = hidden.index_add(0, torch.tensor(rows), added)
        return self.output(_dropout(hidden.relu()))


def _key(embedder: str) -> str:
    return embedder.replace(".", "_")


def _dropout(values: Tensor) -> Tensor:
    return nn.functional.dropout(values, _DROPOUT)


def train(examples: Sequence[Example], vectors: Vectors) -> dict[str, np.ndarray]:
    """Return the arrays that `Selector` takes."""
    tokens = {example.text: tokens_of(example.text) for example in examples}
    counts = Counter(token.lower() for example in examples for token in tokens[example.text])
    words = ["", *(word for word, count in counts.items() if count >= _FREQUENT)]
    networks = [_train_one(examples, tokens, words, vectors, seed) for seed in range(_NETWORKS)]
    arrays = {name: np.stack([network[name] for network in networks]) for name in networks[0]}
    return arrays | {"words": np.frombuffer("\n".join(words).encode(), dtype=np.uint8)}


def _train_one(
    examples: Sequence[Example], tokens: Mapping[str, list[str]], words: Sequence[str], vectors: Vectors, seed: int
) -> dict[str, np.ndarray]:
    torch.manual_seed(seed)
    dice = random.Random(seed)
    network = _Network(words, {name: len(next(iter(own.values()))) for name, own in vectors.items()})
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=_DECAY)
    epochs = [_batches(_shown(examples, tokens, vectors, dice), dice) for _ in range(_EPOCHS)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=sum(map(len, epochs)), pct_start=0.15)
    for batch in (batch for epoch in epochs for batch in epoch):
        optimiser.zero_grad()
        _loss(network(batch), torch.tensor([one.labels for one in batch])).backward()
        optimiser.step()
        schedule.step()

    arrays = {}
    for name, tensor in network.state_dict().items():
        is_scaled = name == "token.weight" or (name.startswith("vectors.") and name.endswith("weight"))
        arrays[name] = (tensor.numpy() * (_INPUT_SCALE if is_scaled else 1)).astype(np.float16)
    return arrays


def _loss(odds: Tensor, labels: Tensor) -> Tensor:
    flags = nn.functional.binary_cross_entropy_with_logits(odds[:, :3], labels[:, :3].float(), reduction="none")
    total = (flags * (labels[:, :3] != UNKNOWN)).sum()
    for part, wanted in zip(odds[:, 3:].split([len(KINDS), len(FRAMES)], 1), labels[:, 3:].T, strict=True):
        total = total + nn.functional.cross_entropy(part, wanted, ignore_index=UNKNOWN, reduction="sum")
    return total / len(odds)


def _shown(
    examples: Sequence[Example], tokens: Mapping[str, list[str]], vectors: Vectors, dice: random.Random
) -> list[_Shown]:
    """Some sentences are run together with filler, so that length and filler are no evidence either way."""
    fillers: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        if (example.labels.keep, example.labels.frame, example.answers) == (0, 0, False) and is_english(example.text):
            fillers[example.source].append(example)
    everywhere = [filler for own in fillers.values() for filler in own]

    shown = []
    for example in examples:
        parts = [example]
        if example.labels.frame == 0 and dice.random() < _JOINED and is_english(example.text):
            filler = dice.choice(fillers.get(example.source) or everywhere)
            # Filler in front could turn a statement into a supposition, unless it is the speaker's own remark.
            may_lead = filler.text.startswith(("I ", "I'")) and example.labels.leans != 1
            parts.insert(0 if may_lead and dice.random() < 0.5 else 1, filler)
        said = [*tokens[parts[0].text]]
        for part in parts[1:]:
            said += [*dice.choice(_JOINTS), *tokens[part.text][1:]]
        said = [token.lower() for token in said] if dice.random() < _LOWER_CASE else said

        fitting = [name for name, own in vectors.items() if all(part.text in own for part in parts)]
        embedder = dice.choice([None, *fitting, *fitting])
        vector = unit(sum(len(part.text) * vectors[embedder][part.text] for part in parts)) if embedder else None  # pyright: ignore
        has_words = embedder in (None, ENGLISH_EMBEDDER) or (
            dice.random() > _WITHOUT_WORDS and is_english(example.text)
        )
        shown.append(_Shown(said, example.labels, example.answers, embedder, vector, has_words))
    return shown


def _batches(shown: Sequence[_Shown], dice: random.Random) -> list[Sequence[_Shown]]:
    """Sentences of roughly one length go together, so that little of a batch is padding."""
    batches = in_parts(sorted(shown, key=lambda one: len(one.tokens) + 12 * dice.random()), _BATCH)
    return dice.sample(batches, len(batches))
