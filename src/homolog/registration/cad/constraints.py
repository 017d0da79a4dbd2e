"""What the caller's landmarks and vertical allow, for poses from the scan onto the model."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.rigid import as_matrix, fit_rigid, rotation_between
from homolog.geometry.twists import allowed_twists
from homolog.registration.cad.settings import SETTINGS
from homolog.shape import Both


class Constraints(NamedTuple):
    """Each pair holds the scan's, then the model's, in their working frames."""

    landmarks: Both | None = None
    up: Both | None = None

    @property
    def twists(self) -> np.ndarray:
        return allowed_twists(axis=self.up and self.up[1])

    def allow(self, poses: np.ndarray) -> np.ndarray:
        """(poses,) bool. A pose that is a little tilted counts, since it can be levelled."""
        allowed = np.ones(len(poses), bool)
        if self.up is not None:
            allowed &= poses[:, :3, :3] @ self.up[0] @ self.up[1] > np.cos(SETTINGS.most_tilt)
        if self.landmarks is not None:
            least = self._misses(fit_rigid(*self.landmarks)[None], *self.landmarks)[0]
            allowed &= self._misses(poses, *self.landmarks) < 2 * least + SETTINGS.landmark_slack
        return allowed

    def levelled(self, poses: np.ndarray) -> np.ndarray:
        """Tilted about the scan's centre."""
        if self.up is None:
            return poses
        tilts = rotation_between(poses[:, :3, :3] @ self.up[0], self.up[1])
        return as_matrix(tilts @ poses[:, :3, :3], poses[:, :3, 3])

    @staticmethod
    def _misses(poses: np.ndarray, own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        placed = own @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
        return np.linalg.norm(placed - theirs, axis=2).mean(axis=1)
