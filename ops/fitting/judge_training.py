"""The network of cognition/revising/network.py, in PyTorch, and the loop that trains it."""

# pyright: reportMissingImports=false

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from ...cognition.embedding.embedder import Vector
from ...cognition.revising.features import Batch, Statement, describe, read_statement
from ...cognition.revising.model import CLASSES, DIMENSIONS
from ...cognition.revising.network import Network
from .judge_pairs import Pair

_WIDTH, _FOCUS, _CONTRAST, _SENTENCE, _HIDDEN = 64, 16, 96, 16, 64
_EPOCHS, _BATCH, _RATE, _DECAY = 12, 64, 0.006, 0.3
_DROPOUT, _WORD_DROPOUT = 0.15, 0.1
_WITHOUT_VECTORS = 0.35  # the share of pairs that are shown as they would be with another embedder
_LOWER_CASE = 0.08  # the share of statements that lose their capitals


class _Trainable(nn.Module):
    def __init__(self, sample: Batch) -> None:
        super().__init__()
        self.word = nn.Linear(sample.meanings.shape[1], _WIDTH)
        self.token = nn.Linear(sample.tokens.shape[1], _WIDTH)
        self.near, self.wider = nn.Linear(3 * _WIDTH, _WIDTH), nn.Linear(3 * _WIDTH, _WIDTH)
        self.focus = nn.Linear(_WIDTH, _FOCUS)
        self.sharpness = nn.Parameter(torch.tensor([6.0]))
        self.contrast = nn.Linear(3 * _WIDTH, _CONTRAST)
        self.sentence = nn.Linear(DIMENSIONS, _SENTENCE)
        self.hidden = nn.Linear(2 * (2 * _CONTRAST + sample.overall.shape[1]) + 3 * _SENTENCE + 2, _HIDDEN)
        self.output = nn.Linear(_HIDDEN, len(CLASSES))
        nn.init.normal_(self.word.weight, std=0.3)  # its inputs are unit vectors, so each number is small

    def forward(self, batch: Batch, vectors: Tensor) -> Tensor:
        present = torch.from_numpy(batch.present)
        owner, place = present.nonzero(as_tuple=True)
        cells = owner * present.shape[1] + place

        def grid(values: Tensor) -> Tensor:
            return (
                values.new_zeros(present.numel(), values.shape[1]).index_copy(0, cells, values).view(*present.shape, -1)
            )

        words = torch.from_numpy(batch.meanings) * (torch.rand(len(owner), 1) > _WORD_DROPOUT)
        state = (self.word(words) + self.token(torch.from_numpy(batch.tokens))).relu()
        has_before = (place > 0)[:, None]
        for layer in (self.near, self.wider):
            seen = _dropout(state)
            window = [seen.roll(1, 0) * has_before, seen, (seen * has_before).roll(-1, 0)]
            state = state + layer(torch.cat(window, 1)).relu()

        state = _dropout(state)
        focus = grid(self.focus(state))
        scores = self.sharpness * torch.from_numpy(batch.likeness) + focus @ _partners(focus).transpose(1, 2)
        attention = scores.masked_fill(~_partners(present)[:, None, :], -1e4).softmax(-1)
        aligned = (attention @ _partners(grid(state))).flatten(0, 1).index_select(0, cells)
        contrast = grid(self.contrast(torch.cat([state, aligned, state * aligned], 1)).relu())

        pooled = _dropout(torch.cat([contrast.max(1).values, contrast.sum(1) / present.sum(1, keepdim=True)], 1))
        summary = torch.cat([pooled, torch.from_numpy(batch.overall)], 1)
        own, cosine = self.sentence(_dropout(vectors)), (vectors * _partners(vectors)).sum(1, keepdim=True)
        meaning = torch.cat([own, _partners(own), own * _partners(own), 4 * cosine - 2, torch.ones_like(cosine)], 1)
        meaning = meaning * (torch.rand(len(own), 1) > _WITHOUT_VECTORS)
        return self.output(self.hidden(torch.cat([summary, _partners(summary), meaning], 1)).relu())


def _partners(values: Tensor) -> Tensor:
    return values.roll(len(values) // 2, 0)


def _dropout(values: Tensor) -> Tensor:
    return values * ((torch.rand_like(values) > _DROPOUT) / (1 - _DROPOUT))


def _batches(pairs: Sequence[Pair], random: np.random.Generator) -> list[list[Pair]]:
    """Draw each pair by its chance, and put pairs of like length together so that little is padding."""
    drawn = [pair for pair in pairs if random.random() < pair.chance]
    drawn.sort(key=lambda pair: max(len(pair.earlier), len(pair.later)) * random.uniform(0.6, 1.4))
    return [drawn[start : start + _BATCH] for start in random.permutation(range(0, len(drawn), _BATCH))]


def _loss(log_odds: Tensor, pairs: Sequence[Pair]) -> Tensor:
    """The log loss of the classes that each label allows."""
    labels = [*(pair.forward for pair in pairs), *(pair.backward for pair in pairs)]
    allowed = torch.tensor([[name in label.classes for name in CLASSES] for label in labels])
    likelihood = log_odds.log_softmax(1).masked_fill(~allowed, -1e4).logsumexp(1)
    return -(likelihood * torch.tensor([label.weight for label in labels])).mean()


def train(pairs: Sequence[Pair], vectors: Mapping[str, Vector], seed: int) -> Network:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    statements: dict[str, Statement] = {}

    def read(text: str) -> Statement:
        text = text.lower() if random.random() < _LOWER_CASE else text
        return statements.get(text) or statements.setdefault(text, read_statement(text))

    batches = [batch for _ in range(_EPOCHS) for batch in _batches(pairs, random)]
    model = _Trainable(describe([(read(pairs[0].earlier), read(pairs[0].later))]))
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=_DECAY, fused=True)
    for step, batch in enumerate(batches):
        optimiser.param_groups[0]["lr"] = _RATE * min((step + 1) / 100, 1 - step / len(batches))
        texts = [*(pair.earlier for pair in batch), *(pair.later for pair in batch)]
        described = describe([(read(pair.earlier), read(pair.later)) for pair in batch])
        optimiser.zero_grad()
        _loss(model(described, torch.from_numpy(np.array([vectors[text] for text in texts]))), batch).backward()
        optimiser.step()
    return Network(*(as_array(getattr(model, name)) for name in Network._fields))


def as_array(part: nn.Module | Tensor) -> Vector:
    return (torch.cat([part.weight.T, part.bias[None]]) if isinstance(part, nn.Linear) else part).detach().numpy()
