"""How far the points of one shape are from the surface of another."""

from functools import partial
from typing import Any

import numpy as np

from homolog.geometry.neighbours import Tree, nearest_few
from homolog.geometry.normals import planes_through
from homolog.geometry.signed import SignedSurface
from homolog.geometry.voxels import distinct_points
from homolog.inputs.prepared import prepare
from homolog.parallel.threads import workers
from homolog.registration.cad.model import signed_surface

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
    blocks = np.array_split(points, len(points) // _BLOCK + 1)
    with workers(None) as team:
        return np.concatenate(team.map(partial(_to_discs, distinct_points(vertices)[0]), blocks))


def _to_discs(tree: Tree, points: np.ndarray) -> np.ndarray:
    """To a disc of the local plane, so that the gaps between points do not count as deviation."""
    rows, gaps = nearest_few(tree, points, min(_NEIGHBOURS, len(tree.points)))
    spreads, normals = planes_through(tree.points, rows)
    heights = np.vecdot(points - tree.points[rows[:, 0]], normals)
    aside = np.sqrt((gaps[:, 0] ** 2 - heights**2).clip(0))
    # The lesser spread within the plane: a row of points or a heap spans no disc.
    return np.hypot(heights, (aside - _DISC_SIGMAS * np.sqrt(spreads[:, 1])).clip(0))
