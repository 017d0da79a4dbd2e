"""One set of landmarks from the estimates that several templates give."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from homolog.geometry.surface import Surface
from homolog.io.validate import validate
from homolog.matching.transfer.settings import SETTINGS
from homolog.shape import InputError, Landmarks, Shape, Verdict


def ordered_like(marks: Landmarks, first: Landmarks, name: str) -> Landmarks:
    """By name where the first set's names hold all of these, and else by order."""
    distinct = all(len(set(each.names)) == len(each) for each in (marks, first))
    if distinct and set(marks.names) <= set(first.names):
        points = np.full_like(first.points, np.nan)
        points[[first.names.index(each) for each in marks.names]] = marks.points
        return replace(first, points=points, space=marks.space)
    if len(marks) != len(first):
        raise InputError(
            f"{name}: their {len(marks)} cannot be paired with the first marked shape's "
            f"{len(first)}; give them the same names"
        )
    return replace(first, points=marks.points, space=marks.space)


def robust_means(estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (k, l, 3) with NaN for gaps: l points, and the estimates' rms distance from each.

    Cauchy weights from the median on, so that one slip does not move a point.
    """
    known = np.isfinite(estimates).all(axis=2).any(axis=0)
    means, spread = np.full(estimates.shape[1:], np.nan), np.full(len(known), np.nan)
    if not known.any():
        return means, spread
    estimates = estimates[:, known]
    points = np.nanmedian(estimates, axis=0)
    distances = np.linalg.norm(estimates - np.nanmean(estimates, axis=0), axis=2)
    width = SETTINGS.outlier_spreads * np.nanmedian(distances) + 1e-30
    for _ in range(10):
        distances = np.linalg.norm(estimates - points, axis=2)
        weights = np.nan_to_num(1 / (1 + (distances / width).clip(max=1e9) ** 2))[..., None]
        points = (weights * np.nan_to_num(estimates)).sum(axis=0) / weights.sum(axis=0)
    means[known], spread[known] = points, np.sqrt(np.nanmean(distances**2, axis=0))
    return means, spread


def trusted(verdicts: Sequence[Verdict]) -> list[int]:
    """The places of those with the best verdict. The others have no say."""
    best = min(verdicts, key=("good", "ambiguous", "failed").index)
    return [place for place, verdict in enumerate(verdicts) if verdict == best]


def pooled_landmarks(estimates: Sequence[Landmarks], target: Shape) -> Landmarks:
    """For estimates of the same landmarks, in the same order, on `target`."""
    if len(estimates) == 1:
        return estimates[0]
    points, spread = robust_means(np.array([marks.points for marks in estimates]))
    target, placed = validate(target, "the target")[0], np.isfinite(spread)
    points[placed] = Surface(target.vertices, target.faces).project(points[placed]).points
    votes = np.sum([marks.placed for marks in estimates], axis=0)
    confidence = np.sum([np.asarray(marks.confidence) for marks in estimates], axis=0)
    spread[votes < 2] = np.nan
    return replace(
        estimates[0], points=points, confidence=confidence / votes.clip(1), spread=spread
    )
