"""Turn a pose's evidence into its log odds of being right, against "none of these".

A calibration is a logistic model with one small hidden layer, fitted on synthetic pairs by
`homolog.learning.registrar.calibration`. A model carries its own; `classical.json` has the other.
"""

import json
from functools import lru_cache
from pathlib import Path

import numpy as np

from homolog.models import Model, calibration_of
from homolog.registration.evidence import Evidence, Tally

CLASSICAL = Path(__file__).with_name("classical.json")
_MOST_SAMPLES = 4000


def features(evidence: Evidence) -> np.ndarray:
    # A finer voxel counts the same surface more often, which is no more evidence.
    size = min(*evidence.sizes, _MOST_SAMPLES)
    worth, shares = size / min(evidence.sizes), np.sort(evidence.share(Tally.ON), axis=1)
    counts = evidence.tallies.mean(axis=1) * worth
    if evidence.kind == "map":  # how much else the map holds says nothing
        counts, shares = evidence.tallies[:, np.argmin(evidence.sizes)] * worth, shares[:, :0]
    # Averaged samples coincide only by chance, and a scan has no outline.
    unused = Tally.TOUCHING, Tally.COINCIDING, Tally.CLOSER, Tally.FLUSH, Tally.OUTLINED
    unseen = Tally.BLOCKING, Tally.HIDDEN
    kept = [each not in (unseen if evidence.sparse else unused) for each in Tally]
    counts, extra = counts[:, kept], np.tile(np.sort(evidence.shown), (len(counts), 1))
    if evidence.sparse:
        # Coincidence says little until it passes its noise, and then settles the matter.
        surplus = evidence.coincidence() * np.sqrt(counts[:, 0])
        extra = np.c_[
            surplus.clip(1, 3), surplus.clip(-1, 1), np.full(len(counts), evidence.chance)
        ]
    ratios, facing = counts[:, 1:] / (counts[:, :1] + 10), np.log(evidence.facing * worth + 1)
    return np.hstack([np.log(counts + 3), ratios, counts / size, shares, facing, extra])


def log_odds(evidence: Evidence, model: Model | None) -> np.ndarray:
    return scored(evidence, _tables(model)[evidence.kind])


def scored(evidence: Evidence, table: dict[str, np.ndarray]) -> np.ndarray:
    # Beyond what the fit has seen, more of a thing says nothing more.
    values = features(evidence).clip(table["low"], table["high"])
    hidden = np.maximum(values @ table["hidden"] + table["offsets"], 0)
    return values @ table["weights"] + hidden @ table["mix"] + table["bias"]


@lru_cache(maxsize=4)
def _tables(model: Model | None) -> dict[str, dict[str, np.ndarray]]:
    tables = calibration_of(model, "register") if model else json.loads(CLASSICAL.read_text())
    return {
        name: {key: np.array(value) for key, value in table.items()}
        for name, table in tables.items()
    }
