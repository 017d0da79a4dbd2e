"""What the target does not place goes with the outer surface around it, and stays under that."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from homolog.geometry.arap import Deformation, Springs, solve_positions
from homolog.geometry.mesh import unit, vertex_normals
from homolog.geometry.rigid import closest_rotation, fit_rigid, moved
from homolog.geometry.surface import Surface, blend
from homolog.matching.wrap.levels import Level
from homolog.matching.wrap.settings import SETTINGS

_NEAR, _FAR = 16, 400  # the nearest leaders of a point, and patches that stand for all others
_BLOCK = 20_000
_PUSHES = 4


class Skin(NamedTuple):
    """A level at its fitted `positions`."""

    level: Level
    positions: np.ndarray
    leads: np.ndarray  # which nodes the others follow

    def carried(self, points: np.ndarray) -> tuple[Deformation, np.ndarray]:
        """Each point by the similarity of the leaders, weighted so that its depth sets their range.

        This is moving least squares (Schaefer et al., 2006). Also gives the leaders' residual.
        """
        rest, after = (
            each[self.leads].astype(float) for each in (self.level.points, self.positions)
        )
        products = (after[:, :, None] * rest[:, None]).reshape(-1, 9)
        squares = np.c_[np.vecdot(rest, rest), np.vecdot(after, after)]
        moments = np.c_[np.ones(len(rest)), rest, after, squares, products]
        moments *= self.level.areas[self.leads, None]
        step = len(rest) // _FAR + 1
        cells = KDTree(rest[::step]).query(rest)[1]
        patches = sparse.csr_array((np.ones(len(rest)), (cells, np.arange(len(rest))))) @ moments
        centres, tree, sums = patches[:, 1:4] / (patches[:, :1] + 1e-30), KDTree(rest), []
        for block in np.array_split(points, len(points) // _BLOCK + 1):
            gaps, near = tree.query(block, range(1, min(_NEAR, len(rest)) + 1))
            close = (gaps**2 + 0.1 * gaps[:, -1:] ** 2 + 1e-12) ** -3
            far = 1 / (cdist(block, centres, "sqeuclidean") + 4 * patches[:, 0])
            sums.append(blend(moments, near, close) + (far * far * far) @ patches)
        means = np.concatenate(sums)
        _, start, end, squares, products = np.split(means / means[:, :1], [1, 4, 7, 9], axis=1)
        covariance = products.reshape(-1, 3, 3) - end[:, :, None] * start[:, None]
        turns = closest_rotation(covariance)
        along = (turns * covariance).sum((1, 2))
        scales = along / (squares[:, 0] - np.vecdot(start, start) + 1e-20)
        linear = turns * scales[:, None, None]
        residuals = (squares[:, 1] - np.vecdot(end, end) - scales * along).clip(0) ** 0.5
        return Deformation(end + np.einsum("nij,nj->ni", linear, points - start), linear), residuals


class Cover:
    """The outer surface as a lid on some points."""

    def __init__(self, skin: Skin, points: np.ndarray) -> None:
        level = skin.level
        assert level.faces is not None
        faces = level.faces[~level.inside[level.faces].any(1)]
        faces = faces if len(faces) else level.faces
        self.surface = Surface(skin.positions, faces)
        self.normals = vertex_normals(skin.positions, faces)
        depths = _depths(Surface(level.points, faces), level.normals, points)[0]
        self.least = np.where(depths > 0, SETTINGS.least_depth * depths, -np.inf)

    def pushes(self, places: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The steps that take these of its points, from their `places`, back under it."""
        depths, normals = _depths(self.surface, self.normals, places)
        return -normals * np.nan_to_num(self.least[rows] - depths).clip(0)[:, None]


def _depths(
    surface: Surface, normals: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of each point under the surface, or NaN if it lies beside it; and the normal there."""
    found = surface.project(points)
    normals = unit(blend(normals, found.corners, found.weights))
    depths = np.vecdot(found.points - points, normals)
    return np.where(np.abs(depths) >= 0.8 * found.distances, depths, np.nan), normals


def with_followers(skin: Skin, linear: np.ndarray) -> np.ndarray:
    """The positions, with those of the nodes that do not lead made anew."""
    level, positions, rows = (
        skin.level,
        skin.positions.astype(np.float32),
        np.flatnonzero(~skin.leads),
    )
    if not len(rows):
        return skin.positions
    goals, residuals = skin.carried(level.points[rows])
    # Between lips that have parted no motion suits both, and a lining keeps to its own.
    belief = 1 / (1 + (residuals / SETTINGS.snap_distance) ** 4)
    weights, linear = np.full(len(level), 1e4), linear.copy()
    weights[rows] = SETTINGS.following * belief
    linear[rows[belief > 0.5]] = goals.linear[belief > 0.5]
    positions[rows] += belief[:, None] * (goals.positions - positions[rows])
    cover, steps = Cover(skin, level.points[rows]), np.zeros_like(positions)
    for _ in range(_PUSHES):
        springs = Springs.towards(steps, weights)
        bend = Deformation(positions, linear)
        positions = solve_positions(level.points, level.links, bend, springs, SETTINGS.iterations)
        steps[rows] = cover.pushes(positions[rows]) * level.hidden[rows, None]
        if not steps.any():
            break
        weights[steps.any(1)] = SETTINGS.landmark_weight
    return np.where(skin.leads[:, None], skin.positions, positions + steps)


def loose_pieces(skin: Skin, points: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Where loose `points` go. `inner` numbers the pieces that keep their form, as an eye does."""
    places, rigid = skin.carried(points)[0].positions, np.flatnonzero(inner >= 0)
    if not len(rigid):
        return places
    cover = Cover(skin, points[rigid])
    for piece in np.unique(inner[rigid]):
        members = np.flatnonzero(inner[rigid] == piece)
        rows = rigid[members]
        places[rows] = moved(points[rows], fit_rigid(points[rows], places[rows], scale=True))
        for _ in range(_PUSHES):
            steps = cover.pushes(places[rows], members)
            if not steps.any():
                break
            places[rows] += steps[np.vecdot(steps, steps).argmax()]
    return places
