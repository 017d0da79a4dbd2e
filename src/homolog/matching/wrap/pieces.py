"""Loose pieces: which are the surface, and which only follow it, as eyes, teeth and lashes do."""

from functools import cached_property
from itertools import product

import numpy as np

from homolog.geometry.graphs import sum_by
from homolog.geometry.mesh import face_vectors, unit
from homolog.geometry.normals import frames_around
from homolog.geometry.raster import rasterise
from homolog.geometry.sampling import face_areas
from homolog.geometry.surface import Surface
from homolog.geometry.welding import pieces_of
from homolog.matching.wrap.settings import SETTINGS

_PIXELS = 256
_MOST_HOLDERS = 200
_VIEWS = unit(np.array([way for way in product((-1, 0, 1), repeat=3) if np.abs(way).sum() % 2]))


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

    def nests(self) -> np.ndarray:
        """For each piece, the largest inner one that holds it, as an eyeball does its iris."""
        centres = sum_by(self.labels, self.points) / np.bincount(self.labels)[:, None]
        radii = np.zeros(self.count)
        np.maximum.at(
            radii, self.labels, np.linalg.norm(self.points - centres[self.labels], axis=1)
        )
        holder, inner = np.arange(self.count), np.flatnonzero(self.inner)
        for piece in inner[np.argsort(radii[inner])][-_MOST_HOLDERS:]:
            gaps = np.linalg.norm(centres[inner] - centres[piece], axis=1)
            holder[inner[gaps + radii[inner] < 1.3 * radii[piece]]] = piece
        return holder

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
