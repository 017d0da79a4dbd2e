"""Fit the odds by which `locate` ranks its copies, on synthetic heaps and tables.

python -m homolog.learning.locator.calibration [--material DIR] [--output odds.json]

The copies' probability is fitted by cross-validation: on scans that the poses' fit has not seen.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from homolog.io.atomic import write_text
from homolog.learning.locator.scenes import Kind
from homolog.learning.locator.trials import Trial, trials_of
from homolog.learning.synthesis.objects import Stock
from homolog.registration.locate.odds import ODDS, Table, features, kind_of, log_odds
from homolog.registration.locate.selection import winners
from homolog.registration.locate.settings import SETTINGS

SCANS: dict[Kind, int] = {"close": 320, "wide": 240, "merged": 60}
# Hidden units, and the weight of the squared coefficients against the summed loss.
_FOR_POSES, _FOR_COPIES = (32, 60.0), (4, 1.5)
_FOLDS = 4


def fit_table(
    values: np.ndarray,
    targets: np.ndarray,
    hidden: int,
    decay: float,
    counts: np.ndarray | float = 1.0,
) -> Table:
    """A logistic model with one hidden layer beside its linear part."""
    mean, spread = values.mean(axis=0), values.std(axis=0) + 1e-6
    inputs = np.c_[(values - mean) / spread, np.ones(len(values))].astype(np.float32)
    shape = inputs.shape[1], 1 + hidden

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        first, mix = np.split(flat.astype(np.float32), [np.prod(shape)])
        units = inputs @ first.reshape(shape)
        active = np.maximum(units[:, 1:], 0)
        scores = (units[:, 0] + active @ mix).astype(float)
        slopes = (counts * (expit(scores) - targets)).astype(np.float32)
        units[:, 0], units[:, 1:] = slopes, slopes[:, None] * mix * (active > 0)
        gradient = np.r_[(inputs.T @ units).ravel(), slopes @ active]
        misses = (counts * (np.logaddexp(0, scores) - targets * scores)).sum()
        return misses + decay * flat @ flat, gradient + 2 * decay * flat

    start = np.random.default_rng(0).normal(0, 0.1, np.prod(shape) + hidden)
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 300}).x
    first, mix = np.split(fitted, [np.prod(shape)])
    linear = first.reshape(shape)[:-1] / spread[:, None]
    biases = first.reshape(shape)[-1] - mean @ linear
    table = {"weights": linear[:, 0], "bias": biases[0], "hidden": linear[:, 1:]}
    return table | {"offsets": biases[1:], "mix": mix, "low": values.min(0), "high": values.max(0)}


def fit_poses(trials: list[Trial]) -> Table:
    values = np.vstack([features(trial.evidence) for trial in trials])
    errors = np.concatenate([trial.errors for trial in trials])
    # The target falls off towards the limit, so that of two right poses the closer one wins.
    targets = expit((0.85 - errors / SETTINGS.same) / 0.1)
    # A symmetric copy has many right poses, and must not count as many copies.
    counts = np.concatenate([_shares(trial) for trial in trials])
    return fit_table(values, targets, *_FOR_POSES, counts)


def _shares(trial: Trial) -> np.ndarray:
    right = trial.gaps < SETTINGS.same
    return 1 / np.sqrt((right.sum(axis=1) @ right).clip(1))


def standings(trials: list[Trial], table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Of every trial's winners; and whether each is a copy that no likelier one has found."""
    rows, right = [], []
    for trial in trials:
        odds = log_odds(features(trial.evidence), table)
        won = winners(trial.template, trial.poses, odds, trial.evidence.claims)
        hits = trial.gaps[:, won.rows] < SETTINGS.same
        rows.append(won.standings)
        right.append((hits & (hits.cumsum(axis=1) == 1)).any(axis=0))
    return np.vstack(rows), np.concatenate(right)


def calibration(scans: list[list[Trial]]) -> list[dict[str, list]]:
    folds = [[trial for trials in scans[k::_FOLDS] for trial in trials] for k in range(_FOLDS)]
    held_out = [
        standings(
            fold, fit_poses([trial for other in folds if other is not fold for trial in other])
        )
        for fold in folds
    ]
    values, right = map(np.concatenate, zip(*held_out, strict=True))
    poses = fit_poses([trial for fold in folds for trial in fold])
    copies = fit_table(values, 1.0 * right, *_FOR_COPIES)
    chances = expit(log_odds(values, copies))
    for low, high in ((0.2, 0.5), (0.5, SETTINGS.good), (SETTINGS.good, 1.0)):
        within = (low <= chances) & (chances <= high)
        print(f"probability {low} to {high}: {right[within].sum()} of {within.sum()} are right")
    return [
        {key: np.round(row, 5).tolist() for key, row in each.items()} for each in (poses, copies)
    ]


def calibrations(scans: dict[Kind, list[list[Trial]]]) -> dict[str, list[dict[str, list]]]:
    # A view's evidence on the surface alone is like that of a merged scan, and cheaper to get.
    views = scans["close"] + scans["wide"]
    blind = [[each._replace(evidence=each.evidence.on_surface()) for each in own] for own in views]
    return {kind_of(True): calibration(views), kind_of(False): calibration(blind + scans["merged"])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--material", type=Path, help="a folder of objects")
    parser.add_argument("--output", type=Path, default=ODDS)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    stock = Stock(args.material)
    scans = {
        kind: [list(trials_of(stock, number, kind, args.seed)) for number in range(count)]
        for kind, count in SCANS.items()
    }
    write_text(args.output, json.dumps(calibrations(scans)) + "\n")


if __name__ == "__main__":
    main()
