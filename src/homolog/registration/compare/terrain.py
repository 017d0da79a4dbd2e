"""A reference cloud, with normals that all face out of it: up, where it is ground."""

import numpy as np

from homolog.geometry.neighbours import build_tree
from homolog.geometry.orientation import consistent_signs
from homolog.geometry.scatter import resolution_of
from homolog.geometry.voxels import distinct_points
from homolog.inputs.prepared import Prepared
from homolog.registration.compare.cylinders import Cylinder, layers, plane_normals
from homolog.registration.compare.settings import SETTINGS

UP = np.array([0.0, 0.0, 1.0])
_LEVEL = 0.7  # the cosine of a slope of 45 degrees
_GROUND = 0.6  # of the points on such slopes or less; a sphere has 0.3
_GUIDE_SPACINGS = 4.0  # the radius for a guide's normal
_COLUMN_SPACINGS = 2.0


def is_level(normals: np.ndarray) -> bool:
    return bool(np.mean(np.abs(normals[:, 2]) > _LEVEL) > _GROUND)


class Terrain:
    def __init__(self, vertices: np.ndarray, normals: np.ndarray | None) -> None:
        self.tree, self.rows, _ = distinct_points(vertices)
        self.resolution = resolution_of(self.tree)
        # One point in each of the tree's leaves guides the signs of the others.
        links = self.tree.links
        starts, stops = links[links[:, 2] == np.arange(1, len(links) + 1), :2].T
        guides = (starts + stops) // 2
        facing = plane_normals(self.tree, guides, _GUIDE_SPACINGS * self.resolution.spacing)
        self.is_ground = is_level(facing)
        self.has_own_normals = normals is not None and bool(normals.any())
        if normals is not None and self.has_own_normals:
            self._facing, self._guide_of = normals, self.rows
        else:
            self._facing = self._oriented(self.tree.points[guides], facing)
            self._guide_of = np.arange(len(guides), dtype=np.int32).repeat(stops - starts)

    def facing(self, rows: np.ndarray) -> np.ndarray:
        """Roughly which way is out, at these rows of the tree."""
        return self._facing[self._guide_of[rows]]

    def normals_at(self, rows: np.ndarray, radius: float, fewest: int = 6) -> np.ndarray:
        distinct, place = np.unique(rows, return_inverse=True)
        normals = plane_normals(self.tree, distinct, radius, fewest)
        normals[np.vecdot(normals, self.facing(distinct)) < 0] *= -1
        return normals[place]

    def _oriented(self, guides: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Open ground faces up, and walls and overhangs follow it. Other pieces face outward."""
        normals = normals * np.where(normals[:, 2:] < 0, -1, 1)
        known = (normals[:, 2] > _LEVEL) & self.is_ground
        if self.is_ground:
            known &= self._is_one_layer(guides)
        if known.all():
            return normals
        tree, pieces = build_tree(guides), np.empty(len(guides), np.int64)
        signs, pieces[tree.order] = consistent_signs(tree, normals[tree.order], known[tree.order])
        normals[tree.order] *= signs[:, None]
        up = np.bincount(pieces + 1, normals[:, 2]) / np.bincount(pieces + 1).clip(1)
        outward = np.bincount(pieces + 1, np.vecdot(normals, guides - guides.mean(axis=0)))
        turned = np.where(np.abs(up) > SETTINGS.faces_up, up, outward) < 0
        return np.where((turned[pieces + 1] & (pieces >= 0))[:, None], -normals, normals)

    def _is_one_layer(self, guides: np.ndarray) -> np.ndarray:
        """Whether nothing stands over or under each."""
        radius = _COLUMN_SPACINGS * self.resolution.spacing
        column = Cylinder(radius, 2 * radius, np.inf, fewest=len(self.rows) + 1)  # only `ahead`
        over, under = (layers(self.tree, guides, way, column).ahead for way in (UP, -UP))
        return np.isinf(over) & np.isinf(under)


def terrain_of(cloud: Prepared) -> Terrain:
    return cloud.cached("terrain", lambda: Terrain(cloud.shape.vertices, cloud.shape.normals))
