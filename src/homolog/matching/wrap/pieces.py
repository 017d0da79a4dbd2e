"""Loose pieces: which are the surface, and which only follow it, as eyes, teeth and lashes do."""

from functools import cached_property
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.mesh import face_vectors, unit
from homolog.geometry.normals import frames_around
from homolog.geometry.raster import rasterise
from homolog.geometry.rigid import fit_rigid, moved
from homolog.geometry.sampling import face_areas
from homolog.geometry.surface import Surface
from homolog.geometry.welding import pieces_of
from homolog.matching.wrap.settings import SETTINGS

_PIXELS = 256
_VIEWS = unit(np.array([way for way in product((-1, 0, 1), repeat=3) if np.abs(way).sum() % 2]))
_NEIGHBOURS = 12  # of the surface, whose motion a loose vertex takes


class Pieces:
    def __init__(self, points: np.ndarray, faces: np.ndarray) -> None:
        self.points, self.faces, self.areas = points, faces, face_areas(points, faces)
        self.labels = pieces_of(faces, len(points))
        self.count = self.labels.max() + 1
        self.shares = self._summed(self.areas)

    def _summed(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.labels[self.faces[:, 0]], values, self.count) / self.areas.sum()

    @cached_property
    def inner(self) -> np.ndarray:
        """For each piece, whether it is mostly hidden by the others."""
        if self.shares.max() > 1 - SETTINGS.specks:
            return np.zeros(self.count, bool)
        seen = self._summed(self.areas * _visible(self.points, self.faces))
        return (seen < SETTINGS.inner_visible * self.shares) & (seen < seen.max())

    def attached(self) -> np.ndarray:
        """For each piece, whether it is a speck, or small and lying on the larger ones."""
        order = np.argsort(self.shares)
        together = np.empty(self.count)
        together[order] = np.cumsum(self.shares[order])
        specks = (self.shares == 0) | (self.shares.max() > 1 - SETTINGS.specks) & (together < 0.5)
        small = (together < SETTINGS.attached_share) & ~specks
        surface = ~(small | specks | self.inner)[self.labels]
        if not (small.any() and surface.any()):
            return specks
        sums = [self._summed(axis) for axis in face_vectors(self.points, self.faces).T]
        sheet = np.linalg.norm(sums, axis=0) > 0.5 * self.shares
        max_distance = np.where(sheet, SETTINGS.sheet_distance, SETTINGS.attached_distance)
        rows = np.flatnonzero(small[self.labels])
        base = Surface(self.points, self.faces[surface[self.faces[:, 0]]])
        gaps = base.project(self.points[rows]).distances / self.areas.sum() ** 0.5
        far = np.bincount(self.labels[rows], gaps > max_distance[self.labels[rows]], self.count)
        return specks | small & (far <= 0.1 * np.bincount(self.labels))


def _visible(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The faces whose centres can be seen from outside."""
    centred = points - (points.min(0) + points.max(0)) / 2
    centred *= (_PIXELS / 2 - 1) / np.linalg.norm(centred, axis=1).max()
    visible, centres = np.zeros(len(faces), bool), centred[faces].mean(1)
    for view in frames_around(_VIEWS):
        triangles = (centred @ view.T + _PIXELS / 2)[faces]
        x, y, z = view @ centres.T + _PIXELS / 2
        visible |= z > rasterise(triangles, _PIXELS, _PIXELS)[1][y.astype(int), x.astype(int)] - 1
    return visible


def followed(
    points: np.ndarray, inner: np.ndarray, rest: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    """Where loose `points` go when the surface moves from `rest` to `positions`.

    An inner piece keeps its form, so an eye stays round. The others bend with the surface.
    """
    distances, near = KDTree(rest).query(points, range(1, min(_NEIGHBOURS, len(rest)) + 1))
    weights = 1 / (distances + 0.1 * distances[:, -1:] + 1e-12) ** 2
    weights /= weights.sum(1, keepdims=True)
    result = np.empty_like(points)
    for block in np.array_split(np.flatnonzero(inner < 0), len(points) // 50_000 + 1):
        motions = fit_rigid(rest[near[block]], positions[near[block]], weights[block], scale=True)
        result[block] = (
            np.einsum("nij,nj->ni", motions[:, :3, :3], points[block]) + motions[:, :3, 3]
        )
    for piece in np.unique(inner[inner >= 0]):
        rows = inner == piece
        shares = np.bincount(near[rows].ravel(), weights[rows].ravel())
        around = np.flatnonzero(shares)
        motion = fit_rigid(rest[around], positions[around], shares[around], scale=True)
        result[rows] = moved(points[rows], motion)
    return result
