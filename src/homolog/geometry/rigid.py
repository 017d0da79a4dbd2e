"""Rigid motions and similarities as 4 x 4 matrices."""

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
    axes = np.where(sines > 1e-12, axes, np.cross(np.eye(3)[np.abs(end).argmin()], end))
    angles = np.arctan2(sines, (starts @ end)[..., None])
    return rotation_about(axes / np.linalg.norm(axes, axis=-1, keepdims=True) * angles)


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
