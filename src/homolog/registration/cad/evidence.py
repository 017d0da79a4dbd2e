"""What speaks for each of the leading poses on a mesh: the inputs of their calibrated odds.

A depth camera's errors come in waves, so no single point decides. What counts is how the poses'
costs compare, and whether the scan shows what the model would show from its side.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy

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
_COMPARED = 5
_PIXEL, _BEHIND = 0.08, 0.2  # of the depth image that finds the hidden faces


class Fit(NamedTuple):
    """Of one pose. The first `_COMPARED` are logarithms, and lower is better."""

    cost: float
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
    tree, faces = (
        scipy.spatial.KDTree(scan.points[: 5 * _POINTS]),
        model.grid.closest(model.samples)[2],
    )
    fits = np.array([_fit(model, scan, found.width, pose, tree, faces) for pose in found.poses])
    kind = np.tile(_kind(model, scan, found.width), (len(fits), 1))
    return np.c_[fits, _leads(fits[:, :_COMPARED], found), kind]


def _leads(costs: np.ndarray, found: Ranking) -> np.ndarray:
    """In each cost, and in a sign test. A pose that is alone has the greatest lead, 1."""
    count, distances = len(costs), found.distances
    leads = np.ones((count, _COMPARED + 1))
    for row in range(count if count > 1 else 0):
        others = np.delete(np.arange(count), row)
        leads[row, :-1] = (costs[others].min(axis=0) - costs[row]).clip(-1, 1)
        tests = (wins_and_losses(distances[row], distances[k], found.width) for k in others)
        leads[row, -1] = min((won - lost) / (won + lost + 5) for won, lost in tests)
    return leads


def _kind(model: Model, scan: Scan, width: float) -> np.ndarray:
    """How noisy and how large the scan is, how far it is from flat, and whether it had a table."""
    radius, normals = np.linalg.norm(scan.points[:_POINTS].std(axis=0)), scan.normals[:_POINTS]
    seen = len(scan.points) * scan.spacing**2 / model.area
    sizes = np.log([width, scan.noise + 0.02 * scan.spacing, float(radius), seen])
    relief = np.linalg.eigvalsh(normals.T @ normals).clip(0)
    return np.r_[sizes, np.sqrt(relief[:2] / relief.sum()), scan.support is not None]


def _fit(
    model: Model,
    scan: Scan,
    width: float,
    pose: np.ndarray,
    tree: scipy.spatial.KDTree,
    sampled: np.ndarray,
) -> Fit:
    """`sampled` are the faces of the model's samples."""
    back = np.linalg.inv(pose)
    telling, _, faced = _against(model, scan.samples[:_TELLING], pose)
    tilt = 1 - np.abs(np.vecdot(scan.normals[:_TELLING] @ pose[:3, :3].T, faced)).mean()
    distances, below, faced = _against(model, scan.points[:_POINTS], pose)
    side, off = faced[distances < width].sum(axis=0) / len(faced), distances > width

    shown = moved(_visible(model, sampled, side), back)
    limit = width + 2 * scan.spacing * np.sqrt(len(scan.points) / tree.n)
    missing = np.isinf(tree.query(shown, distance_upper_bound=limit)[0]).sum() / (len(shown) + 1)
    lowest = scan.support.heights(moved(model.corners, back)).min() if scan.support else 0.0

    costs = map(truncated_cost, (distances, telling, distances), (width, width, 3 * width))
    logarithms = np.log(np.array([*costs, tilt, missing + 0.02]) + 1e-3)
    shares = np.sqrt([np.mean(off & below), np.mean(off & ~below)])
    standing = np.sqrt(np.clip([-lowest, lowest], 0, 0.3))
    return Fit(*np.r_[logarithms, shares, np.linalg.norm(side), standing])


def _against(model: Model, points: np.ndarray, pose: np.ndarray) -> tuple[np.ndarray, ...]:
    """The points' clearances, whether each is in the material, and the normal of its face."""
    _, directions, faces = model.grid.closest(moved(points, pose))
    normals = model.normals[faces]
    return model.clearances(points, pose[None])[1][0], np.vecdot(directions, normals) < 0, normals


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
