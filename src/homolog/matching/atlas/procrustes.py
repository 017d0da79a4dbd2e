"""Generalised Procrustes analysis (Gower, 1975), and principal components of its residuals."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.mesh import to_corners
from homolog.geometry.rigid import closest_rotation
from homolog.geometry.sampling import face_areas
from homolog.geometry.scatter import spacing_from
from homolog.matching.atlas.settings import SETTINGS
from homolog.shape import Shape

_MOST_ROUNDS = 50
_NEIGHBOURS = 12


def centroid_size(points: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The root of the sum of the squared distances from the centroid, each times its weight."""
    squares = ((points - np.average(points, 0, weights)) ** 2).sum(1)
    return float(squares.sum() if weights is None else weights @ squares) ** 0.5


def vertex_areas(shape: Shape) -> np.ndarray:
    """The area that each vertex stands for, on a mesh or a cloud."""
    vertices, faces = shape.vertices, shape.faces
    if faces is None:
        return spacing_from(KDTree(vertices).query(vertices, _NEIGHBOURS)[0]) ** 2
    return to_corners(faces, face_areas(vertices, faces), len(vertices))


def superimposed(
    points: np.ndarray, mean: np.ndarray, size: float | None, weights: np.ndarray | None = None
) -> np.ndarray:
    """Centred, turned onto `mean` and, if a `size` is given, scaled to it."""
    shares = np.ones(len(points)) if weights is None else weights
    centred = points - shares @ points / shares.sum()
    weighted = centred.T * shares
    factor = 1.0 if size is None else size / np.trace(weighted @ centred) ** 0.5
    return centred @ (factor * closest_rotation(weighted @ mean))


def procrustes(
    configurations: Sequence[np.ndarray],
    size: float | None,
    weights: np.ndarray | None = None,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """(k, n, 3) superimposed on their mean, which lies much as `start` or else the first does."""
    aligned = np.empty((len(configurations), *configurations[0].shape))
    mean = configurations[0] if start is None else start
    mean = mean - np.average(mean, 0, weights)
    for _ in range(_MOST_ROUNDS):
        for row, points in enumerate(configurations):
            aligned[row] = superimposed(points, mean, size, weights)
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
