"""Fit the odds by which `register` ranks poses and gives its verdict, on synthetic pairs.

python -m homolog.learning.registrar.calibration [--material DIR] MODEL.onnx

The odds go into the model's file. With --classical FILE, those of the classical description are
fitted too, and written there.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from homolog.io.atomic import write_text
from homolog.learning.calibration import write_calibration
from homolog.learning.registrar.trials import Trial, gather
from homolog.learning.synthesis.objects import Stock
from homolog.models import load_model
from homolog.registration import odds
from homolog.registration.settings import SETTINGS

SCENES = {"rooms": 180, "streets": 5, "scans": 70, "clouds": 400, "maps": 30}
HIDDEN = 24
# The weights of the squared coefficients against the summed loss.
LINEAR_DECAY, HIDDEN_DECAY = 0.3, 3.0


def fit_table(trials: list[Trial]) -> dict[str, np.ndarray]:
    """A linear model plus one hidden layer. A pair's poses compete with each other and "none"."""
    rows = [odds.features(each.evidence) for each in trials]
    values, errors = np.vstack(rows), np.concatenate([each.errors for each in trials])
    mean, spread = values.mean(axis=0), values.std(axis=0) + 1e-6
    right = errors < SETTINGS.same
    clear = right | (errors > SETTINGS.same * (1 if trials[0].evidence.sparse else 2))
    pairs = torch.tensor(np.repeat(np.arange(len(rows)), [len(row) for row in rows])[clear])
    inputs, wanted = (
        torch.tensor((values - mean)[clear] / spread).float(),
        torch.tensor(right[clear]),
    )
    none = torch.zeros(len(rows))
    none_wanted = none.index_fill(0, pairs[wanted], -1e4)

    generator, width = torch.Generator().manual_seed(0), len(mean)
    shapes = (width,), (), (width, HIDDEN), (HIDDEN,), (HIDDEN,)
    fitted = [(0.1 * torch.randn(each, generator=generator)).requires_grad_() for each in shapes]
    optimizer = torch.optim.LBFGS(fitted, max_iter=400, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        weights, bias, hidden, offsets, mix = fitted
        scores = inputs @ weights + bias + (inputs @ hidden + offsets).relu() @ mix
        misses = _pooled(scores, pairs, none) - _pooled(scores[wanted], pairs[wanted], none_wanted)
        total = misses.sum() + LINEAR_DECAY * (weights.square().sum() + bias.square() / 25)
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


def calibration(trials: dict[str, list[Trial]]) -> dict[str, dict[str, list]]:
    return {
        name: {key: value.astype(float).round(5).tolist() for key, value in fit_table(each).items()}
        for name, each in trials.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the model file to calibrate, in place")
    parser.add_argument("--material", type=Path, help="a folder of objects and rooms")
    parser.add_argument("--classical", type=Path, help="where to write the classical odds")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    models = [load_model(args.model, "register", 1), *([None] if args.classical else [])]
    learned, *classical = gather(SCENES, Stock(args.material), models, args.seed)
    write_calibration(args.model, calibration(learned))
    for trials in classical:
        write_text(args.classical, json.dumps(calibration(trials)) + "\n")


if __name__ == "__main__":
    main()
