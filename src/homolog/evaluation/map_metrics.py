"""AttPos's measures of a point map: geodesic error, Chamfer distance and error curves."""

from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from homolog.geometry.graphs import connected, mesh_graph, nearest_graph
from homolog.geometry.sampling import face_areas
from homolog.shape import Shape

CURVE_THRESHOLDS = np.linspace(0, 0.25, 101)  # for a map, as shares of the diameter
_BLOCK = 4_000_000  # distances held at once


class Ruler:
    """Shortest paths along a mesh's edges, or among a cloud's 8 nearest neighbours."""

    def __init__(self, surface: Shape) -> None:
        self.points, faces = surface.vertices, surface.faces
        centred = self.points - self.points.mean(0)
        graph = nearest_graph(centred, 8) if faces is None else mesh_graph(centred, faces)
        self.graph = connected(centred, graph).astype(float)
        self.root_area = np.nan if faces is None else face_areas(centred, faces).sum() ** 0.5

    @cached_property
    def diameter(self) -> float:
        """The longest shortest path, exactly, from far fewer searches than there are vertices."""
        # No vertex reaches farther than its distance to a searched one plus that one's reach.
        ceiling = np.full(len(self.points), np.inf)
        floor, longest, outward = np.zeros(len(self.points)), 0.0, True
        while (open_ := ceiling > longest * (1 + 1e-9)).any():
            start = ceiling.argmax() if outward else np.where(open_, floor, np.inf).argmin()
            distances = dijkstra(self.graph, indices=start)
            reach = distances.max()
            ceiling = np.minimum(ceiling, distances + reach)
            floor = np.maximum(floor, np.maximum(distances, reach - distances))
            longest, outward = max(longest, reach), not outward
        return float(longest)

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The path length from each vertex of `first` to the same entry of `second`."""
        lengths = np.where(first == second, 0.0, np.inf)
        # Most errors are small, so most searches can stop early.
        for limit in (self.diameter / 30, self.diameter / 8, np.inf):
            left = np.flatnonzero(np.isinf(lengths))
            for part in np.array_split(left, len(left) * len(self.points) // _BLOCK + 1):
                starts, row = np.unique(first[part], return_inverse=True)
                if len(part):
                    distances = dijkstra(self.graph, indices=starts, limit=limit)
                    lengths[part] = distances[row, second[part]]
        return lengths


def chamfer_figures(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """The authors' programs add two mean distances; their supplement sums the squares."""
    gaps = KDTree(second).query(first)[0], KDTree(first).query(second)[0]
    return {
        "chamfer": float(sum(gap.mean() for gap in gaps)),
        "chamfer_squares": float(sum(np.square(gap).sum() for gap in gaps)),
    }


def error_curve(errors: np.ndarray) -> np.ndarray:
    """The share of the errors at or below each of `CURVE_THRESHOLDS`."""
    return np.searchsorted(np.sort(errors), CURVE_THRESHOLDS, side="right") / max(len(errors), 1)
