"""What speaks for each of the leading poses on a mesh: the inputs of their calibrated odds.

A depth camera's errors come in waves, so no single point decides. What counts is how the poses'
costs compare, and whether the scan shows what the model would show from its side.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.normals import frames_around
from homolog.geometry.rigid import moved
from homolog.geometry.surface_fit import truncated_cost
from homolog.geometry.voxels import cell_keys, group
from homolog.registration.cad.model import Model
from homolog.registration.cad.ranking import Ranking, wins_and_losses
from homolog.registration.cad.scan import Scan

_POINTS = 2000
_TELLING = 500  # the first samples, which are mostly on walls, edges and boundaries
_FACING = 0.5  # the cosine above which a sensor sees a face
_PIXEL, _BEHIND = 0.08, 0.2  # of the depth image that finds the hidden faces


class Fit(NamedTuple):
    """Of one pose. Each grows as the pose gets better, or as it gets worse."""

    cost: float  # logarithms
    telling_cost: float
    wide_cost: float  # out to three widths
    tilt: float  # between the scan's normals and the faces'
    missing: float  # of what the model shows to that side
    inside: float  # the share of the scan that is deep in the material
    outside: float
    one_sided: float  # the length of the faces' mean normal under the scan
    sinking: float  # of the model into the support
    floating: float


def features(model: Model, scan: Scan, found: Ranking) -> np.ndarray:
    """(poses, features): the pose's fit, its lead over the best other pose, and the scan's kind."""
    tree, faces = KDTree(scan.points[: 5 * _POINTS]), model.grid.closest(model.samples)[2]
    fits = np.array([_fit(model, scan, found.width, pose, tree, faces) for pose in found.poses])
    count, leads = len(fits), np.ones((len(fits), 6))
    for row in range(count if count > 1 else 0):
        others = np.delete(np.arange(count), row)
        leads[row, :5] = (fits[others, :5].min(axis=0) - fits[row, :5]).clip(-1, 1)
        tests = (
            wins_and_losses(found.distances[row], found.distances[k], found.width) for k in others
        )
        leads[row, 5] = min((won - lost) / (won + lost + 5) for won, lost in tests)
    radius = np.linalg.norm(scan.points[:_POINTS].std(axis=0))
    relief = np.linalg.eigvalsh(scan.normals[:_POINTS].T @ scan.normals[:_POINTS])
    lengths = (
        found.width,
        scan.noise + 0.02 * scan.spacing,
        radius,
        len(scan.points) * scan.spacing**2 / model.area,
    )
    kind = np.r_[
        np.log(lengths), np.sqrt(relief[:2].clip(0) / relief.sum()), scan.support is not None
    ]
    return np.c_[fits, leads, np.tile(kind, (count, 1))]


def _fit(
    model: Model, scan: Scan, width: float, pose: np.ndarray, tree: KDTree, sampled: np.ndarray
) -> Fit:
    """`sampled` are the faces of the model's samples."""
    points = np.r_[scan.samples[:_TELLING], scan.points[:_POINTS]]
    telling, distances = np.split(
        model.clearances(points, pose[None])[1][0], [len(scan.samples[:_TELLING])]
    )
    _, directions, faces = model.grid.closest(moved(points, pose))
    normals = model.normals[faces]
    turned = scan.normals[: len(telling)] @ pose[:3, :3].T
    tilt = 1 - np.abs(np.vecdot(turned, normals[: len(telling)])).mean()
    normals, below = normals[len(telling) :], (np.vecdot(directions, normals) < 0)[len(telling) :]
    side, off = normals[distances < width].sum(axis=0) / len(normals), distances > width
    shown = moved(_visible(model, sampled, side), np.linalg.inv(pose))
    limit = width + 2 * scan.spacing * np.sqrt(len(scan.points) / tree.n)
    missing = np.isinf(tree.query(shown, distance_upper_bound=limit)[0]).sum() / (len(shown) + 1)
    lowest = 0.0
    if scan.support is not None:
        lowest = scan.support.heights(moved(model.corners, np.linalg.inv(pose))).min()
    costs = [
        truncated_cost(*each)
        for each in ((distances, width), (telling, width), (distances, 3 * width))
    ]
    shares = np.sqrt([np.mean(off & below), np.mean(off & ~below)])
    standing = np.sqrt(np.clip([-lowest, lowest], 0, 0.3))
    return Fit(
        *np.log(np.r_[costs, tilt, missing + 0.02] + 1e-3), *shares, np.linalg.norm(side), *standing
    )


def _visible(model: Model, sampled: np.ndarray, side: np.ndarray) -> np.ndarray:
    """The model's samples that a distant sensor on that side sees well."""
    axes = frames_around(side[None] / (np.linalg.norm(side) + 1e-12))[0]
    local = model.samples @ axes.T
    pixels = group(cell_keys(local * (1, 1, 0), _PIXEL))[0]
    front = np.full(pixels.max() + 1, -np.inf)
    np.maximum.at(front, pixels, local[:, 2])
    return model.samples[
        (model.normals[sampled] @ axes[2] > _FACING) & (local[:, 2] > front[pixels] - _BEHIND)
    ]
