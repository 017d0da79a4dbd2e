"""Two clouds at one voxel, described, and what the later stages need to know of them together."""

from dataclasses import dataclass

import numpy as np

from homolog.errors import InputError
from homolog.geometry.frame import local_pose, world_pose
from homolog.geometry.rigid import as_matrix, principal_axes
from homolog.registration.describe import SHARPNESS, Described, describe
from homolog.registration.evidence import Tallied, tallied
from homolog.registration.problem import Both, Problem
from homolog.registration.reduce import Cloud, Normalised, choose_voxel, downsample

_REFERENCES = 192  # samples that stand for a cloud in the background likelihood


def spokes_of(cloud: Cloud) -> tuple[np.ndarray, float]:
    """(4, 4) the cloud's scaled axes and centre, which move as its points do; and its radius."""
    centre, spreads, axes = principal_axes(cloud.points)
    # The floor keeps a turn about a thin shape's long axis from passing for no change.
    spokes = as_matrix(axes * np.sqrt(spreads + 0.1 * spreads.sum()), centre)
    return spokes, float(np.sqrt(spreads.sum() + 1e-9))


class PoseDistance:
    """How far two poses move the smaller cloud apart, in its radii: for a turn, about its angle."""

    def __init__(self, source: Cloud, target: Cloud) -> None:
        self.smaller = int(len(source.points) > len(target.points))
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


@dataclass(frozen=True, eq=False)
class DescribedPair:
    """A pose of the pair goes from the source's voxels to the target's."""

    problem: Problem
    sides: tuple[Described, Described]
    background: Both  # each sample's log-likelihood of a random sample of the other cloud
    tallied: tuple[Tallied, Tallied]
    distance: PoseDistance

    @property
    def clouds(self) -> tuple[Cloud, Cloud]:
        return self.sides[0].cloud, self.sides[1].cloud

    def in_files(self, poses: np.ndarray) -> np.ndarray:
        return world_pose(poses, self.clouds[0].frame, self.clouds[1].frame)

    def in_voxels(self, transforms: np.ndarray) -> np.ndarray:
        return local_pose(transforms, self.clouds[0].frame, self.clouds[1].frame)


def reduce_pair(problem: Problem, size: float = 1.0, finer: float = 1.0) -> tuple[Cloud, Cloud]:
    """The source is first enlarged by `size`; the voxel is divided by `finer`."""
    shapes = problem.normalised()
    voxel = problem.voxel or choose_voxel(shapes, size, finer)

    def cloud(side: int) -> Cloud:
        prepared, own = problem.shapes[side], (voxel / size, voxel)[side]
        if problem.voxel and size == 1:
            _check_voxel(shapes[side], prepared.name, voxel)
        return prepared.cached(("cloud", problem.seed, own), lambda: downsample(shapes[side], own))

    return problem.workers.both(cloud)


def describe_pair(problem: Problem, clouds: tuple[Cloud, Cloud]) -> DescribedPair:
    def described(side: int) -> Described:
        key = clouds[side], problem.model
        return problem.shapes[side].cached(key, lambda: describe(*key, problem.workers))

    return pair_up(*problem.workers.both(described), problem)


def pair_up(source: Described, target: Described, problem: Problem) -> DescribedPair:
    def facing(side: int) -> tuple[np.ndarray, Tallied]:
        own, other = (target, source) if side else (source, target)
        references = other.descriptors[:, other.cloud.shuffled[:_REFERENCES]]
        scores = own.descriptors[0] @ (SHARPNESS * np.concatenate(references).T)
        background = np.log(np.exp(scores, out=scores).mean(axis=1))
        return background, tallied(own, background)

    (a, first), (b, second) = problem.workers.both(facing)
    distance = PoseDistance(source.cloud, target.cloud)
    return DescribedPair(problem, (source, target), (a, b), (first, second), distance)


def _check_voxel(shape: Normalised, name: str, voxel: float) -> None:
    suited = max(shape.suited_voxel, shape.finest_voxel)
    least = max(0.5 * shape.spacing, shape.suited_voxel / 8)
    if not least <= voxel <= max(20 * shape.suited_voxel, 2 * suited):  # 20 leaves 7 samples
        fault = "small" if voxel < least else "large"
        raise InputError(
            f"{name}: voxel {voxel:g} is too {fault} for it; about {suited:.2g} would suit"
        )
