"""Which places on a mesh the scan accounts for."""

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.sampling import sample_faces
from homolog.geometry.voxels import cell_keys, group
from homolog.inputs.prepared import Prepared
from homolog.registration.cad.model import signed_surface
from homolog.registration.compare.settings import SETTINGS
from homolog.registration.compare.states import Measurement, State

_NEIGHBOURS = 8
_SPARSEST = 4  # spacings: points thin out on slopes and with range, but one vouches for no more


class Footprint:
    """The part of the reference that some points of the scan lie over."""

    def __init__(self, measured: Measurement, chosen: np.ndarray) -> None:
        feet, self._spacing = measured.feet(chosen), measured.spacing
        rows = group(cell_keys(feet, measured.spacing / 8))[1]
        self._tree = KDTree(feet[rows], balanced_tree=False, compact_nodes=False)
        self._directions = measured.directions[chosen][rows]

    def covers(self, places: np.ndarray, normals: np.ndarray, slack: float = 0.0) -> np.ndarray:
        """Whether each lies in a usual gap between the feet, or no more than `slack` beyond."""
        tree, covered = self._tree, np.zeros(len(places), bool)
        if tree.n <= _NEIGHBOURS:
            return covered
        furthest = _SPARSEST * SETTINGS.seen_within * self._spacing + slack
        steps, partners = tree.query(places, 4, distance_upper_bound=furthest)
        near = np.isfinite(steps[:, 0])
        steps, partners = steps[near], partners[near].clip(max=tree.n - 1)
        reaches = tree.query(tree.data[partners[:, 0]], [_NEIGHBOURS + 1])[0]
        spacings = (reaches * np.sqrt(np.pi / _NEIGHBOURS) / self._spacing).clip(1, _SPARSEST)
        close = steps <= SETTINGS.seen_within * spacings * self._spacing + slack
        # The back of a thin wall is close to the front, and is not seen.
        close &= np.vecdot(self._directions[partners], normals[near, None]) > 0.5
        covered[near] = close.any(axis=1)
        return covered


def mesh_states(reference: Prepared, measured: Measurement) -> tuple[np.ndarray, np.ndarray]:
    """Places spread evenly over the mesh, and the `State` of each."""
    samples, normals = mesh_samples(reference)
    states = np.full(len(samples), State.UNSEEN, np.uint8)
    for state in (State.MISSING, State.SHARED):
        states[Footprint(measured, measured.states == state).covers(samples, normals)] = state
    return samples, states


def mesh_samples(reference: Prepared) -> tuple[np.ndarray, np.ndarray]:
    """Places spread evenly over its outer surface, and their normals."""

    def build() -> tuple[np.ndarray, np.ndarray]:
        surface, rng = signed_surface(reference), np.random.default_rng(0)
        assert surface.faces is not None
        samples = sample_faces(surface.vertices, surface.faces, SETTINGS.coverage_samples, rng)
        return samples, surface.offsets(samples).directions

    return reference.cached("coverage samples", build)
