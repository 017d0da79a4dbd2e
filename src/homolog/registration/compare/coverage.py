"""How much of the reference the scan shows."""

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.sampling import sample_faces
from homolog.geometry.scatter import some_rows
from homolog.geometry.voxels import cell_keys, group
from homolog.inputs.prepared import Prepared
from homolog.registration.cad.model import signed_surface
from homolog.registration.compare.result import Measurement
from homolog.registration.compare.settings import SETTINGS

_NEIGHBOURS = 8


def seen_samples(reference: Prepared, measured: Measurement) -> tuple[np.ndarray, np.ndarray]:
    """Places on the reference, even by a mesh's area or a cloud's points, and which were seen."""
    samples, normals = reference.cached("coverage samples", lambda: _samples(reference))
    feet, directions = measured.feet, measured.directions[measured.on_part]
    rows, seen = group(cell_keys(feet, measured.spacing / 8))[1], np.zeros(len(samples), bool)
    if len(rows) <= _NEIGHBOURS:
        return samples, seen
    tree, directions = KDTree(feet[rows], balanced_tree=False), directions[rows]
    # Points thin out on slopes and with range, but a lone one does not vouch for a whole face.
    furthest = 4 * SETTINGS.seen_within * measured.spacing
    steps, partners = tree.query(samples, 4, distance_upper_bound=furthest)
    near = np.isfinite(steps[:, 0])
    steps, partners = steps[near], partners[near].clip(max=tree.n - 1)
    spacings = tree.query(tree.data[partners[:, 0]], [_NEIGHBOURS + 1])[0] * np.sqrt(
        np.pi / _NEIGHBOURS
    )
    close = steps <= SETTINGS.seen_within * spacings.clip(measured.spacing, 4 * measured.spacing)
    if normals is not None:  # the back of a thin wall is close to the front, and is not seen
        close &= np.vecdot(directions[partners], normals[near, None]) > 0.5
    seen[near] = close.any(axis=1)
    return samples, seen


def _samples(reference: Prepared) -> tuple[np.ndarray, np.ndarray | None]:
    vertices, faces = reference.shape.vertices, reference.shape.faces
    if faces is None:
        return vertices[some_rows(len(vertices), SETTINGS.coverage_samples)], None
    samples = sample_faces(vertices, faces, SETTINGS.coverage_samples, np.random.default_rng(0))
    return samples, signed_surface(reference).offsets(samples).directions
