"""Give each sample of the scan to one copy, the likeliest first."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from homolog.registration.locate.settings import SETTINGS
from homolog.registration.locate.template import Template

_HOPELESS = -6.0  # log odds
_RIVAL_SHARE = 0.5  # of a pose's samples, that a rival claims too
_LEAD = 8.0  # in log odds: a rival further behind is of no account


class Winners(NamedTuple):
    rows: np.ndarray  # of the poses
    # (k, 7) its log odds, its lead on its best rival, and the share of its samples that likelier
    # copies hold. Then logarithms of counts: poses that are the same as it, other likely copies,
    # doubtful ones, and the scan's samples. The last two tell how easily it could fit by chance.
    standings: np.ndarray


def winners(
    template: Template, poses: np.ndarray, odds: np.ndarray, claims: sparse.csr_array
) -> Winners:
    """Poses that differ by a symmetry of the model are one copy, and no rivals."""
    free, beaten = np.ones(claims.shape[1], bool), odds < _HOPELESS
    rows, standings = [], []
    for row in np.argsort(-odds, kind="stable"):
        own = claims.indices[claims.indptr[row] : claims.indptr[row + 1]]
        if beaten[row] or not len(own) or (taken := 1 - free[own].mean()) > SETTINGS.most_taken:
            continue
        marked = np.zeros(len(free), np.float32)
        marked[own] = 1
        others = np.flatnonzero((claims @ marked > _RIVAL_SHARE * len(own)) & ~beaten)
        others = others[odds[others] > odds[row] - _LEAD]
        same = template.gaps(np.linalg.inv(poses[row]) @ poses[others]) < SETTINGS.same
        lead = odds[row] - odds[others[~same]].max(initial=odds[row] - _LEAD)
        free[own], beaten[others] = False, True
        rows.append(row)
        standings.append((odds[row], lead, taken, np.log(max(same.sum(), 1))))
    chances = expit(odds[rows] - 1)
    others, doubtful = chances.sum() - chances, np.count_nonzero(odds[rows] < -1)
    context = np.broadcast_arrays(others, doubtful, len(free))
    columns = np.c_[np.reshape(standings, (-1, 4)), np.log1p(context).T]
    return Winners(np.array(rows, int), columns)
