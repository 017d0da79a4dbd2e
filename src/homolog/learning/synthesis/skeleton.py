"""Grow a skinned mesh around a skeleton of tapered, flattened limbs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components
from skimage.measure import marching_cubes

from homolog.geometry.graphs import mesh_graph
from homolog.geometry.mesh import unit, used_part
from homolog.learning.synthesis.rig import Rig, loose_joints, neighbour_means, skin_weights

X, Y, Z = np.eye(3)

_CELLS = 100  # along the longest side
_MIRROR = np.array([-1.0, 1.0, 1.0])


class Bone(NamedTuple):
    name: str
    parent: int
    head: np.ndarray
    tail: np.ndarray
    radii: tuple[float, float]  # at the head and at the tail
    squash: np.ndarray  # the direction in which it is thin; length 0 is round and near 1 flat
    freedom: np.ndarray  # how far its joint bends about each axis, in radians
    present: bool  # if not, it only marks the place of a part that relatives have

    def around(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far along the bone each point is, from 0 to 1, and its offset from there."""
        offsets, step = points - self.head, self.tail - self.head
        along = np.clip(offsets @ step / (step @ step), 0, 1)
        return along, offsets - along[..., None] * step

    def radius(self, along: np.ndarray) -> np.ndarray:
        return self.radii[0] + along * (self.radii[1] - self.radii[0])


@dataclass
class Skeleton:
    variety: float  # these three are as in `Rig`
    bilateral: bool = True
    handed: bool = False
    floors: tuple[float, ...] = ()  # a capture of it ends at one of these heights
    bones: list[Bone] = field(default_factory=list)
    twins: dict[int, int] = field(default_factory=dict)  # each left bone's right one

    def limb(
        self,
        parent: int,
        start: ArrayLike,
        steps: ArrayLike,
        radii: ArrayLike,
        freedom: ArrayLike,
        squash: ArrayLike = (0, 0, 0),
        paired: bool = False,
        names: Sequence[str] = (),
        present: bool = True,
    ) -> int:
        """Add a chain of bones, and its mirror image if `paired`. Returns the chain's last bone."""
        path = np.cumsum(np.vstack([np.asarray(start), np.asarray(steps)]), axis=0)
        widths = np.asarray(radii, float)
        bend = np.broadcast_to(np.asarray(freedom, float), 3)
        for side, flip in [(".R", _MIRROR), (".L", 1.0)] if paired else [("", 1.0)]:
            last = self.twins.get(parent, parent) if side == ".R" else parent
            for index in range(len(path) - 1):
                head, tail = path[index : index + 2] * flip
                name = names[index] + side if names else ""
                ends = (widths[index], widths[index + 1])
                thin = np.asarray(squash) * flip
                self.bones.append(Bone(name, last, head, tail, ends, thin, bend, present))
                last = len(self.bones) - 1
                if side == ".L":
                    self.twins[last] = last - (len(path) - 1)
        return last

    def tip(self, bone: int) -> np.ndarray:
        return self.bones[bone].tail

    def rig(self) -> Rig:
        vertices, faces, cell = self._surface()
        smooth = neighbour_means(vertices, faces)
        vertices = smooth @ vertices
        gaps = np.stack([_distance(vertices, bone, cell) for bone in self.bones], 1)
        gaps[:, [not bone.present for bone in self.bones]] = np.inf
        weights = np.exp((gaps.min(1, keepdims=True) - gaps) / (0.6 * cell))
        weights /= weights.sum(1, keepdims=True)
        for _ in range(4):
            weights = smooth @ weights
        parents = np.array([bone.parent for bone in self.bones])
        poser = loose_joints(parents, np.array([bone.freedom for bone in self.bones]))
        joints = np.array([[bone.head for bone in self.bones]])
        builds = vertices[None].astype(np.float32)
        skin, names = skin_weights(weights), tuple(bone.name for bone in self.bones)
        rig = Rig(builds, joints, faces, parents, skin, poser, self.variety, self.bilateral)
        extents = vertices[:, 1] > np.array(self.floors)[:, None] if self.floors else None
        return replace(rig, extents=extents, handed=self.handed, names=names)

    def _surface(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The largest piece of the limbs' smooth union, and the grid's step."""
        bones = [bone for bone in self.bones if bone.present]
        ends = np.array([[bone.head, bone.tail] for bone in bones])
        radii = np.array([max(bone.radii) for bone in bones])[:, None]
        lows, highs = ends.min(1) - radii, ends.max(1) + radii
        cell = float((highs.max(0) - lows.min(0)).max() / _CELLS)
        origin = lows.min(0) - 5 * cell
        blend = 1.5 * cell
        grid = np.full(((highs.max(0) - origin) / cell).astype(int) + 7, 4 * cell, np.float32)
        for bone, low, high in zip(bones, lows, highs, strict=True):
            first, last = ((low - origin) / cell - 3), ((high - origin) / cell + 5)
            box = tuple(slice(int(a), int(b)) for a, b in zip(first, last, strict=True))
            places = np.moveaxis(np.mgrid[box], 0, -1).astype(np.float32) * cell + origin
            old, new = grid[box], _distance(places, bone, cell)
            overlap = np.maximum(blend - np.abs(old - new), 0)
            grid[box] = np.minimum(old, new) - overlap**2 / (4 * blend)
        vertices, faces, _, _ = marching_cubes(grid, 0.0)
        piece = connected_components(mesh_graph(vertices, faces))[1]
        largest = piece[faces[:, 0]] == np.bincount(piece).argmax()
        kept, faces = used_part(faces[largest], len(vertices))
        return vertices[kept] * cell + origin, faces, cell


def _distance(points: np.ndarray, bone: Bone, cell: float) -> np.ndarray:
    """Roughly the signed distance to the bone's skin, which is never thinner than the grid."""
    along, offsets = bone.around(points)
    radius = np.maximum(bone.radius(along), cell)
    thickness = np.maximum(radius * (1 - np.linalg.norm(bone.squash)), 0.9 * cell)
    height = (offsets @ unit(bone.squash.astype(float))) ** 2
    wide = np.maximum(np.einsum("...i,...i", offsets, offsets) - height, 0) + 1e-12
    level = np.sqrt(wide / radius**2 + height / thickness**2)
    return level * (level - 1) / np.sqrt(wide / radius**4 + height / thickness**4)
