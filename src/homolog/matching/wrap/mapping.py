"""The dense map between a template and the target that it has been wrapped onto."""

import numpy as np

from homolog.geometry.surface import Surface
from homolog.matching.result import VertexMap
from homolog.matching.wrap.settings import SETTINGS
from homolog.shape import Shape, Verdict

_BELIEF = {"good": 0.95, "ambiguous": 0.55, "failed": 0.15}


def finite_surface(shape: Shape) -> tuple[Surface, np.ndarray, np.ndarray | None]:
    """The surface without what is not finite, and the shape's index of its vertices and faces."""
    finite = np.isfinite(shape.vertices).all(1)
    faces, rows = shape.faces, None
    if faces is not None:
        rows = np.flatnonzero(finite[faces].all(1))
        faces = (np.cumsum(finite) - 1)[faces[rows]]
    return Surface(shape.vertices[finite], faces), np.flatnonzero(finite), rows


def closest_both_ways(
    wrapped: Shape, target: Shape, supported: np.ndarray, verdict: Verdict
) -> tuple[VertexMap, VertexMap]:
    """A point is confident as far as the wrap is, and the two surfaces meet at it."""
    max_distance = 3 * SETTINGS.support_distance * float(np.nanstd(wrapped.vertices, axis=0).sum())
    forward, backward = (
        _closest(start.vertices, end, max_distance, _BELIEF[verdict])
        for start, end in ((wrapped, target), (target, wrapped))
    )
    forward.confidence[~supported] *= _BELIEF["failed"]
    return forward, backward


def _closest(points: np.ndarray, shape: Shape, max_distance: float, belief: float) -> VertexMap:
    surface, kept, faces = finite_surface(shape)
    rows = np.flatnonzero(np.isfinite(points).all(1))
    found, ends = surface.project(points[rows]), VertexMap.nowhere(len(points))
    corners = kept[found.corners]
    squares = ((shape.vertices[corners] - found.points[:, None]) ** 2).sum(2)
    ends.faces[rows] = -1 if faces is None else faces[found.faces]
    ends.corners[rows], ends.weights[rows] = corners, found.weights
    ends.nearest[rows] = corners[np.arange(len(rows)), squares.argmin(1)]
    ends.confidence[rows] = belief / (1 + (found.distances / max_distance) ** 4)
    ends.offsets[rows] = points[rows] - found.points
    ends.shared[rows] = True
    return ends
