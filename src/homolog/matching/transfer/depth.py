"""Landmarks that are not meant to be on the surface, such as a joint's centre."""

import numpy as np
from scipy.spatial import ConvexHull

from homolog.geometry.rigid import fit_rigid, moved
from homolog.geometry.scatter import diagonal, some_rows
from homolog.geometry.surface import Surface
from homolog.io.validate import validate
from homolog.shape import Shape

_DEEP = 0.005  # of the diagonal; a landmark that is closer to the surface was meant to be on it
_HULL_POINTS = 5000
_FEWEST = 12  # vertices that carry a landmark
_SHELL = 2.0  # so many times its depth away, the surface no longer says where it is


def is_deep(points: np.ndarray, shape: Shape) -> np.ndarray:
    """Which of the (l, 3) points lie clearly off the surface, on either side."""
    shape, known = validate(shape, "the shape")[0], np.isfinite(points).all(1)
    found = Surface(shape.vertices, shape.faces).project(points[known])
    limit = np.full(len(found.points), _DEEP * diagonal(shape.vertices))
    if shape.faces is None:  # between a cloud's points, its surface is only a guess
        limit = np.maximum(limit, np.ptp(shape.vertices[found.corners], axis=1).max(1))
    deep = np.zeros(len(points), bool)
    deep[known] = found.distances > limit
    return deep


def is_inner(points: np.ndarray, distances: np.ndarray, shape: Shape) -> np.ndarray:
    """Which lie within the shape's convex hull, if most lie on it and so rule out a wrong frame."""
    sample = shape.vertices[some_rows(len(shape.vertices), _HULL_POINTS)]
    if np.median(distances) > _DEEP * diagonal(shape.vertices) or len(sample) < _FEWEST:
        return np.zeros(len(points), bool)
    planes = ConvexHull(sample - sample[0], qhull_options="QJ").equations
    return ((points - sample[0]) @ planes[:, :3].T + planes[:, 3] < 0).all(1)


def at_depth(
    points: np.ndarray, before: np.ndarray, after: np.ndarray, mirrored: bool = False
) -> np.ndarray:
    """Each point moved by the similarity that best moves the vertices around it."""
    rows, hand = np.isfinite(before + after).all(1), -1.0 if mirrored else 1.0
    before, after, result = hand * before[rows], after[rows], np.empty_like(points)
    for row, point in enumerate(hand * points):
        distances = np.linalg.norm(before - point, axis=1)
        fewest = min(_FEWEST, len(distances) - 1)
        radius = max(_SHELL * distances.min(), 1.1 * np.partition(distances, fewest)[fewest])
        near = distances < radius
        weights = (1 - (distances[near] / radius) ** 2) ** 2
        result[row] = moved(point, fit_rigid(before[near], after[near], weights, scale=True))
    return result


def depth_notes(names: list[str], deep: np.ndarray) -> tuple[str, ...]:
    listed = ", ".join(name for name, flag in zip(names, deep, strict=True) if flag)[:400]
    note = f"these landmarks lie off the surface, and keep their depth: {listed}"
    return (note,) if deep.any() else ()
