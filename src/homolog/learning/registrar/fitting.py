"""Fit a table of odds to examples of right and wrong poses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from homolog.registration.odds import Table, chances_from, scored
from homolog.registration.settings import SETTINGS

# The weights of the squared coefficients against the summed loss.
LINEAR_DECAY, HIDDEN_DECAY = 0.3, 3.0


class Trial(NamedTuple):
    """The poses found for one pair."""

    features: np.ndarray
    errors: np.ndarray  # each pose's distance from the truth; infinite for unrelated shapes
    wrong_from: float = 2 * SETTINGS.same  # a pose between right and this teaches nothing


def fit_table(trials: Sequence[Trial], width: int = 24, decay: float = LINEAR_DECAY) -> Table:
    """A linear model plus one hidden layer. A pair's poses compete with each other and "none"."""
    values = np.vstack([each.features for each in trials])
    mean, spread = values.mean(axis=0), values.std(axis=0) + 1e-6
    right = np.concatenate([each.errors < SETTINGS.same for each in trials])
    clear = right | np.concatenate([each.errors > each.wrong_from for each in trials])
    pairs = torch.tensor(np.repeat(np.arange(len(trials)), [len(t.errors) for t in trials])[clear])
    inputs = torch.tensor((values - mean)[clear] / spread).float()
    wanted, none = torch.tensor(right[clear]), torch.zeros(len(trials))
    none_wanted = none.index_fill(0, pairs[wanted], -1e4)

    generator = torch.Generator().manual_seed(0)
    shapes = (len(mean),), (), (len(mean), width), (width,), (width,)
    fitted = [(0.1 * torch.randn(each, generator=generator)).requires_grad_() for each in shapes]
    optimizer = torch.optim.LBFGS(fitted, max_iter=400, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        weights, bias, hidden, offsets, mix = fitted
        scores = inputs @ weights + bias + (inputs @ hidden + offsets).relu() @ mix
        misses = _pooled(scores, pairs, none) - _pooled(scores[wanted], pairs[wanted], none_wanted)
        total = misses.sum() + decay * (weights.square().sum() + bias.square() / 25)
        total += HIDDEN_DECAY * (hidden.square().sum() + mix.square().sum())
        total.backward()
        return total

    optimizer.step(loss)
    weights, bias, hidden, offsets, mix = (each.detach().numpy() for each in fitted)
    weights, hidden = weights / spread, hidden / spread[:, None]
    table = {"weights": weights, "bias": bias - mean @ weights}
    table |= {"hidden": hidden, "offsets": offsets - mean @ hidden, "mix": mix}
    return table | {"low": values.min(axis=0), "high": values.max(axis=0)}


def _pooled(scores: Tensor, pairs: Tensor, none: Tensor) -> Tensor:
    """For each pair, the logarithm of the summed odds of its poses and of "none"."""
    top = none.scatter_reduce(0, pairs, scores.detach(), "amax")
    return top + (none - top).exp().index_add(0, pairs, (scores - top[pairs]).exp()).log()


def as_json(table: Table) -> dict[str, list]:
    return {key: np.asarray(value, float).round(5).tolist() for key, value in table.items()}


def reliability(trials: Sequence[Trial], tables: Sequence[Table]) -> str:
    """How often the likeliest pose is right, by its chance. Trial k takes table k, cyclically."""
    rows = []
    for number, trial in enumerate(trials):
        chances = chances_from(scored(trial.features, tables[number % len(tables)]))
        if not SETTINGS.same <= (error := trial.errors[chances.argmax()]) <= trial.wrong_from:
            rows.append((chances.max(), error < SETTINGS.same))
    stated, right = np.array(rows).T
    bins = np.digitize(stated, (0.3, SETTINGS.good, 0.9))
    parts = ((stated[bins == k], right[bins == k]) for k in np.unique(bins))
    return "; ".join(f"{a.mean():.0%} stated, {b.mean():.0%} of {len(b)} right" for a, b in parts)
