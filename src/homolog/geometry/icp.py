"""Robust iterative closest points on many poses at once: one loop, and two kinds of residual.

A term gives the normal equations of some poses. They are (poses, 8, 8) weighted sums of products
of: rotation (3), translation (3), log scale, residual. So they hold the Hessian, the gradient and
the cost, and those of two terms can be added.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.neighbours import Tree, closest
from homolog.geometry.rigid import as_matrix, rotation_about
from homolog.geometry.twists import RIGID

Setting = TypeVar("Setting")  # what a term needs to know of one step, such as a `Weighting`
Term = Callable[[np.ndarray, Setting], np.ndarray]
# For (n, 3) points: their distances, which may have a sign, and the directions in which those grow.
Field = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_MOST_GROWTH = 0.1  # logarithm, in one step: far from the fit, shrinking lowers every residual
_FIELD_DAMPING = 0.2  # in points: a twist that fewer constrain is left as it is
_BATCH = 1 << 16  # points at a time, which keeps the arrays in the cache


class Icp(Generic[Setting]):
    """The loop. A schedule that is a generator can look at the last step to choose the next."""

    def __init__(self, term: Term[Setting], poses: np.ndarray, twists: np.ndarray = RIGID) -> None:
        self.term, self.twists = term, twists
        self.poses = self.previous = poses
        self.equations = np.zeros((len(poses), 8, 8))  # at `previous`

    def run(self, schedule: Iterable[Setting]) -> np.ndarray:
        for setting in schedule:
            self.equations = self.term(self.poses, setting)
            self.previous, self.poses = self.poses, self.stepped()
        return self.poses

    def stepped(self) -> np.ndarray:
        return step(self.poses, self.equations, self.twists)


def step(poses: np.ndarray, equations: np.ndarray, twists: np.ndarray = RIGID) -> np.ndarray:
    """One Gauss-Newton step within `twists`. What the points do not fix is left alone."""
    hessians = twists @ equations[:, :7, :7] @ twists.T
    damping = (1e-7 * np.einsum("pii->p", hessians)[:, None, None] + 1e-9) * np.eye(len(twists))
    change = -np.linalg.solve(hessians + damping, twists @ equations[:, :7, 7:])[..., 0] @ twists
    growth = np.exp(change[:, 6].clip(-_MOST_GROWTH, _MOST_GROWTH))[:, None, None]
    return as_matrix(rotation_about(change[:, :3]) * growth, change[:, 3:6]) @ poses


def support(equations: np.ndarray) -> np.ndarray:
    """(poses,) the sum of the pairs' weights."""
    return np.einsum("pii->p", equations[:, 3:6, 3:6])


def noise(equations: np.ndarray) -> np.ndarray:
    """(poses,) the weighted root mean square of the residuals."""
    return np.sqrt(equations[:, 7, 7] / (support(equations) + 1e-12))


class OrientedPoints(NamedTuple):
    points: np.ndarray
    normals: np.ndarray
    flatness: np.ndarray  # 1 where the normal is sure


class Side(NamedTuple):
    """One of two clouds: the samples that look for partners, and the points that can be found."""

    samples: OrientedPoints
    tree: Tree


class Weighting(NamedTuple):
    width: float  # of the Geman-McClure weight on the point-to-plane residual
    max_distance: float  # between partners, where Tukey's weight falls to 0
    point_weight: float = 0.0  # how much an offset along the surface counts; 1 is point to point


class OneWay:
    """Residuals from samples to their closest points. `backward`: the samples are the target's."""

    def __init__(self, samples: OrientedPoints, tree: Tree, backward: bool = False) -> None:
        self.samples, self.tree, self.backward = samples, tree, backward
        self._partners = np.empty((0, 0), np.int64)  # the last ones make the next search quick

    def __call__(self, poses: np.ndarray, weighting: Weighting) -> np.ndarray:
        if len(self._partners) != len(poses):
            self._partners = np.full((len(poses), len(self.samples.points)), -1)
        sums = np.zeros((len(poses), 8, 8))
        into = np.linalg.inv(poses) if self.backward else poses
        search = self.samples, self.tree, self._partners, self.backward
        _add_closest_points(*search, poses, into, weighting, np.empty(8), sums)
        return sums


class TwoWay:
    """Each cloud's samples look for partners in the other."""

    def __init__(self, source: Side, target: Side) -> None:
        self._forward = OneWay(source.samples, target.tree)
        self._backward = OneWay(target.samples, source.tree, backward=True)

    def __call__(self, poses: np.ndarray, weighting: Weighting) -> np.ndarray:
        return self._forward(poses, weighting) + self._backward(poses, weighting)


