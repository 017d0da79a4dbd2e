"""The points of a shape that AttPos sees, and the frame in which it sees them."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.normals import outliers
from homolog.geometry.rigid import Frame
from homolog.geometry.sampling import farthest_points, spread_sample

_BODY_SPACING = 0.8  # of n farthest-point samples on a body of area 1, times the root of n
_POOL = 16  # times the network's points: all that its samplings are drawn from


class Sampler:
    """Draws the network's points from one shape, again and again."""

    def __init__(self, points: np.ndarray, settings: dict[str, Any]) -> None:
        self.points, self.settings, count = points, settings, settings["points"]
        # Farthest points would be the outliers first.
        pool = inliers(points, count) if settings.get("normalise") else np.arange(len(points))
        if len(pool) > _POOL * count:
            pool = pool[farthest_points(points[pool], _POOL * count)]
        self.pool = pool

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, Frame]:
        """The indices of a sampling, and its frame."""
        sample = self.pool[spread_sample(self.points[self.pool], self.settings["points"], rng)]
        return sample, network_frame(self.points[sample], self.settings)

    def local(self, rng: np.random.Generator) -> np.ndarray:
        """A sampling in its own frame."""
        sample, frame = self.draw(rng)
        return frame.local(self.points[sample])


def inliers(points: np.ndarray, fewest: int) -> np.ndarray:
    """Indices of the points that lie on the surface, or of all if those are under `fewest`."""
    kept = np.flatnonzero(~outliers(points))
    return kept if len(kept) >= fewest else np.arange(len(points))


def network_frame(sample: np.ndarray, settings: dict[str, Any]) -> Frame:
    """The sample's centre and, for a model that normalises, about the root of the shape's area."""
    unit = 1.0
    if settings.get("normalise"):
        spacing = KDTree(sample).query(sample, [2])[0].mean()
        unit = float(spacing) * len(sample) ** 0.5 / _BODY_SPACING
    return Frame(area_centre(sample, settings["area_radius"] * unit), unit)


def area_centre(points: np.ndarray, radius: float) -> np.ndarray:
    """The mean, with each point weighed down by the number of points within `radius` of it."""
    crowd = KDTree(points).query_ball_point(points, radius, return_length=True)
    return np.average(points, 0, 1 / crowd)
