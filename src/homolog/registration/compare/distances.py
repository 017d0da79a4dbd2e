"""How far the points of one shape are from the surface of another."""

from typing import Any

import numpy as np

from homolog.geometry.compiled import kernel
from homolog.geometry.neighbours import nearest_few
from homolog.geometry.signed import SignedSurface
from homolog.inputs.prepared import prepare
from homolog.parallel.threads import workers
from homolog.registration.cad.model import signed_surface
from homolog.registration.compare.cylinders import plane_through
from homolog.registration.compare.terrain import distinct_points

_NEIGHBOURS = 10
_DISC_SIGMAS = 1.5
_BLOCK = 1 << 14


def deviation(source: Any, target: Any) -> np.ndarray:
    """Each source vertex's distance from the target's surface. Align the two first.

    Against a mesh it has a sign, positive outside. On an open mesh the winding says where that is.
    """
    points, reference = prepare(source, "source"), prepare(target, "target")
    if reference.shape.faces is None:
        distances = distances_to(reference.shape.vertices, None, points.shape.vertices)
    else:
        distances = signed_surface(reference).offsets(points.shape.vertices).heights
    return points.expand(distances, np.nan)


def distances_to(vertices: np.ndarray, faces: np.ndarray | None, points: np.ndarray) -> np.ndarray:
    if faces is not None:
        return SignedSurface(vertices, faces).offsets(points).heights
    tree, distances = distinct_points(vertices)[0], np.empty(len(points))

    def measure(start: int) -> None:
        block = np.array(points[start : start + _BLOCK], np.float64, order="C")
        rows = nearest_few(tree, block, min(_NEIGHBOURS, len(tree.points)))[0]
        _to_discs(tree.points, block, rows, np.empty(3), np.empty(3), distances[start:])

    with workers(None) as team:
        team.map(measure, range(0, len(points), _BLOCK))
    return distances


@kernel
def _to_discs(
    cloud: np.ndarray,
    points: np.ndarray,
    rows: np.ndarray,
    spreads: np.ndarray,
    normal: np.ndarray,
    distances: np.ndarray,
) -> None:
    """To a disc of the local plane, so that the gaps between points do not count as deviation."""
    for query in range(len(points)):
        first = rows[query, 0]
        x, y, z = cloud[first, 0], cloud[first, 1], cloud[first, 2]
        plane_through(cloud, rows[query], x, y, z, spreads, normal)
        x, y, z = points[query, 0] - x, points[query, 1] - y, points[query, 2] - z
        height = x * normal[0] + y * normal[1] + z * normal[2]
        aside = np.sqrt(max(x * x + y * y + z * z - height * height, 0.0))
        # The lesser spread within the plane: a row of points or a heap spans no disc.
        beyond = max(aside - _DISC_SIGMAS * np.sqrt(spreads[1]), 0.0)
        distances[query] = np.sqrt(height * height + beyond * beyond)
