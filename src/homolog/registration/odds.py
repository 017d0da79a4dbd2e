"""Turn a pose's evidence into its log odds of being right, against "none of these".

A calibration is a logistic model with one small hidden layer, fitted on synthetic pairs by
`homolog calibrate`. A model carries its own; `classical.json` has the other.
"""

import json
from functools import lru_cache
from pathlib import Path

import numpy as np

from homolog.models import Model, calibration_of
from homolog.registration.evidence import Evidence, Tally

# For poses on a mesh and by colour, whose evidence owes nothing to the network.
FIXED = Path(__file__).with_name("fixed_odds.json")
CLASSICAL = Path(__file__).with_name("classical.json")
_MOST_SAMPLES = 4000
_AROUND_A_PART = [Tally.ON, Tally.HOVERING, Tally.CROSSING, Tally.STRANDED, Tally.ENCLOSED]

Table = dict[str, np.ndarray]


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
    if evidence.kind == "map":  # but what it holds within the part's hull does
        theirs = evidence.tallies[:, np.argmax(evidence.sizes), _AROUND_A_PART] * worth
        extra = np.c_[extra, np.log(theirs + 3) - np.log(counts[:, 1:2] + 3)]
    return np.hstack([np.log(counts + 3), ratios, counts / size, shares, facing, extra])


def log_odds(evidence: Evidence, model: Model | None) -> np.ndarray:
    return scored(features(evidence), _tables(model or CLASSICAL)[evidence.kind])


def fixed_odds(kind: str, values: np.ndarray) -> np.ndarray:
    return scored(values, _tables(FIXED)[kind])


def scored(values: np.ndarray, table: Table) -> np.ndarray:
    # Beyond what the fit has seen, more of a thing says nothing more.
    # A stored table may know fewer features, so new ones go at the end.
    values = values[:, : len(table["low"])].clip(table["low"], table["high"])
    hidden = np.maximum(values @ table["hidden"] + table["offsets"], 0)
    return values @ table["weights"] + hidden @ table["mix"] + table["bias"]


def chances_from(odds: np.ndarray) -> np.ndarray:
    """Of poses that exclude each other. What they leave of 1 is the chance of none."""
    return np.exp(odds - np.logaddexp.reduce(np.r_[odds, 0]))


@lru_cache(maxsize=6)
def _tables(holder: Model | Path) -> dict[str, Table]:
    tables = (
        json.loads(holder.read_text())
        if isinstance(holder, Path)
        else calibration_of(holder, "register")
    )
    return {
        name: {key: np.array(value) for key, value in table.items()}
        for name, table in tables.items()
    }