@dataclass(frozen=True)
class ToField:
    """Residuals from points to a surface that is given as a distance field."""

    field: Field
    points: np.ndarray

    def __call__(self, poses: np.ndarray, width: float) -> np.ndarray:
        return self.undamped(poses, width) + _FIELD_DAMPING * np.eye(8)

    def undamped(self, poses: np.ndarray, width: float) -> np.ndarray:
        """With Tukey's weight, which falls to 0 at `width`."""
        sums, done = np.zeros((len(poses), 8, 8)), 0
        for placed in self._batches(poses):
            own = sums[done : done + len(placed)]
            _add_field(placed, *self.field(placed.reshape(-1, 3)), width, np.empty(8), own)
            done += len(placed)
        return sums + np.triu(sums, 1).mT

    def distances(self, poses: np.ndarray) -> np.ndarray:
        """(poses, points) without a sign."""
        found = [self.field(placed.reshape(-1, 3))[0] for placed in self._batches(poses)]
        return np.abs(np.concatenate(found)).reshape(len(poses), len(self.points))

    def _batches(self, poses: np.ndarray) -> Iterator[np.ndarray]:
        size = max(_BATCH // max(len(self.points), 1), 1)
        for start in range(0, len(poses), size):
            some = poses[start : start + size]
            yield self.points @ some[:, :3, :3].mT + some[:, None, :3, 3]


@helper
def carried(pose: np.ndarray, vector: np.ndarray, weight: float) -> tuple[float, float, float]:
    """`weight` is 1 for a point and 0 for a direction."""
    x, y, z = vector[0], vector[1], vector[2]
    return (
        pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3] * weight,
        pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3] * weight,
        pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3] * weight,
    )


@kernel
def _add_closest_points(
    samples: OrientedPoints,
    tree: Tree,
    partners: np.ndarray,
    backward: bool,
    poses: np.ndarray,
    into: np.ndarray,
    weighting: Weighting,
    row: np.ndarray,
    sums: np.ndarray,
) -> None:
    for number in range(len(poses)):
        pose, total = poses[number], sums[number]
        for sample in range(len(samples.points)):
            x, y, z = carried(into[number], samples.points[sample], 1.0)
            partner, square = closest(
                tree, x, y, z, weighting.max_distance, partners[number, sample]
            )
            partners[number, sample] = partner
            if partner < 0:
                continue
            normal, fixed = samples.normals[sample], tree.points[partner]
            if backward:
                x, y, z = carried(pose, fixed, 1.0)
                nx, ny, nz, fixed = normal[0], normal[1], normal[2], samples.points[sample]
            else:
                nx, ny, nz = carried(pose, normal, 0.0)
            dx, dy, dz = x - fixed[0], y - fixed[1], z - fixed[2]
            residual = (nx * dx + ny * dy + nz * dz) / weighting.width
            weight = ((1 - square / weighting.max_distance**2) / (1 + residual * residual)) ** 2
            flatness = samples.flatness[sample]
            loose = weight * weighting.point_weight * (2 - flatness)
            for axis in range(4 if weighting.point_weight > 0 else 1):
                share = weight * flatness * (1 - weighting.point_weight)
                if axis:
                    nx, ny, nz, share = (
                        1.0 * (axis == 1),
                        1.0 * (axis == 2),
                        1.0 * (axis == 3),
                        loose,
                    )
                row[0], row[1], row[2] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
                row[3], row[4], row[5] = nx, ny, nz
                row[6], row[7] = x * nx + y * ny + z * nz, dx * nx + dy * ny + dz * nz
                for first in range(8):
                    value = share * row[first]
                    for second in range(8):
                        total[first, second] += value * row[second]


@kernel
def _add_field(
    placed: np.ndarray,
    distances: np.ndarray,
    directions: np.ndarray,
    width: float,
    row: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fills the upper triangle of each pose's sums."""
    count = placed.shape[1]
    for pose in range(len(placed)):
        total = sums[pose]
        for sample in range(count):
            at = pose * count + sample
            if not abs(distances[at]) < width:
                continue
            weight = (1 - (distances[at] / width) ** 2) ** 2
            x, y, z = placed[pose, sample, 0], placed[pose, sample, 1], placed[pose, sample, 2]
            nx, ny, nz = directions[at, 0], directions[at, 1], directions[at, 2]
            row[0], row[1], row[2] = y * nz - z * ny, z * nx - x * nz, x * ny - y * nx
            row[3], row[4], row[5] = nx, ny, nz
            row[6], row[7] = x * nx + y * ny + z * nz, distances[at]
            for first in range(8):
                value = weight * row[first]
                for second in range(first, 8):
                    total[first, second] += value * row[second]
