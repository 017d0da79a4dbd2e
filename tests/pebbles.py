"""Lumpy pebbles without symmetry. A direction from the centre names the same point on each."""

from functools import cache

import numpy as np
from scipy.spatial import ConvexHull

import homolog
from homolog.geometry.mesh import unit, used_part, wound_outward
from homolog.geometry.rigid import random_rotation
from homolog.geometry.surface import Surface
from homolog.matching.result import Correspondence, VertexMap

BUMPS = unit(np.random.default_rng(5).normal(size=(22, 3)))
_HEIGHTS = np.resize([0.3, -0.15, 0.2, 0.12, -0.1], len(BUMPS))


@cache
def sphere(count=1500, seed=0):
    """Even directions, turned at random so that no two seeds share a triangulation."""
    rows = np.arange(count) + 0.5
    z, angle = 1 - 2 * rows / count, np.pi * (1 + 5**0.5) * rows
    ways = np.c_[np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z]
    ways = ways @ random_rotation(np.random.default_rng(seed))
    return ways, wound_outward(ways, ConvexHull(ways).simplices)[0]


def form(ways, longer=0.0, bent=0.0):
    """The two arguments are linear modes; 0.1 is a clear difference."""
    radii = 1 + np.exp(22 * (ways @ BUMPS.T - 1)) @ _HEIGHTS
    x, y, z = (ways * radii[:, None] * [1.5, 1.0, 0.75]).T
    return 20 * np.c_[x * (1 + longer), y + bent * x**2, z]


class Pebble:
    def __init__(self, seed, longer=0.0, bent=0.0, size=1.0, mirrored=False, count=1500):
        self.modes, rng = (longer, bent), np.random.default_rng(seed)
        self.linear = random_rotation(rng) * (-size if mirrored else size)
        self.shift = rng.normal(0, 50, 3)
        self.ways, self.faces = sphere(count, seed)
        self.vertices = self.at(self.ways)

    def at(self, ways):
        return form(ways, *self.modes) @ self.linear + self.shift

    @property
    def mesh(self):
        return self.vertices, self.faces

    def without(self, way, cosine):
        """The mesh with a hole around a direction."""
        kept = self.ways @ unit(np.array(way, float)) < cosine
        used, faces = used_part(self.faces[kept[self.faces].all(1)], len(kept))
        return self.vertices[used], faces


def rough_map(source, target, points, confidence=1.0):
    """A map that takes the source's vertices to the closest places to `points`."""
    source, target = (homolog.prepare(each).shape for each in (source, target))
    found = Surface(target.vertices, target.faces).project(points)
    belief = np.float32(confidence / (1 + (found.distances / 2) ** 4))
    ends = found.faces, found.corners, found.weights, found.corners[:, 0]
    forward = VertexMap(*ends, belief, points - found.points, belief >= 0)
    backward = VertexMap.nowhere(len(target.vertices))
    return Correspondence(
        source, target, forward, backward, "rigid", verdict="good", reason="known"
    )
