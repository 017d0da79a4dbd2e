"""Coarse maps fitted on the coarse nodes, and ranked by their chance of being right."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from homolog.matching.coarse_map import CoarseMap
from homolog.matching.description import opinion_of
from homolog.matching.evidence import map_evidence
from homolog.matching.fitting import Fit, fit_coarse, fit_fine
from homolog.matching.problem import Problem
from homolog.matching.ranking import chances, log_odds
from homolog.matching.steering import steered
from homolog.shape import Both


class Hypothesis(NamedTuple):
    proposer: str
    map: CoarseMap
    fit: Fit
    evidence: dict[str, float]
    score: float  # the logarithm of its odds against there being no right map
    ends: Both  # for each shape's coarse nodes: the coarse node that it lands at,
    areas: Both  # and how much of its area is shared
    chance: float = 0.0  # among all that were found; 0 if a better one is much the same


def refine(
    problem: Problem, found: list[Hypothesis], maps: Iterable[CoarseMap], proposer: str = "own"
) -> list[Hypothesis]:
    """The hypotheses `found` before and those of the new `maps`, the best first."""
    if not (maps := list(maps)):
        return found
    for mirrored in {each.mirrored for each in maps} if problem.descriptions else ():
        opinion_of(problem, mirrored)  # once, before the workers ask for it
    new = problem.team.map(lambda each: _fitted(problem, each, proposer), maps)
    found = sorted(found + new, key=lambda each: -each.score)
    shares = chances(np.array([each.score for each in found]), alike(problem, found))
    return [each._replace(chance=float(share)) for each, share in zip(found, shares, strict=True)]


def refine_best(problem: Problem, found: list[Hypothesis]) -> tuple[list[Hypothesis], Fit]:
    """The hypotheses with the winner first, and its fit on the fine nodes."""
    return found, fit_fine(problem, found[0].map, found[0].fit)


def alike(problem: Problem, found: list[Hypothesis]) -> np.ndarray:
    """(n, n) which hypotheses are much the same map."""
    differing, totals = [], []
    for side in (0, 1):
        ends = np.array([each.ends[side] for each in found])
        areas = np.array([each.areas[side] for each in found])
        weights = areas[:, None] + areas
        differing.append((weights * far_apart(problem, found[0], side, ends[:, None], ends)).sum(2))
        totals.append(weights.sum(2))
    return np.sum(differing, 0) <= problem.settings.differing * np.sum(totals, 0)


def far_apart(
    problem: Problem, best: Hypothesis, side: int, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Whether two ends for a node of this side are different answers, at the size of the `best`."""
    size = best.fit.pair.scales[side] ** 0.5  # between that of the two shapes
    return problem.shapes[1 - side].geodesics[first, second] > size * problem.settings.far_apart


def _fitted(problem: Problem, coarse_map: CoarseMap, proposer: str) -> Hypothesis:
    if problem.landmarks is not None:
        coarse_map = steered(problem, coarse_map, problem.landmarks)
    fit = fit_coarse(problem, coarse_map)
    evidence = map_evidence(problem, coarse_map, fit)
    ends, areas = [], []
    for side, (here, there) in enumerate((problem.shapes, problem.shapes[::-1])):
        rows = here.coarse_rows if len(fit.covered[side]) == len(here.fine.points) else slice(None)
        ends.append(there.coarse.owner[fit.ends(side)[1][rows]])
        areas.append(here.coarse.areas * fit.covered[side][rows])
    score = float(log_odds(problem, "ranking", evidence))
    places = (ends[0], ends[1]), (areas[0], areas[1])
    return Hypothesis(proposer, coarse_map, fit, evidence, score, *places)
