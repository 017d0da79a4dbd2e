"""Rigid motions and similarities as 4 x 4 matrices, frames, and distances between poses."""

from typing import Any, NamedTuple

import numpy as np

# Takes a vector to the matrix of its cross product.
_CROSS = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)


def as_matrix(linear: np.ndarray, shift: np.ndarray | float = 0.0) -> np.ndarray:
    """Works on stacks too."""
    matrix = np.zeros((*linear.shape[:-2], 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = linear, shift, 1
    return matrix


def moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def scale_of(matrix: np.ndarray) -> float:
    return float(np.cbrt(np.linalg.det(matrix[:3, :3])))


def rotation_about(vectors: np.ndarray) -> np.ndarray:
    """Rodrigues' formula: the rotation about each vector, by its length in radians."""
    angles = np.sqrt((vectors * vectors).sum(axis=-1) + 1e-300)[..., None, None]
    cross = (vectors @ _CROSS).reshape(*vectors.shape, 3) / angles
    return np.eye(3) + np.sin(angles) * cross + 2 * np.sin(angles / 2) ** 2 * cross @ cross


def rotation_between(starts: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The least rotation that takes each direction to `end`."""
    axes = np.cross(starts, end)
    sines = np.linalg.norm(axes, axis=-1, keepdims=True)
    # Opposite directions have no axis of their own; any across them will do.
    least = 1e-12 * np.linalg.norm(starts, axis=-1, keepdims=True) * np.linalg.norm(end)
    axes = np.where(sines > least, axes, np.cross(np.eye(3)[np.abs(end).argmin()], end))
    angles = np.arctan2(sines, (starts @ end)[..., None])
    return rotation_about(axes / np.linalg.norm(axes, axis=-1, keepdims=True).clip(1e-300) * angles)


def random_rotation(rng: np.random.Generator) -> np.ndarray:
    return closest_rotation(rng.normal(size=(3, 3)))


def closest_rotation(linear: np.ndarray) -> np.ndarray:
    """The proper rotation closest to each 3 x 3 matrix."""
    left, _, right = np.linalg.svd(linear)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def principal_axes(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the rising variances, and their axes as columns."""
    centre = points.mean(axis=0)
    spreads, axes = np.linalg.eigh((points - centre).T @ (points - centre) / len(points))
    return centre, spreads.clip(0), axes


def degrees_between(first: np.ndarray, second: np.ndarray) -> float:
    a, b = (closest_rotation(matrix[:3, :3]) for matrix in (first, second))
    return float(np.degrees(2 * np.arcsin(min(1.0, np.linalg.norm(a - b) / np.sqrt(8)))))


def fit_rigid(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None, scale: bool = False
) -> np.ndarray:
    """The least-squares motion of paired points (Kabsch; Umeyama with `scale`). Takes stacks."""
    weights = np.ones(source.shape[:-1]) if weights is None else weights + 1e-12
    weights = (weights / weights.sum(-1, keepdims=True))[..., None, :]
    start, end = weights @ source, weights @ target
    source, target = source - start, target - end
    covariance = (target.mT * weights) @ source
    linear = closest_rotation(covariance)
    if scale:
        spread = (weights @ source**2).sum(-1, keepdims=True)
        linear = linear * (linear * covariance).sum((-2, -1), keepdims=True) / spread
    return as_matrix(linear, (end - start @ linear.mT)[..., 0, :])


class Frame(NamedTuple):
    """Working there makes a method blind to the file's unit, and keeps map coordinates exact."""

    centre: np.ndarray  # (3,) in the file's coordinates
    unit: float  # in the file's unit

    def local(self, points: np.ndarray) -> np.ndarray:
        return (points - self.centre) / self.unit

    def world(self, points: np.ndarray) -> np.ndarray:
        return points * self.unit + self.centre

    @property
    def to_world(self) -> np.ndarray:
        return as_matrix(self.unit * np.eye(3), self.centre)


def world_pose(pose: np.ndarray, source: Frame, target: Frame) -> np.ndarray:
    """A pose between two normalised frames, as one between the files' coordinates. Takes stacks."""
    linear = pose[..., :3, :3] * (target.unit / source.unit)
    return as_matrix(linear, target.world(pose[..., :3, 3]) - linear @ source.centre)


def local_pose(transform: np.ndarray, source: Frame, target: Frame) -> np.ndarray:
    """The inverse of `world_pose`."""
    linear = transform[..., :3, :3]
    shift = target.local(linear @ source.centre + transform[..., :3, 3])
    return as_matrix(linear * (source.unit / target.unit), shift)


def adjoint(pose: np.ndarray) -> np.ndarray:
    """(6, 6) carries a twist from a similarity's source frame to its target's. Takes stacks."""
    linear = pose[..., :3, :3]
    rotation = linear / np.cbrt(np.linalg.det(linear))[..., None, None]
    matrix = np.zeros((*pose.shape[:-2], 6, 6))
    matrix[..., :3, :3], matrix[..., 3:, 3:] = rotation, linear
    matrix[..., 3:, :3] = np.cross(pose[..., :3, 3:], rotation, axis=-2)
    return matrix


class PoseDistance(NamedTuple):
    """How far two poses move a cloud apart, in RMS over `radius`: for a turn, about its angle."""

    spokes: np.ndarray  # (4, 4) the cloud's scaled axes and centre, which move as its points do
    radius: Any  # a float, or one for each of a stack of `spokes`
    side: int = 0  # 1 if the cloud is the target, which the inverses move

    @classmethod
    def of(cls, points: np.ndarray, side: int = 0, girth: float = 0.1) -> "PoseDistance":
        """`girth` keeps a rotation about a thin shape's long axis from passing for no change."""
        centre, spreads, axes = principal_axes(points)
        spokes = as_matrix(axes * np.sqrt(spreads + girth * spreads.sum()), centre)
        return cls(spokes, float(np.sqrt(spreads.sum() + 1e-9)), side)

    def apart(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Pose by pose."""
        return np.linalg.norm(self._embedded(first) - self._embedded(second), axis=-1) / self.radius

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(first, second) for every pair."""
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
        placed = (np.linalg.inv(poses) if self.side else poses)[..., :3, :] @ self.spokes
        return placed.reshape(*placed.shape[:-2], 12)


# Of rotations alone: the chord of their angle.
ROTATION_DISTANCE = PoseDistance(np.diag([1.0, 1, 1, 0]), np.sqrt(2))
