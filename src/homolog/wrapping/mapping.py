"""The dense map between a template and the target that it has been wrapped onto."""

from dataclasses import replace

import numpy as np

from homolog.geometry.surface import Surface
from homolog.matching.correspondence import Correspondence, VertexMap
from homolog.shape import Shape, Verdict
from homolog.wrapping.settings import SETTINGS


def finite_surface(shape: Shape) -> tuple[Surface, np.ndarray, np.ndarray | None]:
    """The surface without what is not finite, and the shape's index of its vertices and faces."""
    finite = np.isfinite(shape.vertices).all(1)
    faces, rows = shape.faces, None
    if faces is not None:
        rows = np.flatnonzero(finite[faces].all(1))
        faces = (np.cumsum(finite) - 1)[faces[rows]]
    return Surface(shape.vertices[finite], faces), np.flatnonzero(finite), rows


def map_between(
    start: Correspondence,
    vertices: np.ndarray,
    supported: np.ndarray,
    mirrored: bool,
    verdict: Verdict,
    reason: str,
) -> Correspondence:
    """Closest points both ways. A point is confident as far as the two surfaces meet at it."""
    wrapped = Shape(vertices, start.source.faces)
    size = float(np.nanstd(vertices, axis=0).sum())
    belief = {"good": 1.0, "ambiguous": 0.6, "failed": 0.2}[verdict]
    forward, backward = (
        _closest(points, shape, SETTINGS.support_reach * 3 * size, belief)
        for points, shape in ((vertices, start.target), (start.target.vertices, wrapped))
    )
    forward.confidence[~supported] *= 0.2
    return replace(
        start, forward=forward, backward=backward, verdict=verdict, reason=reason, mirrored=mirrored
    )


def _closest(points: np.ndarray, shape: Shape, reach: float, belief: float) -> VertexMap:
    surface, kept, faces = finite_surface(shape)
    rows = np.flatnonzero(np.isfinite(points).all(1))
    found, landing = surface.project(points[rows]), VertexMap.nowhere(len(points))
    corners = kept[found.corners]
    squares = ((shape.vertices[corners] - found.points[:, None]) ** 2).sum(2)
    landing.faces[rows] = -1 if faces is None else faces[found.faces]
    landing.corners[rows], landing.weights[rows] = corners, found.weights
    landing.nearest[rows] = corners[np.arange(len(rows)), squares.argmin(1)]
    landing.confidence[rows] = belief / (1 + (found.distances / reach) ** 4)
    return landing
