"""ICP: many rough poses on the samples, and the chosen one on the real points."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.icp import Icp, Probes, Weighting, allowed_motions, step
from homolog.geometry.neighbours import Tree, nearest
from homolog.geometry.rigid import as_matrix, rotation_between
from homolog.registration.hulls import Outlines
from homolog.registration.hypotheses import Hypotheses, assess
from homolog.registration.pair import DescribedPair
from homolog.registration.reduction import Cloud
from homolog.registration.settings import SETTINGS, Schedule
from homolog.registration.shared_points import softassign


class RealPoints(NamedTuple):
    """A shape's own points, in voxels: an even spread of them with normals, and a tree of all."""

    probes: Probes
    tree: Tree


def probes_of(cloud: Cloud, count: int) -> Probes:
    rows = np.sort(cloud.shuffled[:count])
    return Probes(cloud.points[rows], cloud.normals[rows], cloud.flatness[rows].clip(0, 1))


def motions_of(pair: DescribedPair) -> np.ndarray:
    problem = pair.problem
    return allowed_motions(problem.scale, problem.up and problem.up[1], problem.planes is not None)


def levelled(pair: DescribedPair, poses: np.ndarray) -> np.ndarray:
    """The poses tilted about the smaller cloud's middle, so that they keep the vertical."""
    if (up := pair.problem.up) is None:
        return poses
    tilts = rotation_between(poses[:, :3, :3] @ up[0], up[1])
    pivots = poses[:, :3, 3:] * (1 - pair.distance.smaller)
    poses = as_matrix(tilts, (pivots - tilts @ pivots)[..., 0]) @ poses
    if (planes := pair.problem.planes) is not None:
        start, end = (pair.clouds[side].frame.local(planes[side]) for side in (0, 1))
        poses[:, :3, 3] += np.outer((end - poses[:, :3] @ np.r_[start, 1]) @ up[1], up[1])
    return poses


def _outline_term(pair: DescribedPair, poses: np.ndarray, reach: float) -> np.ndarray | float:
    """A few hundred points are an object, whose outline holds where its surface can slide."""
    source, target = pair.clouds
    if not (source.sparse and target.sparse):
        return 0.0
    outlines = Outlines(source.points, target.points)
    return SETTINGS.outline_weight * outlines.equations(poses, SETTINGS.outline_width * reach)


def polish(
    pair: DescribedPair, poses: np.ndarray, schedule: Schedule = SETTINGS.rough
) -> np.ndarray:
    """The smaller cloud's samples seek the larger's."""
    side, poses, motions = pair.distance.smaller, levelled(pair, poses), motions_of(pair)
    small, large = pair.clouds[side], pair.clouds[1 - side]
    icp = Icp(probes_of(small, SETTINGS.coarse_probes), large.tree, len(poses), bool(side))
    point_weight = schedule.point_weight if small.sparse and large.sparse else 0.0
    for reach in schedule.reaches:
        equations = icp.equations(poses, Weighting(0.4 * reach, reach, point_weight))
        if schedule.outlines:
            equations += _outline_term(pair, poses, reach)
        poses = step(poses, equations, motions)
    return poses


def examine(
    pair: DescribedPair, poses: np.ndarray, schedule: Schedule = SETTINGS.rough, proposer: str = ""
) -> Hypotheses:
    """Polish rough poses, and rank what they become."""
    workers = pair.problem.workers

    def shares(poses: np.ndarray) -> list[np.ndarray]:
        return np.array_split(poses, max(min(workers.count, len(poses) // 3), 1))

    poses = np.concatenate(workers.map(lambda some: polish(pair, some, schedule), shares(poses)))
    poses = poses[pair.distance.distinct(poses, SETTINGS.duplicate)]
    first, *others = workers.map(lambda some: assess(pair, some, proposer), shares(poses))
    return sum(others, first).ranked()


def real_points_of(cloud: Cloud, tree: Tree, count: int) -> RealPoints:
    probes = probes_of(cloud, count)
    # The mean of two points is as near to one as to the other; rounding must not decide.
    rows = nearest(tree, probes.points + np.array([3e-4, 5e-4, 7e-4]), np.inf)[0]
    return RealPoints(probes._replace(points=tree.points[rows]), tree)


def real_points(pair: DescribedPair) -> tuple[RealPoints, RealPoints]:
    shapes = pair.problem.normalised()

    def of(side: int) -> RealPoints:
        cloud, other, tree = pair.clouds[side], pair.clouds[1 - side], shapes[side].tree
        size = shapes[side].frame.unit / cloud.frame.unit
        tree = tree._replace(points=tree.points * size, boxes=tree.boxes * size)
        # A large cloud needs more probes, or few would fall on a small one.
        factor = max(len(cloud.points) // (2 * len(other.points)), 1)
        return real_points_of(cloud, tree, SETTINGS.fine_probes * factor)

    return of(0), of(1)


def spacing_of(pair: DescribedPair) -> float:
    """Of the sparser shape's real points, in voxels."""
    sides = zip(pair.problem.normalised(), pair.clouds, strict=True)
    return max(shape.spacing / cloud.frame.unit for shape, cloud in sides)


def finish(found: Hypotheses, source: RealPoints, target: RealPoints) -> np.ndarray:
    """The first pose, exactly: each cloud seeks the other, as the weights narrow to the noise."""
    same_points, motions = found.evidence.same_points(), motions_of(found.pair)
    point_weight = 0.25 if same_points else 0.04 * found.evidence.sparse
    directions = Icp(source.probes, target.tree, 1), Icp(target.probes, source.tree, 1, True)
    poses, height, reach, spacing = found.poses[:1], 0.6, 1.5, spacing_of(found.pair)
    for _ in range(SETTINGS.fine_steps):
        weighting = Weighting(height, reach, point_weight)
        equations = np.add(*(each.equations(poses, weighting) for each in directions))
        noise = np.sqrt(equations[0, 7, 7] / (np.trace(equations[0, 3:6, 3:6]) + 1e-12))
        before, poses = poses, step(poses, equations, motions)
        height = float(np.clip(4 * noise, max(0.3 * height, 1e-6), 0.6))
        # Past the other scan's edge a point has no true partner, and must not find a false one.
        wanted = 6 * noise + (0 if same_points else 1.5 * spacing)
        reach = float(np.clip(wanted, max(0.5 * reach, 1e-5), 1.5))
        change = (poses - before)[0, :3] * (15, 15, 15, 1)
        if np.abs(change).max() < 0.03 * noise + 1e-9:
            break
    if same_points or not found.evidence.sparse:
        return poses[0]
    if noise > SETTINGS.crowding and found.evidence.coincidence()[0] > SETTINGS.least_coincidence:
        points, scale = (source.tree.points, target.tree.points), found.pair.problem.scale
        soft = softassign(*points, found.poses[0], 0.5, scale)
        poses = np.r_[levelled(found.pair, soft[None]), poses]
    # Both are blind to what chose between slides.
    kept = assess(found.pair, poses).odds > found.odds[0] - SETTINGS.finish_odds
    return np.r_[poses[kept], found.poses][0]
