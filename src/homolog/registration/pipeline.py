"""`register`: reduce, describe, propose, refine, judge, lift."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from homolog.inputs import checks
from homolog.inputs.prepared import prepare
from homolog.io.validate import precision_note
from homolog.models.loader import load_model, paper_path
from homolog.parallel.threads import workers
from homolog.registration.cad import solve_exactly
from homolog.registration.colour import by_colour
from homolog.registration.hypotheses import Hypotheses, assess
from homolog.registration.mirror import looks_mirrored, with_mirror_check
from homolog.registration.pair import DescribedPair, describe_pair, reduce_pair
from homolog.registration.planar import solve_planar
from homolog.registration.problem import Problem, checked_picks, checked_up, network_for
from homolog.registration.proposers import PROPOSERS, search
from homolog.registration.refinement import finish, real_points
from homolog.registration.residuals import Residuals, measure
from homolog.registration.restarts import restarted
from homolog.registration.result import Registration, check_rival
from homolog.registration.scale import find_size, with_unit_check
from homolog.registration.settings import SETTINGS
from homolog.registration.verdict import Judgement, judge
from homolog.shape import (
    Direction,
    InputError,
    LandmarkPairs,
    Method,
    PathLike,
    PoseLike,
    ShapeLike,
)
from homolog.stages import Proposer


def register(
    source: ShapeLike,
    target: ShapeLike,
    *,
    method: Method = "auto",
    model: PathLike | None = None,
    init: PoseLike | None = None,
    landmarks: LandmarkPairs | None = None,
    up: Direction | tuple[Direction, Direction] | None = None,
    rival: int = 0,
    scale: bool = False,
    voxel: float | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Registration:
    """The rigid motion that lays `source` on `target`, found with no initial guess.

    Each is a `Shape`, a path, an (n, 3) array, `(vertices, faces)`, a trimesh or Open3D object,
    or the result of `prepare`. A poor fit is a verdict; only bad input raises `InputError`.

    method: where poses come from. "learned" is the network, "classical" needs none, "auto" is
        both, and "paper" is RGM as published.
    model: a model file in place of the shipped one.
    init: a 4 x 4 pose to refine, in place of a search.
    landmarks: three or more rough pairs: (k, 3) positions on the source, and on the target.
    up: the vertical of levelled scans, as "z", "-y" or a vector; or the source's and the target's.
    rival: return that rival, counted from 1, in place of the best pose.
    scale: also fit one factor of size.
    voxel: the working length, in the target's unit. By default it is found from the data.
    seed: for the sampling of meshes and of very large clouds.
    threads: 1 keeps to the calling thread. The result does not depend on it.
    """
    method, scale = checks.checked_method(method, model), checks.checked_flag(scale, "scale")
    if method == "paper" and (scale or any(each is not None for each in (init, landmarks, up))):
        raise InputError("method 'paper' takes neither init nor scale, landmarks or up")
    if init is not None and landmarks is not None:
        raise InputError("init and landmarks each give a start; drop one of the two")
    problem = Problem(
        method=method,
        init=None if init is None else checks.checked_pose(init, "init", scale),
        landmarks=checked_picks(landmarks, up is not None),
        up=checked_up(up),
        rival=checks.checked_count(rival, "rival"),
        scale=scale,
        voxel=None if voxel is None else checks.checked_length(voxel, "voxel"),
        seed=checks.checked_seed(seed),
        model=network_for(method, model),
    )
    with workers(threads) as team:
        shapes = team.both(lambda k: prepare((source, target)[k], ("the source", "the target")[k]))
        problem = replace(problem, shapes=shapes, workers=team)
        result = (
            _as_published(problem, model) if method == "paper" else solve_exactly(problem, solve)
        )
    for each in shapes:  # a file's reader has said so already
        if not each.shape.files and (note := precision_note(each.shape.vertices)):
            result = replace(result, reason=f"{result.reason} As for {each.name}, {note}.")
    return result


def solve(problem: Problem, proposers: Sequence[Proposer] = PROPOSERS) -> Registration:
    if problem.planes is None and (flat := solve_planar(problem, solve)):
        return flat
    stage, size = problem.log.stage, 1.0
    if problem.scale:
        with stage("scale"):
            size = find_size(problem)
    with stage("reduce"):
        clouds = reduce_pair(problem, size)
    with stage("describe"):
        pair = describe_pair(problem, clouds)
    found = search(pair, proposers)
    with stage("refine"):
        mirrored = problem.workers.later(lambda: looks_mirrored(found))
        residuals = _finished(found)
    with stage("judge"):
        judgement = judge(found, residuals)
        judgement = with_mirror_check(judgement, found) if mirrored() else judgement
        judgement = with_unit_check(judgement, problem)
    if judgement.verdict != "good" and (coloured := by_colour(found)):
        found, residuals, judgement = *coloured, judge(*coloured)
    result = lift(found, residuals, judgement)
    return _chosen_rival(found.pair, result) if problem.rival else result


def lift(found: Hypotheses, residuals: Residuals, judgement: Judgement) -> Registration:
    """Back from voxels to the files' own frames."""
    pair, (centre, voxel) = found.pair, found.pair.clouds[1].frame
    # A motion (w, v) about the files' origin is (w, (v + w x centre) / voxel) in voxels.
    change = np.eye(6)
    change[3:] = np.hstack([np.cross(np.eye(3), centre).T, np.eye(3)]) / voxel
    turns = residuals.free[:, :3]
    free = np.hstack([turns, residuals.free[:, 3:] * voxel - np.cross(turns, centre)])
    return Registration(
        transform=pair.in_files(residuals.pose),
        verdict=judgement.verdict,
        reason=judgement.reason,
        overlap=residuals.overlaps[0],
        target_overlap=residuals.overlaps[1],
        rmse=residuals.rmse * voxel,
        information=voxel**2 * change.T @ residuals.information @ change,
        rivals=tuple(pair.in_files(judgement.rivals)),
        rival_scores=tuple(judgement.rival_scores.tolist()),
        free_directions=free / np.linalg.norm(free, axis=1, keepdims=True),
        confidence=judgement.confidence,
        voxel=voxel,
        proposer=str(found.proposers[0]),
        stages=tuple(pair.problem.log.stages),
    )


