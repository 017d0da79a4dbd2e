"""A shape's vertices merged: those in one place, and those in one cell of a grid."""

from typing import NamedTuple

import numpy as np
import scipy

from homolog.geometry import mesh
from homolog.geometry.graphs import sum_by
from homolog.geometry.sampling import face_areas
from homolog.geometry.voxels import cell_keys, group

_FACES_IN_A_PIECE = 8  # with fewer on average, the triangles say nothing of what joins what
_JOINED = 0.6  # vertices for each face; a mesh with so few cannot be mostly such pieces
_SPIKE = 1000.0  # a face that reaches so many times beyond the rest ends at a zero return


class WeldedSurface(NamedTuple):
    """The same for any vertex order, and any splitting of vertices along seams."""

    points: np.ndarray  # (n, 3) distinct, in spatial order
    rows: np.ndarray  # the point that stands for each of the shape's vertices, or -1
    faces: np.ndarray | None  # distinct ones; None if they make no surface
    area: float = 0.0  # of the shape's own faces, also if they do not join

    def clustered(self, size: float) -> "WeldedSurface":
        """With one point, their mean, for each of `vertex_clusters`."""
        labels = vertex_clusters(self.points, self.faces, size)
        points = sum_by(labels, self.points) / np.bincount(labels)[:, None]
        rows = np.append(labels, -1).astype(np.int32)[self.rows]
        merged = WeldedSurface(points, rows, None, self.area)
        return merged if self.faces is None else merged._with_faces(labels[self.faces])

    def part(self, kept: np.ndarray) -> "WeldedSurface":
        """The points that are flagged, and the faces between them."""
        if kept.all():
            return self
        numbers = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)
        faces = None if self.faces is None else numbers[self.faces[kept[self.faces].all(1)]]
        return WeldedSurface(self.points[kept], numbers[self.rows], faces, self.area)

    def _with_faces(self, faces: np.ndarray) -> "WeldedSurface":
        faces = faces[mesh.distinct_faces(faces)]
        used = np.zeros(len(self.points), bool)
        used[faces] = True
        if not len(faces) or (used.sum() > _JOINED * len(faces) and _is_soup(faces, len(used))):
            return self
        return self._replace(faces=faces).part(used)


def weld(vertices: np.ndarray, faces: np.ndarray | None) -> WeldedSurface:
    """Without the points that no face uses, or that lie far from all the others."""
    first, rows = mesh.coincident(vertices)
    welded = WeldedSurface(vertices[first], rows.astype(np.int32), None)
    if faces is not None:
        near = ~mesh.far_points(welded.points, _SPIKE)
        faces = faces if near.all() else faces[near[rows][faces].all(1)]
        extent = np.ptp(welded.points if near.all() else welded.points[near], axis=0).max()
        if (area := float(face_areas(vertices, faces).sum())) > 1e-12 * extent**2:
            welded = welded._replace(area=area)._with_faces(welded.rows[faces])
    return welded.part(~mesh.far_points(welded.points)) if welded.faces is None else welded


def vertex_clusters(vertices: np.ndarray, faces: np.ndarray | None, size: float) -> np.ndarray:
    """A label for each vertex, shared by those in one cube of this `size` that any edges join.

    This is Rossignac and Borrel's clustering (1993), but sheets that only touch stay apart.
    """
    if faces is None:
        return group(cell_keys(vertices - np.median(vertices[:1000], axis=0), size))[0]
    cubes = mesh.grid_keys(vertices, size).take(faces)
    inside = np.flatnonzero(cubes == np.roll(cubes, -1, 1))
    del cubes
    ends = faces.take(inside), np.roll(faces, -1, 1).take(inside)
    links = scipy.sparse.csr_array((np.ones(len(ends[0]), bool), ends), (len(vertices),) * 2)
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1]


def cube_for(area: float, count: int) -> float:
    """The size that gives about `count` clusters: a surface meets 1.5 cubes per face's area."""
    return float(1.5 * area / count) ** 0.5


def central_members(points: np.ndarray, labels: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For each label, the row of its point that is closest to its centre."""
    squares, least = ((points - centres[labels]) ** 2).sum(1), np.full(len(centres), np.inf)
    np.minimum.at(least, labels, squares)
    central, rows = np.flatnonzero(squares == least[labels]), np.empty(len(centres), np.int64)
    rows[labels[central]] = central
    return rows


def pieces_of(faces: np.ndarray, count: int) -> np.ndarray:
    """A label for each of `count` vertices, shared by those that faces connect."""
    sides = faces[:, :2].ravel(), faces[:, 1:].ravel()
    links = scipy.sparse.coo_array((np.ones(2 * len(faces), bool), sides), (count, count))
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1]


def _is_soup(faces: np.ndarray, count: int) -> bool:
    piece = pieces_of(faces, count)[faces[:, 0]]
    return bool(np.median(np.bincount(piece)[piece]) < min(_FACES_IN_A_PIECE, len(faces)))
