"""Generalised Procrustes analysis (Gower, 1975), and principal components of its residuals."""

from collections.abc import Sequence

import numpy as np

from homolog.geometry.rigid import closest_rotation
from homolog.matching.atlas.settings import SETTINGS

_MOST_ROUNDS = 50


def centroid_size(points: np.ndarray) -> float:
    return float(np.linalg.norm(points - points.mean(0)))


def superimposed(points: np.ndarray, mean: np.ndarray, size: float | None = None) -> np.ndarray:
    """Centred, turned onto a centred `mean` and, if a `size` is given, scaled to it."""
    centred = points - points.mean(0)
    factor = 1.0 if size is None else size / np.linalg.norm(centred)
    return centred @ (factor * closest_rotation(centred.T @ mean))


def procrustes(configurations: Sequence[np.ndarray], size: float | None) -> np.ndarray:
    """(k, n, 3) superimposed on their mean, which lies much as the first does."""
    aligned = np.empty((len(configurations), *configurations[0].shape))
    mean = configurations[0] - configurations[0].mean(0)
    for _ in range(_MOST_ROUNDS):
        for row, points in enumerate(configurations):
            aligned[row] = superimposed(points, mean, size)
        mean, before = aligned.mean(0), mean
        if np.linalg.norm(mean - before) <= 1e-10 * np.linalg.norm(mean):
            break
    return aligned


def principal_components(residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Components of unit length, (m, n, 3), and their falling variances.

    Specimens are far fewer than coordinates, so their k x k products are decomposed.
    """
    rows = residuals.reshape(len(residuals), -1)
    squares, mixes = (each[..., ::-1] for each in np.linalg.eigh(rows @ rows.T))
    count = min(int(np.sum(squares > SETTINGS.least_variance * squares[0])), len(rows) - 1)
    mixes = mixes[:, :count] / np.sqrt(squares[:count])
    # A component has no sign of its own: the specimen furthest along it gets a positive score.
    mixes = mixes * np.sign(mixes[np.abs(mixes).argmax(0), np.arange(count)])
    components = (mixes.T @ rows).reshape(count, *residuals.shape[1:])
    return components, squares[:count] / max(len(rows) - 1, 1)
