"""Fit `match`'s ranking, verdict and confidence to a model, and store them in its file.

The pairs are synthetic, of builds and poses that training never sees. The search that they go
through uses the model's present calibration, or else the shipped one.
"""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from homolog.learning.calibration import write_calibration
from homolog.learning.matcher.judges import fit_judges, rightness
from homolog.learning.matcher.population import Population
from homolog.learning.matcher.trials import Trial, draw_trial
from homolog.learning.task import Sources
from homolog.matching import load_matcher
from homolog.matching.ranking import WITH_NETWORK, answer, chances
from homolog.matching.settings import SETTINGS

_PAIRS = 3000  # about one CPU-hour
_FEWEST_PAIRS = 12
# Every so many pairs are also searched without the network. It seldom proposes a shape turned front
# to back, so from its maps alone the judges by geometry would not learn to refuse one.
_CLASSICAL = 3
# The search goes on a little longer than `match`'s, so that convincing maps meet rivals too.
_SEARCH = replace(SETTINGS, convincing=0.95)


def calibrate(
    model: Path,
    material: Path | None = None,
    output: Path | None = None,
    seed: int = 0,
    share: float = 1.0,
    *,
    cache: Path | None = None,
    progress: Callable[[str], None] = lambda message: None,
) -> None:
    """Store the calibration in `model`, or in a copy at `output`. `share` scales the pairs."""
    pairs = max(round(share * _PAIRS), _FEWEST_PAIRS)
    network, trials = load_matcher(model), []
    with tempfile.TemporaryDirectory() as scratch:
        population = Population(Sources(seed, cache or Path(scratch), material), held_out=True)
        for number in range(1, pairs + 1):
            trials.append(draw_trial(population, network, _SEARCH, number))
            if number % _CLASSICAL == 0:
                trials.append(draw_trial(population, None, _SEARCH, number))
            if number % max(pairs // 20, 1) == 0:
                progress(f"{number:,} of {pairs:,} pairs")
    calibration = fit_judges(trials, seed)
    calibration["fitted_on"] = counts = tally(trials, calibration)
    progress(", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in counts.items()))
    write_calibration(model, calibration, output)


def tally(trials: list[Trial], calibration: dict[str, Any]) -> dict[str, int]:
    """How often a right map was found, was ranked first, and was likely enough to be good."""
    rows = []
    for trial in (each for each in trials if each.has_network):
        scores = np.array([answer(calibration["ranking"][WITH_NETWORK], e) for e in trial.evidence])
        right, best = rightness(trial) > 0.5, scores.argmax()
        good = chances(scores, trial.alike)[best] >= SETTINGS.good
        rows.append([1, len(scores), right.any(), right[best], good, good and not right[best]])
    names = "pairs", "maps", "right_found", "right_first", "good", "good_but_wrong"
    return dict(zip(names, np.array(rows).sum(0).tolist(), strict=True))
