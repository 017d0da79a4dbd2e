"""Two clouds at one voxel, described, and what the later stages need to know of them together."""

from dataclasses import dataclass, replace

import numpy as np

from homolog.geometry.rigid import PoseDistance, local_pose, world_pose
from homolog.registration.description import SHARPNESS, Described, describe
from homolog.registration.evidence import Tallied, tallied
from homolog.registration.problem import Problem
from homolog.registration.reduction import Cloud, Normalised, choose_voxel, downsample
from homolog.shape import Both, InputError

_REFERENCES = 192  # samples that stand for a cloud in the background likelihood


@dataclass(frozen=True, eq=False)
class DescribedPair:
    """A pose of the pair goes from the source's voxels to the target's."""

    problem: Problem
    sides: tuple[Described, Described]
    background: Both  # each sample's log-likelihood of a random sample of the other cloud
    tallied: tuple[Tallied, Tallied]
    distance: PoseDistance  # on the smaller cloud

    @property
    def smaller(self) -> int:
        return self.distance.side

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
        key = clouds[side], problem.model, problem.workers, 1 + side
        return problem.shapes[side].cached((*key[:2], side), lambda: describe(*key))

    return pair_up(described(0), described(1), problem)


def pair_up(source: Described, target: Described, problem: Problem) -> DescribedPair:
    source = replace(source, descriptors=source.descriptors[:1], arrows=source.arrows[:1])

    def facing(side: int) -> tuple[np.ndarray, Tallied]:
        own, other = (target, source) if side else (source, target)
        references = other.descriptors[:, other.cloud.shuffled[:_REFERENCES]]
        scores = (SHARPNESS * np.concatenate(references)) @ own.descriptors.mT
        background = np.log(np.exp(scores, out=scores).mean(axis=(0, 1)))
        return background, tallied(own, background)

    (a, first), (b, second) = problem.workers.both(facing)
    smaller = int(len(source.saliency) > len(target.saliency))
    distance = PoseDistance.of((source, target)[smaller].cloud.points, smaller)
    return DescribedPair(problem, (source, target), (a, b), (first, second), distance)


def _check_voxel(shape: Normalised, name: str, voxel: float) -> None:
    suited = max(shape.suited_voxel, shape.finest_voxel)
    least = max(0.5 * shape.spacing, shape.suited_voxel / 8)
    if not least <= voxel <= max(20 * shape.suited_voxel, 2 * suited):  # 20 leaves 7 samples
        fault = "small" if voxel < least else "large"
        advice = f"about {suited:.2g} would suit"
        raise InputError(f"{name}: voxel {voxel:g} is too {fault} for it; {advice}")
