"""Where poses come from: the proposers in their order, each with the condition for its turn."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from homolog.geometry.rigid import (
    as_matrix,
    closest_rotation,
    fit_rigid,
    moved,
    principal_axes,
    rotation_about,
)
from homolog.registration.consensus import Correspondences, consensus_poses
from homolog.registration.correspondences import correspond
from homolog.registration.evidence import Tally
from homolog.registration.graph import graph_priors
from homolog.registration.hypotheses import Hypotheses, score
from homolog.registration.pair import DescribedPair, describe_pair, reduce_pair
from homolog.registration.problem import Problem
from homolog.registration.reduction import choose_voxel
from homolog.registration.refinement import refine_and_score
from homolog.registration.settings import SETTINGS, Effort, Schedule
from homolog.registration.walls import wall_poses
from homolog.stages import Proposer, escalate


class Proposals(NamedTuple):
    poses: np.ndarray  # (n, 4, 4), rough
    schedules: Sequence[Schedule] = (SETTINGS.rough,)  # each pose is refined by each
    replaces: int = 0  # so many of the best hypotheses give way to these
    pair: DescribedPair | None = None  # that the poses belong to, if at another voxel


def matched_poses(pair: DescribedPair, effort: Effort, **guides: Any) -> np.ndarray:
    return _supported_poses(pair, correspond(pair, effort, **guides), effort)


def paired_poses(pair: DescribedPair, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Poses from any paired (m, 3) positions in the files' coordinates, most of them false."""
    start, end = pair.clouds[0].frame.local(source), pair.clouds[1].frame.local(target)
    matches = Correspondences(start, end, None, np.ones(len(end)))
    return _supported_poses(pair, matches, SETTINGS.wide)


def _supported_poses(pair: DescribedPair, matches: Correspondences, effort: Effort) -> np.ndarray:
    poses, support = consensus_poses(matches, effort.seeds, SETTINGS.consensus)
    order = np.argsort(-support, kind="stable")
    poses = poses[order[support[order] >= effort.least_support * support.max()]]
    return poses[pair.distance.distinct(poses, SETTINGS.same / 2)[: effort.poses]]


def variants(pair: DescribedPair, pose: np.ndarray, turns: list, slides: list) -> np.ndarray:
    """Poses that flat, round or symmetric shapes could also take.

    Turns (radians) and slides (radii) are about the middle and the axes of both clouds together.
    """
    points = np.vstack([moved(pair.clouds[0].points, pose), pair.clouds[1].points])
    _, spreads, axes = principal_axes(points)
    heights = axes.T @ points.T
    centre = axes @ (heights.min(axis=1) + heights.max(axis=1)) / 2
    pivots = axes.T if pair.problem.up is None else pair.problem.up[1]
    rotations = rotation_about(np.multiply.outer(turns, pivots).reshape(-1, 3))
    shifts = np.multiply.outer(slides, axes.T[1:]).reshape(-1, 3) * np.sqrt(spreads.sum())
    slid = as_matrix(np.tile(np.eye(3), (len(shifts), 1, 1)), shifts)
    return np.r_[as_matrix(rotations, centre - rotations @ centre), slid] @ pose


def _given(problem: Problem, found: Hypotheses) -> Proposals:
    """The caller's start, or the fit of the landmarks."""
    if problem.init is not None:
        pose = found.pair.in_voxels(problem.init)
    else:
        sides = zip(found.pair.clouds, problem.landmarks or (), strict=True)
        picks = [cloud.frame.local(points) for cloud, points in sides]
        if problem.up is not None:  # a point above each pick holds the vertical
            raised = zip(picks, problem.up, strict=True)
            picks = [np.r_[each, each + found.pair.distance.radius * up] for each, up in raised]
        pose = fit_rigid(picks[0], picks[1])
    pose[:3, :3] = closest_rotation(pose[:3, :3])  # files round their entries
    return Proposals(pose[None], [Schedule((), 0.0)] if problem.keep_init else SETTINGS.from_start)


def _descriptors(problem: Problem, found: Hypotheses) -> Proposals:
    return Proposals(matched_poses(found.pair, SETTINGS.quick))


def _graph(problem: Problem, found: Hypotheses) -> Proposals:
    """RGM's two passes: with no pose, and from each of the leaders."""
    assert problem.model is not None
    pair, leaders = found.pair, found.answers(SETTINGS.graph_starts)
    passes = (graph_priors(pair.clouds, problem.model, pose) for pose in (None, *leaders))
    return Proposals(np.vstack([matched_poses(pair, SETTINGS.quick, priors=p) for p in passes]))


def _half_turns(problem: Problem, found: Hypotheses) -> Proposals:
    return Proposals(variants(found.pair, found.poses[0], [np.pi], []))


def _more_descriptors(problem: Problem, found: Hypotheses) -> Proposals:
    return Proposals(matched_poses(found.pair, SETTINGS.wide))


def _second_pass(problem: Problem, found: Hypotheses) -> Proposals:
    """Walls and symmetries often give a wrong pose the right rotation; match again under it."""
    pair, turns = found.pair, as_matrix(closest_rotation(found.poses[:16, :3, :3]))
    turns = turns[pair.distance.distinct(turns, 3 * SETTINGS.same)[: SETTINGS.rotations], :3, :3]
    poses = [matched_poses(pair, SETTINGS.second_pass, rotation=each) for each in turns]
    return Proposals(np.vstack(poses))


def _more_places(problem: Problem, found: Hypotheses) -> Proposals:
    return Proposals(matched_poses(found.pair, SETTINGS.in_map))


