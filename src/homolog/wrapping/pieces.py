"""Loose pieces: which are the surface, and which only follow it, as eyes, teeth and lashes do."""

from itertools import product

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from homolog.geometry.graphs import mesh_graph
from homolog.geometry.mesh import face_vectors, unit
from homolog.geometry.normals import frames_around
from homolog.geometry.raster import rasterise
from homolog.geometry.rigid import fit_rigid, moved
from homolog.geometry.sampling import face_areas
from homolog.geometry.surface import Surface
from homolog.wrapping.settings import SETTINGS

_PIXELS = 256
_VIEWS = unit(np.array([way for way in product((-1, 0, 1), repeat=3) if np.abs(way).sum() % 2]))
_NEIGHBOURS = 12  # of the surface, whose motion a loose vertex takes


def loose_pieces(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which points only follow, and for those of an inner piece its number, or else -1.

    Points that no face uses follow too.
    """
    count, piece = connected_components(mesh_graph(points, faces), directed=False)
    areas, face_piece = face_areas(points, faces), piece[faces[:, 0]]
    sizes = np.bincount(face_piece, areas, count) / areas.sum()
    inner, attached = np.zeros(count, bool), sizes == 0
    if np.count_nonzero(sizes) > 1:
        seen = np.bincount(face_piece, areas * _visible(points, faces), count) / areas.sum()
        inner = seen < SETTINGS.inner_visible * sizes
        inner[seen.argmax()] = False
        order = np.argsort(sizes)
        small = np.empty(count, bool)
        small[order] = np.cumsum(sizes[order]) < SETTINGS.attached_share
        surface = ~(small | inner)[piece]
        if surface.any():
            sums = [np.bincount(face_piece, axis, count) for axis in face_vectors(points, faces).T]
            sheet = np.linalg.norm(sums, axis=0) > 0.5 * areas.sum() * sizes
            reach = np.where(sheet, SETTINGS.sheet_reach, SETTINGS.attached_reach)[piece]
            gaps = np.zeros(len(points))
            base = Surface(points, faces[surface[faces[:, 0]]])
            gaps[~surface] = base.project(points[~surface]).distances / areas.sum() ** 0.5
            attached |= small & (np.bincount(piece, gaps > reach) <= 0.1 * np.bincount(piece))
    return (inner | attached)[piece], np.where(inner[piece], piece, -1)


def _visible(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The faces whose centres can be seen from outside."""
    centred = points - (points.min(0) + points.max(0)) / 2
    centred *= (_PIXELS / 2 - 1) / np.linalg.norm(centred, axis=1).max()
    visible = np.zeros(len(faces), bool)
    for view in frames_around(_VIEWS):
        triangles = (centred @ view.T + _PIXELS / 2)[faces]
        x, y, z = triangles.mean(1).T
        visible |= z > rasterise(triangles, _PIXELS, _PIXELS)[1][y.astype(int), x.astype(int)] - 1
    return visible


def followed(
    points: np.ndarray, inner: np.ndarray, rest: np.ndarray, positions: np.ndarray
) -> np.ndarray:
    """Where loose `points` go when the surface moves from `rest` to `positions`.

    An inner piece keeps its form, so an eye stays round. The others bend with the surface.
    """
    distances, near = cKDTree(rest).query(points, range(1, min(_NEIGHBOURS, len(rest)) + 1))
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
