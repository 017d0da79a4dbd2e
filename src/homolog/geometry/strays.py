"""Find the points of a cloud that do not lie on its surface."""

import numpy as np
from scipy.spatial import cKDTree

_NEIGHBOURS = 12
_LIKELY, _CERTAIN = 2.2, 3.0  # scores
_DIRTY = 0.03  # the share of certain strays that no clean cloud has


def strays(points: np.ndarray) -> np.ndarray:
    """None in a clean cloud, whose lonely points are real: fingertips, or the rim of an ear."""
    scores = stray_scores(points)
    return (scores > _LIKELY) & (np.mean(scores > _CERTAIN) > _DIRTY)


def stray_scores(points: np.ndarray) -> np.ndarray:
    """How lonely each point is, and how far off its neighbours' plane, in their own spacing.

    About 1.2 on a surface, whatever its density there. The first part is a local outlier factor
    (Breunig et al., 2000).
    """
    if len(points) <= _NEIGHBOURS:
        return np.ones(len(points))
    distances, rows = cKDTree(points).query(points, range(2, _NEIGHBOURS + 2))
    spacings, offsets = distances[:, :3].mean(axis=1), points[rows] - points[:, None]
    middles = offsets.mean(axis=1)
    offsets -= middles[:, None]
    heights = np.abs(np.vecdot(middles, np.linalg.eigh(offsets.mT @ offsets)[1][..., 0]))
    return (spacings + 0.7 * heights) / np.median(spacings[rows[:, :8]], axis=1)
