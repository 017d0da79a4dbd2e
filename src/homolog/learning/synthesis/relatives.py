"""Different bodies of one plan, as two aircraft or two birds are, and where their skins meet."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from homolog.geometry.mesh import unit
from homolog.geometry.rigid import rotation_between
from homolog.geometry.sampling import face_areas
from homolog.learning.synthesis.rig import Rig
from homolog.learning.synthesis.skeleton import Bone, Skeleton


@dataclass(frozen=True)
class Measures:
    """One relative's random numbers. At a `spread` of 0 all relatives get the same."""

    common: np.random.Generator
    own: np.random.Generator
    spread: float

    def __call__(self, low: float, high: float) -> float:
        mixed = (1 - self.spread**2) ** 0.5 * self.common.normal() + self.spread * self.own.normal()
        return low + (high - low) * float(ndtr(mixed))

    def chance(self, share: float) -> bool:
        return self(0, 1) < share


# The generator is the same for all relatives, and alone may decide which bones there are.
Plan = Callable[[np.random.Generator, Measures], Skeleton]


def relatives(plan: Plan, rng: np.random.Generator, count: int, spread: float) -> list[Rig]:
    """Each has a mesh of its own, whose `places` are on the first one's bones."""
    choices, measures = rng.integers(2**63, size=2)
    skeletons = [
        plan(np.random.default_rng(choices), Measures(np.random.default_rng(measures), rng, spread))
        for _ in range(count)
    ]
    rigs = [each.rig() for each in skeletons]
    first = rigs[0].builds[0]
    size = face_areas(first, rigs[0].faces).sum() ** 0.5
    return [
        replace(rig, places=(_carried(rig, own, skeletons[0]) - first.mean(0)) / size)
        for rig, own in zip(rigs, skeletons, strict=True)
    ]


def _carried(rig: Rig, own: Skeleton, other: Skeleton) -> np.ndarray:
    places, weights = np.zeros(rig.builds[0].shape), rig.weights.tocsc()
    for number, bones in enumerate(zip(own.bones, other.bones, strict=True)):
        entries = slice(*weights.indptr[number : number + 2])
        rows = weights.indices[entries]
        places[rows] += weights.data[entries, None] * _onto(rig.builds[0, rows], *bones)
    return places


def _onto(points: np.ndarray, bone: Bone, other: Bone) -> np.ndarray:
    """The points that lie as far along the other bone, and as far out in its widths."""
    along, offsets = bone.around(points)
    ratios = (other.radius(along) / bone.radius(along))[:, None]
    thin = unit(bone.squash.astype(float))
    flattening = (1 - np.linalg.norm(other.squash)) / (1 - np.linalg.norm(bone.squash))
    offsets = ratios * (offsets + (flattening - 1) * np.outer(offsets @ thin, thin))
    turn = rotation_between(bone.tail - bone.head, other.tail - other.head)
    return other.head + np.outer(along, other.tail - other.head) + offsets @ turn.T