def _walls(problem: Problem, found: Hypotheses) -> Proposals:
    side, clouds = found.pair.smaller, found.pair.clouds
    poses = wall_poses(clouds[side], clouds[1 - side], SETTINGS.wall_poses)
    poses = np.linalg.inv(poses) if side else poses
    return Proposals(np.r_[found.poses[:1], poses])  # a flat part gives none


def _variants(problem: Problem, found: Hypotheses) -> Proposals:
    """The leaders again, to converge, and the variants of the best, which matches tend to miss."""
    leaders, schedule = found.poses[: SETTINGS.leaders], SETTINGS.thorough
    if found.evidence.same_points():
        schedule = schedule._replace(point_weight=SETTINGS.rough.point_weight)
    poses = np.r_[leaders, variants(found.pair, leaders[0], [np.pi], [0.2, -0.2])]
    if not found.evidence.sparse:
        return Proposals(poses, [schedule], len(leaders))
    # Outlines mend some poses and drag others to the edge of a crop, so the odds choose.
    return Proposals(poses, [schedule, schedule._replace(outlines=True)])


def _local_search(count: int, turn: float, slides: list[float], icp: bool = True) -> Proposer:
    """Step the leaders towards better odds. ICP cannot: on flat parts only the outlines tell."""

    def propose(problem: Problem, found: Hypotheses) -> Proposals:
        pair, moves = found.pair, ([turn, -turn], [*slides, *np.negative(slides)])
        poses = np.concatenate([variants(pair, start, *moves) for start in found.answers(count)])
        return Proposals(poses, [SETTINGS.local if icp else Schedule((), 0.0)])

    return Proposer("local search", propose, lambda p, f: _unsure(p, f) and f.evidence.sparse)


def _finer_voxel(problem: Problem, found: Hypotheses) -> Proposals:
    """What the two share may be small: a part in a scene, or a corner of a site."""
    pair = describe_pair(problem, reduce_pair(problem, _size(found), SETTINGS.finer))
    in_map = found.evidence.kind == "map"
    leaders = found.answers(SETTINGS.carried * (SETTINGS.map_partners if in_map else 1))
    poses = matched_poses(pair, SETTINGS.in_finer_map if in_map else SETTINGS.wide)
    return Proposals(np.r_[poses, pair.in_voxels(found.pair.in_files(leaders))], pair=pair)


def _size(found: Hypotheses) -> float:
    source, target = found.pair.clouds
    return target.frame.unit / source.frame.unit


def _unsure(problem: Problem, found: Hypotheses) -> bool:
    vague = found.evidence.sparse and not found.evidence.same_points()
    return problem.init is None and found.confidence < (
        SETTINGS.sure_if_sparse if vague else SETTINGS.sure
    )


def _lost_in_map(problem: Problem, found: Hypotheses) -> bool:
    return (
        problem.init is None and found.evidence.kind == "map" and found.confidence < SETTINGS.good
    )


def _may_be_symmetric(problem: Problem, found: Hypotheses) -> bool:
    sure = problem.init is None and not _unsure(problem, found)
    return (
        sure and found.evidence.share(Tally.ON)[0].max() > 0.5 and not found.evidence.same_points()
    )


def _can_look_closer(problem: Problem, found: Hypotheses) -> bool:
    if not problem.shapes or problem.voxel or problem.init is not None:
        return False
    finer = choose_voxel(problem.normalised(), _size(found), SETTINGS.finer)
    lost = found.plausibility < SETTINGS.plausible or _lost_in_map(problem, found)
    return lost and finer < 0.6 * found.pair.clouds[1].frame.unit


PROPOSERS: tuple[Proposer[Problem, Hypotheses, Proposals], ...] = (
    Proposer("init", _given, lambda problem, _: problem.init is not None),
    Proposer("landmarks", _given, lambda problem, _: problem.landmarks is not None),
    Proposer("descriptors", _descriptors, lambda problem, _: problem.init is None),
    Proposer("half turns", _half_turns, _may_be_symmetric),
    Proposer("more descriptors", _more_descriptors, _unsure),
    Proposer("graph", _graph, lambda p, f: p.method == "learned" and _unsure(p, f)),
    Proposer("second pass", _second_pass, lambda p, f: _unsure(p, f) and not f.evidence.sparse),
    Proposer("more places", _more_places, _lost_in_map),
    Proposer("walls", _walls, _lost_in_map),
    Proposer("variants", _variants, _unsure),
    _local_search(3, 0.3, [0.15, 0.35]),
    _local_search(3, 0.05, [0.05, 0.11], icp=False),
    Proposer("finer voxel", _finer_voxel, _can_look_closer),
    Proposer("variants", _variants, lambda p, f: f.proposers[0] == "finer voxel" and _unsure(p, f)),
)


def search(pair: DescribedPair, proposers: Sequence[Proposer] = PROPOSERS) -> Hypotheses:
    nothing = score(pair, np.empty((0, 4, 4)))
    return escalate(proposers, pair.problem, nothing, refined, pair.problem.log)


def quick_search(pair: DescribedPair) -> Hypotheses:
    """The first proposer alone, off the record: for checks that ask whether a pair fits at all."""
    return refine_and_score(pair, matched_poses(pair, SETTINGS.quick))


def refined(problem: Problem, found: Hypotheses, proposals: Proposals, name: str) -> Hypotheses:
    pair = proposals.pair or found.pair
    first, *others = (
        refine_and_score(pair, proposals.poses, each, name) for each in proposals.schedules
    )
    new = sum(others, first).ranked()
    if pair is not found.pair:
        is_better = new.evidence.kind == "map" and new.odds[0] > found.odds[0]
        return new if is_better or new.plausibility >= SETTINGS.plausible else found
    return new[:1] if problem.init is not None else (found[proposals.replaces :] + new).ranked()
