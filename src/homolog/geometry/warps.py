"""What a surface's deformation says about the space around it."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from homolog.geometry.arap import Deformation
from homolog.geometry.graphs import mesh_graph, smoothed, sum_by
from homolog.geometry.mesh import vertex_jacobians
from homolog.geometry.rigid import closest_rotation
from homolog.geometry.surface import blend

_NEAR, _FAR = 16, 400  # the nearest vertices of a point, and patches that stand for all others
_BLOCK = 20_000
_JACOBIAN_ROUNDS = 8  # of smoothing, so that a single face shears nothing


def local_similarities(
    before: np.ndarray, after: np.ndarray, faces: np.ndarray, mirrored: bool = False
) -> np.ndarray:
    """(n, 3, 3) how the surface has turned and grown around each vertex."""
    hand = -1 if mirrored else 1
    jacobians = vertex_jacobians(before, hand * after, faces).reshape(-1, 9)
    smooth = smoothed(mesh_graph(before, faces), jacobians, _JACOBIAN_ROUNDS).reshape(-1, 3, 3)
    turns = closest_rotation(smooth)
    return hand * turns * (turns * smooth).sum(axis=(1, 2), keepdims=True) / 3


class SpaceWarp:
    """Moving least squares with similarities (Schaefer et al., 2006).

    Weights fall so steeply that a point follows as much of the surface as it is far from it.
    """

    def __init__(self, before: np.ndarray, after: np.ndarray, areas: np.ndarray) -> None:
        self.centres = before.mean(0, dtype=float), after.mean(0, dtype=float)
        before, after = before - self.centres[0], after - self.centres[1]
        products = (after[:, :, None] * before[:, None]).reshape(-1, 9)
        squares = np.c_[np.vecdot(before, before), np.vecdot(after, after)]
        self.moments = areas[:, None] * np.c_[np.ones(len(areas)), before, after, squares, products]
        self.tree = KDTree(before)
        cells = KDTree(before[:: len(before) // _FAR + 1]).query(before)[1]
        patches = sum_by(cells, self.moments)
        self.patches = patches[patches[:, 0] > 0]

    def __call__(self, points: np.ndarray) -> tuple[Deformation, np.ndarray]:
        """Where the points go, and by what share the surface around each is off a similarity."""
        points = points - self.centres[0]
        sums = np.vstack([*map(self._sums, np.array_split(points, len(points) // _BLOCK + 1))])
        _, start, end, squares, products = np.split(sums / sums[:, :1], [1, 4, 7, 9], axis=1)
        covariance = products.reshape(-1, 3, 3) - end[:, :, None] * start[:, None]
        turns = closest_rotation(covariance)
        along = (turns * covariance).sum((1, 2))
        scales = along / (squares[:, 0] - np.vecdot(start, start) + 1e-300)
        linear = turns * scales[:, None, None]
        places = self.centres[1] + end + np.einsum("nij,nj->ni", linear, points - start)
        explained = scales * along / (squares[:, 1] - np.vecdot(end, end) + 1e-300)
        return Deformation(places, linear), (1 - explained).clip(0) ** 0.5

    def _sums(self, points: np.ndarray) -> np.ndarray:
        gaps, near = self.tree.query(points, range(1, min(_NEAR, self.tree.n) + 1))
        close = (gaps**2 + 0.1 * gaps[:, -1:] ** 2 + 1e-12 * self.patches[:, 0].mean()) ** -3
        areas = self.patches[:, 0]
        far = 1 / (cdist(points, self.patches[:, 1:4] / areas[:, None], "sqeuclidean") + 4 * areas)
        return blend(self.moments, near, close) + (far * far * far) @ self.patches