def _finished(found: Hypotheses) -> Residuals:
    pair, real = found.pair, real_points(found.pair)
    residuals = measure(pair, *real, finish(found, *real))
    plausible = found.plausibility >= SETTINGS.plausible
    return restarted(pair, *real, residuals) if plausible else residuals


def _chosen_rival(pair: DescribedPair, best: Registration) -> Registration:
    """The rival and the best pose change places."""
    number, count = pair.problem.rival, len(best.rivals)
    check_rival(number, count)
    poses = pair.in_voxels(np.array([best.transform, *best.rivals]))
    scores, others = np.array([best.confidence, *best.rival_scores]), np.arange(count + 1) != number
    reason = f"Rival {number} was chosen in place of the best pose. Of that: {best.reason}"
    judgement = Judgement("ambiguous", reason, float(scores[number]), poses[others], scores[others])
    found = assess(pair, poses[number][None], "rival")
    return lift(found, _finished(found), judgement)


def _as_published(problem: Problem, path: PathLike | None) -> Registration:
    """RGM's own pose, unrefined, with our verdict on it."""
    from homolog.registration.paper import paper_pose

    model = load_model(path or paper_path("register"), "register", problem.workers.count)
    pair = describe_pair(problem, reduce_pair(problem))
    with problem.log.stage("propose paper"):
        source, target = (each.shape.vertices for each in problem.shapes)
        transform = paper_pose(source, target, model, problem.seed)[0]
    found = assess(pair, pair.in_voxels(transform[None]), "paper")
    residuals = measure(pair, *real_points(pair), found.poses[0])
    judgement = judge(found, residuals)
    judgement = with_mirror_check(judgement, found) if looks_mirrored(found) else judgement
    return replace(lift(found, residuals, judgement), transform=transform)
