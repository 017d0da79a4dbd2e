"""Samples of a shape: random points on its faces, and evenly spread subsets of its points."""

import numpy as np

from homolog.geometry.compiled import kernel
from homolog.geometry.mesh import face_vectors

_BLOCK = 1 << 14  # faces at a time, which bounds memory and stays in the cache


def face_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    areas = np.empty(len(faces))
    for start in range(0, len(faces), _BLOCK):
        vectors = face_vectors(vertices, faces[start : start + _BLOCK])
        areas[start : start + _BLOCK] = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return areas


def sample_faces(
    vertices: np.ndarray,
    faces: np.ndarray,
    count: int,
    rng: np.random.Generator,
    areas: np.ndarray | None = None,
) -> np.ndarray:
    """`count` independent points, uniform by area."""
    return points_on_faces(vertices, faces, count, rng, areas)[0]


def points_on_faces(
    vertices: np.ndarray,
    faces: np.ndarray,
    count: int,
    rng: np.random.Generator,
    areas: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The same, and each one's face."""
    totals = np.cumsum(face_areas(vertices, faces) if areas is None else areas)
    chosen = np.searchsorted(totals, rng.random(count) * totals[-1]).clip(max=len(faces) - 1)
    a, b, c = vertices[faces[chosen].T]
    across, along = np.sqrt(rng.random((count, 1))), rng.random((count, 1))
    return a + across * ((b - a) + along * (c - b)), chosen


def spread_sample(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices of `count` farthest-point samples in random order; all, in order, if no more."""
    if len(points) <= count:
        return np.arange(len(points))
    return rng.permutation(farthest_points(points, count, int(rng.integers(len(points)))))


def farthest_points(points: np.ndarray, count: int, start: int = 0) -> np.ndarray:
    """Indices of up to `count` points, each the farthest from those before it."""
    axes = np.ascontiguousarray((points - points[start]).T, np.float64)
    chosen = np.empty(min(count, len(points)), np.int64)
    _fill(axes[0], axes[1], axes[2], start, np.full(len(points), np.inf), chosen)
    return chosen


@kernel
def _fill(
    xs: np.ndarray,
    ys: np.ndarray,
    zs: np.ndarray,
    start: int,
    squares: np.ndarray,
    chosen: np.ndarray,
) -> None:
    for index in range(len(chosen)):
        chosen[index], squares[start] = start, -1  # never twice, even among repeated points
        x, y, z = xs[start], ys[start], zs[start]
        for point in range(len(xs)):
            square = (xs[point] - x) ** 2 + (ys[point] - y) ** 2 + (zs[point] - z) ** 2
            squares[point] = min(squares[point], square)
        most = -1.0
        for point in range(len(xs)):
            if squares[point] > most:
                most, start = squares[point], point


def even_directions(count: int) -> np.ndarray:
    """(count, 3) unit vectors on a Fibonacci spiral, from +z down to -z."""
    z, angles = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    return np.c_[np.sqrt(1 - z**2)[:, None] * np.c_[np.cos(angles), np.sin(angles)], z]
