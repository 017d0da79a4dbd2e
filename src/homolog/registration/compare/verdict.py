"""Pass or fail, whether that can be trusted, and why."""

from dataclasses import replace

import numpy as np

from homolog.geometry.scatter import patches
from homolog.registration import Registration
from homolog.registration.compare.result import Comparison, Measurement, band_text, length_text
from homolog.registration.compare.settings import SETTINGS
from homolog.shape import Verdict

_OBJECT_POINTS = 20


def judged(found: Comparison) -> Comparison:
    verdict, reason, passed = _verdict(found)
    if verdict == "failed":
        return replace(found, verdict=verdict, reason=reason, regions=())
    notes = (*found.notes, *_remarks(found))
    return replace(found, verdict=verdict, reason=reason, passed=passed, notes=notes)


def _verdict(found: Comparison) -> tuple[Verdict, str, bool | None]:
    pose, measured = found.registration, found.measurement
    if pose and pose.verdict == "failed":
        return "failed", f"The scan could not be aligned. {pose.reason}", None
    if found.on_part.sum() < SETTINGS.fewest_points or (
        not pose
        and measured.detection is None
        and measured.on_part.sum() < SETTINGS.fewest_near * np.sum(~measured.on_support)
    ):
        reach = length_text(found.max_distance, found.unit)
        reason = (
            f"Only {found.on_part.mean():.0%} of the scan lies within {reach} of the reference."
        )
        return "failed", f"{reason} Are the two aligned, and in the same unit?", None
    passed = None if found.tolerance is None else not found.regions
    reason = f"{_finding(found)} The scan shows {found.coverage:.0%} of the reference."
    if pose and not _is_settled(pose):
        return "ambiguous", f"{reason} Its pose is in doubt: {pose.reason}", passed
    return "good", reason, passed


def _is_settled(pose: Registration) -> bool:
    """A symmetry changes no deviation, and a patch that does not fit is what is looked for."""
    only_misfit = pose.misfit > 0 and not pose.rivals and not len(pose.free_directions)
    return pose.verdict == "good" or pose.symmetric or only_misfit


def _finding(found: Comparison) -> str:
    count, unit = len(found.regions), found.unit
    if count:
        worst = length_text(found.regions[0].depth, unit, signed=True)
        state = "changed by more than the level of detection"
        if found.tolerance:
            state = f"{'is' if count == 1 else 'are'} outside {band_text(found.tolerance, unit)}"
        at = "at" if count == 1 else "the worst at"
        return f"{_counted(count, 'region')} {state}, {at} {worst}."
    if found.tolerance:
        return f"No region is outside {band_text(found.tolerance, unit)}."
    if found.level_of_detection is not None:
        return "No region changed by more than the level of detection."
    return f"The RMS deviation is {length_text(found.statistics['rms'], unit)}."


def _remarks(found: Comparison) -> list[str]:
    """What was left out, and what limits the result."""
    measured, notes = found.measurement, []
    if support := int(measured.on_support.sum()):
        notes.append(f"{support:,} points on a support plane were left out.")
    if (others := ~measured.on_part & ~measured.on_support).any():
        notes.append(_left_out(measured, others, length_text(found.max_distance, found.unit)))
    if found.registration and found.registration.symmetric:
        notes.append("The reference is symmetric, so positions on it hold up to that symmetry.")
    if found.tolerance and found.noise > (found.tolerance[1] - found.tolerance[0]) / 4:
        noise = length_text(found.noise, found.unit)
        notes.append(
            f"The noise, {noise}, is large for this tolerance; small faults may be missed."
        )
    return notes


def _left_out(measured: Measurement, others: np.ndarray, reach: str) -> str:
    count = _counted(others.sum(), "point")
    if measured.detection is not None:
        return f"Left out: {count} with no reference surface within {reach}."
    objects = np.sum(
        np.bincount(patches(measured.points[others], measured.spacing)) >= _OBJECT_POINTS
    )
    if not objects:
        return f"Left out: {count} scattered off the part."
    return (
        f"Left out as fixtures: {count}, in {_counted(int(objects), 'piece')} standing more "
        f"than {reach} off the part. If that is excess material, raise the maximum distance."
    )


def _counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
