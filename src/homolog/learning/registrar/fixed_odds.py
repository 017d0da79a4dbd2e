"""Fit the odds of poses on a mesh and by colour, which owe nothing to the network.

python -m homolog.learning.registrar.fixed_odds [--material DIR]

It rewrites `registration/fixed_odds.json`, and prints how well each table holds on unseen trials.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from homolog.io.atomic import write_text
from homolog.learning.registrar.colour_trials import colour_trials
from homolog.learning.registrar.fitting import Trial, as_json, fit_table, reliability
from homolog.learning.registrar.mesh_trials import mesh_trials
from homolog.learning.synthesis.objects import Stock
from homolog.registration import odds

_WIDTH, _DECAY = 4, 1.0  # a few hundred trials allow little more than a linear model
_FOLDS = 5


def fitted(name: str, trials: list[Trial]) -> dict[str, list]:
    folds = ([t for k, t in enumerate(trials) if k % _FOLDS != fold] for fold in range(_FOLDS))
    print(f"{name}: {reliability(trials, [fit_table(each, _WIDTH, _DECAY) for each in folds])}")
    return as_json(fit_table(trials, _WIDTH, _DECAY))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--material", type=Path, help="a folder of objects and rooms")
    parser.add_argument("--meshes", type=int, default=100, help="each is scanned four times")
    parser.add_argument("--walls", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    stock, rngs = Stock(args.material), [np.random.default_rng([args.seed, k]) for k in (0, 1)]
    trials = {
        "mesh": mesh_trials(args.meshes, stock, rngs[0]),
        "colour": colour_trials(args.walls, rngs[1]),
    }
    tables = {name: fitted(name, list(each)) for name, each in trials.items()}
    write_text(odds.FIXED, json.dumps(tables) + "\n")


if __name__ == "__main__":
    main()
