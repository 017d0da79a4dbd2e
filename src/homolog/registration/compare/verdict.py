"""Pass or fail, whether that can be trusted, and why.

A proven region fails the part. It passes only if nothing is in doubt: the pose is settled, every
point is explained, and enough of the reference was seen.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from homolog.registration import Registration
from homolog.registration.compare.regions import Region
from homolog.registration.compare.result import Comparison, band_text, length_text
from homolog.registration.compare.settings import SETTINGS
from homolog.registration.compare.states import State

_LEFT_OUT = {
    State.SUPPORT: "on a support plane",
    State.IGNORED: "that were to be ignored",
    State.UNSEEN: "where the reference has no surface",
    State.OUTLIER: "scattered off the surface",
}


def judged(found: Comparison) -> Comparison:
    counts, pose = np.bincount(found.measurement.states, minlength=len(State)), found.registration
    if reason := _why_unmeasured(found, counts):
        unseen = {"seen": False} | dict.fromkeys(("measured", "uncertainty", "offset", "flatness"))
        features = tuple(replace(each, **unseen) for each in found.features)  # type: ignore[arg-type]
        return replace(found, reason=reason, regions=(), features=features, earthworks=None)
    is_settled = not pose or _is_settled(pose)
    fails = bool(found.tolerance) and is_settled and any(each.proven for each in found.regions)
    doubts = [] if fails else list(_doubts(found, counts))
    if pose and not is_settled:
        doubts.insert(0, f"Its pose is in doubt: {pose.reason}")
    shown = f"The scan shows {_percent(found.coverage)} of the reference."
    return replace(
        found,
        verdict="ambiguous" if doubts else "good",
        reason=" ".join([*_findings(found), shown, *doubts, *_advice(found)]),
        passed=None if doubts or not found.tolerance else not fails,
        notes=(*found.notes, *_remarks(found, counts)),
    )


def _why_unmeasured(found: Comparison, counts: np.ndarray) -> str:
    pose, shared = found.registration, counts[State.SHARED]
    if pose and pose.verdict == "failed":
        return f"The scan could not be aligned. {pose.reason}"
    loose = counts[[State.SHARED, State.MISSING, State.EXTRA, State.OUTLIER]].sum()
    is_part = found.level_of_detection is None
    if shared < SETTINGS.fewest_points or (
        is_part and not pose and shared < SETTINGS.fewest_near * loose
    ):
        lying = f"Only {shared:,} of {counts.sum():,} points lie on the reference"
        if counts[State.IGNORED] > loose:
            return f"{lying} and are not to be ignored."
        return f"{lying}. Are the two aligned, and in the same unit?"
    return ""


def _is_settled(pose: Registration) -> bool:
    """A symmetry changes no deviation, and a patch that does not fit is what is looked for."""
    only_misfit = pose.misfit > 0 and not pose.rivals and not len(pose.free_directions)
    return pose.verdict == "good" or pose.symmetric or only_misfit


def _doubts(found: Comparison, counts: np.ndarray) -> Iterator[str]:
    if found.coverage < found.min_coverage:
        yield f"That is too little: the minimum coverage is {_percent(found.min_coverage)}."
    if found.tolerance and any(not each.proven for each in found.regions):
        yield "Nothing explains those regions, so there is no pass."
    if counts[State.OUTLIER] > SETTINGS.most_outliers * counts[State.SHARED]:
        yield f"Nothing explains {counts[State.OUTLIER]:,} points that are scattered off it."


def _findings(found: Comparison) -> Iterator[str]:
    """A sentence for each kind of region, that of the worst first."""
    unit, kinds = found.unit, dict[str, list[Region]]()
    for region in found.regions:
        kinds.setdefault(region.kind, []).append(region)
    limit = band_text(found.tolerance, unit) if found.tolerance else "the level of detection"
    for kind, regions in kinds.items():
        verb, at = ("is", "at") if len(regions) == 1 else ("are", "the worst at")
        state = f"{verb} {kind}"
        if kind == "deviation":
            state = (
                f"{verb} outside {limit}" if found.tolerance else f"changed by more than {limit}"
            )
        worst = length_text(regions[0].depth, unit, signed=True)
        yield f"{_counted(len(regions), 'region')} {state}, {at} {worst}."
    if kinds:
        return
    if found.tolerance:
        yield f"No region is outside {limit}."
    elif found.level_of_detection is not None:
        yield f"No region changed by more than {limit}."
    else:
        yield f"The RMS deviation is {length_text(found.statistics['rms'], unit)}."


def _advice(found: Comparison) -> Iterator[str]:
    extra = [each for each in found.regions if each.kind == "extra" or not each.proven]
    if extra and found.tolerance:
        is_part = found.level_of_detection is None
        what = "the extra material is a fixture" if is_part else "that is of no interest"
        marks = " ".join(f"--ignore={ignore_text(found, each)}" for each in extra[:3])
        more = f", and {len(extra) - 3:,} more by their boxes" * (len(extra) > 3)
        yield f"If {what}, mark it with {marks}{more}."


def ignore_text(found: Comparison, region: Region) -> str:
    """A region's box, as the command takes it."""
    return ",".join(map(str, found.rounded(region.box.ravel())))


def _remarks(found: Comparison, counts: np.ndarray) -> Iterator[str]:
    """What was left out, and what limits the result."""
    parts = [
        f"{_counted(counts[state], 'point')} {why}"
        for state, why in _LEFT_OUT.items()
        if counts[state]
    ]
    if parts:
        yield f"Left out: {'; '.join(parts)}."
    if found.registration and found.registration.symmetric:
        yield "The reference is symmetric, so positions on it hold up to that symmetry."
    if found.tolerance and found.noise > (found.tolerance[1] - found.tolerance[0]) / 4:
        noise = length_text(found.noise, found.unit)
        yield f"The noise, {noise}, is large for this tolerance; small faults may be missed."


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def _counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
