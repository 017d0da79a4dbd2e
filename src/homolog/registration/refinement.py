"""ICP: many rough poses on the samples, and the chosen one on the real points."""

from collections.abc import Iterator

import numpy as np

from homolog.geometry.icp import Icp, OneWay, OrientedPoints, Side, TwoWay, Weighting, noise
from homolog.geometry.neighbours import Tree, nearest
from homolog.geometry.rigid import as_matrix, rotation_between
from homolog.geometry.twists import allowed_twists
from homolog.registration.hulls import Outlines
from homolog.registration.hypotheses import Hypotheses, score
from homolog.registration.pair import DescribedPair
from homolog.registration.reduction import Cloud
from homolog.registration.settings import SETTINGS, Schedule
from homolog.registration.shared_points import softassign

# The mean of two points is as near to one as to the other; rounding must not decide.
_TIE_BREAK = np.array([3e-4, 5e-4, 7e-4])


def samples_of(cloud: Cloud, count: int) -> OrientedPoints:
    rows = np.sort(cloud.shuffled[:count])
    return OrientedPoints(cloud.points[rows], cloud.normals[rows], cloud.flatness[rows].clip(0, 1))


def twists_of(pair: DescribedPair) -> np.ndarray:
    problem = pair.problem
    return allowed_twists(problem.scale, problem.up and problem.up[1], problem.planes is not None)


def levelled(pair: DescribedPair, poses: np.ndarray) -> np.ndarray:
    """The poses tilted about the smaller cloud's middle, so that they keep the vertical."""
    if (up := pair.problem.up) is None:
        return poses
    tilts = rotation_between(poses[:, :3, :3] @ up[0], up[1])
    pivots = poses[:, :3, 3:] * (1 - pair.smaller)
    poses = as_matrix(tilts, (pivots - tilts @ pivots)[..., 0]) @ poses
    if (planes := pair.problem.planes) is not None:
        start, end = (pair.clouds[side].frame.local(planes[side]) for side in (0, 1))
        poses[:, :3, 3] += np.outer((end - poses[:, :3] @ np.r_[start, 1]) @ up[1], up[1])
    return poses


def icp_on_samples(
    pair: DescribedPair, poses: np.ndarray, schedule: Schedule = SETTINGS.rough
) -> np.ndarray:
    """The smaller cloud's samples seek the larger's."""
    side, (source, target) = pair.smaller, pair.clouds
    samples = samples_of(pair.clouds[side], SETTINGS.coarse_samples)
    closest = OneWay(samples, pair.clouds[1 - side].tree, bool(side))
    # A few hundred points are an object, whose outline holds where its surface can slide.
    sparse, outlines = source.sparse and target.sparse, Outlines(source.points, target.points)

    def term(poses: np.ndarray, distance: float) -> np.ndarray:
        equations = closest(poses, coarse_weighting(distance, schedule.point_weight * sparse))
        if schedule.outlines and sparse:
            width = SETTINGS.outline_width * distance
            equations += SETTINGS.outline_weight * outlines.equations(poses, width)
        return equations

    return Icp(term, levelled(pair, poses), twists_of(pair)).run(schedule.max_distances)


def coarse_weighting(max_distance: float, point_weight: float = 0.0) -> Weighting:
    return Weighting(SETTINGS.coarse_width * max_distance, max_distance, point_weight)


def last_move(pair: DescribedPair, icp: Icp) -> float:
    """How far the last step moved the smaller cloud, in RMS."""
    return float(pair.distance.apart(icp.previous, icp.poses)[0] * pair.distance.radius)


def narrowed_width(width: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The next step's, for the noise that the last one left."""
    least = np.maximum(SETTINGS.fastest_narrowing * width, 1e-6)
    return np.clip(SETTINGS.width_in_noises * noise, least, SETTINGS.fine.width)


def refine_and_score(
    pair: DescribedPair, poses: np.ndarray, schedule: Schedule = SETTINGS.rough, proposer: str = ""
) -> Hypotheses:
    """Refine rough poses, and rank what they become."""
    workers = pair.problem.workers

    def shares(poses: np.ndarray) -> list[np.ndarray]:
        return np.array_split(poses, max(min(workers.count, len(poses) // 3), 1))

    poses = np.concatenate(
        workers.map(lambda some: icp_on_samples(pair, some, schedule), shares(poses))
    )
    poses = poses[pair.distance.distinct(poses, SETTINGS.duplicate)]
    first, *others = workers.map(lambda some: score(pair, some, proposer), shares(poses))
    return sum(others, first).ranked()


def real_points_of(cloud: Cloud, tree: Tree, count: int) -> Side:
    """A shape's own points, in voxels: an even spread of them with normals, and a tree of all."""
    samples = samples_of(cloud, count)
    rows = nearest(tree, samples.points + _TIE_BREAK, np.inf)[0]
    return Side(samples._replace(points=tree.points[rows]), tree)


def real_points(pair: DescribedPair) -> tuple[Side, Side]:
    shapes = pair.problem.normalised()

    def of(side: int) -> Side:
        cloud, other, tree = pair.clouds[side], pair.clouds[1 - side], shapes[side].tree
        size = shapes[side].frame.unit / cloud.frame.unit
        tree = tree._replace(points=tree.points * size, boxes=tree.boxes * size)
        # A large cloud needs more samples, or few would fall on a small one.
        factor = max(len(cloud.points) // (2 * len(other.points)), 1)
        return real_points_of(cloud, tree, SETTINGS.fine_samples * factor)

    return of(0), of(1)


def spacing_of(pair: DescribedPair) -> float:
    """Of the sparser shape's real points, in voxels."""
    sides = zip(pair.problem.normalised(), pair.clouds, strict=True)
    return max(shape.spacing / cloud.frame.unit for shape, cloud in sides)


def icp_on_points(found: Hypotheses, source: Side, target: Side) -> np.ndarray:
    """The first pose, exactly: each cloud seeks the other, as the weights narrow to the noise."""
    same_points, spacing = found.evidence.same_points(), spacing_of(found.pair)
    copies, others = SETTINGS.fine_point_weights
    point_weight = copies if same_points else others * found.evidence.sparse
    icp = Icp(TwoWay(source, target), found.poses[:1], twists_of(found.pair))

    def narrowing() -> Iterator[Weighting]:
        width, distance = SETTINGS.fine[:2]
        for _ in range(SETTINGS.fine_steps):
            yield Weighting(width, distance, point_weight)
            left = noise(icp.equations)[0]
            width = float(narrowed_width(np.array(width), left))
            # Past the other scan's edge a point has no true partner, and must not find a false one.
            wanted = SETTINGS.distance_in_noises * left + (0 if same_points else 1.5 * spacing)
            distance = float(np.clip(wanted, max(distance / 2, 1e-5), SETTINGS.fine.max_distance))
            if last_move(found.pair, icp) < SETTINGS.least_step * left + 1e-9:
                return

    poses = icp.run(narrowing())
    if same_points or not found.evidence.sparse:
        return poses[0]
    crowded = noise(icp.equations)[0] > SETTINGS.crowding
    if crowded and found.evidence.coincidence()[0] > SETTINGS.least_coincidence:
        points, scale = (source.tree.points, target.tree.points), found.pair.problem.scale
        soft = softassign(*points, found.poses[0], 0.5, scale)
        poses = np.r_[levelled(found.pair, soft[None]), poses]
    # Both are blind to what chose between slides.
    kept = score(found.pair, poses).odds > found.odds[0] - SETTINGS.finish_odds
    return np.r_[poses[kept], found.poses][0]
