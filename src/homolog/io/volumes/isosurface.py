"""Closed surfaces around voxels, in their indices, with faces that look outward."""

import numpy as np
from scipy import sparse

from homolog.io.extras import require

Mesh = tuple[np.ndarray, np.ndarray]

_ROUNDS, _STEPS = 20, (0.6, -0.62)  # of Taubin's smoothing (1995), which keeps the volume
_SLACK = 0.4  # of a voxel; under a half, so that a thread one voxel thick keeps some width


def around_mask(mask: np.ndarray) -> Mesh:
    """Without the voxels' steps. Blurring the mask would do that too, but erase thin bone."""
    # Exactly half way, the cubes could not tell whether two voxels that share an edge are joined.
    start, faces = _marched(np.pad(mask, 1).astype(np.float32), 0.499)
    ends = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    links = sparse.csr_array((np.ones(faces.size, np.float32), ends), (len(start),) * 2)
    links.data /= links.sum(1).repeat(np.diff(links.indptr))
    points, low, high = start.copy(), start - _SLACK, start + _SLACK
    for _ in range(_ROUNDS):
        for step in _STEPS:
            points += step * (links @ points - points)
        points.clip(low, high, out=points)
    return points, faces


def above_level(values: np.ndarray, level: float) -> Mesh:
    """Around the grey values from `level` up, placed between the voxels by interpolation."""
    field = np.nan_to_num(values.astype(np.float32) - np.float32(level), nan=-1.0)
    field = np.pad(field, 1, "edge")
    # A voxel right at the level would put several vertices in one place.
    field[field == 0] = 1e-3 * np.abs(field[field != 0]).min(initial=1)
    for axis in range(3):  # closes it half a voxel beyond the border
        sides = np.moveaxis(field, axis, 0)
        sides[[0, -1]] = -np.abs(sides[[0, -1]])
    return _marched(field, 0.0)


def _marched(padded: np.ndarray, level: float) -> Mesh:
    measure = require("skimage.measure", "volumes", "making a surface from voxels")
    points, faces, *_ = measure.marching_cubes(padded, level, gradient_direction="ascent")
    return points - 1, faces
