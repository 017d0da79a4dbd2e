"""Shapes of different sizes: find the factor between them, or name a likely mix-up of units."""

from dataclasses import replace

import numpy as np

from homolog.geometry.rigid import fit_rigid, scale_of
from homolog.registration.hypotheses import Hypotheses
from homolog.registration.pair import describe_pair, reduce_pair
from homolog.registration.problem import Problem
from homolog.registration.proposers import quick_search
from homolog.registration.settings import SETTINGS
from homolog.registration.verdict import Judgement
from homolog.shape import UNIT_FACTORS


def find_size(problem: Problem) -> float:
    """The factor that enlarges the source to fit the target, if one is to be fitted."""
    if not problem.scale:
        return 1.0
    with problem.log.stage("scale"):
        return _searched_size(problem) if problem.init is None else scale_of(problem.init)


def _searched_size(problem: Problem) -> float:
    start = size = _apparent_size(problem)
    best = -np.inf
    for steps in (0, 1, -1, 2, -2, 3, -3, 4, -4, 5, -5):
        tried = start * SETTINGS.scale_step**steps
        found = _search_at(problem, tried)
        growth = scale_of(found.poses[0])
        # Shrinking one cloud onto the other flatters the evidence, so such a pose must be retried.
        odds = found.odds[0] - 20 * max(abs(np.log(growth)) - 0.1, 0)
        if odds > best:
            best, size = odds, tried * growth
        if odds == found.odds[0] and found.confidence >= SETTINGS.sure:
            break
    return size if problem.landmarks is None or best > 0 else start


def with_unit_check(judgement: Judgement, problem: Problem) -> Judgement:
    if problem.scale or judgement.verdict == "good":
        return judgement
    apparent = _apparent_size(problem)
    ratio = max(apparent, 1 / apparent)
    misses = {factor: abs(np.log(factor / ratio)) for factor in UNIT_FACTORS}
    likely = [each for each in misses if misses[each] < np.log(SETTINGS.crop_ratio) and ratio > 1.8]
    for factor in sorted(likely, key=misses.__getitem__)[:3]:
        if _search_at(problem, factor ** np.sign(apparent - 1)).plausibility >= SETTINGS.sure:
            reason = f"The units differ: the shapes fit {_conversion(factor, apparent)}."
            return Judgement("failed", reason, 0.0)
    likely = [factor for factor in likely if factor > 20]  # a part and its whole can differ by less
    if judgement.verdict != "failed" or not likely:
        return judgement
    hint = f"The units may differ: the sizes would agree {_conversion(likely[0], apparent)}."
    return judgement._replace(reason=f"{judgement.reason} {hint}")


def _apparent_size(problem: Problem) -> float:
    """The factor that would make the source, or its landmarks, as large as the target."""
    if problem.landmarks is not None and len(problem.landmarks[0]) > 2:
        return scale_of(fit_rigid(*problem.landmarks, scale=True))
    source, target = problem.normalised()
    return target.frame.unit / source.frame.unit


def _search_at(problem: Problem, size: float) -> Hypotheses:
    problem = replace(problem, landmarks=None)
    return quick_search(describe_pair(problem, reduce_pair(problem, size)))


def _conversion(factor: float, apparent: float) -> str:
    small, large = UNIT_FACTORS[factor]
    verb, start, end = ("multiplied", large, small) if apparent > 1 else ("divided", small, large)
    return (
        f"with the source {verb} by {factor:.7g}, as from {start} to {end}; "
        "convert it, or ask for the scale to be fitted"
    )
