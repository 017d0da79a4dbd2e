"""Say whether the best pose can be trusted, and why."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.rigid import degrees_between
from homolog.registration.evidence import Tally
from homolog.registration.hypotheses import Hypotheses
from homolog.registration.proposers import quick_search
from homolog.registration.residuals import Residuals
from homolog.registration.settings import SETTINGS
from homolog.shape import Verdict


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str
    confidence: float
    rivals: np.ndarray = np.empty((0, 4, 4))  # in voxels
    rival_scores: np.ndarray = np.empty(0)
    notes: tuple[str, ...] = ()


def judge(found: Hypotheses, residuals: Residuals) -> Judgement:
    chance, plausible = found.confidence, found.plausibility >= SETTINGS.plausible
    rivals, problem, free = found.poses[rival_rows(found)], found.pair.problem, len(residuals.free)
    shared = f"{residuals.overlaps[0]:.0%} of the source lies on the target"
    if found.proposers[0] == "colour":
        # A tiling has more periods than were found, and all of them are fits.
        shared, plausible = f"{shared} with matching colours", True
    # A plane or a tube fits perfectly, yet nothing on it tells one pose from another.
    contained = found.evidence.share(Tally.ON)[0].max() > 0.6
    if min(found.evidence.sizes) < SETTINGS.fewest_samples and not found.evidence.sparse:
        reason = "One shape is so much smaller than the other that it shows no detail."
        return Judgement("failed", reason, chance)
    if np.isnan(residuals.rmse):
        return Judgement("failed", "No pose that was tried brings the surfaces together.", chance)
    if free and (contained or plausible):
        ways = "one direction" if free == 1 else f"{free} directions"
        reason = f"{shared}, but that part can slide or turn in {ways} and still fit."
    elif plausible and residuals.excess > SETTINGS.most_excess:
        reason = f"{shared}, but {residuals.excess:.0f} times further off than its noise explains."
    elif chance >= SETTINGS.good and not len(rivals):
        if problem.init is not None:
            return _against_search(found, shared)
        given = " that agrees with the landmarks" if problem.landmarks else ""
        return Judgement("good", f"{shared}, and no other pose{given} fits as well.", chance)
    elif len(rivals) and plausible:
        reason = f"{shared}, but another pose, {_change(found, rivals[0])}, fits about as well."
    elif chance >= SETTINGS.plausible:
        reason = f"{shared}, but that part has too little detail to rule out a chance fit."
    else:
        tried = "In the best pose found" if problem.init is None else "Near the given start"
        reason = f"{tried}, {shared}, and unrelated shapes often fit that well."
        return Judgement("failed", reason, chance)
    return Judgement("ambiguous", reason, chance, rivals, found.support(rivals))


def rival_rows(found: Hypotheses) -> np.ndarray:
    """Other answers with a fair share of the chance, or that cover as much and clash no more.

    Between the latter the odds rest on chance differences in the sampling, unless it is shared.
    """
    share, distance = found.evidence.share, found.pair.distance
    on, clashes = (
        share(Tally.ON).sum(axis=1),
        (share(Tally.HOVERING) + share(Tally.STRANDED)).sum(axis=1),
    )
    twins = (on > 0.95 * on[0]) & (clashes < clashes[0] + 0.01 * on[0])
    twins &= (found.odds > found.odds[0] - SETTINGS.twin_odds) & (not found.evidence.same_points())
    other = distance.between(found.poses[:1], found.poses)[0] >= SETTINGS.same
    rows = np.flatnonzero(other & (twins | (found.chances >= SETTINGS.rival * found.confidence)))
    rows = rows[distance.distinct(found.poses[rows], SETTINGS.same)[: SETTINGS.most_rivals]]
    return rows[np.argsort(-found.support(found.poses[rows]), kind="stable")]


def _against_search(start: Hypotheses, shared: str) -> Judgement:
    """A start may choose between equal poses, but is not `good` beside a clearly better one."""
    reason = f"{shared} near the given start; poses elsewhere were not ruled out."
    accepted = Judgement("good", reason, start.confidence)
    if start.proposers[0] == "colour":  # the search is blind to the pattern that chose it
        return accepted
    both = start + quick_search(start.pair)[:1]
    apart = start.pair.distance.between(both.poses, both.poses)[0, 1] >= SETTINGS.same
    on, rival = both.evidence.share(Tally.ON).sum(axis=1), both.poses[1:]
    if apart and both.odds[1] > both.odds[0] + SETTINGS.better_odds and on[1] > on[0]:
        reason = f"{shared} near the given start, but a pose {_change(both, rival[0])} fits better."
        return Judgement("ambiguous", reason, both.confidence, rival, both.support(rival))
    return accepted


def _change(found: Hypotheses, rival: np.ndarray) -> str:
    angle = degrees_between(found.poses[0], rival)
    return f"turned by {angle:.0f} degrees" if angle >= 5 else "shifted"
