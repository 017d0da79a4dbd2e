"""Coarse maps that take one shape for a turned and stretched copy of the other, as bones are."""

import numpy as np
from scipy.spatial.transform import Rotation

from homolog.geometry.rigid import as_matrix, closest_rotation, degrees_between, fit_rigid, scale_of
from homolog.matching.coarse_map import CoarseMap
from homolog.matching.hypotheses import Hypothesis
from homolog.matching.problem import Both, Problem
from homolog.matching.reduction import NodeGraph

_FEW = 100  # nodes that try every start
_DISTINCT_DEGREES = 40
_MOST = 3


def from_axes(problem: Problem, found: list[Hypothesis]) -> list[CoarseMap]:
    """Close alignments are always fitted, since two of them show that a shape is symmetric."""
    fair = found and found[0].misfit <= problem.settings.fair
    return _aligned(problem, problem.settings.aligned if fair else np.inf, mirrored=False)


def from_mirrored_axes(problem: Problem, _: list[Hypothesis]) -> list[CoarseMap]:
    within = np.inf if problem.landmarks else problem.settings.aligned_mirror
    return _aligned(problem, within, mirrored=True)


def _aligned(problem: Problem, within: float, mirrored: bool) -> list[CoarseMap]:
    """The best distinct alignments, from every pairing of the shapes' principal axes.

    Aligned nodes must lie `within` so many spacings of each other, as a root mean square.
    """
    (source, target), landmarks = (shape.coarse for shape in problem.shapes), problem.landmarks
    if mirrored:
        source, landmarks = source.mirrored(), landmarks and (-landmarks[0], landmarks[1])
    turns = _axes(target) @ Rotation.create_group("O").as_matrix() @ _axes(source).T
    motions = as_matrix(turns)
    if landmarks is not None and len(landmarks[0]) >= 3:
        motions = np.concatenate([motions, fit_rigid(*landmarks)[None]])
    for step in range(10):
        starts, ends, misses = _pairs(
            source, target, motions, landmarks, _FEW if step < 3 else None
        )
        if step in (2, 5):
            best = _distinct(motions, misses, 2 * _MOST if step == 2 else _MOST)
            starts, ends = starts[best], ends[best]
        motions = _affine(starts, ends) if step >= 6 else fit_rigid(starts, ends, scale=step >= 3)
    close = misses < (within * target.spacing) ** 2
    return [
        CoarseMap("rigid", motion=motion, scale=scale_of(motion), mirrored=mirrored)
        for motion in motions[close]
    ]


def _axes(graph: NodeGraph) -> np.ndarray:
    axes = np.linalg.eigh((graph.points.T * graph.areas) @ graph.points)[1]
    return axes * np.sign(np.linalg.det(axes))


def _pairs(
    source: NodeGraph,
    target: NodeGraph,
    motions: np.ndarray,
    landmarks: Both | None,
    few: int | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each motion, closest nodes both ways, and their mean squared distance."""
    here, there = source.points[:few], target.points[:few]
    motions = motions.astype(np.float32)
    moved = here @ motions[:, :3, :3].mT + motions[:, None, :3, 3]
    squares = (moved**2).sum(2)[..., None] - 2 * moved @ there.T + (there**2).sum(1)
    starts = [np.broadcast_to(here, moved.shape), here[squares.argmin(1)]]
    ends = [there[squares.argmin(2)], np.broadcast_to(there, (len(motions), *there.shape))]
    if landmarks is not None:
        for found, places in zip((starts, ends), landmarks, strict=True):
            repeated = np.repeat(places, max(1, len(here) // (4 * len(places))), 0)
            found.append(np.broadcast_to(repeated, (len(motions), *repeated.shape)))
    first, second = np.hstack(starts), np.hstack(ends)
    gaps = first @ motions[:, :3, :3].mT + motions[:, None, :3, 3] - second
    return first.astype(float), second.astype(float), (gaps**2).sum(2).mean(1)


def _distinct(motions: np.ndarray, misses: np.ndarray, count: int) -> list[int]:
    best: list[int] = []
    for index in np.argsort(misses):
        apart = (degrees_between(motions[index], motions[other]) for other in best)
        if len(best) < count and all(angle > _DISTINCT_DEGREES for angle in apart):
            best.append(index)
    return best


def _affine(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Least squares, held near a similarity so that a flat shape keeps its thickness."""
    start, end = starts.mean(1, keepdims=True), ends.mean(1, keepdims=True)
    spread, joint = (starts - start).mT @ (starts - start), (ends - end).mT @ (starts - start)
    rotation, total = closest_rotation(joint), spread.trace(axis1=1, axis2=2)[:, None, None]
    similarity = rotation * (rotation * joint).sum((1, 2), keepdims=True) / total
    linear = (joint + 0.03 * total * similarity) @ np.linalg.inv(spread + 0.03 * total * np.eye(3))
    linear = np.where(np.linalg.det(linear)[:, None, None] > 0, linear, similarity)
    return as_matrix(linear, (end - start @ linear.mT)[:, 0])
