"""Guess where a scan was taken from, and so which space it saw to be empty.

A sensor sees no surface through another and none edge on, so the likely viewpoint is the one from
which most of the scan shows. Under a true pose, no point of another scan stands between it and the
surface (the visibility test of Huber and Hebert, 2003).
"""

from typing import NamedTuple

import numpy as np

from homolog.geometry.normals import frames_around
from homolog.geometry.rigid import principal_axes
from homolog.registration.hulls import OUTWARD

_DISTANCE = 2.2  # of a depth camera from the middle of what it sees, in the scan's radii
_SAMPLES = 600  # points that judge a viewpoint
_PIXEL = 1.5  # in the points' spacings, so that a surface leaves no pixel empty
_GRAZING = 0.3  # the cosine below which a surface begins to drop out
_HOLLOW = 0.1  # the lead given to seeing the hollow side, as of a room, over the opposite view
_STEPS = np.r_[np.zeros((1, 3)), np.eye(3), -np.eye(3)]


class DepthMap(NamedTuple):
    """A depth image from the likely viewpoint. Lengths are in the points' spacings."""

    camera: np.ndarray  # (3, 4) to pixel coordinates times depth, and depth
    depths: np.ndarray  # (size, size) of the nearest surface in and around a pixel; NaN if empty
    shown: float  # the share of the scan that it shows: about 0.85 for one view, 0.4 for a whole

    def clearances(self, points: np.ndarray, poses: np.ndarray) -> np.ndarray:
        """(poses, points) how far in front of the surface each moved point is; NaN if beside it."""
        pixels, depths = _projected(self.camera @ poses, points, len(self.depths))
        return np.where(depths > 0, self.depths.ravel()[pixels] - depths, np.nan)


def likely_depth_map(points: np.ndarray, normals: np.ndarray) -> DepthMap:
    """`points` are about 1 apart, in an order whose every prefix is spread over the scan."""
    centre, spreads, axes = principal_axes(points)
    radius, samples, normals = np.sqrt(max(spreads.sum(), 1)), points[:_SAMPLES], normals[:_SAMPLES]
    coarse = _PIXEL * np.sqrt(len(points) / len(samples))
    inward = np.vecdot(centre - samples, normals) / radius

    def best(eyes: np.ndarray) -> tuple[np.ndarray, float]:
        images, pixels, depths = _images(samples, eyes, centre, radius, coarse)[1:]
        heights = eyes @ normals.T - np.vecdot(samples, normals)
        facing = np.minimum(np.abs(heights) / (_GRAZING * depths.clip(1)), 1)
        shown = (facing * (depths < images.ravel()[pixels] + 2 * coarse)).mean(axis=1)
        winner = np.argmax(shown + _HOLLOW * (np.sign(heights) * inward).mean(axis=1))
        return eyes[winner], float(shown[winner])

    eye, shown = best(centre + _DISTANCE * radius * (axes @ OUTWARD).T)
    for step in (0.4, 0.2):
        eye, shown = best(eye + step * radius * _STEPS @ axes.T)
    cameras, images = _images(points, eye[None], centre, radius, _PIXEL)[:2]
    # The nearest of nine pixels. The border stays blank: all that is out of view lands there.
    image, depths = images[0], np.full_like(images[0], np.nan)
    rows = np.minimum.reduce([image[:-2], image[1:-1], image[2:]])
    depths[1:-1, 1:-1] = np.minimum.reduce([rows[:, :-2], rows[:, 1:-1], rows[:, 2:]])
    depths[np.isinf(image)] = np.nan
    return DepthMap(cameras[0], depths, shown)


def _images(
    points: np.ndarray, eyes: np.ndarray, centre: np.ndarray, radius: float, pixel: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """From each eye towards `centre`: the camera, its image, and each point's pixel and depth."""
    size, distances = int(5 * radius / pixel) + 3, np.linalg.norm(centre - eyes, axis=1)
    linear = frames_around((centre - eyes) / distances[:, None])
    linear[:, :2] = linear[:, :2] * (distances / pixel)[:, None, None] + size / 2 * linear[:, 2:]
    cameras = np.dstack([linear, -linear @ eyes[..., None]])
    pixels, depths = _projected(cameras, points, size)
    pixels += size * size * np.arange(len(eyes))[:, None]
    images = np.full(len(eyes) * size * size, np.inf, np.float32)
    np.minimum.at(images, pixels.ravel(), depths.ravel())
    return cameras, images.reshape(-1, size, size), pixels, depths


def _projected(cameras: np.ndarray, points: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    rows = cameras.astype(np.float32).reshape(-1, 4)
    seen = (rows[:, :3] @ points.T.astype(np.float32) + rows[:, 3:]).reshape(-1, 3, len(points))
    cells = (seen[:, :2] / np.maximum(seen[:, 2:], 1e-3)).clip(0, size - 1).astype(np.intp)
    return cells[:, 0] * size + cells[:, 1], seen[:, 2]
