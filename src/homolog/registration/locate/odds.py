"""Turn evidence into odds, by small networks that `homolog.learning.locator.calibration` fits.

One scores a pose by its own evidence. A second gives the probability of a pose that has won its
points, knowing its rivals and the scene. There is a pair for views, and one for merged scans.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np

from homolog.registration.locate.evidence import Evidence, Near, Seen

ODDS = Path(__file__).with_name("odds.json")
Table = dict[str, np.ndarray]


def kind_of(has_viewpoint: bool) -> str:
    return "view" if has_viewpoint else "merged"


def features(evidence: Evidence) -> np.ndarray:
    near, seen = evidence.near, evidence.seen
    on = near[:, [Near.ON]] + 1
    rms, noise = np.sqrt(near[:, [Near.SQUARES]] / on), near[:, [Near.NOISE]] / on
    counted = [each for each in Near if each not in (Near.ON, Near.SQUARES, Near.NOISE)]
    shares = [near[:, counted] / on, near[:, Near.SMOOTH :] / (near[:, [Near.BORDER]] + 5)]
    shares += [evidence.spreads[:, :2], evidence.covered]
    sizes = [on, rms + 0.002, noise + 0.001, np.full_like(on, evidence.spacing)]
    if evidence.has_viewpoint:
        covered, close = seen[:, [Seen.COVERED]] + 1, seen[:, [Seen.CLOSE]] + 1
        outline = seen[:, Seen.DROPS : Seen.ENDS + 1]
        length = outline.sum(axis=1, keepdims=True) + 3
        shares += [seen[:, Seen.TIGHT : Seen.RAMPS + 1] / covered, seen[:, [Seen.SUNK]] / covered]
        shares += [seen[:, [Seen.TIGHT, Seen.ALIKE, Seen.INNER_BEHIND]] / close, outline / length]
        shares += [seen[:, [Seen.RAMPS]] / (seen[:, [Seen.RAMPS]] + seen[:, [Seen.STEPS]] + 10)]
        sizes += [covered, close, length]
    # The root spreads out the small shares, where the first few per cent against a pose decide.
    return np.hstack([np.sqrt(np.hstack(shares).clip(0)), np.log(np.hstack(sizes))])


def log_odds(values: np.ndarray, table: Table) -> np.ndarray:
    values = values.clip(table["low"], table["high"])  # beyond what the fit has seen
    hidden = np.maximum(values @ table["hidden"] + table["offsets"], 0)
    return values @ table["weights"] + hidden @ table["mix"] + table["bias"]


@cache
def tables(has_viewpoint: bool) -> tuple[Table, Table]:
    """For poses, and for the copies that they give."""
    stored = json.loads(ODDS.read_text())[kind_of(has_viewpoint)]
    poses, copies = ({key: np.array(row) for key, row in each.items()} for each in stored)
    return poses, copies
