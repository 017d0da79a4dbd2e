"""The rotations that map a mesh onto itself, found from the mesh alone.

Each keeps the surface's centre, which is the model's origin, and its second moments.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from homolog.geometry.icp import Icp, ToField
from homolog.geometry.normals import frames_around
from homolog.geometry.rigid import (
    ROTATION_DISTANCE,
    PoseDistance,
    as_matrix,
    closest_rotation,
    rotation_about,
)
from homolog.geometry.surface_fit import truncated_cost
from homolog.geometry.twists import RIGID
from homolog.registration.cad.model import Model
from homolog.registration.cad.settings import SETTINGS

_SAME_MOMENTS = 0.01  # of their trace: what cutting a curve into other facets changes
_ODD_ANGLES = np.array([0.7, 1.9, 2.9])  # no part has all three as steps
_MOST_STEPS = 200  # to a turn, such as a gear's teeth
_REPEATS = 2, 5, 11, 23
_FLIPS = 12  # the likeliest axes across another, which are refined and tested
_SAME_ROTATION = 0.02  # radians


class Symmetries(NamedTuple):
    steps: np.ndarray  # (k, 4, 4), the identity first
    axes: np.ndarray  # (j, 3) about which any rotation is one: none, one, or three for a ball

    @property
    def exist(self) -> bool:
        return len(self.steps) + len(self.axes) > 1

    def closest(self, poses: np.ndarray, goal: np.ndarray, distance: PoseDistance) -> np.ndarray:
        """For each pose onto the model, the equivalent one that is closest to `goal`."""
        images = self.steps[:, None] @ poses
        if len(self.axes):
            moments = (goal @ distance.spokes)[:3] @ (images @ distance.spokes)[..., :3, :].mT
            images = as_matrix(self._best_rotations(moments)) @ images
        return images[distance.apart(images, goal).argmin(axis=0), np.arange(len(poses))]

    def distinct(self, poses: np.ndarray, gap: float, distance: PoseDistance) -> np.ndarray:
        """As `PoseDistance.distinct`, with equivalent poses as one."""
        left = distance.distinct(poses, gap)
        if not self.exist:
            return left
        kept: list[int] = []
        while len(left) and len(kept) < SETTINGS.far.kept:
            kept.append(left[0])
            goal = poses[left[0]]
            left = left[distance.apart(self.closest(poses[left], goal, distance), goal) >= gap]
        return np.array(kept)

    def _best_rotations(self, moments: np.ndarray) -> np.ndarray:
        if len(self.axes) > 1:
            return closest_rotation(moments)
        axis = self.axes[0]
        sines = (moments - moments.mT)[..., [2, 0, 1], [1, 2, 0]] @ axis
        cosines = np.einsum("...ii->...", moments) - moments @ axis @ axis
        return rotation_about(np.arctan2(sines, cosines)[..., None] * axis)


def symmetries_of(model: Model) -> Symmetries:
    def is_free(axis: np.ndarray) -> bool:
        return all(_is_symmetry(model, each) for each in _about(axis, _ODD_ANGLES))

    steps, free = np.eye(4)[None], [axis for axis in model.axes if is_free(axis)]
    if len(free) > 1:
        return Symmetries(steps, np.eye(3))
    if free:
        over = _about(frames_around(free[0][None])[0, 0], np.array([np.pi]))
        return Symmetries(
            np.r_[steps, over] if _is_symmetry(model, over[0]) else steps, free[0][None]
        )
    generators = []
    for axis in model.axes:
        for motion in _candidates(model, axis):
            is_new = ROTATION_DISTANCE.apart(steps, motion).min() > _SAME_ROTATION
            if is_new and _is_symmetry(model, motion):
                generators.append(motion)
                steps = _generated(np.array(generators))
    return Symmetries(steps, np.empty((0, 3)))


def _candidates(model: Model, axis: np.ndarray) -> Iterator[np.ndarray]:
    """Equal steps about the axis, the finest first, and half turns about an axis across it."""
    term = ToField(model.grid, np.r_[model.samples[:60], model.corners[:60]])
    turns = _about(axis, 2 * np.pi / np.arange(_MOST_STEPS, 1, -1))
    is_round = _keeps_moments(model, _about(axis, _ODD_ANGLES)).all()
    turns = turns if is_round else turns[-1:]
    limit = SETTINGS.symmetry + model.sags.max()
    for turn in turns[term.distances(turns).max(axis=1) <= limit]:
        # One small step stays within the tolerance on anything round.
        if all(_is_symmetry(model, np.linalg.matrix_power(turn, each)) for each in _REPEATS):
            yield turn
    if is_round:  # else the principal axes, which are among the model's, are the only ones
        angles = np.linspace(0, 2 * np.pi, SETTINGS.sweep_steps, endpoint=False)
        flips = _about(axis, angles) @ _about(frames_around(axis[None])[0, 0], np.array([np.pi]))
        costs = truncated_cost(term.distances(flips), SETTINGS.sweep_width)
        lowest = np.flatnonzero((costs <= np.roll(costs, 1)) & (costs <= np.roll(costs, -1)))
        flips = flips[lowest[np.argsort(costs[lowest], kind="stable")[:_FLIPS]]]
        yield from Icp(term, flips, RIGID[:3]).run(SETTINGS.sweep_width / np.array([1, 1, 2, 4]))


def _about(axis: np.ndarray, angles: np.ndarray) -> np.ndarray:
    return as_matrix(rotation_about(np.outer(angles, axis)))


def _keeps_moments(model: Model, motions: np.ndarray) -> np.ndarray:
    rotations, moments = motions[..., :3, :3], np.diag(model.spreads)
    change = np.abs(rotations @ moments @ rotations.mT - moments).max(axis=(-2, -1))
    return change < _SAME_MOMENTS * model.spreads.sum()


def _is_symmetry(model: Model, motion: np.ndarray) -> bool:
    batches = model.samples[:200], model.corners, model.samples
    return bool(_keeps_moments(model, motion)) and all(
        model.clearances(each, motion[None])[1].max() <= SETTINGS.symmetry for each in batches
    )


def _generated(generators: np.ndarray) -> np.ndarray:
    """All their products, the identity first."""
    group = fresh = np.eye(4)[None]
    while len(fresh) and len(group) <= 2 * _MOST_STEPS:
        products = (generators[:, None] @ fresh).reshape(-1, 4, 4)
        products = products[ROTATION_DISTANCE.distinct(products, _SAME_ROTATION)]
        fresh = products[ROTATION_DISTANCE.between(products, group).min(axis=1) > _SAME_ROTATION]
        group = np.r_[group, fresh]
    return group
