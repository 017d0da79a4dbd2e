"""Coarse maps fitted on the coarse nodes, and ranked by how well they fit."""

from collections.abc import Iterable
from typing import NamedTuple

from homolog.matching.coarse_map import CoarseMap
from homolog.matching.evidence import mean_residuals, overlaps, relief_agreement
from homolog.matching.fitting import Fit, fit_coarse, fit_fine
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
        misfit = _misfit(problem, coarse_map, fit)
        relief = relief_agreement(problem, fit, coarse_map.mirrored)
        cost = misfit + problem.settings.relief_cost * (1 - relief)
        return Hypothesis(proposer, coarse_map, fit, misfit, relief, cost)

    return sorted(found + problem.team.map(fitted, maps), key=lambda each: each.cost)


def refine_best(problem: Problem, found: list[Hypothesis]) -> tuple[list[Hypothesis], Fit]:
    """The hypotheses with the winner first, and its fit on the fine nodes.

    A rival is fitted there too: a fin or a thumb that decides may be too small for coarse nodes.
    """
    finalists = [found[0], *rivals(problem, found)[:1]]
    fits = problem.team.map(lambda each: fit_fine(problem, each.map, each.fit), finalists)
    if len(fits) == 1:
        return found, fits[0]
    first, second = (_misfit(problem, finalists[k].map, fits[k]) for k in (0, 1))
    winner = int(second < first)
    return sorted(found, key=lambda each: each is not finalists[winner]), fits[winner]


def rivals(problem: Problem, found: list[Hypothesis]) -> list[Hypothesis]:
    """The quite different maps that fit about as well as the first."""
    best, settings = found[0], problem.settings
    limit = settings.rival_factor * max(best.cost, settings.sampling_noise) + settings.rival_margin
    close = [h for h in found[1:] if h.cost < limit and h.map.mirrored <= best.map.mirrored]
    far = settings.far_apart * min(best.fit.pair.scales) ** 0.5  # less for a small part
    return [each for each in close if _distance(problem, best, each) > far]


def _distance(problem: Problem, first: Hypothesis, second: Hypothesis) -> float:
    """How far apart two hypotheses put the coarse nodes of the side that the first deforms."""
    side = first.fit.pair.deforming[0]
    here, there = problem.shapes[side], problem.shapes[1 - side]
    ends = []
    for each in (first, second):
        partners = each.fit.sides[side].partners
        partners = partners[here.coarse_rows] if each.map.part == 1 - side else partners
        ends.append(there.coarse.owner[partners] if each.map.part == side else partners)
    return float(there.geodesics[ends[0], ends[1]].mean())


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
        factor = 1 if problem.landmarks else settings.mirror_factor
        misfit = factor * misfit + settings.mirror_cost
    return misfit
