"""A cloud's convex outline: the planes that bound it, and laying two outlines together."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.rigid import principal_axes
from homolog.geometry.sampling import even_directions

OUTWARD = np.ascontiguousarray((even_directions(64) * (1, 1, -1)).T)  # (3, 64)


def hull_planes(points: np.ndarray) -> np.ndarray:
    """(4, 64) outward normals, and how far along each the points reach. They lie about 1 apart."""
    # Along the cloud's own axes, so that a flat cloud gets a flat hull however it is turned.
    _, spreads, axes = principal_axes(points)
    outward = axes @ (OUTWARD / np.sqrt(spreads + 1)[:, None])
    outward /= np.linalg.norm(outward, axis=0)
    return np.vstack([outward, (outward.T @ points.T).max(axis=1)]).astype(np.float32)


class Outlines(NamedTuple):
    """Two clouds of one density, whose outlines agree in the directions where neither is cut.

    An outline is the support function, softened over `softness` so that no one point decides it.
    """

    source: np.ndarray
    target: np.ndarray
    softness: float = 0.4

    def gaps(self, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(poses, 64) how much further the source reaches; then where, and in which directions."""
        outward = (principal_axes(self.target)[2] @ OUTWARD).T
        reach, places = self._support(self.source, outward @ poses[:, :3, :3])
        gaps = reach + poses[:, :3, 3] @ outward.T - self._support(self.target, outward)[0]
        return gaps, places @ poses[:, :3, :3].mT + poses[:, None, :3, 3], outward

    def equations(self, poses: np.ndarray, width: float) -> np.ndarray:
        """A term of ICP. A direction counts less as the outlines' gap in it nears `width`."""
        gaps, places, outward = self.gaps(poses)
        rows = np.empty((*gaps.shape, 8))
        rows[..., :3], rows[..., 3:6] = np.cross(places, outward), outward
        rows[..., 6], rows[..., 7] = np.vecdot(places, outward), gaps
        rows /= 1 + (gaps[..., None] / width) ** 2
        return rows.mT @ rows

    def _support(self, points: np.ndarray, outward: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far the points reach in each direction, and where."""
        points = points.astype(np.float32)
        heights = (outward / self.softness).astype(np.float32) @ points.T
        top = heights.max(axis=-1, keepdims=True)
        heights -= top
        weights = np.exp(np.maximum(heights, -30, out=heights), out=heights)
        totals = weights.sum(axis=-1, keepdims=True)
        return self.softness * (top + np.log(totals))[..., 0], weights @ points / totals
