"""RGM's way of making a pair of clouds from one object, and its true correspondences."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from homolog.geometry.rigid import moved

Disturbance = Literal["clean", "noise", "partial", "unseen"]
Random = np.random.Generator | np.random.RandomState

POINTS = 1024
TRUTH_RADIUS = 0.05


@dataclass(frozen=True, eq=False)
class RigidPair:
    source: np.ndarray
    target: np.ndarray
    transform: np.ndarray  # (4, 4), the true one
    twins: np.ndarray | None = None  # for clean data, each source point's copy in the target
    radius: float = TRUTH_RADIUS
    category: str = ""
    name: str = ""

    def true_matches(self) -> np.ndarray:
        """Each source point's partner in the target, or -1."""
        if self.twins is not None:
            return self.twins
        return pair_up(moved(self.source, self.transform), self.target, self.radius)


def published_pair(
    cloud: np.ndarray, protocol: Disturbance, number: int, count: int = POINTS
) -> RigidPair:
    """Test pair `number`. Each of its first three steps restarts the generator, as published."""
    if protocol == "clean":
        points = cloud[:count]
    else:
        points = choose(cloud, count, np.random.RandomState(number))
    return _disturbed(points, points, protocol, lambda: np.random.RandomState(number))


def random_pair(
    cloud: np.ndarray, protocol: Disturbance, rng: np.random.Generator, count: int = POINTS
) -> RigidPair:
    points = choose(cloud, count, rng)
    return _disturbed(points, points, protocol, lambda: rng)


def resampled_pair(
    source: np.ndarray, target: np.ndarray, protocol: Disturbance, rng: np.random.Generator
) -> RigidPair:
    """The protocol on two samplings of one object, in which no point need have a twin."""
    return replace(_disturbed(source, target, protocol, lambda: rng), twins=None)


def fragment_pair(source: np.ndarray, target: np.ndarray, rng: np.random.Generator) -> RigidPair:
    """The 3DMatch protocol, from two fragments in one frame."""
    pair = resampled_pair(choose(source, POINTS, rng), choose(target, POINTS, rng), "noise", rng)
    return replace(pair, radius=0.075)


def choose(cloud: np.ndarray, count: int, rng: Random) -> np.ndarray:
    return cloud[rng.choice(len(cloud), min(count, len(cloud)), replace=False)]


def _disturbed(
    source: np.ndarray, target: np.ndarray, protocol: Disturbance, restart: Callable[[], Random]
) -> RigidPair:
    rng = restart()
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_euler("XYZ", rng.uniform(0, np.pi / 4, 3)).as_matrix()
    motion[:3, 3] = rng.uniform(-0.5, 0.5, 3)
    source = moved(source, motion)
    if protocol in ("partial", "unseen"):
        rng = restart()
        source, target = _cropped(source, rng), _cropped(target, rng)
    if protocol != "clean":
        source, target = (
            p + rng.normal(0, 0.01, p.shape).clip(-0.05, 0.05) for p in (source, target)
        )
    target_order, source_order = rng.permutation(len(target)), rng.permutation(len(source))
    twins = np.argsort(target_order)[source_order] if protocol == "clean" else None
    return RigidPair(source[source_order], target[target_order], np.linalg.inv(motion), twins)


def _cropped(points: np.ndarray, rng: Random) -> np.ndarray:
    azimuth, z = rng.uniform(0, 2 * np.pi), rng.uniform(-1, 1)
    ring = np.sqrt(1 - z * z)
    height = points @ np.array([ring * np.cos(azimuth), ring * np.sin(azimuth), z])
    return points[height > np.percentile(height, 30)]


def pair_up(source: np.ndarray, target: np.ndarray, radius: float) -> np.ndarray:
    """One-to-one partners between two clouds in one frame, nearest first; -1 for none."""
    partner, taken = np.full(len(source), -1), np.zeros(len(target), bool)

    def join(rows: np.ndarray, columns: np.ndarray) -> None:
        partner[rows], taken[columns] = columns, True

    def mutual(rows: np.ndarray, columns: np.ndarray, limit: float) -> None:
        if len(rows) and len(columns):
            gap, ahead = KDTree(target[columns]).query(source[rows])
            behind = KDTree(source[rows]).query(target[columns])[1]
            agreed = (behind[ahead] == np.arange(len(rows))) & (gap < limit)
            join(rows[agreed], columns[ahead[agreed]])

    mutual(np.arange(len(source)), np.arange(len(target)), radius)
    # Where several want one point, the lowest index gets it: np.unique finds the first.
    gap, nearest = KDTree(target).query(source)
    rows = np.flatnonzero((partner < 0) & ~taken[nearest] & (gap < radius))
    columns, first = np.unique(nearest[rows], return_index=True)
    join(rows[first], columns)
    gap, nearest = KDTree(source).query(target)
    columns = np.flatnonzero(~taken & (partner[nearest] < 0) & (gap < radius))
    rows, first = np.unique(nearest[columns], return_index=True)
    join(rows, columns[first])
    mutual(np.flatnonzero(partner < 0), np.flatnonzero(~taken), 2 * radius)
    return partner
