"""A made-up machined part in millimetres, and a scan of a dented copy."""

import numpy as np
from mapbox_earcut import triangulate_float64

from homolog.demo.views import seen_from
from homolog.geometry.rigid import as_matrix, moved, random_rotation, rotation_about
from homolog.shape import Shape

# The outline goes anticlockwise and the bores clockwise, so that every wall faces out.
_OUTLINE = [(0, 0), (90, 0), (90, 22), (48, 30), (30, 60), (0, 60)]
_BORES = [(14, 46, 7), (76, 12, 5), (16, 14, 4)]  # x, y and radius
_THICKNESS = 12.0
_DENT, _DENT_RADIUS, _DENT_DEPTH = (42, 14, _THICKNESS), 4.0, 0.4
_NOISE = 0.01


def bracket() -> Shape:
    angles = np.linspace(0, -2 * np.pi, 72, endpoint=False)
    circle = np.c_[np.cos(angles), np.sin(angles)]
    rings = [np.array(_OUTLINE, float), *(radius * circle + (x, y) for x, y, radius in _BORES)]
    flat, ends = np.concatenate(rings), np.cumsum([len(ring) for ring in rings])
    count, top = len(flat), triangulate_float64(flat, ends.astype(np.uint32)).reshape(-1, 3)
    here = np.arange(count)
    following = np.concatenate([np.roll(ring, -1) for ring in np.split(here, ends[:-1])])
    walls = np.c_[here, following, following + count], np.c_[here, following + count, here + count]
    vertices = np.r_[np.c_[flat, np.zeros(count)], np.c_[flat, np.full(count, _THICKNESS)]]
    return Shape(vertices, np.concatenate([top[:, ::-1], top + count, *walls]).astype(np.int32))


def dented_scan(part: Shape, seed: int = 0) -> Shape:
    """Three views from above, merged, and in a pose of their own."""
    rng, tilt = np.random.default_rng(seed), rotation_about(np.array([0.6, 0, 0]))
    eyes = (tilt @ rotation_about(np.array([0, 0, 2 * np.pi * k / 3])) for k in range(3))
    points = np.concatenate([seen_from(part, eye, rng) for eye in eyes])
    points = points[points[:, 2] > 0]  # the underside shows only through gaps between samples
    away = np.linalg.norm(points - _DENT, axis=1)
    points[:, 2] -= _DENT_DEPTH * np.exp(-((away / _DENT_RADIUS) ** 2))
    points += rng.normal(0, _NOISE, points.shape)
    return Shape(moved(points, as_matrix(random_rotation(rng), rng.normal(0, 50, 3))))
