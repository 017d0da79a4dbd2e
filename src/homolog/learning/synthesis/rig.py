"""A skinned mesh that gives endless bodies in one vertex order. Y is up and +Z is forward."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from homolog.geometry.graphs import mesh_graph
from homolog.geometry.mesh import unit

# Takes the rest joints (b, 3) and gives each bone's rotation from rest, in the world (b, 3, 3).
Poser = Callable[[np.random.Generator, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Rig:
    builds: np.ndarray  # (k, n, 3) rest shapes; a body blends two of them
    joints: np.ndarray  # (k, b, 3)
    faces: np.ndarray
    parents: np.ndarray  # (b,) parents come first; -1 marks a root
    weights: sparse.csr_array  # (n, b), rows sum to 1
    poser: Poser
    variety: float  # the deviation of the logarithm of a bone's length and girth
    bilateral: bool = True  # symmetric about x = 0 at rest
    extents: np.ndarray | None = None  # (e, n) which vertices a capture of it may have
    handed: bool = False  # its mirror image is another shape
    places: np.ndarray | None = None  # (n, 3) on a form of area 1 that it shares with relatives
    names: tuple[str, ...] = ()  # of the bones

    @cached_property
    def centres(self) -> np.ndarray:
        """(b, 3) the middle of the skin that each bone moves."""
        mass = self.weights.sum(0)[:, None]
        return (self.weights.T @ self.builds[0] + 1e-3 * self.joints[0]) / (mass + 1e-3)

    @cached_property
    def axes(self) -> np.ndarray:
        """(b, 3) the direction of each bone: towards its only child, or else its skin."""
        tips = self.centres.copy()
        for bone in range(len(tips)):
            children = np.flatnonzero(self.parents == bone)
            if len(children) == 1:
                tips[bone] = self.joints[0, children[0]]
        return unit(tips - self.joints[0])

    def restricted(self, vertices: np.ndarray) -> "Rig":
        """The same bodies at these vertices alone, without faces."""
        part = replace(
            self,
            builds=self.builds[:, vertices],
            weights=self.weights[vertices],
            faces=self.faces[:0],
            extents=None if self.extents is None else self.extents[:, vertices],
            places=None if self.places is None else self.places[vertices],
        )
        part.__dict__.update(centres=self.centres, axes=self.axes)
        return part

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """(n, 3) a body of random build in a random pose."""
        first, second = rng.integers(len(self.builds), size=2)
        share = float(rng.beta(0.3, 0.3))
        vertices = share * self.builds[first] + (1 - share) * self.builds[second]
        joints = share * self.joints[first] + (1 - share) * self.joints[second]
        linear = self.poser(rng, joints) @ self._stretches(rng)
        moved = joints.astype(float)
        for bone, parent in enumerate(self.parents):
            if parent >= 0:
                moved[bone] = moved[parent] + linear[parent] @ (joints[bone] - joints[parent])
        shifts = moved - (linear @ joints[..., None])[..., 0]
        blend = self.weights @ linear.reshape(-1, 9).astype(np.float32)
        return np.einsum("nij,nj->ni", blend.reshape(-1, 3, 3), vertices) + self.weights @ shifts

    def _stretches(self, rng: np.random.Generator) -> np.ndarray:
        """(b, 3, 3) changes of length and girth that vary smoothly along the body."""
        places = self.centres.copy()
        if self.bilateral:
            places[:, 0] = np.abs(places[:, 0])
        places /= np.ptp(places, axis=0).max() + 1e-9
        strength = self.variety * rng.uniform(0.2, 1.4)
        length, girth, width = (smooth_field(places, rng, 5.0) for _ in range(3))
        length, girth = np.exp(strength * length), np.exp(strength * (girth + 0.6 * rng.normal()))
        along = self.axes[:, :, None] * self.axes[:, None]
        stretches = length[:, None, None] * along + girth[:, None, None] * (np.eye(3) - along)
        stretches[:, 0] *= np.exp(0.5 * strength * width)[:, None]
        return stretches


def smooth_field(points: np.ndarray, rng: np.random.Generator, frequency: float) -> np.ndarray:
    """A random function of position with a deviation of about 1, in radians per unit length."""
    waves = rng.normal(0, frequency, (3, 8)).astype(np.float32)
    return np.cos(points.astype(np.float32) @ waves + rng.uniform(0, 7, 8).astype("f4")).sum(1) / 2


def chained(local: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """World rotations from each bone's rotation within its parent."""
    world = local.copy()
    for bone, parent in enumerate(parents):
        if parent >= 0:
            world[bone] = world[parent] @ local[bone]
    return world


def turns(vectors: np.ndarray) -> np.ndarray:
    """Rotation matrices from axes whose lengths are the angles."""
    return Rotation.from_rotvec(vectors).as_matrix()


def loose_joints(parents: np.ndarray, freedom: np.ndarray) -> Poser:
    """Bends each joint at random; `freedom` (b, 3) is the deviation about each axis in radians."""

    def pose(rng: np.random.Generator, joints: np.ndarray) -> np.ndarray:
        angles = rng.normal(size=freedom.shape)
        # A bone tends to bend as its parent does, so tails and necks curl.
        for bone, parent in enumerate(parents):
            if parent >= 0:
                angles[bone] = 0.87 * angles[bone] + 0.5 * angles[parent]
        return chained(turns(angles * freedom * rng.uniform(0.1, 1.3)), parents)

    return pose


def neighbour_means(vertices: np.ndarray, faces: np.ndarray) -> sparse.csr_array:
    """The matrix that replaces each vertex's value by the mean of its own and its neighbours'."""
    links = mesh_graph(vertices, faces).astype(bool) + sparse.eye_array(len(vertices))
    return sparse.csr_array(links / links.sum(1)[:, None])


def skin_weights(dense: np.ndarray) -> sparse.csr_array:
    """Weights without the negligible ones, summing to 1 at each vertex."""
    dense = np.where(dense > 0.02 * dense.max(1, keepdims=True), dense, 0)
    return sparse.csr_array((dense / dense.sum(1, keepdims=True)).astype(np.float32))
