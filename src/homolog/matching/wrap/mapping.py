"""The dense map between a template and the target that it has been wrapped onto."""

import numpy as np

from homolog.geometry.surface import Regions, finite_surface
from homolog.matching.result import VertexMap
from homolog.matching.wrap.settings import SETTINGS
from homolog.shape import Both, Shape, Verdict

# A vertex's layer. A template's is LACKING where the target has nothing that stands for it.
OUTER, INNER, LACKING = range(3)

_BELIEF = {"good": 0.95, "ambiguous": 0.55, "failed": 0.15}
_INNER_REACH = 3  # times `max_distance`, within which an eyeball finds the other's


def closest_both_ways(
    wrapped: Shape, target: Shape, supported: np.ndarray, layers: Both, verdict: Verdict
) -> tuple[VertexMap, VertexMap]:
    """A point is confident as far as the wrap is, and the two surfaces meet at it."""
    max_distance = 3 * SETTINGS.support_distance * float(np.nanstd(wrapped.vertices, axis=0).sum())
    forward, backward = (
        _closest(start.vertices, end, own, max_distance, _BELIEF[verdict])
        for start, end, own in ((wrapped, target, layers), (target, wrapped, layers[::-1]))
    )
    forward.confidence[~supported] *= _BELIEF["failed"]
    forward.shared[:] |= supported
    return forward, backward


def _closest(
    points: np.ndarray, shape: Shape, layers: Both, max_distance: float, belief: float
) -> VertexMap:
    """Each point keeps to its own layer, if the other shape has that."""
    surface, kept, faces = finite_surface(shape.vertices, shape.faces)
    rows = np.flatnonzero(np.isfinite(points).all(1))
    own, regions = layers[0][rows], None
    if own.any() or layers[1].any():
        reach = np.where(own == INNER, _INNER_REACH * max_distance, np.inf)
        regions = Regions(np.eye(3, dtype=bool)[[OUTER, INNER, OUTER]], own, layers[1][kept], reach)
    found, ends = surface.project(points[rows], regions), VertexMap.nowhere(len(points))
    corners = kept[found.corners]
    squares = ((shape.vertices[corners] - found.points[:, None]) ** 2).sum(2)
    nearest = corners[np.arange(len(rows)), squares.argmin(1)]
    ends.faces[rows] = faces[found.faces] if len(faces) else -1
    ends.corners[rows], ends.weights[rows], ends.nearest[rows] = corners, found.weights, nearest
    ends.confidence[rows] = belief / (1 + (found.distances / max_distance) ** 4)
    ends.offsets[rows] = points[rows] - found.points
    # Between a cloud's points, its surface is only a guess.
    slack = 0 if len(faces) else np.ptp(shape.vertices[corners], axis=1).max(1)
    ends.shared[rows] = (found.distances < max_distance + slack) & (layers[1][nearest] == own)
    return ends
