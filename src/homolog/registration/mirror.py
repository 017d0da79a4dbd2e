"""Notice a source that is the target's mirror image: no motion aligns it, yet some come close."""

from dataclasses import replace

import numpy as np

from homolog.registration.description import describe, encode
from homolog.registration.evidence import Tally
from homolog.registration.hypotheses import Hypotheses
from homolog.registration.moments import FLIP, MIRROR, moments
from homolog.registration.pair import pair_up
from homolog.registration.proposers import quick_search
from homolog.registration.reduction import downsample
from homolog.registration.settings import SETTINGS
from homolog.registration.verdict import Judgement


def with_mirror_check(judgement: Judgement, found: Hypotheses) -> Judgement:
    """Costs a search, so ask `looks_mirrored` first."""
    pair, problem = found.pair, found.pair.problem
    if judgement.verdict == "failed":
        return judgement
    source, flip = problem.normalised()[0], (-1, 1, 1)
    cloud = downsample(replace(source, points=source.points * flip), pair.clouds[0].frame.unit)
    free = replace(problem, landmarks=None, up=problem.up and (problem.up[0] * flip, problem.up[1]))
    other = quick_search(pair_up(describe(cloud, free.model, free.workers, 1), pair.sides[1], free))
    gain = other.evidence.share(Tally.ON)[0].max() / (
        found.evidence.share(Tally.ON)[0].max() + 1e-9
    )
    if other.odds[0] <= found.odds[0] + SETTINGS.mirror_odds or gain < 1.02:
        return judgement
    if other.evidence.share(Tally.NEAR)[0].min() > SETTINGS.mirror_overlap:
        reason = "The source is the target's mirror image, which no rigid motion aligns."
        return Judgement("failed", reason, 0.0)
    if judgement.verdict == "ambiguous":
        return judgement
    reason = "The source fits, but its mirror image fits better; check that no axis is reversed."
    return judgement._replace(verdict="ambiguous", reason=reason)


def looks_mirrored(found: Hypotheses) -> bool:
    """Whether samples find better partners once reflected, by two standard errors. It is cheap."""
    if found.evidence.same_points():  # no mirror image has them
        return False
    pair = found.pair
    own, theirs = pair.sides[pair.smaller], pair.sides[1 - pair.smaller]
    salient = np.argsort(-own.saliency, kind="stable")[: len(own.saliency) // 2 + 1]
    rows = salient[:: max(len(salient) // SETTINGS.mirror_samples, 1)]
    values, plain = moments(own.cloud, rows) * MIRROR, own.descriptors[:, rows]
    reflected = encode(np.concatenate([values, values * FLIP][: len(plain)]), pair.problem.model)[0]
    both = np.stack([reflected.reshape(plain.shape), plain])
    gains = np.subtract(*(both @ np.concatenate(theirs.descriptors).T).max(axis=(1, 3)))
    return bool(gains.mean() > 2 * gains.std() / np.sqrt(len(rows)))
