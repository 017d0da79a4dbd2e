"""Coarse maps that take one shape for a turned and scaled copy of the other, as with bones."""

import numpy as np
from scipy.spatial.transform import Rotation

from homolog.geometry import icp
from homolog.geometry.mesh import unit
from homolog.geometry.neighbours import build_tree
from homolog.geometry.rigid import as_matrix, degrees_between, fit_rigid, moved, scale_of
from homolog.matching.coarse_map import CoarseMap
from homolog.matching.hypotheses import Hypothesis
from homolog.matching.problem import Problem
from homolog.matching.reduction import NodeGraph

_CUBE_TURNS = Rotation.create_group("O").as_matrix()
# Each pass of ICP: the nodes that it uses, its steps, and the poses that it keeps.
_PASSES = ((80, 3, 6), (320, 4, 3))
_DISTINCT_DEGREES = 40


def from_axes(problem: Problem, found: list[Hypothesis]) -> list[CoarseMap]:
    """Close alignments are always fitted, since two of them show that a shape is symmetric."""
    fair = found and found[0].misfit <= problem.settings.fair
    source, target = (np.sqrt(_inertia(shape.coarse)[0].clip(0)) for shape in problem.shapes)
    if (
        fair
        and np.linalg.norm(source - target)
        > problem.settings.aligned * problem.shapes[1].coarse.spacing
    ):
        return []  # no turn could bring them that close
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
    poses = as_matrix(_inertia(target)[1] @ _CUBE_TURNS @ _inertia(source)[1].T)
    marks = problem.landmarks and (sign * problem.landmarks[0], problem.landmarks[1])
    if marks and len(marks[0]) >= 3:
        poses = np.concatenate([poses, fit_rigid(*marks)[None]])
    weighting = icp.Weighting(10 * target.spacing, 20 * target.spacing, 0.3)
    for count, steps, kept in _PASSES:
        probes = [
            icp.Probes(
                g.points[:count].astype(float),
                unit(g.normals[:count]).astype(float),
                np.ones_like(g.areas[:count], float),
            )
            for g in (source, target)
        ]
        trees = [build_tree(each.points) for each in probes]
        ways = [icp.Icp(probes[k], trees[1 - k], len(poses), backward=bool(k)) for k in (0, 1)]
        for _ in range(steps):
            equations = ways[0].equations(poses, weighting) + ways[1].equations(poses, weighting)
            poses = icp.step(poses, equations, icp.allowed_motions(scale=kept == _PASSES[-1][2]))
        places = (probes[0].points @ poses[:, :3, :3].mT + poses[:, None, :3, 3]).astype(np.float32)
        there = target.points[:count]
        squares = (places**2).sum(2)[..., None] - 2 * places @ there.T + (there**2).sum(1)
        misses = (squares.min(1).mean(1) + squares.min(2).mean(1)) / 2
        if marks:
            misses += [
                ((moved(marks[0], pose) - marks[1]) ** 2).sum(1).mean() / 8 for pose in poses
            ]
        best = _distinct(poses, misses, kept)
        poses, misses = poses[best], misses[best]
    close = poses[misses < (within * target.spacing) ** 2]
    return [CoarseMap("rigid", motion=m, scale=scale_of(m), mirrored=mirrored) for m in close]


def _inertia(graph: NodeGraph) -> tuple[np.ndarray, np.ndarray]:
    """The variances along the principal axes, and those as a rotation."""
    variances, axes = np.linalg.eigh((graph.points.T * graph.areas) @ graph.points)
    return variances, axes * np.sign(np.linalg.det(axes))


def _distinct(poses: np.ndarray, misses: np.ndarray, count: int) -> list[int]:
    best: list[int] = []
    for index in np.argsort(misses):
        apart = (degrees_between(poses[index], poses[other]) for other in best)
        if len(best) < count and all(angle > _DISTINCT_DEGREES for angle in apart):
            best.append(index)
    return best
