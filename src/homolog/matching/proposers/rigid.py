"""Coarse maps that take one shape for a turned and stretched copy of the other, as with bones."""

import numpy as np
from scipy.spatial.transform import Rotation

from homolog.geometry import icp
from homolog.geometry.mesh import unit
from homolog.geometry.neighbours import build_tree
from homolog.geometry.rigid import (
    ROTATION_DISTANCE,
    as_matrix,
    closest_rotation,
    fit_rigid,
    moved,
    scale_of,
)
from homolog.matching.coarse_map import CoarseMap
from homolog.matching.hypotheses import Hypothesis
from homolog.matching.problem import Problem
from homolog.matching.reduction import NodeGraph
from homolog.shape import Both

_CUBE_TURNS = Rotation.create_group("O").as_matrix()
_PASSES = ((80, 6), (320, 3))  # of ICP: the nodes that each uses, and the poses that it keeps
_DISTINCT = 2 * np.sin(np.radians(40) / 2)  # the chord between rotations that differ


def from_axes(problem: Problem, found: list[Hypothesis]) -> list[CoarseMap]:
    """Close alignments are always fitted, since two of them show that a shape is symmetric."""
    fair = found and found[0].chance >= problem.settings.fair
    return _aligned(problem, problem.settings.aligned if fair else np.inf, mirrored=False)


def from_mirrored_axes(problem: Problem, _: list[Hypothesis]) -> list[CoarseMap]:
    within = np.inf if problem.landmarks else problem.settings.aligned_mirror
    return _aligned(problem, within, mirrored=True)


def _aligned(problem: Problem, within: float, mirrored: bool) -> list[CoarseMap]:
    """The best distinct alignments, from every pairing of the shapes' principal axes.

    Aligned nodes must lie `within` so many spacings of each other, as a root mean square.
    """
    source, target = (shape.coarse for shape in problem.shapes)
    source, sign = (source.mirrored(), -1) if mirrored else (source, 1)
    (widths, axes), (other_widths, other_axes) = _principal(source), _principal(target)
    # Each start stretches the source to the target's proportions, within a half.
    stretches = (other_widths / (np.abs(_CUBE_TURNS) @ widths)).clip(1 / 1.5, 1.5)
    poses = as_matrix(other_axes @ (stretches[..., None] * _CUBE_TURNS) @ axes.T)
    marks = problem.landmarks and (sign * problem.landmarks[0], problem.landmarks[1])
    if marks and len(marks[0]) >= 3:
        poses = np.concatenate([poses, fit_rigid(*marks)[None]])
    weighting = icp.Weighting(10 * target.spacing, 20 * target.spacing, 0.3)
    for count, kept in _PASSES:
        points = source.points[:count].astype(float), target.points[:count].astype(float)
        sides = []
        for own, graph in zip(points, (source, target), strict=True):
            normals = unit(graph.normals[:count]).astype(float)
            samples = icp.OrientedPoints(own, normals, np.ones(len(own)))
            sides.append(icp.Side(samples, build_tree(own)))
        poses = icp.Icp(icp.TwoWay(*sides), poses).run([weighting] * 2)
        misses = _misses(poses, points, marks)
        order = np.argsort(misses)
        rotations = as_matrix(closest_rotation(poses[order, :3, :3]))
        best = order[ROTATION_DISTANCE.distinct(rotations, _DISTINCT)[:kept]]
        poses, misses = poses[best], misses[best]
    close = poses[misses < (within * target.spacing) ** 2]
    return [CoarseMap("rigid", motion=m, scale=scale_of(m), mirrored=mirrored) for m in close]


def _principal(graph: NodeGraph) -> tuple[np.ndarray, np.ndarray]:
    """The deviations along the principal axes, never under a spacing, and those as a rotation."""
    variances, axes = np.linalg.eigh((graph.points.T * graph.areas) @ graph.points)
    return np.sqrt(variances.clip(0) + graph.spacing**2), axes * np.sign(np.linalg.det(axes))


def _misses(poses: np.ndarray, points: Both, marks: Both | None) -> np.ndarray:
    """Each pose's mean squared distance to the closest node, both ways, and of any landmarks."""
    here = (points[0] @ poses[:, :3, :3].mT + poses[:, None, :3, 3]).astype(np.float32)
    there = points[1].astype(np.float32)
    squares = (here**2).sum(2)[..., None] - 2 * here @ there.T + (there**2).sum(1)
    misses = (squares.min(1).mean(1) + squares.min(2).mean(1)) / 2
    if marks:
        misses += [((moved(marks[0], pose) - marks[1]) ** 2).sum(1).mean() / 8 for pose in poses]
    return misses
