"""Poses to try: from the shapes' axes alone, and the near-symmetries of a pose that fits."""

import itertools

import numpy as np

from homolog.geometry.icp import ToField
from homolog.geometry.normals import frames_around
from homolog.geometry.rigid import as_matrix, rotation_about
from homolog.geometry.surface_fit import truncated_cost
from homolog.registration.cad.model import Model, distinct_axes
from homolog.registration.cad.scan import Scan
from homolog.registration.cad.settings import SETTINGS
from homolog.shape import Both

_AROUND = np.array([each for each in itertools.product((-1.0, 0, 1), repeat=3) if any(each)])


def axis_poses(model: Model, scan: Scan, up: Both | None) -> np.ndarray:
    """The scan's broad side along each axis of the model, at every heading, box upon box.

    With a vertical, that takes the place of both.
    """
    side, axes = (up[0], up[1][None]) if up else (scan.broadside, np.r_[model.axes, -model.axes])
    own, frames = frames_around(side[None])[0], frames_around(axes)
    count = SETTINGS.headings * (3 if up else 1)
    headings = np.outer(np.linspace(0, 2 * np.pi, count, endpoint=False), (0, 0, 1))
    turns = (frames.mT[:, None] @ rotation_about(headings) @ own).reshape(-1, 3, 3)
    ends = np.quantile(turns @ scan.points[:300].T, (0.02, 0.98), axis=2)
    middle = np.quantile(model.samples, (0.02, 0.98), axis=0).mean(axis=0)
    return as_matrix(turns, middle - ends.mean(axis=0))


def near_symmetries(
    model: Model, samples: np.ndarray, pose: np.ndarray, width: float
) -> np.ndarray:
    """The poses along turns and slides of `pose` at which the samples come back to the surface."""
    costs, found, term = [], [], ToField(model.grid, samples)
    for motions in _sweeps(model, term, pose, width):
        cost = truncated_cost(term.distances(motions @ pose), width)
        lowest = (cost <= np.roll(cost, 1)) & (cost < np.roll(cost, -1))
        lowest[cost.argmin()] = True
        costs.append(cost[lowest])
        found.append(motions[lowest])
    best = np.argsort(np.concatenate(costs), kind="stable")[: SETTINGS.sweep_poses]
    # The far side of a thin wall fits nearly as well as the near one.
    through = as_matrix(np.tile(np.eye(3), (len(_AROUND), 1, 1)), model.thickness * _AROUND)
    return np.concatenate([np.concatenate(found)[best], through]) @ pose


def _sweeps(model: Model, term: ToField, pose: np.ndarray, width: float) -> list[np.ndarray]:
    hessian = term.undamped(pose[None], width)[0, :6, :6]
    # With each turn goes the shift that best keeps the scan on the model, which places its axis.
    shifts = -np.linalg.solve(hessian[3:, 3:] + np.eye(3), hessian[3:, :3])
    loosest = np.linalg.eigh(hessian[:3, :3] + hessian[:3, 3:] @ shifts)[1][:, 0]
    count = int(SETTINGS.sweep_steps * SETTINGS.sweep_width / width)
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    sweeps = []
    for axis in distinct_axes(np.vstack([model.axes, loosest])):
        steps = angles if abs(axis @ loosest) > 0.99 else angles[::3]
        turns = rotation_about(np.outer(steps, axis))
        over = rotation_about(np.pi * frames_around(axis[None])[0, 0])
        sweeps += [as_matrix(turns), as_matrix(turns @ over)]
    turns, centre = rotation_about(np.outer(angles, loosest)), np.cross(loosest, shifts @ loosest)
    sweeps.append(as_matrix(turns, centre - turns @ centre))
    slides = np.arange(-1, 1, width / 2)
    for axis in np.linalg.eigh(hessian[3:, 3:])[1].T[:2]:
        sweeps.append(as_matrix(np.tile(np.eye(3), (len(slides), 1, 1)), np.outer(slides, axis)))
    return sweeps
