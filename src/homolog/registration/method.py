"""The method of `register`: reduce, describe, propose, refine, judge, lift."""

from collections.abc import Sequence

import numpy as np

from homolog.geometry.rigid import adjoint
from homolog.registration.colour import by_colour
from homolog.registration.hypotheses import Hypotheses
from homolog.registration.mirror import looks_mirrored, with_mirror_check
from homolog.registration.pair import describe_pair, reduce_pair
from homolog.registration.problem import Problem
from homolog.registration.proposers import PROPOSERS, search
from homolog.registration.refinement import icp_on_points, real_points
from homolog.registration.residuals import Residuals, measure
from homolog.registration.restarts import restarted
from homolog.registration.result import Registration, unit_rows
from homolog.registration.scale import find_size, with_unit_check
from homolog.registration.settings import SETTINGS
from homolog.registration.verdict import Judgement, judge
from homolog.stages import Proposer


def solve(problem: Problem, proposers: Sequence[Proposer] = PROPOSERS) -> Registration:
    stage, size = problem.log.stage, find_size(problem)
    with stage("reduce"):
        clouds = reduce_pair(problem, size)
    with stage("describe"):
        pair = describe_pair(problem, clouds)
    found = search(pair, proposers)
    with stage("refine"):
        mirrored = problem.workers.later(lambda: looks_mirrored(found))
        residuals = refine_best(found)
        judgement = judge(found, residuals)
    if judgement.verdict != "good" and (coloured := by_colour(found)):
        return lift(*coloured, judge(*coloured))  # matching patterns rule out a mirror or a unit
    with stage("judge"):
        judgement = with_mirror_check(judgement, found) if mirrored() else judgement
        judgement = with_unit_check(judgement, problem)
    return lift(found, residuals, judgement)


def refine_best(found: Hypotheses) -> Residuals:
    pair, real = found.pair, real_points(found.pair)
    residuals = measure(pair, *real, icp_on_points(found, *real))
    plausible = found.plausibility >= SETTINGS.plausible
    return restarted(pair, *real, residuals) if plausible else residuals


def lift(found: Hypotheses, residuals: Residuals, judgement: Judgement) -> Registration:
    """Back from voxels to the files' own frames."""
    pair, frame = found.pair, found.pair.clouds[1].frame
    to_files, to_voxels = adjoint(frame.to_world), adjoint(np.linalg.inv(frame.to_world))
    return Registration(
        transform=pair.in_files(residuals.pose),
        verdict=judgement.verdict,
        reason=judgement.reason,
        notes=judgement.notes,
        overlap=residuals.overlaps[0],
        target_overlap=residuals.overlaps[1],
        rmse=residuals.rmse * frame.unit,
        information=frame.unit**2 * to_voxels.T @ residuals.information @ to_voxels,
        rivals=tuple(pair.in_files(judgement.rivals)),
        rival_scores=tuple(judgement.rival_scores.tolist()),
        free_directions=unit_rows(residuals.free @ to_files.T),
        confidence=judgement.confidence,
        voxel=frame.unit,
        proposer=str(found.proposers[0]),
        stages=tuple(pair.problem.log.stages),
    )
