"""Normals of a surface's cells, shorter than 1 where a cell is not flat.

`owner` names the cell of each point.
"""

import numpy as np
from scipy import sparse

from homolog.geometry import mesh
from homolog.geometry.graphs import smoothed, sum_by


def mesh_normals(
    points: np.ndarray, faces: np.ndarray, owner: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's mean normal, and its area."""
    vectors = mesh.face_vectors(points, faces)
    sums = np.c_[vectors, np.linalg.norm(vectors, axis=1)]
    sums = mesh.to_corners(owner[faces], sums, owner.max() + 1)
    areas = np.maximum(sums[:, 3], 0.05 * sums[:, 3].mean())
    return sums[:, :3] / areas[:, None], areas


def cloud_normals(points: np.ndarray, owner: np.ndarray, edges: sparse.csr_array) -> np.ndarray:
    """The normal of each cell with its neighbours, as long as they are flat."""
    points = points.astype(np.float64)
    products = (points[:, :, None] * points[:, None]).reshape(-1, 9)
    sums = smoothed(edges, sum_by(owner, np.c_[points, products, np.ones(len(points))]))
    means = sums[:, :3] / sums[:, 12:]
    spreads = (sums[:, 3:12] / sums[:, 12:]).reshape(-1, 3, 3) - means[:, :, None] * means[:, None]
    values, axes = np.linalg.eigh(spreads)
    flatness = 1 - values[:, 0].clip(0) / (values[:, 1].clip(0) + 1e-12)
    return axes[:, :, 0] * flatness[:, None]
