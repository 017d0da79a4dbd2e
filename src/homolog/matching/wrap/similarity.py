"""The similarity that lays a template without joints onto the target."""

from dataclasses import replace
from operator import itemgetter

import numpy as np

from homolog.geometry.arap import Deformation, Springs
from homolog.geometry.icp import Icp
from homolog.geometry.neighbours import nearest
from homolog.geometry.rigid import (
    Frame,
    as_matrix,
    fit_rigid,
    moved,
    principal_axes,
    scale_of,
)
from homolog.geometry.sampling import farthest_points
from homolog.geometry.twists import allowed_twists
from homolog.matching.wrap.fitting import Fit, Problem, agreement, springs_of, target_level
from homolog.matching.wrap.levels import Level
from homolog.matching.wrap.settings import SETTINGS, Regularisation
from homolog.matching.wrap.starts import Start
from homolog.parallel.threads import Workers


def closest_similarity(level: Level, start: Start) -> tuple[np.ndarray, float]:
    """The 4 x 4 similarity that is closest to a start, and its mean distance from it.

    For a mirrored start it has a negative determinant.
    """
    rows, hand = slice(None, None, len(level) // 10_000 + 1), -1.0 if start.mirrored else 1.0
    weights = (level.areas * start.confidence**2)[rows] + 1e-12
    motion = fit_rigid(hand * level.points[rows], start.points[rows], weights, scale=True)
    motion[:3, :3] *= hand
    misses = np.linalg.norm(moved(level.points[rows], motion) - start.points[rows], axis=1)
    return motion, float(np.average(misses, weights=weights) / (abs(scale_of(motion)) + 1e-12))


def local_similarities(fit: Fit) -> list[np.ndarray]:
    """Those of a few far-apart regions of a fit.

    A map that squeezes a whole bone onto a broken one is still about right at the sound end.
    """
    level, places, motions = fit.level, fit.frame.world(fit.bend.positions), []
    hand = np.sign(fit.frame.unit)
    for seed in farthest_points(level.points, SETTINGS.local_starts + 1)[1:]:
        distances = np.linalg.norm(level.points - level.points[seed], axis=1)
        weights = level.areas * (distances < np.quantile(distances, SETTINGS.local_share))
        motions.append(fit_rigid(hand * level.points, places, weights, scale=True))
        motions[-1][:3, :3] *= hand
    return motions


def is_symmetric(level: Level) -> bool:
    """Whether it is its own mirror image in a principal plane, to within its nodes' spacing."""
    centre, _, axes = principal_axes(level.points)
    offsets = (level.points - centre) @ axes
    mirrored = (level.points - 2 * np.outer(offsets[:, k], axes[:, k]) for k in range(3))
    gaps = [np.quantile(nearest(level.tree, each, np.inf)[1], 0.97) for each in mirrored]
    return bool(min(gaps) < level.areas.mean() ** 0.5)


def mirrored_similarities(fit: Fit) -> list[np.ndarray]:
    """A fit's similarity, after reflecting the part that it uses in each of its principal planes.

    One end of a left bone fits a right one well enough to deceive `match`.
    """
    level, hand = fit.level, np.sign(fit.frame.unit)
    used = fit.agreement(SETTINGS.middle.facing)[0] + 1e-6
    motion = fit_rigid(hand * level.points, fit.frame.world(fit.bend.positions), used, scale=True)
    motion[:3, :3] *= hand
    centre, _, axes = principal_axes(level.points[used >= used.mean()])
    mirrors = [np.eye(3) - 2 * np.outer(axis, axis) for axis in axes.T]
    return [motion @ as_matrix(each, centre - each @ centre) for each in mirrors]


def best_aligned(
    problem: Problem, motions: list[np.ndarray], side: int, regularisation: Regularisation
) -> Start:
    """ICP that only moves, turns and scales: a template that bends would stop at a wrong size."""
    found = problem.workers.map(lambda each: _aligned(problem, each, side), motions)
    _, frame, pose = max(found, key=itemgetter(0))
    points = frame.world(moved(problem.template.finest.points, pose))
    regularisation = replace(regularisation, trust=0.0)
    return Start("similarity", points, np.full(len(points), 0.5), frame.unit < 0, regularisation)


def _aligned(problem: Problem, motion: np.ndarray, side: int) -> tuple[float, Frame, np.ndarray]:
    """The share of either shape that the other then meets, a frame, and the pose in it."""
    step = SETTINGS.alignment
    level = problem.template.level(step.nodes)
    frame = Frame(motion[:3, 3], scale_of(motion))
    pose = as_matrix(motion[:3, :3] / frame.unit)
    other = target_level(problem.target, step, frame, side)
    on_level = problem.guides.at(level, frame)
    schedule = list(step.schedule())

    def term(poses: np.ndarray, setting: tuple[float, float]) -> np.ndarray:
        bend, limits = (
            Deformation.affine(level.points, poses[0]),
            (setting[0], step.facing, setting[1]),
        )
        springs = springs_of(level, bend, other, on_level, limits, Workers())
        return _normal_equations(bend.positions, springs)

    pose = Icp(term, pose[None], allowed_twists(scale=True)).run(schedule)[0]
    bend, max_distance = Deformation.affine(level.points, pose), schedule[-1][1] / 2
    shares = agreement(level, bend, other, step.facing, max_distance)
    overlap = max(
        np.average(w, weights=each.areas) for w, each in zip(shares, (level, other), strict=True)
    )
    return float(overlap), frame, pose


def _normal_equations(points: np.ndarray, springs: Springs) -> np.ndarray:
    moves = np.empty((len(points), 3, 7))
    moves[..., :3] = np.cross(np.eye(3), points[:, None]).mT
    moves[..., 3:6], moves[..., 6] = np.eye(3), points
    rows, equations = moves.reshape(-1, 7), np.zeros((1, 8, 8))
    equations[0, :7, :7] = rows.T @ (springs.matrices @ moves).reshape(-1, 7)
    equations[0, :7, 7] = -rows.T @ springs.forces.ravel()
    return equations
