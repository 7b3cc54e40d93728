"""Fits the judge's model of whether two statements are about the same thing."""

# pyright: reportMissingImports=false

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...cognition.embedding.embedder import Vector, unit
from ...cognition.revising.features import read_statement
from ...cognition.revising.model import DIMENSIONS
from ...cognition.revising.subjects import Subjects, Words, read_words
from .judge_pairs import Subject
from .judge_training import as_array

_WIDTH, _SUBJECT = 192, 96
_STEPS, _RATE, _DECAY, _DROPOUT = 2000, 0.004, 0.02, 0.1
_NAMED, _UNNAMED, _EACH = 64, 32, 3  # subjects of each kind in a batch, and statements of each
_CAUTION = 8  # how much more the pairs of different subjects weigh, in all, than those of one
_JOINED = 20  # statements of a batch
_ALIKE_COSINE, _ALIKE_LOG_ODDS = 0.4, 0


class _Batch(NamedTuple):
    words: list[Words]
    vectors: Tensor
    about: Tensor  # statements by subjects
    is_named: Tensor  # of each subject


class _Trainable(nn.Module):
    def __init__(self, sample: Words) -> None:
        super().__init__()
        self.by_token = nn.Linear(sample.tokens.shape[1], _WIDTH)
        self.by_words = nn.Linear(_WIDTH + len(sample.meaning), _SUBJECT)
        self.by_sentence = nn.Linear(DIMENSIONS, _SUBJECT)
        self.of_cosines = nn.Parameter(torch.tensor([[6.0, 6], [2, 1], [2, 2], [0, 3], [-4, -5]]))
        nn.init.normal_(self.by_token.weight, std=0.3)  # most inputs are unit vectors, so each number is small
        nn.init.normal_(self.by_sentence.weight, std=0.1)

    def forward(self, words: Sequence[Words], vectors: Tensor) -> Tensor:
        """Return log-odds for every pair, without sentence vectors and with them."""
        tokens = torch.from_numpy(np.concatenate([one.tokens for one in words]))
        owner = torch.from_numpy(np.repeat(np.arange(len(words)), [len(one.tokens) for one in words]))
        states = self.by_token(functional.dropout(tokens, _DROPOUT / 2)).relu()
        strongest = torch.zeros(len(words), _WIDTH).scatter_reduce(0, owner[:, None].expand_as(states), states, "amax")
        meanings, bags = (torch.tensor(np.array(view)) for view in list(zip(*words, strict=True))[1:])
        by_words = self.by_words(functional.dropout(torch.cat([strongest, meanings], 1), _DROPOUT))
        subjects = by_words, by_words + self.by_sentence(functional.dropout(vectors, _DROPOUT))
        without, within, meaning, bag, sentence = (
            view @ view.T for view in (*map(functional.normalize, subjects), meanings, bags, vectors)
        )
        ones = torch.ones_like(bag)
        cosines = [without, meaning, bag, 0 * ones, ones], [within, meaning, bag, sentence, ones]
        return torch.stack([torch.stack(own, -1) @ self.of_cosines[:, column] for column, own in enumerate(cosines)])


def _draw(subjects: Sequence[Subject], vectors: Mapping[str, Vector], random: np.random.Generator) -> _Batch:
    is_named, sizes = np.array([(one.is_named, len(one.statements)) for one in subjects]).T
    drawn = [
        int(place)
        for chances, count in ((is_named * sizes, _NAMED), ((1 - is_named) * sizes, _UNNAMED))
        for place in random.choice(len(subjects), count, replace=False, p=chances / chances.sum())
    ]
    said = [
        (column, subjects[place].statements[index])
        for column, place in enumerate(drawn)
        for index in random.permutation(sizes[place])[:_EACH]
    ]
    about = np.eye(len(drawn), dtype=np.float32)[[column for column, _ in said]]
    words, sentences = [_words(text) for _, text in said], np.array([vectors[text] for _, text in said])
    # Some statements are about two things. The sum of two vectors stands in for that of the joined sentence.
    for one, other in random.permutation(len(said))[: 2 * _JOINED].reshape(-1, 2):
        words[one] = read_words(read_statement(f"{said[one][1].rstrip('.!')} and {said[other][1]}"))
        sentences[one], about[one] = unit(sentences[one] + sentences[other]), np.maximum(about[one], about[other])
    return _Batch(words, *map(torch.from_numpy, (sentences, about, is_named[drawn] > 0)))


@cache
def _words(text: str) -> Words:
    return read_words(read_statement(text))


def _loss(log_odds: Tensor, batch: _Batch) -> Tensor:
    """Two subjects count as different if both are named, or if their statements are unlike on the whole."""
    mean = (batch.about / batch.about.sum(0)).T
    cosines, guesses = (mean @ table @ mean.T for table in (batch.vectors @ batch.vectors.T, log_odds[1].detach()))
    may_be_one = ((cosines >= _ALIKE_COSINE) | (guesses >= _ALIKE_LOG_ODDS)) & ~batch.is_named.outer(batch.is_named)
    same = batch.about @ batch.about.T > 0
    differ = ~same & (batch.about @ may_be_one.float() @ batch.about.T == 0)
    same.fill_diagonal_(False)
    return functional.softplus(-log_odds[:, same]).mean() + _CAUTION * functional.softplus(log_odds[:, differ]).mean()


def fit_subjects(subjects: Sequence[Subject], vectors: Mapping[str, Vector]) -> Subjects:
    """Each statement of a batch is compared with every other."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random, model = np.random.default_rng(0), _Trainable(_words(subjects[0].statements[0]))
    layers = [weights for weights in model.parameters() if weights is not model.of_cosines]
    groups = [{"params": layers}, {"params": [model.of_cosines], "weight_decay": 0}]
    optimiser = torch.optim.AdamW(groups, weight_decay=_DECAY)
    for step in range(_STEPS):
        for group, rate in zip(optimiser.param_groups, (_RATE, 5 * _RATE), strict=True):
            group["lr"] = rate * min((step + 1) / 50, 1 - step / _STEPS)
        batch = _draw(subjects, vectors, random)
        optimiser.zero_grad()
        _loss(model(batch.words, batch.vectors), batch).backward()
        optimiser.step()
    return Subjects(*(as_array(getattr(model, name)) for name in Subjects._fields))
