"""How far apart two poses of a pair of clouds are."""

import numpy as np

from homolog.geometry.rigid import as_matrix, principal_axes


def spokes_of(points: np.ndarray) -> tuple[np.ndarray, float]:
    """(4, 4) a cloud's scaled axes and centre, which move as its points do; and its radius."""
    centre, spreads, axes = principal_axes(points)
    # The floor keeps a turn about a thin shape's long axis from passing for no change.
    spokes = as_matrix(axes * np.sqrt(spreads + 0.1 * spreads.sum()), centre)
    return spokes, float(np.sqrt(spreads.sum() + 1e-9))


class PoseDistance:
    """How far two poses move the smaller cloud apart, in its radii: for a turn, about its angle."""

    def __init__(self, source: np.ndarray, target: np.ndarray) -> None:
        self.smaller = int(len(source) > len(target))
        self._spokes, self.radius = spokes_of((source, target)[self.smaller])

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        a, b = (self._embedded(poses) for poses in (first, second))
        squares = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
        return np.sqrt(squares.clip(0)) / self.radius

    def distinct(self, poses: np.ndarray, gap: float) -> np.ndarray:
        """The indices of the poses that have no earlier one within `gap`."""
        close, free, kept = self.between(poses, poses) < gap, np.ones(len(poses), bool), []
        for index in range(len(poses)):
            if free[index]:
                kept.append(index)
                free &= ~close[index]
        return np.array(kept, int)

    def _embedded(self, poses: np.ndarray) -> np.ndarray:
        poses = np.linalg.inv(poses) if self.smaller else poses
        return (poses[:, :3] @ self._spokes).reshape(-1, 12)
