"""What a sensor at the origin saw in each direction.

The image is Lambert's equal-area map of the directions, which suits a camera and a scanner that
turns all round alike.
"""

from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.mesh import unit
from homolog.geometry.normals import frames_around
from homolog.geometry.scatter import some_rows

_SAMPLES = 30_000
_BINS = 48  # along each side, of the histogram that gives the rays' density
_PIXEL = 1.25  # in the rays' spacings, so that a surface leaves few pixels empty
_MOST_PIXELS = 2000  # along a side


class Sight(NamedTuple):
    axes: np.ndarray  # (3, 3) rows; the last one points at the middle of the image
    corner: np.ndarray  # (2,) of the image, on the map
    pixel: float  # about in radians
    rows: np.ndarray  # (height, width) the nearest point in each pixel, or -1


BLIND = Sight(np.eye(3), np.zeros(2), 1.0, np.zeros((0, 0), np.int32))  # with no viewpoint


def sight_of(points: np.ndarray, labels: np.ndarray) -> Sight:
    """The image holds the points' `labels`."""
    rays = unit(points[some_rows(len(points), _SAMPLES)])
    axes = frames_around(unit(rays.mean(axis=0, keepdims=True) + 1e-9))[0]
    rays = rays @ axes.T
    places = rays[:, :2] * np.sqrt(2 / (1 + rays[:, 2:] + 1e-9))
    extent = np.ptp(places, axis=0) + 1e-6
    bins = int(np.clip(np.sqrt(len(places) / 30), 2, _BINS))
    counts = np.histogram2d(places[:, 0], places[:, 1], bins)[0].ravel()
    usual = np.median(counts.repeat(counts.astype(int))) * len(points) / len(places)
    pixel = max(_PIXEL * np.sqrt(extent.prod() / usual) / bins, extent.max() / _MOST_PIXELS)
    shape = (1.04 * extent / pixel).astype(int) + 3
    corner = places.min(axis=0) - 0.02 * extent - pixel
    sight = Sight(axes, corner, float(pixel), np.full(shape, -1, np.int32))
    _draw(sight, points, labels, np.full(shape, np.inf, np.float32))
    return sight


@helper
def _pixel_of(sight: Sight, x: float, y: float, z: float) -> tuple[int, int]:
    """(-1, -1) beside the image."""
    axes, length = sight.axes, np.sqrt(x * x + y * y + z * z) + 1e-30
    ahead = (axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z) / length
    factor = np.sqrt(2 / (1 + ahead + 1e-9)) / length
    u = (
        (axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z) * factor - sight.corner[0]
    ) / sight.pixel
    v = (
        (axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z) * factor - sight.corner[1]
    ) / sight.pixel
    if 0 <= u < sight.rows.shape[0] and 0 <= v < sight.rows.shape[1]:
        return int(u), int(v)
    return -1, -1


@helper
def seen_towards(sight: Sight, x: float, y: float, z: float) -> int | np.int64:
    """The row of what the sensor saw along the ray through a point, or -1."""
    u, v = _pixel_of(sight, x, y, z)
    return np.int64(sight.rows[u, v]) if u >= 0 else -1


@kernel
def _draw(sight: Sight, points: np.ndarray, labels: np.ndarray, squares: np.ndarray) -> None:
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        u, v = _pixel_of(sight, x, y, z)
        if u >= 0 and x * x + y * y + z * z < squares[u, v]:
            squares[u, v], sight.rows[u, v] = x * x + y * y + z * z, labels[row]
