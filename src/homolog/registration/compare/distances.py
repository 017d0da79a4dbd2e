"""How far the points of one shape are from the surface of another."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.normals import local_planes
from homolog.geometry.scatter import distinct_tree
from homolog.geometry.signed import SignedSurface
from homolog.inputs.prepared import prepare
from homolog.registration.cad.model import signed_surface

_NEIGHBOURS = 10
_CHUNK = 2**17


def deviation(source: Any, target: Any) -> np.ndarray:
    """Each source vertex's distance from the target's surface. Align the two first.

    Against a mesh it has a sign, positive outside. On an open mesh the winding says where that is.
    """
    points, reference = prepare(source, "source"), prepare(target, "target")
    distances = np.full(points.count, np.nan)
    kept = slice(None) if points.kept is None else points.kept
    if reference.shape.faces is None:
        distances[kept] = distances_to(reference.shape.vertices, None, points.shape.vertices)
    else:
        distances[kept] = signed_surface(reference).offsets(points.shape.vertices).heights
    return distances


def distances_to(vertices: np.ndarray, faces: np.ndarray | None, points: np.ndarray) -> np.ndarray:
    if faces is not None:
        return SignedSurface(vertices, faces).offsets(points).heights
    tree = distinct_tree(vertices)
    chunks = np.array_split(points, -(-len(points) // _CHUNK))
    return np.concatenate([_from_cloud(tree, chunk) for chunk in chunks])


def _from_cloud(tree: KDTree, points: np.ndarray) -> np.ndarray:
    """To a disc of the local plane, so that the gaps between points do not count as deviation."""
    planes = local_planes(tree, points, _NEIGHBOURS)
    along = np.einsum("nc,nck->nk", points - tree.data[planes.rows[:, 0]], planes.axes)
    # The lesser spread within the plane: a row of points or a heap spans no disc.
    radius = 1.5 * np.sqrt(planes.spreads[:, 1])
    return np.hypot(along[:, 0], np.maximum(np.hypot(along[:, 1], along[:, 2]) - radius, 0))
