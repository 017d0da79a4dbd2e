"""The similarity that lays a template without joints onto the target."""

import numpy as np

from homolog.geometry.arap import Deformation, Springs
from homolog.geometry.frame import Frame
from homolog.geometry.rigid import as_matrix, fit_rigid, moved, rotation_about, scale_of
from homolog.wrapping.fitting import Problem, springs_of, target_level
from homolog.wrapping.levels import Level
from homolog.wrapping.settings import SETTINGS, Manner
from homolog.wrapping.starts import Start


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


def aligned(problem: Problem, motion: np.ndarray, side: int, manner: Manner) -> Start:
    """ICP that only moves, turns and scales: a template that bends would stop at a wrong size."""
    step = SETTINGS.alignment
    level = problem.template.level(step.nodes)
    frame = Frame(motion[:3, 3], scale_of(motion))
    pose, other = (
        as_matrix(motion[:3, :3] / frame.unit),
        target_level(problem.target, step, frame, side),
    )
    constraints = problem.guides.at(level, frame)
    for width, reach in step.schedule():
        bend = Deformation.affine(level.points, pose)
        springs = springs_of(level, bend, other, constraints, width, reach, step.facing)
        pose = _balancing_similarity(bend.positions, springs) @ pose
    points = frame.world(moved(problem.template.finest.points, pose))
    return Start("similarity", points, np.full(len(points), 0.5), frame.unit < 0, manner)


def _balancing_similarity(points: np.ndarray, springs: Springs) -> np.ndarray:
    """One Gauss-Newton step in the seven degrees of freedom."""
    moves = np.empty((len(points), 3, 7))
    moves[..., :3] = np.cross(np.eye(3), points[:, None]).mT
    moves[..., 3], moves[..., 4:] = points, np.eye(3)
    rows = moves.reshape(-1, 7)
    stiffness = rows.T @ (springs.matrices @ moves).reshape(-1, 7)
    step = np.linalg.solve(stiffness + 1e-6 * np.eye(7), rows.T @ springs.forces.ravel())
    return as_matrix(np.exp(step[3].clip(-0.1, 0.1)) * rotation_about(step[:3]), step[4:])
