"""Coarse maps fitted on the coarse nodes, and ranked by how well they fit."""

from collections.abc import Iterable
from typing import NamedTuple

from homolog.matching.coarse_map import CoarseMap
from homolog.matching.evidence import mean_residuals, overlaps, relief_agreement
from homolog.matching.fitting import Fit, fit_coarse
from homolog.matching.problem import Problem
from homolog.matching.steering import steered


class Hypothesis(NamedTuple):
    proposer: str
    map: CoarseMap
    fit: Fit
    misfit: float  # 0 for an exact copy, and about 0.6 for two people
    relief: float  # the agreement of the two reliefs
    cost: float  # both together, for ranking


def refine(
    problem: Problem, found: list[Hypothesis], maps: Iterable[CoarseMap], proposer: str = "own"
) -> list[Hypothesis]:
    """The hypotheses `found` before and those of the new `maps`, the best first."""

    def fitted(coarse_map: CoarseMap) -> Hypothesis:
        if problem.landmarks is not None:
            coarse_map = steered(problem, coarse_map, problem.landmarks)
        fit = fit_coarse(problem, coarse_map)
        misfit, relief = (
            _misfit(problem, coarse_map, fit),
            relief_agreement(problem, fit, coarse_map.mirrored),
        )
        return Hypothesis(
            proposer,
            coarse_map,
            fit,
            misfit,
            relief,
            misfit + problem.settings.relief_cost * (1 - relief),
        )

    return sorted(found + problem.team.map(fitted, maps), key=lambda each: each.cost)


def _misfit(problem: Problem, coarse_map: CoarseMap, fit: Fit) -> float:
    settings, (least, most) = problem.settings, sorted(overlaps(fit))
    residuals = mean_residuals(fit)
    misfit = sum(residuals.values()) - (1 - settings.drift_cost) * residuals["drift"]
    misfit += settings.left_out_costs[0] * (1 - most) + settings.left_out_costs[1] * (1 - least)
    if coarse_map.part is not None:
        misfit *= settings.part_factor ** (1 if least < settings.whole else 3)
    if coarse_map.descriptors is None:
        misfit += max(misfit - settings.loose, 0)
    if coarse_map.limb_odds is not None:
        misfit += settings.wrong_limb_cost * max(3 - coarse_map.limb_odds, 0)
    if coarse_map.mirrored:
        misfit = (
            1 if problem.landmarks else settings.mirror_factor
        ) * misfit + settings.mirror_cost
    return misfit
