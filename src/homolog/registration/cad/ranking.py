"""Poses in the order in which they fit, and when one of them is clearly better than another."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.surface_fit import width_for
from homolog.registration.cad.settings import SETTINGS


class Ranking(NamedTuple):
    poses: np.ndarray  # (k, 4, 4) distinct, best first
    distances: np.ndarray  # (k, n) of the scan's points from the model, beyond the faces' sag
    width: float  # within which those distances are noise
    fit_width: float  # the same with the sag, as ICP needs it

    @property
    def apart(self) -> float:
        return apart(self.fit_width)

    @property
    def is_exact(self) -> bool:
        """Whether the scan is fine enough for single points to decide."""
        return self.width <= SETTINGS.exact_width

    def rows(self, chosen: np.ndarray | slice) -> "Ranking":
        return self._replace(poses=self.poses[chosen], distances=self.distances[chosen])

    def share_on(self, rows: np.ndarray | slice = slice(None)) -> float:
        """Of those points, on the model in the best pose."""
        return float(np.mean(self.distances[0, rows] < self.width))


def apart(width: float) -> float:
    return float(np.clip(SETTINGS.apart * width, SETTINGS.least_apart, SETTINGS.most_apart))


def beats(ours: np.ndarray, theirs: np.ndarray, width: float) -> bool:
    """A sign test on the points that are on the surface in one pose, and further in the other."""
    won, lost = wins_and_losses(ours, theirs, width)
    return won > SETTINGS.lead * lost and won - lost > SETTINGS.sigmas * (1 + (won + lost) ** 0.5)


def wins_and_losses(ours: np.ndarray, theirs: np.ndarray, width: float) -> tuple[int, int]:
    worse = theirs - ours
    # Where a bent part widens the noise, two poses share the bend, and differ by far less.
    least = min(max(width_for(np.abs(worse[:2000])), SETTINGS.least_step), 1.5 * width)
    won = np.count_nonzero((ours < width) & (worse > least))
    lost = np.count_nonzero((theirs < width) & (worse < -least))
    return int(won), int(lost)
