"""Partial views of a shape, each in a pose of its own, as a hand-held scanner gives them."""

import numpy as np

from homolog.geometry.rigid import as_matrix, moved, random_rotation, rotation_about
from homolog.geometry.sampling import sample_faces
from homolog.shape import Shape

_PIXELS = 110  # across the shape's longest side


def seen_from(shape: Shape, eye: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points of the surface that is in front, along z, once it is turned by `eye`."""
    assert shape.faces is not None
    points = sample_faces(shape.vertices, shape.faces, 40_000, rng)
    seen = points @ eye.T * (_PIXELS / np.ptp(shape.vertices, axis=0).max())
    pixels = np.unique(np.floor(seen[:, :2]) @ (1, 8 * _PIXELS), return_inverse=True)[1]
    front = np.full(pixels.max() + 1, -np.inf)
    np.maximum.at(front, pixels, seen[:, 2])
    return points[seen[:, 2] > front[pixels] - 1.5]


def views_around(shape: Shape, count: int, seed: int = 0) -> tuple[list[np.ndarray], np.ndarray]:
    """Clouds seen from around the y axis, and the (count, 4, 4) poses that put them back."""
    rng, size = np.random.default_rng(seed), np.ptp(shape.vertices, axis=0).max()
    views, poses = [], []
    for number in range(count):
        tilt, turn = 0.3 * (-1) ** number, 2 * np.pi * number / count
        eye = rotation_about(np.array([tilt, 0, 0])) @ rotation_about(np.array([0, turn, 0]))
        points = seen_from(shape, eye, rng)
        pose = as_matrix(random_rotation(rng), rng.normal(0, size / 2, 3))
        poses.append(pose if number else np.eye(4))  # the first gives the result its frame
        noisy = points + rng.normal(0, size / 4000, points.shape)
        views.append(moved(noisy, np.linalg.inv(poses[-1])))
    return views, np.array(poses)
